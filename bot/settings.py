"""The operator's settings."""

from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from pydantic import Field, SecretStr, field_validator
from yarl import URL

from bot.ci.settings import CiSettings
from bot.environment import Names, SettingsError


class Settings(CiSettings):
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
        if URL(value).scheme not in ("http", "https") or not URL(value).host:
            raise ValueError("expected a URL such as https://HOST/api/v3")
        return value.rstrip("/")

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
        try:
            if isinstance(load_pem_private_key(pem.encode(), password=None), RSAPrivateKey):
                return pem
        except (ValueError, TypeError, UnsupportedAlgorithm):
            pass
        raise SettingsError(f"{source} is not an unencrypted RSA private key in PEM form")

    def app_problems(self) -> list[str]:
        """What keeps these settings from running the App."""
        required = {"GITHUB_APP_ID": self.github_app_id, "GITHUB_WEBHOOK_SECRET": self.github_webhook_secret}
        problems = [f"{name} is not set" for name, value in required.items() if not value]
        try:
            self.private_key()
        except SettingsError as error:
            problems.append(str(error))
        return problems
