"""The queue with tasks of the test's own, whose reads are slow."""

import asyncio
import shutil
import time
from contextlib import closing

import pytest
import sqlalchemy as sa
import time_machine

from bot.server import engine
from bot.server.engine import PER_INSTALLATION, Queue
from bot.store.database import Database
from bot.store.tables import inbox
from bot.store.tasks import Followup, Mark, Task


@pytest.fixture
async def start_queue(tmp_path, migrated, monkeypatch):
    monkeypatch.setattr(engine, "PATIENCE_SECONDS", 0)
    with closing(Database(f"sqlite:///{shutil.copy(migrated, tmp_path)}")) as database:
        queue = Queue(database, "only")

        async def start(handle):
            await queue.start(handle)
            return queue, database

        yield start
        await queue.stop(0)


async def test_tasks_that_wait_for_reads_hold_up_no_others_and_are_woken(start_queue, monkeypatch):
    monkeypatch.setattr(engine, "FIRST_READ_WAIT", 100)
    downloaded, runs = asyncio.Event(), asyncio.Queue()

    async def handle(task, reads, _failures):
        if not downloaded.is_set():
            await reads.result(task, downloaded.wait)
        runs.put_nowait(task)
        return Followup()

    queue, database = await start_queue(handle)
    due = {Task.pull(1, number) for number in range(PER_INSTALLATION + 1)}
    await database.run(queue.schedule, list(map(Mark, due)))
    async with asyncio.timeout(30):
        assert {await runs.get() for _ in due} == due
        downloaded.set()
        assert {await runs.get() for _ in due} == due


async def test_a_task_whose_read_never_ends_runs_ever_less_often(start_queue):
    async def handle(task, reads, _failures):
        await reads.result(task, asyncio.Event().wait)
        return Followup()

    queue, database = await start_queue(handle)
    waiting, waits = sa.select(inbox.c.due).where(inbox.c.started.is_(None), inbox.c.due > sa.bindparam("now")), []
    with time_machine.travel(time.time(), tick=False) as clock:
        for _ in range(7):
            await database.run(queue.schedule, [Mark(Task.pull(1, 1))])
            while not (due := await database.run(lambda c: c.scalar(waiting, {"now": time.time()}))):
                await asyncio.sleep(0.02)
            waits.append(due - time.time())
            clock.shift(waits[-1] - 3)
    assert waits[0] < 9 < 30 < waits[-2] < waits[-1] <= 120
