import asyncio
import json
import os
from dataclasses import replace
from datetime import timedelta

import aiohttp
import pytest
import time_machine
from aiohttp import web

from bot.judge.table import as_judged, judge
from bot.llm.completions import NoAnswer
from bot.llm.opinion import MAX_DIFF, SecondOpinion
from bot.model import CONFIDENT, GATE_RULE, Context, Diagnosis, Finding, Line, Location, Verdict
from bot.settings.environment import SettingsError
from bot.settings.llm import LlmSettings
from tests.support.llm import OLDER_SERVER, REASONING_MODEL, TERSE_SERVER, opinion, running_model

EXCERPT = (Line(7, "fetching gears"), Line(8, "gears.example.com went quiet"))
UNKNOWN = Diagnosis(Verdict.UNKNOWN, "other", "Cause not recognised", line=7, excerpt=EXCERPT, in_doubt=True)
EXCUSED = replace(UNKNOWN, verdict=Verdict.INFRASTRUCTURE, category="network", signature="quiet", confidence=0.65)
FAULT = opinion("infrastructure", "network", confidence=1)
REAL = {name.lower(): value for name, value in os.environ.items() if name.startswith("LLM_")}


async def asked(adviser, reading):
    """Return the reading as it is shown once the model has had its say."""
    considered = await adviser.consider(reading)
    assert replace(considered, opinion=None) == reading
    return as_judged(considered, judge(considered))


@pytest.fixture
async def model():
    async with running_model() as model:
        yield model


@pytest.fixture
async def adviser(model):
    async with aiohttp.ClientSession() as session:
        yield lambda **changes: SecondOpinion(session, LlmSettings.only(**model.settings() | changes))


async def test_it_settles_an_unknown_but_is_never_sure_enough_for_a_rerun(model, adviser):
    model.answer = FAULT | {"line": 8, "reason": "The host\n\x1b\u202eis down: token=abcdef123456"}
    settled = await asked(adviser(), UNKNOWN)
    assert (settled.verdict, settled.category, settled.line) == (Verdict.INFRASTRUCTURE, "network", 8)
    assert settled.opinion.reason == "The host is down: token=***"
    assert settled.confidence < CONFIDENT


async def test_it_withdraws_an_excuse_and_never_strengthens_one(model, adviser):
    assert (await asked(adviser(), EXCUSED)).verdict is Verdict.CODE
    model.answer = FAULT
    assert await asked(adviser(), EXCUSED) == EXCUSED


@pytest.mark.parametrize("evidence", [{"findings": (Finding("a", "test_gear"),)}, {"location": Location("a.c", 1)}])
async def test_it_never_excuses_a_failed_test_or_a_diagnostic(model, adviser, evidence):
    model.answer = FAULT
    assert (await asked(adviser(), replace(UNKNOWN, **evidence))).verdict is Verdict.UNKNOWN


async def test_it_is_asked_only_where_it_could_change_something(model, adviser):
    for change in {"in_doubt": False}, {"verdict": Verdict.CODE}, {"excerpt": ()}, {"rule": GATE_RULE}:
        await adviser().consider(replace(UNKNOWN, **change))
    await asked(adviser(llm_url=None), UNKNOWN)
    assert model.requests == []


async def test_a_bad_answer_changes_nothing(model, adviser):
    bad_fields = [{"verdict": "passed"}, {"category": "disk"}, {"line": 9}, {"line": "8"}, {"reason": " "}]
    bad_fields += [{"confidence": value} for value in (0.3, 95, True, float("nan"), "high")]
    for model.answer in [
        *(opinion() | fields for fields in bad_fields),
        opinion("unknown", "other"),
        opinion(reason="long " * 300_000),
        {"verdict": "code"},
        *("It is the code.", "[]", "", None),
        *(web.Response(text=text) for text in ("<html>", "[" * 100_000, '{"choices": []}', "null")),
        web.Response(status=429),
    ]:
        assert await asked(adviser(), UNKNOWN) == UNKNOWN


async def test_a_slow_or_missing_server_changes_nothing(model, adviser):
    model.may_answer.clear()
    assert await asked(adviser(llm_timeout_seconds=0.01), UNKNOWN) == UNKNOWN
    async with running_model() as stopped:
        pass
    assert await asked(adviser(llm_url=stopped.url), UNKNOWN) == UNKNOWN


async def test_a_redirect_is_not_followed(model, adviser):
    async with running_model() as other:
        model.answer = web.Response(status=307, headers={"Location": f"{other.url}/chat/completions"})
        with pytest.raises(NoAnswer, match="HTTP 307"):
            await adviser().passes_trial()


@pytest.mark.parametrize(
    "form",
    [
        "<think>Perhaps DRAFT, or {hmm}</think>\n```json\nANSWER\n```",
        "Perhaps DRAFT.\n</think>\nANSWER",
        'The log has {"level": "error"} and a stray {".\nANSWER\nI hope that {this} helps.',
        "ANSWER\nOnce more: ANSWER",
    ],
)
async def test_the_answer_is_found_among_thoughts_and_prose(model, adviser, form):
    model.answer = form.replace("DRAFT", json.dumps(FAULT)).replace("ANSWER", json.dumps(opinion(reason="A } typo.")))
    assert (await asked(adviser(), UNKNOWN)).opinion.reason == "A } typo."


async def test_an_answer_in_parts_is_read(model, adviser):
    model.answer = [{"type": "thinking", "thinking": []}, {"type": "text", "text": json.dumps(opinion())}]
    assert (await asked(adviser(), UNKNOWN)).verdict is Verdict.CODE


