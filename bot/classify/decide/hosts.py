"""The hosts that a line names, and whether they are the job's own."""

import re
from collections.abc import Iterable

from bot.classify.scan import Role, is_marked

_HOST = re.compile(
    r"""(?:https?://(?:[^/\s@]*@)?|host=['"]|"""
    r"""(?:host(?:name| address)?:?|lookup|resolving|EAI_AGAIN|ENOTFOUND|HostException:|[Cc]onnect(?:ion)? to) ['"]?)"""
    r"((?:[a-zA-Z0-9-]{1,63}\.){1,8}[a-z]{2,24})\b"
)
_OWN_END = re.compile(r"[\d.]{7,15}:(?:53\b|\d{1,5}->)|\[::1\]:53\b")
_PUBLIC_ADDRESS = re.compile(
    r"(?<![\w.])(?!0\.|10\.|127\.|192\.168\.|172\.(?:1[6-9]|2\d|3[01])\.)\d{1,3}(?:\.\d{1,3}){3}:(?:443|80|22)\b"
)


def without_own_end(text: str) -> str:
    """A line without the address of the name server, and without the job's own end of a connection."""
    return _OWN_END.sub("", text) if ":53" in text or "->" in text else text


def outside_host(text: str) -> str | None:
    found = _HOST.search(text)
    return found[1] if found and not is_marked(Role.LOCAL, found[0] + "/") else None


def names_outside_host(texts: Iterable[str]) -> bool:
    return any(outside_host(text) or _PUBLIC_ADDRESS.search(without_own_end(text)) for text in texts)
