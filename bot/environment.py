"""How settings are read: from the environment, or a `.env` file."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, ValidationError
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict


class SettingsError(ValueError):
    """Its text names each variable at fault, and never its value."""


def _names(value: object) -> object:
    return value.lower().replace(",", " ").split() if isinstance(value, str) else value


Names = Annotated[frozenset[str], NoDecode, BeforeValidator(_names)]


class Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=".env", env_file_encoding="utf-8-sig", env_ignore_empty=True, extra="ignore", frozen=True
    )

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as invalid:
            mistakes = (f"{'_'.join(map(str, error['loc'])).upper()}: {error['msg']}" for error in invalid.errors())
            raise SettingsError("\n".join(mistakes).replace("Value error, ", "")) from None
        except UnicodeDecodeError:
            raise SettingsError(".env is not UTF-8 text") from None

    @classmethod
    def only(cls, **values: Any) -> Self:
        """These values and the defaults, whatever the environment holds."""
        settings = cls.__new__(cls)
        return cls.__pydantic_validator__.validate_python(values, self_instance=settings)  # type: ignore[no-any-return]
