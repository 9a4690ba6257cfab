"""How settings are read: from the environment, else from Secret Manager, else from a `.env` file."""

import io
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self

import click
from dotenv.parser import Binding, parse_stream
from pydantic import BeforeValidator, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, NoDecode, SettingsConfigDict
from yarl import URL

from bot.settings.spelling import near_misses

ENV_FILE = Path(".env")
SECRET_TEXT = "SETTINGS_SECRET's text"
SECRET_TIMEOUT_SECONDS = 20


class SettingsError(click.ClickException):
    """Its text names each variable at fault, and never its value. A command that meets it prints that and fails."""

    def __init__(self, message: str, fields: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.fields = frozenset(fields)


def _names(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


Names = Annotated[frozenset[str], NoDecode, BeforeValidator(_names)]


def is_web_address(text: str) -> bool:
    try:
        url = URL(text)
    except ValueError:  # whose text would quote the address
        return False
    return url.scheme in ("http", "https") and bool(url.host) and text.isprintable() and " " not in text


class Environment(BaseSettings):
    model_config = SettingsConfigDict(env_ignore_empty=True, str_strip_whitespace=True, extra="ignore", frozen=True)

    @classmethod
    def load(cls) -> Self:
        values, misspellings = cls.given()
        if misspellings:
            raise SettingsError("\n".join(misspellings))
        return cls.only(**values)

    @classmethod
    def from_environment(cls) -> Self:
        return cls.only(**EnvSettingsSource(cls)())

    @classmethod
    def load_in_any_folder(cls) -> Self:
        """`.env` may be a stranger's, so it can't say where logs go, or a credential that is not its own."""
        in_file = {name: value for name, value in values_of(read_env_file()).items() if not name.startswith("llm_")}
        own = values_of(_secret_entries(os.environ.get("SETTINGS_SECRET"))) | EnvSettingsSource(cls)()
        for token in own.keys() & cls.model_fields:
            url = "github_api_url" if token == "github_token" else token.replace("_token", "_url")
            if url in in_file and url not in own and in_file[url].rstrip("/") != cls.model_fields[url].default:
                raise SettingsError(
                    f"{url.upper()} is set only in {ENV_FILE}, so {token.upper()} from the environment is not sent "
                    "there. Set both in the same place."
                )
        return cls.only(**in_file | own)

    @classmethod
    def given(cls) -> tuple[dict[str, Any], list[str]]:
        """What the operator has set, unchecked, by lower-case name; and a sentence for each misspelt name."""
        files = {str(ENV_FILE): read_env_file()}
        secret = os.environ.get("SETTINGS_SECRET") or values_of(files[str(ENV_FILE)]).get("settings_secret")
        files[SECRET_TEXT] = _secret_entries(secret)
        names = {source: {entry.key.lower() for entry in entries if entry.key} for source, entries in files.items()}
        names["the environment"] = {name.lower() for name, value in os.environ.items() if value}
        misspellings = [
            f"{name.upper()} in {source} is not a setting. Did you mean {meant.upper()}?"
            for source in names
            for name, meant in near_misses(
                names[source], [*cls.model_fields, "settings_secret"], is_ours=source in files
            )
        ]
        values = {name: value for entries in files.values() for name, value in values_of(entries).items()}
        return values | EnvSettingsSource(cls)(), misspellings

    @classmethod
    def only(cls, /, **values: Any) -> Self:
        """These values and the defaults, whatever the environment holds."""
        settings = cls.__new__(cls)
        try:
            cls.__pydantic_validator__.validate_python(values, self_instance=settings)
        except ValidationError as invalid:
            errors = invalid.errors()
            mistakes = (f"{'_'.join(map(str, error['loc'])).upper()}: {error['msg']}" for error in errors)
            fields = (str(field) for error in errors for field in error["loc"][:1])
            raise SettingsError("\n".join(mistakes).replace("Value error, ", ""), fields) from None
        return settings


def read_env_file() -> list[Binding]:
    try:
        return _parse(ENV_FILE.read_bytes(), str(ENV_FILE))
    except (FileNotFoundError, IsADirectoryError):  # the latter is a virtual environment of that name
        return []
    except OSError as error:
        raise SettingsError(f"{ENV_FILE} can't be read: {error.strerror}") from None


def values_of(entries: Iterable[Binding]) -> dict[str, str]:
    latest = {entry.key.lower(): entry.value for entry in entries if entry.key}
    return {name: value for name, value in latest.items() if value}


def read_secret(name: str) -> bytes:
    """Read from Google's Secret Manager, for App Engine, whose own settings are plain text.

    `name` is a secret of this project, or `projects/PROJECT/secrets/NAME` with or without a version.
    """
    if not name.startswith("projects/"):
        if not (project := os.environ.get("GOOGLE_CLOUD_PROJECT")):
            raise SettingsError(
                "SETTINGS_SECRET: GOOGLE_CLOUD_PROJECT is not set, so name it as projects/PROJECT/secrets/NAME"
            )
        name = f"projects/{project}/secrets/{name}"
    if "/versions/" not in name:
        name += "/versions/latest"
    try:
        from google.api_core.exceptions import GoogleAPIError
        from google.auth.exceptions import GoogleAuthError
        from google.cloud.secretmanager import SecretManagerServiceClient
    except ImportError:
        raise SettingsError("SETTINGS_SECRET needs the gcp extra: pip install 'ci-triage[gcp]'") from None
    try:
        # REST, since gRPC would keep threads running for the sake of one call.
        with SecretManagerServiceClient(transport="rest") as client:
            return bytes(client.access_secret_version(name=name, timeout=SECRET_TIMEOUT_SECONDS).payload.data)
    except (GoogleAPIError, GoogleAuthError, OSError, ValueError) as error:
        raise SettingsError(
            f"SETTINGS_SECRET: {name} can't be read: {error}\n"
            "It must exist, and the service account needs roles/secretmanager.secretAccessor on it."
        ) from None


def _secret_entries(name: str | None) -> list[Binding]:
    return _parse(read_secret(name.strip()), SECRET_TEXT) if name else []


def _parse(data: bytes, source: str) -> list[Binding]:
    """A line that can't be read is refused, not skipped: it may be DRY_RUN or ALLOWED_ACCOUNTS."""
    try:
        entries = list(parse_stream(io.StringIO(data.decode("utf-8-sig"), newline=None)))
    except UnicodeDecodeError:
        raise SettingsError(f"{source} is not UTF-8 text") from None
    for entry in entries:
        if entry.error or (entry.key and (entry.value is None or not entry.key.isprintable())):
            text, line = entry.original
            line += text.removesuffix(text.lstrip()).count("\n")  # an entry begins with the blank lines above it
            raise SettingsError(
                f"{source}, line {line}: expected NAME=VALUE. Close each quote, and quote a value of several lines."
            )
    return entries
