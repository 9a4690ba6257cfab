"""The settings of the language model that gives a second opinion."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo, field_validator
from yarl import URL

from bot.settings.ci import Token
from bot.settings.environment import Environment, is_web_address


def _api_address(text: str) -> str:
    # The address is printed, so it may hold no key. Azure needs its version there.
    if not is_web_address(text) or "@" in text or "#" in text or set(URL(text).query) - {"api-version"}:
        raise ValueError("expected a URL such as http://localhost:11434/v1, with any key in LLM_API_KEY")
    base, mark, query = text.partition("?")
    return base.rstrip("/").removesuffix("/chat/completions") + mark + query


class LlmSettings(Environment):
    llm_url: Annotated[str, AfterValidator(_api_address)] | None = None
    llm_model: str | None = Field(None, validate_default=True)
    llm_api_key: Token | None = None
    llm_calls_per_hour: int = Field(60, ge=0)
    llm_max_tokens: int = Field(4000, ge=1)
    llm_timeout_seconds: float = Field(30, gt=0)

    @field_validator("llm_model")
    @classmethod
    def _comes_with_url(cls, value: str | None, info: ValidationInfo) -> str | None:
        if info.data.get("llm_url") and not value:
            raise ValueError("must name the model, since LLM_URL is set")
        return value
