"""OpenAI's chat API, as its many servers differ in speaking it."""

import asyncio
import json
import re
from typing import Any

import aiohttp
from yarl import URL

from bot.classify.redact import MASK
from bot.classify.scan import shown
from bot.settings.llm import LlmSettings

MAX_REPLY_BYTES = 1 << 20
REFUSED = (400, 422)
ERROR_MESSAGE = re.compile(r'"(?:message|error|detail)":\s*"((?:[^"\\]|\\.){1,2000})')


class NoAnswer(Exception):
    """Its text says why, and is fit to log."""


class ChatModel:
    def __init__(self, session: aiohttp.ClientSession, settings: LlmSettings, response_format: object) -> None:
        self._session = session
        self._settings = settings
        self._key = settings.llm_api_key.get_secret_value() if settings.llm_api_key else ""
        # The limit's older name comes first: servers obey or refuse it, while some silently ignore the newer.
        self._options = {"temperature": 0, "max_tokens": settings.llm_max_tokens, "response_format": response_format}

    async def complete(self, instructions: str, question: str) -> str:
        """Return the model's reply. Raises NoAnswer."""
        messages = [{"role": "system", "content": instructions}, {"role": "user", "content": question}]
        request, options = {"model": self._settings.llm_model, "messages": messages}, self._options
        try:
            async with asyncio.timeout(self._settings.llm_timeout_seconds):
                status, body = await self._post(request | options)
                while status in REFUSED and options:
                    options = _without_refused(options, body)
                    status, body = await self._post(request | options)
        except TimeoutError:
            raise NoAnswer(f"no reply within {self._settings.llm_timeout_seconds:g} s") from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise NoAnswer(f"the request failed ({type(error).__name__})") from None
        if status != 200:
            raise NoAnswer(f"the server answered HTTP {status}{self._explanation(body)}")
        self._options = options
        return _content(body)

    async def _post(self, request: dict[str, Any]) -> tuple[int, str]:
        base = URL(self._settings.llm_url or "")
        url = (base / "chat/completions").with_query(base.query)
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        if self._key and "api-version" in url.query:
            headers["api-key"] = self._key  # where Azure looks for it
        unlimited = aiohttp.ClientTimeout()  # the caller's limit holds, and not the session's
        async with self._session.post(
            url, json=request, headers=headers, allow_redirects=False, timeout=unlimited
        ) as reply:
            body = bytearray()
            async for chunk in reply.content.iter_any():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    raise NoAnswer(f"the reply is larger than {MAX_REPLY_BYTES >> 20} MiB")
            return reply.status, body.decode("utf-8-sig", "replace")

    def _explanation(self, body: str) -> str:
        """Return the server's own words on an error, which may quote the key."""
        if not (found := ERROR_MESSAGE.search(body)):
            return ""
        message = found[1].replace(self._key, MASK) if self._key else found[1]
        return f": {shown(message).rstrip('.')}"


def _without_refused(options: dict[str, Any], error: str) -> dict[str, Any]:
    """Leave out the options that an error names, or all if it names none."""
    refused = [name for name in options if name in error] or list(options)
    kept = {name: value for name, value in options.items() if name not in refused}
    if "max_tokens" in error and "max_tokens" in options:
        kept["max_completion_tokens"] = options["max_tokens"]
    return kept


def _content(body: str) -> str:
    try:
        choice = json.loads(body)["choices"][0]
        if choice.get("finish_reason") == "length":  # any answer in it may be a draft
            raise NoAnswer("the model ran out of tokens before it had answered, so raise LLM_MAX_TOKENS")
        content = choice["message"].get("content") or ""
        text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise NoAnswer("the reply is not a chat completion") from None
    if not text.strip():
        raise NoAnswer("the reply is empty")
    return text
