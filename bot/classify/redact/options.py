"""Secrets that a program takes through an option whose name does not say so."""

import re
from collections.abc import Iterator

from bot.classify.redact.values import NEXT_ARGUMENT, Span, value_at

# A program, and those of its options that take a secret without saying so.
_OPTIONS = {
    r"mysql\w*|mariadb[\w-]*|7za?|rar": r"-p(?=\S)",
    r"login|sshpass|certutil": r"-p",
    r"twine|mongo\w*|security|nuget|-u|--user(?:name)?": r"-p(?![ ]?[\d:.]+\s|[a-z]+\b|[ ]no:)",
    r"p4|sqlcmd|bcp|isql|ipmitool|mosquitto_\w+|(?:un)?zip|security": r"-P",
    r"redis-cli|valkey-cli": r"-a",
    r"ldap[a-z]+|security": r"-w",
    r"nuget|choco|gem push|openssl|security": r"-k",
    r"codecov(?:cli)?|coveralls|vercel": r"-t",
    r"snmp[a-z]+": r"-[AXc]",
    r"ssh-keygen": r"-[NP]",
    r"gh secret": r"(?:-b|--body)",
    r"signtool|/u(?:ser)?(?=:)": r"[/-]p(?::|(?=[ \"']))",
    r"curl|http|smbclient|lftp|[a-z]+ctl": r"(?:-[a-zA-Z]{0,4}[uU]|-a|--(?:proxy-)?user|--auth)"
    rf"""{NEXT_ARGUMENT}?=?["']?[\w.@\\-]{{0,99}}+[:%,](?!//)""",
}
_OPTION_START = re.compile(r"""[ "'][/-]""")
_PROGRAM = rf"(?<![\w-])(?:{'|'.join(_OPTIONS)})(?=(?:\.exe)?[ ,:\"'])"


def option_values(text: str) -> Iterator[Span]:
    if not (_OPTION_START.search(text) and re.search(_PROGRAM, text)):
        return
    for programs, option in _OPTIONS.items():
        for command in re.finditer(rf"(?<![\w-])(?:{programs})(?:\.exe)?(?=[ ,:\"'])(?:(?! && | \| ).)*", text):
            options = re.compile(rf"(?<=[ \"']){option}(?:=|{NEXT_ARGUMENT})?")
            for found in options.finditer(text, *command.span()):
                if (value := value_at(text, found.end())) and not value[0].startswith("-"):
                    yield value.span(value.lastgroup or 0)
