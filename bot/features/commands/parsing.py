"""The commands that people type in a pull request's comments, and who may use each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum, StrEnum
from itertools import groupby, pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from bot.groups import grouped
from bot.job_names import normalized

MAX_COMMANDS = 20
MAX_ARGUMENT = 200

# What `/retest` takes besides names.
EVERYTHING, INFRA, FLAKY = "", "infra", "flaky"
KINDS = frozenset({EVERYTHING, INFRA, FLAKY})
SYNONYMS = {"infrastructure": INFRA} | dict.fromkeys(("all", "failed", "all failed", "failed jobs", "this"), EVERYTHING)


class Verb(StrEnum):
    RETEST = "retest"
    KNOWN = "known"
    VERDICT = "verdict"
    OVERRIDE = "override"
    HELP = "help"


class Access(IntEnum):
    """Each may do all that the ones before it may."""

    ANYONE = 0
    AUTHOR = 1  # of the pull request
    TRIAGE = 2
    WRITE = 3


@dataclass(frozen=True, slots=True)
class Usage:
    access: Access
    forms: dict[str, str]  # what to type, and what it does


USAGES = {
    Verb.RETEST: Usage(
        Access.AUTHOR,
        {
            "/retest": "Reruns every failed or cancelled job",
            "/retest infra": "Reruns the infrastructure faults",
            "/retest flaky": "Reruns the likely flaky jobs and the known issues",
            "/retest NAME": "Reruns the failed jobs whose name contains NAME",
        },
    ),
    Verb.KNOWN: Usage(Access.TRIAGE, {"/ci-triage known NAME": "Opens a known issue for the failure of the job NAME"}),
    Verb.VERDICT: Usage(
        Access.TRIAGE,
        {
            "/ci-triage verdict NAME code": "Calls that job's cause a code failure, in the whole repository",
            "/ci-triage verdict NAME infrastructure": "Calls it an infrastructure fault",
            "/ci-triage verdict NAME reset": "Takes the correction back",
        },
    ),
    Verb.OVERRIDE: Usage(Access.WRITE, {"/ci-triage override REASON": "Passes the merge check for this one commit"}),
    Verb.HELP: Usage(Access.ANYONE, {"/ci-triage help": "Lists these commands"}),
}

PREFIX = re.compile(r"/(?:retest|rerun|ci-triage)", re.IGNORECASE)
COMMAND = re.compile(r"/(?:(?:ci-triage\s+)?(?P<retest>retest|rerun)|ci-triage)(?P<rest>[.,!]*(?:\s.*)?)", re.I)
COURTESY = re.compile(r"^(?:please|pls)\b,?|,?(?<!\S)(?:please|pls|thanks)$")
LINK = re.compile(r"\[(.*)\]\(https?://[^\s()]*\)")
QUOTES = "\"'\u201c\u201d\u2018\u2019"
# Markdown would take the command for a continuation of the quote or the list.
BELOW_QUOTE_OR_LIST = re.compile(r"^( {0,3}(?:>|[-*+] |\d+\. ).*\n)(?=/)", re.MULTILINE)

# Without emphasis and links, `test_*` and `build [gpu]` stay as typed.
MARKDOWN = MarkdownIt("commonmark").disable(["emphasis", "link", "image", "autolink", "reference"])


def parse_commands(comment: str) -> dict[Verb, tuple[str, ...]]:
    """The arguments of each command that starts a line outside quotes and code. A mistyped one is help's argument."""
    if not PREFIX.search(comment):
        return {}
    commands = dict.fromkeys(_command(found) for line in _plain_lines(comment) if (found := COMMAND.fullmatch(line)))
    arguments = grouped(list(commands)[:MAX_COMMANDS])
    return {verb: tuple(given) for verb, given in arguments.items()}


def job_name(typed: str) -> str:
    """A name without the quotation marks, link and full stop that it was typed or pasted with."""
    name = normalized(typed).rstrip(".!\u2026 ")
    link = LINK.fullmatch(name)
    return (link[1] if link else name).strip(QUOTES).rstrip("\u2026")


def _command(found: re.Match[str]) -> tuple[Verb, str]:
    rest = " ".join(found["rest"].lstrip(".,!").split())[: MAX_ARGUMENT * 5]
    if found["retest"]:
        scope = job_name(COURTESY.sub("", rest.lower().rstrip(".! ")).strip(", "))[:MAX_ARGUMENT]
        return Verb.RETEST, SYNONYMS.get(scope, scope)
    word, _, argument = rest.partition(" ")
    word = word.lower().rstrip(".:!")
    if word in ("", Verb.HELP):
        return Verb.HELP, ""
    return (Verb(word), argument[:MAX_ARGUMENT]) if word in USAGES else (Verb.HELP, word[:MAX_ARGUMENT])


def _plain_lines(comment: str) -> Iterator[str]:
    for opening, content in pairwise(MARKDOWN.parse(BELOW_QUOTE_OR_LIST.sub("\\1\n", comment))):
        if opening.type == "paragraph_open" and opening.level == 0:
            yield from _paragraph_lines(content.children or [])


def _paragraph_lines(tokens: list[Token]) -> Iterator[str]:
    for _, (first, *rest) in groupby(tokens, lambda token: token.type in ("softbreak", "hardbreak")):
        if first.type == "text":
            yield "".join(token.content for token in (first, *rest)).strip()
