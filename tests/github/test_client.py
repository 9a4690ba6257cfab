import asyncio
import time

import pytest
import stamina
import time_machine

from bot.github.client import CONCURRENT_CALLS
from bot.github.errors import RateLimited, Rejected, Uninstalled, Unreachable
from bot.github.limits import Limits, Need, WritePace, ahead_of_other_writes


def statuses(github, part):
    """Apart from an Enterprise Server's refusal of the newer version."""
    return [call.status for call in github.calls if part in call.path and call.status != 400]


async def test_tokens_and_etags_are_reused(api, github):
    first, *_ = await asyncio.gather(api.pull(1), api.checks("main"), api.statuses("main"))
    assert await api.pull(1) == first
    assert (statuses(github, "access_tokens"), statuses(github, "/pulls/1")) == ([201], [200, 304])


async def test_an_expired_token_is_replaced_even_for_a_write(api, github, repo):
    await api.pull(1)
    github.tokens.expire()
    await api.create_comment(1, "Hello")
    assert [comment.body for comment in repo.pulls[1].comments] == ["Hello"]


async def test_a_fresh_token_gets_a_moment_to_work(api, github):
    github.faults.fail("GET .*/pulls", 401, "Bad credentials")
    await api.pull(1)
    assert statuses(github, "access_tokens") == [201]


async def test_reads_are_retried_and_posts_are_not(api, github, repo):
    github.faults.fail("GET .*/pulls", 520, times=2)
    assert (await api.pull(1)).number == 1
    github.faults.fail("POST .*/comments", 502, after=True)
    with pytest.raises(Unreachable):
        await api.create_comment(1, "Hello")
    assert len(repo.pulls[1].comments) == 1


async def test_writes_follow_a_rename(api, repo):
    repo.rename("acme/gadgets")
    await api.add_label(1, "AT: RETEST #1/2")
    assert repo.pulls[1].labels == ["AT: RETEST #1/2"]
    await api.remove_label(1, "AT: RETEST #1/2")
    await api.remove_label(1, "AT: RETEST #1/2")
    assert repo.pulls[1].labels == []


async def test_credentials_stay_with_the_api(api, github, repo):
    job = repo.pulls[1].start_run("CI", ["linux"]).fail("linux", b"\xff not UTF-8")
    assert b"".join([chunk async for chunk in api.job_log(job.id)]) == b"\xff not UTF-8"  # the store refuses tokens
    github.downloads.clear()
    github.faults.fail("GET .*/pulls", 307, headers={"Location": f"{github.site.downloads}/logs/1"})
    with pytest.raises(Rejected):
        await api.pull(1)
    with pytest.raises(Rejected):
        await api.client.getitem(f"{github.site.downloads}/logs/1")
    assert github.downloads == []


async def test_a_rate_limit_stops_further_calls(api, github):
    github.faults.fail("GET .*/pulls", 403, "You have exceeded a secondary rate limit")
    for _ in range(2):
        with pytest.raises(RateLimited):
            await api.pull(1)
    assert statuses(github, "/pulls/1") == [403]


async def test_a_rate_limit_stops_calls_that_are_waiting_for_their_turn(api, github):
    github.faults.fail("GET .*/pulls", 403, "You have exceeded a secondary rate limit", times=float("inf"))
    errors = await asyncio.gather(*(api.pull(1) for _ in range(5 * CONCURRENT_CALLS)), return_exceptions=True)
    assert all(isinstance(error, RateLimited) for error in errors)
    assert len(statuses(github, "/pulls/1")) <= CONCURRENT_CALLS


async def test_a_removed_installation_is_told_apart(api, github):
    github.uninstall(1)
    with pytest.raises(Uninstalled):
        await api.pull(1)


@pytest.mark.parametrize(
    ("status", "headers", "body", "seconds"),
    [
        (429, {"retry-after": "7", "x-ratelimit-remaining": "0", "x-ratelimit-reset": 500}, b"", 7),
        (403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": 500}, b"", 500),
        (403, {"x-ratelimit-remaining": "9"}, b"a secondary rate limit", 60),
    ],
)
def test_the_wait_follows_githubs_order(status, headers, body, seconds):
    headers = {name: str(int(time.time()) + value) if value == 500 else value for name, value in headers.items()}
    with pytest.raises(RateLimited) as raised:
        Limits(WritePace()).observe(Need.READ, status, headers, body)
    assert raised.value.seconds == pytest.approx(seconds, abs=5)


async def test_writes_take_turns(monkeypatch):
    waits = []

    async def note(seconds):
        waits.append(round(seconds / 100))

    limits = Limits(WritePace(100))
    monkeypatch.setattr(asyncio, "sleep", note)
    for need in (Need.URGENT_WRITE, Need.READ, Need.ROUTINE_WRITE, Need.REDELIVERY):
        await limits.admit(need)
    assert waits == [0, 1, 2]


async def test_edits_leave_room_for_reruns_within_the_minute_and_the_hour():
    limits = Limits(WritePace(1e-9))

    async def admitted(need):
        for count in range(1000):
            try:
                await limits.admit(need)
            except RateLimited:
                return count
        return "all"

    with time_machine.travel(time.time(), tick=False) as clock:
        assert [await admitted(need) for need in (Need.ROUTINE_WRITE, Need.URGENT_WRITE, Need.READ)] == [64, 12, "all"]
        for need, total in (Need.ROUTINE_WRITE, 324), (Need.URGENT_WRITE, 75):
            counts = []
            for _ in range(10):
                clock.shift(61)
                counts.append(await admitted(need))
            assert sum(counts) == total
        with ahead_of_other_writes(True):
            await limits.admit(Need.URGENT_WRITE)
        clock.shift(3600)
        assert await admitted(Need.ROUTINE_WRITE) == 64


async def test_a_limit_on_writes_lets_reads_go_on(api, github):
    github.limits.enforced, github.limits.writes_per_hour = True, 0
    for _ in range(2):
        with pytest.raises(RateLimited):
            await api.create_comment(1, "Hello")
    assert statuses(github, "/comments") == [403]
    assert (await api.pull(1)).number == 1


async def test_a_422_is_tried_again_ever_later_unless_the_text_is_at_fault(api, github):
    github.faults.too_fast(times=2)
    for seconds in 5, 10:
        with pytest.raises(RateLimited) as raised:
            await api.create_comment(1, "Hello")
        assert raised.value.seconds == seconds
    with pytest.raises(Rejected):
        await api.edit_comment(await api.create_comment(1, "Hello"), "x" * 70_000)


async def test_the_newest_version_that_the_server_has_is_used(api, github):
    await api.pull(1)
    assert api.client.versions[0] == max(github.api_versions)
    github.retired_api_versions = set(github.api_versions)
    with pytest.raises(Unreachable, match="no version"):
        await api.edit_comment(1, "Not taken for a deleted comment")
    github.retired_api_versions = {"2026-03-10"}
    assert (await api.pull(1)).number == 1


@pytest.mark.parametrize(("route", "status"), [("access_tokens", 410), (" /app", 404)])
async def test_only_a_certain_uninstall_is_taken_for_one(api, github, route, status):
    github.faults.fail(route, status, "Gone", times=10)
    with stamina.set_testing(True), pytest.raises(Unreachable):
        await api.pull(1)
