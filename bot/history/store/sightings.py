"""The sightings of failures, which the table `failures` holds. Lists are oldest first."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import fields
from datetime import datetime
from functools import lru_cache
from typing import Any

import sqlalchemy as sa

from bot.groups import grouped
from bot.history.questions.machines import RECENT_JOBS
from bot.history.records import LOCAL, Identity, NextResult, Pass, Sighting
from bot.history.store import passes
from bot.judge import Ground
from bot.model import Finding, Verdict
from bot.store import insert
from bot.store.tables import IS_CURED, IS_FAULT_OR_TIMEOUT, failures, pulls, requests, reruns

MOST_ROWS = 1000  # of one pull request or one signature: the newest
MOST_VALUES = 100
BASE_RESULTS = 5  # of one job
SETTLED_RESULTS = 100  # of one signature
MACHINE_FAILURES = 60  # reach past one pull request's matrix

NAMES = [field.name for field in fields(Sighting)]
COLUMNS = [failures.c[name] for name in NAMES]
DIAGNOSIS = ("verdict", "category", "rule", "summary", "signature", "findings", "complete", "host", "quote", "suspects")
NEXT_RESULT = ("next_result", "next_at", "next_sha", "next_url")
JUDGEMENT = ("ground", "judged", "answers", "is_held")
IS_OWN_FAILURE = failures.c.verdict.is_distinct_from(Verdict.CANCELLED)
IS_UNRESOLVED = failures.c.branch.is_not(None) & failures.c.next_result.is_(None) & IS_OWN_FAILURE

Condition = sa.ColumnElement[bool]


def add(connection: sa.Connection, repository_id: int, new: Sequence[Sighting]) -> None:
    if new:
        rows = [_row(repository_id, failure) for failure in new]
        connection.execute(insert(connection.dialect.name, failures).on_conflict_do_nothing(), rows)


def amend(connection: sa.Connection, repository_id: int, changed: Sequence[Sighting], *names: str) -> None:
    """Writes only the named columns, since different tasks own different ones."""
    if changed:
        statement = insert(connection.dialect.name, failures)
        changes = {name: statement.excluded[name] for name in names}
        rows = [_row(repository_id, found) for found in sorted(changed, key=lambda found: (found.sha, found.job_id))]
        connection.execute(statement.on_conflict_do_update(index_elements=failures.primary_key, set_=changes), rows)


def find(
    connection: sa.Connection, repository_id: int, *conditions: Condition, most: int | None = None
) -> list[Sighting]:
    query = sa.select(*COLUMNS).where(failures.c.repository_id == repository_id, *conditions)
    rows = connection.execute(query.order_by(failures.c.ended.desc()).limit(most)).all()
    return [_sighting(row) for row in reversed(rows)]


def of_commit(connection: sa.Connection, repository_id: int, sha: str) -> list[Sighting]:
    return find(connection, repository_id, failures.c.sha == sha)


def of_pull(connection: sa.Connection, repository_id: int, number: int) -> list[Sighting]:
    return find(connection, repository_id, failures.c.pull == number, most=MOST_ROWS)


def awaiting_result(
    connection: sa.Connection, repository_id: int, number: int, present: Collection[str]
) -> list[Sighting]:
    """A pull request's failures that nothing is known to have followed, less the `present` jobs."""
    is_open = failures.c.next_result.is_(None) & failures.c.job_id.not_in(present)
    return find(connection, repository_id, failures.c.pull == number, is_open, most=MOST_ROWS)


def of_job_elsewhere(
    connection: sa.Connection, repository_id: int, job: Identity, number: int, since: datetime
) -> list[Sighting]:
    """A job's failures on base branches and on other pull requests."""
    is_its = sa.tuple_(failures.c.system, failures.c.workflow, failures.c.name) == job
    is_elsewhere = failures.c.pull.is_distinct_from(number)
    return find(connection, repository_id, is_its, is_elsewhere, failures.c.ended > since, most=MOST_ROWS)


