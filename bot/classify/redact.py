"""Removes credentials from text that is about to be stored or shown."""

from functools import cache
from typing import Any

MASK = "***"

_SECRET_NAME = (
    r"(?:pass(?:word|wd|phrase)|[_-]p(?:wd|ass)|secret|token|credentials?|_auth"
    r"|(?:api|access|secret|private|account|signing|license|encryption)[_-]?key)(?:[_-](?:id|base|value|b64|base64))?"
)
_VALUE = r"""[^\s"'&;,]+"""
_QUOTED = r""""[^"\n]+"|'[^'\n]+'"""

# Each pattern keeps its one group, if it has one, and masks the rest of its match.
_PATTERNS = (
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s:.*?)(?:-----END [A-Z ]*-----|\z)",
    r"^(\s*)[A-Za-z0-9+/]{60,}={0,2}$",  # a line from the middle of a key
    r"gh[pousr]_[0-9]+_[\w.-]{20,}|gh[pousr]_[A-Za-z0-9][\w.-]{18,}\w|github_pat_\w{20,}",
    r"\b(?:gl(?:pat|rt|cbt|ptt|dt)-|xox[abeprs]-|xapp-|npm_|pypi-AgE|dckr_pat_|bk[a-z]{2}_|hvs\.)[\w-]{20,}",
    r"\bhf_[A-Za-z0-9]{30,}|\b[sr]k_(?:live|test)_\w{16,}|\bsk-[\w-]{32,}|\bAIza[\w-]{35}|\bya29\.[\w.-]{20,}",
    r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b|\bSG\.[\w-]{16,}\.[\w-]{16,}",
    r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*",
    r"(hooks\.slack\.com/services/|discord(?:app)?\.com/api/webhooks/)[\w/-]+",
    r"(?i)([?&](?:sig|signature|x-amz-(?:signature|credential|security-token)|x-goog-(?:signature|credential)"
    r"|awsaccesskeyid|key|jwt|code|auth)=)" + _VALUE,
    r"""(?i)((?:authorization|private-token|x-[\w-]*(?:token|key)|cookie)["']?\s*[:=]\s*["']?"""
    r"""(?:(?:basic|bearer|token|digest|negotiate)\s+)?)[^\s"']+""",
    r"(?i)(\bbearer\s+)[\w.~+/-]{16,}=*",
    rf"(?i)({_SECRET_NAME}=)(?:{_QUOTED}|[^=\s\"'&;,][^\s\"'&;,]*)",
    rf"""(?i)({_SECRET_NAME}(?:["']\s*[:=]|\s+=)\s*)(?:{_QUOTED})""",
    # After a colon, "token" is as often a parser's word as a secret's name, so the value must look like a secret.
    rf"(?i)((?:password|passwd|passphrase|client[_-]secret): +){_VALUE}$",
    rf"""(?i)({_SECRET_NAME}(?::| +=) +["']?)[\w+/.=-]{{16,}}""",
    rf"(?i)(--[\w-]*(?:password|token|secret|api-key) +)(?:{_QUOTED}|[^\s-]\S*)",
    r"(\bcurl\b.* (?:-u|--user) +[^\s:]+:|\b(?:docker login|sshpass)\b.* -p +)\S+",
)
_URL_CREDENTIALS = r"(://)(?:[^\s/:@]*:[^\s/]+|[^\s/:@]{16,})@"


def redact(text: str) -> str:
    """`text` with tokens, keys and passwords masked. RE2 keeps the time linear."""
    anything, url_credentials, patterns = _compiled()
    data = text.encode(errors="replace")
    if not anything.search(data):
        return text
    data = url_credentials.sub(lambda match: b"://" + MASK.encode() + b"@", data)
    for pattern in patterns:
        data = pattern.sub(_masked, data)
    return str(data, errors="replace")


def _masked(match: Any) -> bytes:
    return (match.group(1) if match.re.groups else b"") + MASK.encode()


@cache
def _compiled() -> tuple[Any, Any, tuple[Any, ...]]:
    import re2

    anything = re2.compile(b"(?m)" + "|".join(f"(?:{p})" for p in (*_PATTERNS, _URL_CREDENTIALS)).encode())
    return anything, re2.compile(_URL_CREDENTIALS.encode()), tuple(re2.compile(f"(?m){p}".encode()) for p in _PATTERNS)
