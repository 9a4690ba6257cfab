import asyncio
import threading
import time
from contextlib import closing

import pytest
import sqlalchemy as sa
import time_machine

from bot.store import pulls, tasks
from bot.store.database import Database
from bot.store.tasks import Followup, Mark, Priority, Task

TASK = Task.pull(1, 7)


@pytest.fixture
def run(database_url):
    with closing(Database(database_url)) as database:
        database.migrate()
        yield database.transact


@pytest.fixture
def clock():
    with time_machine.travel(time.time(), tick=False) as frozen:
        yield frozen


def next_booking(run, clock, mark):
    """Moves the clock on until the task is booked."""
    bookings = run(tasks.mark, [mark])
    while not bookings:
        clock.shift(tasks.LEAD_SECONDS)
        bookings = run(tasks.mark, run(tasks.approaching))
    [booking] = bookings
    return booking


def test_a_task_waits_in_the_inbox_and_is_booked_once_just_before_its_turn(run, clock):
    due = time.time() + 61
    booking = next_booking(run, clock, Mark(TASK, 61))
    assert booking.at == pytest.approx(due, abs=0.001)
    assert 0 <= due - time.time() <= tasks.LEAD_SECONDS
    assert run(tasks.approaching) == []


def test_an_event_ends_the_wait(run):
    assert run(tasks.mark, [Mark(TASK, 60)]) == []
    [booking] = run(tasks.mark, [Mark(TASK)])
    assert run(tasks.begin, TASK, booking.workflow)


def test_urgent_marks_have_a_budget_too(run, clock):
    end, runs = time.time() + 600, 0
    while time.time() < end:
        booking = next_booking(run, clock, Mark(TASK, priority=Priority.URGENT))
        clock.move_to(max(booking.at, time.time() + 0.1))
        run(tasks.finish, run(tasks.begin, TASK, booking.workflow), Followup(cost=30))
        runs += 1
    latest = time.time() + 120
    assert 20 < runs <= 30
    assert next_booking(run, clock, Mark(TASK)).at <= latest


def test_an_event_takes_a_task_out_of_the_background(run):
    run(tasks.mark, [Mark(TASK, priority=Priority.BACKGROUND)])
    assert [each.priority for each in run(tasks.mark, [Mark(TASK, 0.5)])] == [Priority.NORMAL]


def test_a_run_that_was_taken_over_does_not_let_a_third_begin(run, clock):
    [booking] = run(tasks.mark, [Mark(TASK)])
    silent = run(tasks.begin, TASK, booking.workflow)
    clock.shift(10)
    successor = run(tasks.begin, TASK, booking.workflow)
    assert run(tasks.finish, silent, Followup(0)) == run(tasks.mark, [Mark(TASK)]) == []
    assert [each.task for each in run(tasks.finish, successor, Followup())] == [TASK]


def test_a_late_task_is_booked_again_once_and_keeps_its_priority(run, clock):
    run(tasks.mark, [Mark(TASK, priority=Priority.URGENT)])
    clock.shift(1000)
    assert [each.priority for each in run(tasks.mark, run(tasks.stranded, 900))] == [Priority.URGENT]
    clock.shift(120)
    assert run(tasks.stranded, 900) == []


def test_a_task_that_another_replica_begins_meanwhile_is_not_booked_again(run, clock, database_url):
    [booking] = run(tasks.mark, [Mark(TASK)])
    clock.shift(1000)

    def find_stranded(connection):
        @sa.event.listens_for(connection, "before_execute")
        def begin_elsewhere(_connection, statement, *_):
            if statement.is_update:
                assert run(tasks.begin, TASK, booking.workflow)

        return tasks.stranded(connection, 900)

    with closing(Database(database_url)) as other:
        assert other.transact(find_stranded) == []


@pytest.mark.thorough
async def test_both_transactions_of_a_deadlock_are_stored(postgres):
    has_met = threading.Event()
    both_hold_a_row = threading.Barrier(2, has_met.set)

    def update(connection, first, second):
        pulls.update(connection, (1, first), tracked=True)
        if not has_met.is_set():
            both_hold_a_row.wait(10)
        pulls.update(connection, (1, second), label="seen")

    with closing(Database(postgres.new_database())) as database:
        database.migrate()
        await asyncio.gather(database.run(update, 1, 2), database.run(update, 2, 1))
        assert [database.transact(pulls.get, (1, number)).label for number in (1, 2)] == ["seen"] * 2