def jobs_on_machine(connection: sa.Connection, repository_id: int, host: str, since: datetime) -> list[Sighting | Pass]:
    """Return at least the machine's last few jobs. Small jobs that still fit on a full disk are left out."""
    is_there = (failures.c.host == host) & (failures.c.ended > since)
    failed = find(connection, repository_id, is_there, IS_OWN_FAILURE, most=MACHINE_FAILURES)
    faults = [sighting for sighting in failed[-RECENT_JOBS:] if sighting.is_fault]
    names = {fault.name for fault in faults} if all(fault.category in LOCAL for fault in faults) else None
    passed = passes.on_machine(connection, repository_id, host, since, RECENT_JOBS, names)
    jobs: list[Sighting | Pass] = [*failed, *passed]
    return sorted(jobs, key=lambda job: job.ended)


def with_signature(connection: sa.Connection, repository_id: int, signature: str, since: datetime) -> list[Sighting]:
    return find(connection, repository_id, has_signature(signature, since), most=MOST_ROWS)


def settled(connection: sa.Connection, repository_id: int, signature: str, since: datetime) -> list[Sighting]:
    is_settled = failures.c.next_result.in_([NextResult.PASSED, NextResult.FAILED, NextResult.GONE])
    return find(connection, repository_id, has_signature(signature, since), is_settled, most=SETTLED_RESULTS)


def cured(
    connection: sa.Connection, repository_id: int, since: datetime, findings: Collection[str] = ()
) -> list[Sighting]:
    """Return the code failures that passed on a rerun. Given a few findings' signatures, only those with one."""
    conditions: list[Condition] = [sa.literal_column(IS_CURED), failures.c.ended > since]
    if 0 < len(findings) <= MOST_VALUES:
        listed = sa.cast(failures.c.findings, sa.Text)
        conditions.append(sa.or_(*(listed.contains(f'"{finding}"') for finding in findings)))
    return find(connection, repository_id, *conditions)


def was_rerun_by_maintainer(connection: sa.Connection, repository_id: int, sighting: Sighting) -> bool:
    """Through the bot, or in Actions, where only people with write access can. Elsewhere an author may be able to."""
    is_its_request = (requests.c.repository_id == repository_id) & (requests.c.id == reruns.c.request)
    is_maintainers = sa.exists().where(is_its_request, requests.c.number == sighting.pull, ~requests.c.budgeted)
    is_its = (reruns.c.repository_id == repository_id) & (reruns.c.sha == sighting.sha)
    by_bot = list(connection.scalars(sa.select(is_maintainers).where(is_its, reruns.c.job_id == sighting.job_id)))
    return any(by_bot) if by_bot else sighting.system == "GitHub Actions"


def has_signature(signature: str, since: datetime) -> Condition:
    return (failures.c.signature == signature) & (failures.c.ended > since) & IS_OWN_FAILURE


def is_compared_with(repository_id: int, branch: str, jobs: Collection[str]) -> Condition:
    """Match the failures of these jobs on the heads of pull requests that have this base."""
    heads = sa.select(pulls.c.sha).where(pulls.c.repository_id == repository_id, pulls.c.base == branch)
    return failures.c.name.in_(jobs) & failures.c.sha.in_(heads)


def shown(connection: sa.Connection, repository_id: int, condition: Condition) -> list[Sighting]:
    """Return those that the comments of open pull requests show."""
    is_open = (pulls.c.repository_id == repository_id) & pulls.c.sha.is_not(None)
    heads = sa.union(sa.select(pulls.c.sha).where(is_open), sa.select(pulls.c.queue_sha).where(is_open))
    is_shown = failures.c.sha.in_(heads) & failures.c.answers.is_not(None) & failures.c.next_result.is_(None)
    return find(connection, repository_id, is_shown, condition)


def unresolved(
    connection: sa.Connection, repository_id: int, branch: str, workflows: Collection[str]
) -> list[Sighting]:
    """A base branch's failures that no pass has followed."""
    is_there = (failures.c.branch == branch) & failures.c.workflow.in_(workflows)
    return find(connection, repository_id, is_there, IS_UNRESOLVED)


