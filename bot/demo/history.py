"""The health report of a made-up month."""

import tempfile
from calendar import FRIDAY
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from bot.demo.month import REPOSITORY, Month
from bot.demo.month.play import DAYS
from bot.features.report.page import render_page
from bot.features.report.queries import read_health
from bot.store import Database
from bot.store.tables import metadata

PULL_REQUESTS = 250


def write_demo_report(path: Path) -> None:
    # A Friday evening, since a machine that falls sick over a weekend gets too few jobs to show it.
    today = datetime.now(UTC).replace(hour=18, minute=0, second=0, microsecond=0)
    now = today - timedelta(days=(today.weekday() - FRIDAY) % 7 or 7)
    with tempfile.TemporaryDirectory() as folder, closing(Database(f"sqlite:///{folder}/month.sqlite")) as database:
        database.transact(metadata.create_all)
        database.transact(lambda connection: Month(connection, now, seed=1, pull_requests=PULL_REQUESTS).play())
        health = database.transact(read_health, [REPOSITORY], DAYS, now)
    path.write_text(render_page(replace(health, made_up=True)), encoding="utf-8")
