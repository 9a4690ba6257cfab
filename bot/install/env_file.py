"""Writes settings to `.env`, privately and all at once, and keeps what it held."""

import os
import re
import tempfile
from collections.abc import Mapping
from pathlib import Path

from bot.settings.environment import ENV_FILE, SettingsError, read_env_file


def check_writable() -> None:
    target = ENV_FILE.resolve()
    if target.exists() and not target.is_file():
        raise SettingsError(f"{ENV_FILE} is not a plain file. Run this in another folder.")
    try:
        tempfile.TemporaryFile(dir=target.parent).close()
    except OSError as error:
        raise SettingsError(f"{ENV_FILE} can't be written in {target.parent}: {error.strerror}") from None


def update(values: Mapping[str, str | None]) -> None:
    """Earlier entries of these names become comments. A name with no value is only commented out."""
    entries = ((entry.original.string, (entry.key or "").upper()) for entry in read_env_file())
    kept = "".join(re.sub(r"(?m)^(?=.)", "# ", text) if name in values else text for text, name in entries).rstrip("\n")
    target = ENV_FILE.resolve()  # a link stays a link
    draft = write_private(f"{kept}\n\n{as_text(values)}".lstrip("\n"), target.parent)
    try:
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_private(text: str, folder: Path | None = None) -> Path:
    """A new file that only its owner can read, in the temporary folder by default."""
    descriptor, name = tempfile.mkstemp(prefix="ci-triage-", suffix=".env", dir=folder)
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(descriptor)
    except OSError:
        Path(name).unlink()
        raise
    return Path(name)


def as_text(values: Mapping[str, str | None]) -> str:
    return "".join(f"{name}={_quoted(value)}\n" for name, value in values.items() if value)


def _quoted(value: str) -> str:
    """One line, in a form that a shell and systemd read too."""
    if re.fullmatch(r"[\w.:/,-]+", value):
        return value
    return "'" + re.sub(r"['\\]", r"\\\g<0>", value).replace("\n", r"\n") + "'"
