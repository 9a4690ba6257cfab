"""What `setup` and `doctor` print holds text from other servers."""

from bot.classify.redact import redact
from bot.render.inert import UNPRINTABLE

MAX_LINE = 1000


def inert(text: object) -> str:
    """One line, with no control character or credential."""
    return " ".join(redact(UNPRINTABLE.sub(" ", str(text))).split())[:MAX_LINE]
