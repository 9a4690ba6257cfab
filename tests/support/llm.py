"""A server with OpenAI's chat API, whose model says what a test tells it to."""

import asyncio
import json
import math
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

KEY = "sesame"
API_VERSION = "2025-04-01-preview"
# What each kind of server says of the options that it refuses.
REASONING_MODEL = {
    "max_tokens": "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens' instead.",
    "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
}
OLDER_SERVER = {
    "max_completion_tokens": "Unrecognized request argument supplied: max_completion_tokens",
    "response_format": "Invalid parameter: 'response_format' of type 'json_schema' is not supported with this model.",
}
TERSE_SERVER = {"response_format": "Bad request"}


def opinion(verdict="code", category="config", **changes):
    return {
        "verdict": verdict,
        "category": category,
        "line": None,
        "confidence": 0.95,
        "reason": "So it says.",
    } | changes


class FakeModel:
    def __init__(self):
        self.url = self.azure_url = ""
        self.requests = []
        self.answer = opinion()  # an object, the content as text, a whole response, or a function of the question
        self.refusals = {}  # by option
        self.thought_tokens = 0  # which count towards the request's limit
        self.may_answer = asyncio.Event()
        self.may_answer.set()

    @property
    def questions(self):
        return [request["messages"][-1]["content"] for request in self.requests]

    def environment(self):
        return {"LLM_URL": self.url, "LLM_MODEL": "small", "LLM_API_KEY": KEY}

    def settings(self):
        return {name.lower(): value for name, value in self.environment().items()}

    async def complete(self, request):
        if (authorization := request.headers.get("Authorization")) != f"Bearer {KEY}":
            return _error(401, f"Incorrect API key provided: {authorization}")
        return await self._completion(await request.json())

    async def complete_as_azure(self, request):
        if request.query.get("api-version") != API_VERSION:
            return _error(404, "Resource not found")
        if request.headers.get("api-key") != KEY:
            return _error(401, "Access denied due to invalid subscription key")
        return await self._completion(await request.json())

    async def _completion(self, body):
        self.requests.append(body)
        if body.get("model") != "small":
            return _error(404, "The model does not exist")
        for option, message in self.refusals.items():
            if option in body:
                return _error(400, message)
        await self.may_answer.wait()
        if self.thought_tokens >= body.get("max_completion_tokens", body.get("max_tokens", math.inf)):
            return _choice("", "length")
        answer = self.answer(self.questions[-1]) if callable(self.answer) else self.answer
        if isinstance(answer, web.Response):
            return answer
        return _choice(json.dumps(answer) if isinstance(answer, dict) else answer, "stop")


def _choice(content, finish_reason):
    choice = {"index": 0, "message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}
    return web.json_response({"object": "chat.completion", "model": "small", "choices": [choice]})


def _error(status, message):
    return web.json_response({"error": {"message": message, "type": "invalid_request_error"}}, status=status)


@asynccontextmanager
async def running_model():
    model, application = FakeModel(), web.Application()
    application.router.add_post("/v1/chat/completions", model.complete)
    application.router.add_post("/openai/deployments/small/chat/completions", model.complete_as_azure)
    async with TestServer(application) as server:
        model.azure_url = str(server.make_url(f"/openai/deployments/small/chat/completions?api-version={API_VERSION}"))
        model.url = str(server.make_url("/v1"))
        yield model
        model.may_answer.set()
