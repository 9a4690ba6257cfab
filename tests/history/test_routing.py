"""What webhooks leave in the history does not depend on their order, their batches or their repeats."""

import json
from contextlib import closing
from random import Random

import sqlalchemy as sa

from bot.github.events import parse_event
from bot.server.routing import Delivered, route
from bot.settings.app import Settings
from bot.store import tables
from bot.store.database import Database

FIRST_HEARD = ("url", "touched")  # a copy in a later attempt has a link of its own


def stored(connection):
    rows = {table.name: connection.execute(sa.select(table)).all() for table in (tables.passes, tables.branch_commits)}
    for table in (tables.passes, tables.branch_commits):
        connection.execute(sa.delete(table))
    return {
        name: sorted(repr([value for key, value in row._asdict().items() if key not in FIRST_HEARD]) for row in found)
        for name, found in rows.items()
    }


async def test_any_order_of_events_gives_one_history(github, repo, database_url, monkeypatch):
    events = []
    monkeypatch.setattr(github.webhooks, "send", lambda name, data: events.append(parse_event(name, data)))
    with github.ago(minutes=10):
        run = repo.push().start_run("CI", ["unit", "docs", "x" * 5000])
        run.succeed("docs", runner="elm")
        run.succeed("x" * 5000, runner="GitHub Actions 7")
        run.fail("unit")
        repo.open_pull().enqueue().status("ci/farm", "success")
    with github.ago(minutes=5):
        run.rerun_failed()
        run.succeed_rest()
    histories = []
    with closing(Database(database_url)) as database:
        database.migrate()
        for random in map(Random, range(8)):
            order = [Delivered("id", event) for event in events * 2 if event]
            random.shuffle(order)
            while order:
                size = random.randint(1, 9)
                database.transact(route, order[:size], Settings.only())
                del order[:size]
            histories.append(database.transact(stored))
    assert all(history == histories[0] for history in histories)
    assert [len(rows) for rows in histories[0].values()] == [4, 2]
    assert "elm" in json.dumps(histories[0])
    assert "GitHub Actions 7" not in json.dumps(histories[0])