def red_streaks(connection: sa.Connection, repository_id: int, since: datetime) -> list[list[Sighting]]:
    """Each job's failures since its last pass on a base branch, if one came since then. Oldest breakage first."""
    unresolved = find(connection, repository_id, IS_UNRESOLVED)
    shas = sa.select(failures.c.sha).where(failures.c.repository_id == repository_id, IS_UNRESOLVED).correlate(None)
    rerun = find(connection, repository_id, failures.c.sha.in_(shas), failures.c.next_result == NextResult.FAILED)
    red = {(found.sha, found.branch, found.identity) for found in unresolved}
    earlier_attempts = [found for found in rerun if (found.sha, found.branch, found.identity) in red]
    in_order = sorted(earlier_attempts + unresolved, key=lambda found: found.position)
    streaks = grouped(((found.branch, found.identity), found) for found in in_order)
    return [streak for streak in streaks.values() if max(found.ended for found in streak) > since]


def commonest(connection: sa.Connection, repository_id: int, column: str, since: datetime) -> list[str]:
    """Return the commonest values of a column among the faults and time-outs since then."""
    values = failures.c[column]
    is_recent = (failures.c.repository_id == repository_id) & (failures.c.ended > since)
    query = sa.select(values).where(sa.text(IS_FAULT_OR_TIMEOUT), is_recent)
    return [value for value, _ in Counter(filter(None, connection.scalars(query))).most_common(MOST_VALUES)]


def red_since(connection: sa.Connection, repository_id: int, branch: str) -> dict[Identity, datetime]:
    """When each job that has failed there several times, with no pass since, first did."""
    job = failures.c.system, failures.c.workflow, failures.c.name
    query = sa.select(*job, sa.func.min(failures.c.ended)).group_by(*job).having(sa.func.count() > 1)
    is_there = (failures.c.repository_id == repository_id) & (failures.c.branch == branch)
    rows = connection.execute(query.where(is_there, IS_UNRESOLVED))
    return {(system, workflow, name): since for system, workflow, name, since in rows}


def red_jobs(connection: sa.Connection, repository_id: int, since: datetime) -> set[tuple[str, str, str, str]]:
    """The branch, system, workflow and name of each unresolved failure."""
    query = sa.select(failures.c.branch, failures.c.system, failures.c.workflow, failures.c.name).distinct()
    query = query.where(failures.c.repository_id == repository_id, IS_UNRESOLVED, failures.c.ended > since)
    return {(row.branch, row.system, row.workflow, row.name) for row in connection.execute(query)}


def on_base(
    connection: sa.Connection, repository_id: int, branch: str, names: Collection[str], since: datetime
) -> dict[Identity, list[Sighting]]:
    """Each job's last few failures there, in the order of the branch's commits."""
    job = failures.c.system, failures.c.workflow, failures.c.name
    age = sa.func.row_number().over(partition_by=job, order_by=(failures.c.position.desc(), failures.c.ended.desc()))
    recent = sa.select(*COLUMNS, age.label("age")).where(
        failures.c.repository_id == repository_id,
        failures.c.branch == branch,
        failures.c.name.in_(names),
        failures.c.ended > since,
        IS_OWN_FAILURE,
    )
    ranked = recent.subquery()
    query = sa.select(*(ranked.c[name] for name in NAMES)).where(ranked.c.age <= BASE_RESULTS)
    rows = connection.execute(query.order_by(ranked.c.age.desc()))
    return grouped((sighting.identity, sighting) for sighting in map(_sighting, rows))


def _row(repository_id: int, failure: Sighting) -> dict[str, Any]:
    findings = [(finding.signature, finding.test, finding.path, finding.error) for finding in failure.findings]
    lists = {"findings": findings or None, "suspects": failure.suspects or None}
    return {name: getattr(failure, name) for name in NAMES} | lists | {"repository_id": repository_id}


@lru_cache(30_000)  # a reconcile loads a commit's failures several times, while webhooks wait for the database
def _finding(signature: str, test: str | None, path: str | None, error: str | None) -> Finding:
    return Finding(signature, test, path, error if test else None)


def _sighting(row: Sequence[Any]) -> Sighting:
    values = dict(zip(NAMES, row, strict=True))
    values["findings"] = tuple(_finding(*stored) for stored in values["findings"] or ())
    values["suspects"] = tuple(values["suspects"] or ())
    for name, kind in (("verdict", Verdict), ("judged", Verdict), ("ground", Ground), ("next_result", NextResult)):
        values[name] = values[name] and kind(values[name])
    return Sighting(**values)
