"""CI systems' reports as people save them, from an API or from a browser."""

from bot.inputs import saved_actions, saved_api, saved_autotester, saved_easybuild
from bot.model import Result

READERS = (saved_api.read, saved_autotester.read, saved_easybuild.read, saved_actions.read)


def read_document(text: str) -> list[Result] | None:
    """A result for each job, in the document's order. None if the text is no such document."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\xa0", " ")
    text = text if "\n" in text else text.replace("\r", "\n")
    return next((results for read in READERS if (results := read(text))), None)
