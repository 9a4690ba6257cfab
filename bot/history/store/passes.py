"""Jobs that passed. Each is reported up to three times, with different details."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import fields, replace
from datetime import datetime, timedelta
from functools import cache
from statistics import median
from typing import Any

import sqlalchemy as sa

from bot.history.records import Pass, shortened
from bot.model import Job
from bot.store import insert, upsert
from bot.store.tables import passes, runs

MOST_PASSES = 1000
CLOCK_STEP = timedelta(seconds=1)  # to which GitHub cuts its times
USUAL_PASSES = 9  # the latest, whose median is a job's usual duration
NAMES = [field.name for field in fields(Pass)]
DETAILS = ("workflow", "host", "seconds", "run")
SHA = passes.c.sha  # for conditions on the commit
COLUMNS = [passes.c[name] for name in NAMES]


def add(connection: sa.Connection, repository_id: int, new: Iterable[Pass]) -> None:
    ordered = sorted(new, key=lambda each: (each.name, each.finished, each.sha))
    if rows := [{"repository_id": repository_id, **{name: getattr(each, name) for name in NAMES}} for each in ordered]:
        connection.execute(_merge(connection.dialect.name), rows)


def name_runs(connection: sa.Connection, repository_id: int, pipelines: Mapping[int, str]) -> None:
    """Only a run's own event tells its pipeline, and it may come before or after those of its jobs."""
    rows = [{"repository_id": repository_id, "run": run, "pipeline": pipelines[run]} for run in sorted(pipelines)]
    upsert(connection, runs, rows)


def on_machine(
    connection: sa.Connection, repository_id: int, host: str, since: datetime, most: int, names: Collection[str] | None
) -> list[Pass]:
    query = _select(repository_id).where(passes.c.host == host, passes.c.ended > since)
    if names is not None:
        query = query.where(passes.c.name.in_(names))
    return [Pass(*row) for row in connection.execute(query.order_by(passes.c.ended.desc()).limit(most))]


def last_of(
    connection: sa.Connection, repository_id: int, job: Job, *conditions: sa.ColumnElement[bool]
) -> Pass | None:
    return next(iter(latest(connection, repository_id, job, 1, *conditions)), None)


def of_job_since(
    connection: sa.Connection, repository_id: int, job: Job, since: datetime, host: str | None
) -> list[Pass]:
    is_there = passes.c.host == host if host else sa.true()
    return latest(connection, repository_id, job, MOST_PASSES, passes.c.finished >= since - CLOCK_STEP, is_there)


def usual_seconds(connection: sa.Connection, repository_id: int, job: Job) -> float | None:
    found = latest(connection, repository_id, replace(job, shard=""), USUAL_PASSES, passes.c.seconds > 0)
    return median(each.seconds or 0 for each in found) if found else None


def names_in(connection: sa.Connection, repository_id: int, pipeline: str) -> set[str]:
    """The jobs that have passed in a workflow's runs."""
    its_runs = sa.select(runs.c.run).where(
        runs.c.repository_id == repository_id, runs.c.pipeline == shortened(pipeline)
    )
    query = sa.select(passes.c.name).where(passes.c.repository_id == repository_id, passes.c.run.in_(its_runs))
    return set(connection.scalars(query.distinct()))


def any_on_another_machine(
    connection: sa.Connection, repository_id: int, names: Collection[str], host: str, since: datetime
) -> bool:
    is_recent = (passes.c.repository_id == repository_id) & passes.c.name.in_(names) & (passes.c.ended > since)
    return bool(connection.scalar(sa.select(sa.exists().where(is_recent, passes.c.host != host))))


def any_on(connection: sa.Connection, repository_id: int, sha: str, since: datetime) -> bool:
    is_there = (passes.c.touched > since) & (passes.c.repository_id == repository_id) & (passes.c.sha == sha)
    return bool(connection.scalar(sa.select(sa.exists().where(is_there))))


def latest(
    connection: sa.Connection, repository_id: int, job: Job, most: int, *conditions: sa.ColumnElement[bool]
) -> list[Pass]:
    """A pass whose pipeline is not known counts for every job of its name."""
    is_its_run = (runs.c.repository_id == repository_id) & (runs.c.run == passes.c.run)
    pipeline = sa.func.coalesce(sa.select(runs.c.pipeline).where(is_its_run).scalar_subquery(), passes.c.workflow, "")
    is_its = pipeline.in_(["", shortened(job.pipeline), shortened(job.workflow)]) & (
        passes.c.name == shortened(job.sharded_name)
    )
    query = _select(repository_id).where(is_its, *conditions).order_by(passes.c.finished.desc())
    return [Pass(*row) for row in connection.execute(query.limit(most))]


def _select(repository_id: int) -> sa.Select[*tuple[Any, ...]]:
    return sa.select(*COLUMNS).where(passes.c.repository_id == repository_id)


@cache  # building it takes longer than running it, and every batch of webhooks does
def _merge(dialect: str) -> sa.Insert:
    statement = insert(dialect, passes)
    details = {name: sa.func.coalesce(passes.c[name], statement.excluded[name]) for name in DETAILS}
    return statement.on_conflict_do_update(index_elements=passes.primary_key, set_=details)
