"""The settings of the App itself."""

import os
import re
from pathlib import Path
from typing import Annotated

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import AfterValidator, Field, SecretStr, ValidatorFunctionWrapHandler, field_validator

from bot.settings.ci import CiSettings
from bot.settings.environment import Names, SettingsError, is_web_address
from bot.settings.llm import LlmSettings

ACCOUNT = re.compile(r"[a-z0-9][a-z0-9_-]{0,38}")  # a managed user's name has an underscore
# Platforms that keep no files, by a variable that each sets.
DISKLESS = {"DYNO": "Heroku", "GAE_ENV": "App Engine", "GAE_INSTANCE": "App Engine", "K_SERVICE": "Cloud Run"}
PASSWORD_WITH_AT = re.compile(r"://[^:/]*:[^@]*@.*@")


def _webhook(secret: SecretStr) -> SecretStr:
    if not is_web_address(address := secret.get_secret_value().strip()):
        raise ValueError("expected a URL such as https://chat.example.com/hooks/ID")
    return SecretStr(address)


def _typeable(secret: SecretStr) -> SecretStr:
    password = secret.get_secret_value().strip()
    if not (password and password.isprintable()):
        raise ValueError("is blank, or holds a character that can't be typed into a browser's prompt")
    return SecretStr(password)


class Settings(CiSettings, LlmSettings):
    host: str = "0.0.0.0"
    port: int = Field(8080, ge=0, le=65535)
    github_api_url: str = "https://api.github.com"
    github_app_id: str | None = None
    github_private_key: SecretStr | None = None
    github_private_key_file: Path | None = None
    github_webhook_secret: SecretStr | None = None
    github_token: SecretStr | None = None
    database_url: SecretStr = SecretStr("sqlite:///ci-triage.sqlite")
    allowed_accounts: Names = frozenset()
    alert_webhook_url: Annotated[SecretStr, AfterValidator(_webhook)] | None = None
    report_password: Annotated[SecretStr, AfterValidator(_typeable)] | None = None
    dry_run: bool = False
    history_days: int = Field(90, ge=1)
    max_log_megabytes: int = Field(2048, ge=1)
    scan_workers: int = Field(2, ge=1)
    settle_seconds: float = Field(0.5, ge=0)
    progress_seconds: float = Field(300, ge=0)
    write_interval_seconds: float = Field(1, ge=0)
    config_seconds: float = Field(60, ge=0)
    recovery_seconds: float = Field(60, gt=0)

    @field_validator("github_api_url")
    @classmethod
    def _is_web_address(cls, value: str) -> str:
        if not is_web_address(value) or "@" in value or "?" in value:
            raise ValueError("expected a URL such as https://HOST/api/v3")
        return value.rstrip("/")

    @field_validator("github_app_id")
    @classmethod
    def _is_app_id(cls, value: str | None) -> str | None:
        if value and not re.fullmatch(r"[0-9]+|Iv[\w.]+", value):
            raise ValueError("expected the App ID or the client ID from the App's settings page")
        return value

    @field_validator("database_url")
    @classmethod
    def _has_whole_password(cls, value: SecretStr) -> SecretStr:
        # The password's end would be taken for the host, and so be looked up and printed.
        if PASSWORD_WITH_AT.search(value.get_secret_value()):
            raise ValueError("write an @ in the password as %40")
        return value

    @field_validator("allowed_accounts", mode="wrap")
    @classmethod
    def _are_accounts(cls, value: object, parse: ValidatorFunctionWrapHandler) -> frozenset[str]:
        names: frozenset[str] = parse(value)
        if (value and not names) or not all(map(ACCOUNT.fullmatch, names)):
            raise ValueError(
                "expected names of users or organisations, such as acme,octo-org. "
                "A name is up to 39 letters, digits and hyphens, with no @, slash, wildcard or bracket"
            )
        return names

    def allows(self, account: str) -> bool:
        return not self.allowed_accounts or account.lower() in self.allowed_accounts

    def private_key(self) -> str:
        """The App's key as PEM text, proven usable."""
        if self.github_private_key:
            source, pem = "GITHUB_PRIVATE_KEY", self.github_private_key.get_secret_value()
        elif self.github_private_key_file:
            source = "GITHUB_PRIVATE_KEY_FILE"
            try:
                pem = self.github_private_key_file.expanduser().read_text(encoding="utf-8-sig", errors="replace")
            except OSError as error:
                raise SettingsError(f"{source} can't be read: {error.strerror}") from None
        else:
            raise SettingsError("GITHUB_PRIVATE_KEY (or GITHUB_PRIVATE_KEY_FILE) is not set")
        pem = pem.replace("\\n", "\n")  # one-line settings forms make people write it so
        if fault := _key_fault(pem):
            raise SettingsError(f"{source} {fault}. It must hold the whole .pem file that GitHub generated.")
        return pem

    def unset(self) -> list[str]:
        """Name the settings that the App needs besides its key, and that have no value."""
        return [name for name in ("github_app_id", "github_webhook_secret") if not getattr(self, name)]

    def app_problems(self) -> list[str]:
        """What keeps these settings from running the App."""
        problems = [f"{name.upper()} is not set" for name in self.unset()]
        try:
            self.private_key()
        except SettingsError as error:
            problems.append(str(error))
        return problems

    def storage_problem(self) -> str | None:
        platform = next((platform for variable, platform in DISKLESS.items() if os.environ.get(variable)), None)
        if platform and not self.database_url.get_secret_value().startswith("postgres"):
            return (
                f"DATABASE_URL must name a PostgreSQL database: {platform} discards its disk at each restart, "
                "and waiting work and the count of retests would go with a SQLite file."
            )
        return None


def _key_fault(pem: str) -> str | None:
    try:
        key = load_pem_private_key(pem.encode(errors="replace"), password=None)
    except TypeError:
        return "is encrypted with a passphrase"
    except (ValueError, UnsupportedAlgorithm):
        if pem.endswith(".pem"):
            return "is a file's name, which belongs in GITHUB_PRIVATE_KEY_FILE"
        return "is not a private key in PEM form"
    return None if isinstance(key, RSAPrivateKey) else "is not an RSA key"
