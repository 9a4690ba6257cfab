"""Removes credentials from text that is about to be stored or shown.

A credential is known by its shape, by the name or the option that it follows, or by looking random. Each test needs
only one line, since an excerpt may hold any part of a key.

The time is linear: a pattern starts only where a word starts, and each repeat is possessive or bounded. Patterns
that few lines reach are kept as text, so that a short run compiles only those that it needs.
"""

from collections.abc import Iterator
from itertools import chain

from bot.classify.redact.names import named_values
from bot.classify.redact.options import option_values
from bot.classify.redact.randomness import random_strings
from bot.classify.redact.shapes import shaped_secrets
from bot.classify.redact.topics import likely_passwords
from bot.classify.redact.urls import path_secrets, user_infos
from bot.classify.redact.values import Span

MASK = "***"


def redact(text: str) -> str:
    """`text` with tokens, keys and passwords masked."""
    kept, done = list[str](), 0
    for start, end in sorted(chain(_credentials(text), path_secrets(text), random_strings(text))):
        if start > done or not kept:
            kept += [text[done:start], MASK]
        done = max(done, end)
    return "".join([*kept, text[done:]])


def has_credential(url: str) -> bool:
    """For a link, which may well hold a random-looking id."""
    return any(_credentials(url))


def _credentials(text: str) -> Iterator[Span]:
    return chain(
        shaped_secrets(text), user_infos(text), option_values(text), named_values(text), likely_passwords(text)
    )
