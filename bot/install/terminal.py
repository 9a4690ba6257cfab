"""What `setup` and `doctor` print holds text from other servers."""

from bot.classify.redact import redact
from bot.render.terminal import printable

MAX_LINE = 1000


def inert(text: object) -> str:
    """One line, with no control character or credential."""
    return " ".join(redact(printable(str(text))).split())[:MAX_LINE]
