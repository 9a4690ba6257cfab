"""Two replicas on one PostgreSQL database, as real processes whose clocks disagree."""

import math
import time
from contextlib import AsyncExitStack

import psycopg
import pytest

from tests.support.logs import COMPILE_ERROR
from tests.support.replica import UNPACED, Replica, with_clock_ahead
from tests.support.runs import failed_run
from tests.support.waiting import says, until

pytestmark = pytest.mark.thorough

SKEW = 90
WAIT = 5
TURN = "SELECT due FROM inbox WHERE kind = 'pull'"
START = "SELECT started FROM inbox WHERE kind = 'pull' AND started IS NOT NULL"


@pytest.fixture
def url(postgres):
    return postgres.new_database()


@pytest.fixture
def query(url):
    with psycopg.connect(url, autocommit=True) as connection:
        yield lambda statement: [row[0] for row in connection.execute(statement)]


@pytest.fixture
async def start(github, url, tmp_path):
    async with AsyncExitStack() as stack:

        async def start_replica(ahead, **settings):
            replica = Replica(github, url, tmp_path, with_clock_ahead(ahead), SCAN_WORKERS=1, **UNPACED, **settings)
            replica.receive_webhooks()
            return await stack.enter_async_context(replica)

        yield start_replica


@pytest.mark.parametrize(("first", "second"), [(0, SKEW), (0, -SKEW), (SKEW, 0), (-SKEW, 0)])
async def test_a_wait_lasts_as_long_as_it_should(start, query, github, repo, first, second):
    """The first replica runs DBOS's timers, and the second hears the event."""
    await start(first)
    await start(second, SETTLE_SECONDS=WAIT)
    github.faults.hang("access_tokens|/pulls/", times=math.inf)  # so that the task stays under way
    before = time.time()
    failed_run(repo.open_pull(), linux=COMPILE_ERROR)
    await github.delivered()
    [turn] = query(TURN)
    assert before + WAIT <= turn <= time.time() + WAIT
    [started] = await until(lambda: query(START))
    assert turn - 1 < started <= time.time()


@pytest.mark.parametrize("ahead", [SKEW, -SKEW])
async def test_a_wrong_clock_is_logged_and_neither_replica_takes_the_other_for_dead(start, query, github, repo, ahead):
    right = await start(0, SETTLE_SECONDS=0)
    stall = github.faults.hang("GET .*/check-runs$")
    failed_run(pull := repo.open_pull(), linux=COMPILE_ERROR)
    await stall.reached.wait()
    wrong = await start(ahead)
    beats = query("SELECT beat FROM replicas")
    await until(lambda: min(query("SELECT beat FROM replicas")) > max(beats))
    right.receive_webhooks()
    stall.release()
    await says(pull, "1 code failure")
    logs = [replica.log.read_text() for replica in (right, wrong)]
    assert not any("took over" in log for log in logs)
    assert [log.count("clock differs") for log in logs] == [0, 1]


@pytest.mark.parametrize("ahead", [SKEW, -SKEW, 3600, -3600])
async def test_a_replica_with_a_wrong_clock_does_the_tasks_that_it_takes(start, repo, ahead):
    replica = await start(ahead, SETTLE_SECONDS=0)
    failed_run(pull := repo.open_pull(), linux=COMPILE_ERROR)
    await says(pull, "1 code failure")
    assert "GitHub answered 401" not in replica.log.read_text()
