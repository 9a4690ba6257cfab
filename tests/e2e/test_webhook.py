import hmac
import json
from urllib.parse import urlencode

import aiohttp
import pytest
from structlog.testing import capture_logs

from tests.support.logs import COMPILE_ERROR
from tests.support.waiting import body


@pytest.fixture
async def deliver(bot):
    async def post(content, event="check_run", **headers):
        content = content if isinstance(content, bytes) else json.dumps(content).encode()
        signature = hmac.digest(bot.github.webhook_secret.encode(), content, "sha256").hex()
        standard = {
            "content-type": "application/json",
            "x-github-event": event,
            "x-github-delivery": "1",
            "x-hub-signature-256": f"sha256={signature}",
        }
        sent = standard | {name.replace("_", "-"): value for name, value in headers.items()}
        sent = {name: value for name, value in sent.items() if value is not None}
        async with session.post(f"{bot.url}/webhook", data=content, headers=sent) as response:
            return response.status

    async with aiohttp.ClientSession() as session:
        yield post


async def unsent(github, repo):
    """A failed pull request, and the payloads that the bot has not been sent."""
    github.webhooks.drop_rate = 1
    pull = repo.open_pull()
    pull.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    pull.head.status("ci/other", "failure")
    pull.label("maintainer", "retest")
    pull.comment("stranger", "/retest")
    await github.delivered()
    payloads = {each.delivery.event: json.loads(each.delivery.body) for each in github.webhooks.attempts}
    github.webhooks.attempts.clear()
    return pull, payloads


def mutations(node):
    """Copies of a payload with one value replaced."""
    for key, value in node.items():
        if not key.endswith("_url") and key not in ("node_id", "owner", "repo", "head_repository", "head_commit"):
            yield from ({**node, key: odd} for odd in (None, [], "\0\ud800", 2**70))
            if isinstance(value, dict):
                yield from ({**node, key: inner} for inner in mutations(value))


async def test_bad_requests_get_a_4xx(deliver, bot, repo, github):
    pull, payloads = await unsent(github, repo)
    good = payloads["check_run"]
    for signature in (None, "sha256=00", "sha256=é", "md5=00"):
        assert await deliver(good, x_hub_signature_256=signature) == 401
    for content in (b"", b"{", b"[]", b"null", b"\xff", b"[" * 100_000, b'{"action": "completed"}'):
        assert await deliver(content) == 400, content[:20]
    for headers in ({"x_github_event": None}, {"content_type": "text/plain"}, {"content_encoding": "gzip"}):
        assert await deliver(b"{", **headers) == 400
    assert await deliver(good, content_type="application/json; charset=bogus") == 400
    assert await deliver(b" " * (26 << 20)) == 413
    await bot.settled()
    assert pull.bot_comments == []


async def test_no_payload_gets_a_5xx(deliver, repo, github):
    _, payloads = await unsent(github, repo)
    answers = {await deliver(odd, event) for event, payload in payloads.items() for odd in [*mutations(payload)][::3]}
    assert answers == {200, 202, 400}


async def test_large_and_form_encoded_deliveries_are_read(deliver, bot, repo, github):
    pull, payloads = await unsent(github, repo)
    form = urlencode({"payload": json.dumps(payloads["check_run"] | {"padding": "x" * 2_000_000})}).encode()
    assert await deliver(form, content_type="application/x-www-form-urlencoded") == 202
    assert await deliver({"zen": "Hello"}, "ping") == 200
    await bot.settled()
    assert "1 code failure" in body(pull)


async def test_other_accounts_are_ignored(start_bot, github, repo):
    bot = await start_bot(allowed_accounts="ACME, friends")
    allowed, other = repo.open_pull(), github.repository("other/widgets", installation=2).open_pull()
    for pull in (allowed, other):
        pull.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    await bot.settled()
    assert (len(allowed.comments), other.comments) == (1, [])
    assert all(call.installation != 2 for call in github.calls)


async def test_a_dry_run_logs_and_writes_nothing(start_bot, github, repo):
    bot = await start_bot(dry_run=True)
    pull = repo.open_pull()
    with capture_logs() as logs:
        pull.start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
        pull.comment("maintainer", "/retest")
        pull.label("maintainer", "retest")
        await bot.settled()
    rehearsed = [entry for entry in logs if entry["event"] == "dry run"]
    assert any("1 code failure" in (entry["comment"] or "") for entry in rehearsed)
    assert ["linux"] in [entry["reruns"] for entry in rehearsed]
    assert [call for call in github.calls if call.method != "GET" and not call.path.startswith("/app")] == []


async def test_metrics_name_no_repository(bot, repo):
    repo.open_pull().start_run("CI", ["linux"]).fail("linux", COMPILE_ERROR)
    await bot.settled()
    async with aiohttp.request("GET", f"{bot.url}/metrics") as response:
        text = await response.text()
    assert 'ci_triage_diagnoses_total{verdict="code"}' in text
    assert not any(word in text for word in ("acme", "widgets", 'linux"', str(repo.id)))