@pytest.mark.parametrize(
    ("refusals", "options"),
    [
        ({}, {"temperature", "max_tokens", "response_format"}),
        (REASONING_MODEL, {"max_completion_tokens", "response_format"}),
        (OLDER_SERVER, {"temperature", "max_tokens"}),
        (REASONING_MODEL | OLDER_SERVER, set()),
        (TERSE_SERVER, set()),
    ],
)
async def test_a_server_is_asked_with_the_options_that_it_takes_from_then_on(model, adviser, refusals, options):
    model.refusals, second = refusals, adviser(llm_calls_per_hour=2)
    assert (await asked(second, UNKNOWN)).verdict is Verdict.CODE
    model.requests.clear()
    assert (await asked(second, EXCUSED)).verdict is Verdict.CODE
    assert [request.keys() - {"model", "messages"} for request in model.requests] == [options]


async def test_a_question_that_is_refused_for_its_text_costs_no_option(model, adviser):
    model.answer, second = lambda _: web.Response(status=400, text="filtered"), adviser()
    await asked(second, UNKNOWN)
    model.answer = opinion()
    await asked(second, EXCUSED)
    assert "response_format" in model.requests[-1]


@pytest.mark.parametrize("refusals", [{}, REASONING_MODEL])
async def test_a_model_has_room_to_think_and_the_log_says_when_it_needs_more(model, adviser, caplog, refusals):
    model.refusals, model.thought_tokens = refusals, 3000
    assert (await asked(adviser(), UNKNOWN)).opinion
    model.thought_tokens = 9000
    assert await asked(adviser(), UNKNOWN) == UNKNOWN
    assert "LLM_MAX_TOKENS" in caplog.text
    assert (await asked(adviser(llm_max_tokens=10_000), UNKNOWN)).opinion


async def test_azures_address_is_taken_as_its_portal_shows_it(model, adviser):
    assert (await asked(adviser(llm_url=model.azure_url), UNKNOWN)).opinion
    with pytest.raises(SettingsError, match="LLM_API_KEY"):
        adviser(llm_url=f"{model.azure_url}&key=sesame")


@pytest.mark.parametrize(
    ("settings", "answer", "cause"),
    [
        ({"llm_model": "other"}, None, "HTTP 404: The model does not exist"),
        ({"llm_api_key": "swordfish"}, None, "HTTP 401: Incorrect API key provided: Bearer ***"),
        ({}, None, "the reply is empty"),
        ({}, "It is the code.", "not the JSON object"),
        ({}, f"The log says {json.dumps(FAULT)}, but {json.dumps(opinion())}", "several different answers"),
    ],
)
async def test_a_failure_is_logged_with_its_cause(model, adviser, caplog, settings, answer, cause):
    model.answer = answer
    assert await asked(adviser(**settings), UNKNOWN) == UNKNOWN
    assert cause in caplog.text


async def test_one_call_serves_a_cause_within_its_repository(model, adviser):
    model.answer, second = opinion(line=8), adviser()
    moved = replace(EXCUSED, excerpt=tuple(Line(line.line + 10, line.text) for line in EXCERPT))
    abandoned = asyncio.create_task(second.consider(EXCUSED))
    await asyncio.sleep(0)
    abandoned.cancel()
    together = await asyncio.gather(second.consider(EXCUSED), second.consider(moved))
    assert [each.opinion.line for each in together] == [8, 18]
    await asked(second, EXCUSED)
    assert len(model.requests) == 1
    await second.consider(EXCUSED, repository="acme/other")
    assert len(model.requests) == 2


async def test_the_hourly_cap(model, adviser):
    second = adviser(llm_calls_per_hour=2)
    causes = [replace(EXCUSED, signature=name) for name in "abc"]
    assert [bool(each.opinion) for each in await asyncio.gather(*map(second.consider, causes))] == [True, True, False]
    with time_machine.travel(timedelta(minutes=59)):
        assert not (await second.consider(causes[2])).opinion
    with time_machine.travel(timedelta(minutes=61)):
        assert (await second.consider(causes[2])).opinion


async def test_it_sees_the_excerpt_and_a_redacted_part_of_the_context(model, adviser):
    filler = "".join(f"--- a/{n}.c\n+++ b/{n}.c\n@@ -1 +1 @@\n-int a;\n+int b;\n" for n in range(2000))
    diff = filler + "--- a/ci.sh\n+++ b/ci.sh\n@@ -0,0 +1,2 @@\n+export DB_PASS=swordfish\n+fetch gears.example.com\n"
    await adviser().consider(UNKNOWN, Context(diff, b"private words\nfetching gears\n"))
    [question] = model.questions
    assert "8: gears.example.com went quiet" in question
    assert "last passing log: 7." in question
    assert "+++ b/ci.sh\n@@ -0,0 +1,2 @@\n+export DB_PASS=***\n+fetch gears.example.com" in question
    assert "private words" not in question
    assert len(question) < MAX_DIFF + 200


@pytest.mark.skipif("llm_url" not in REAL, reason="set LLM_URL and LLM_MODEL to try a real server")
async def test_a_real_server_speaks_the_protocol(caplog):
    async with aiohttp.ClientSession() as session:
        judged = await asked(SecondOpinion(session, LlmSettings.only(**REAL)), UNKNOWN)
    # A small model may reason badly, but the request must be accepted and the reply must have the form.
    assert not any(words in caplog.text for words in ("HTTP", "request failed", "no reply", "not the JSON"))
    assert judged == UNKNOWN or judged.confidence < CONFIDENT
