"""A repository's open known issues, their hits, and the verdicts that its maintainers corrected."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from bot.features.known_issues.policy import IssueHit
from bot.judge import Correction
from bot.model import Verdict
from bot.store import insert, upsert
from bot.store.tables import corrections, diagnoses, issue_hits, known_issues, pulls, repositories


@dataclass(frozen=True, slots=True)
class ListedIssue:
    number: int
    url: str | None  # None until the issue has been seen in GitHub's list
    body: str | None  # the latest that someone with triage access wrote or labelled
    is_current: bool | None  # False if nobody with triage access stands behind the present body


@dataclass(frozen=True, slots=True)
class IssueRecord(ListedIssue):
    endorser: str | None  # the last person besides its author to label or edit it
    endorsed_body: str | None  # as it then was
    last_active: datetime  # its last hit, or when it became known
    comment_id: int | None
    comment_text: str | None
    comment_written: datetime | None


def issues_of(connection: sa.Connection, repository_id: int) -> list[IssueRecord]:
    """Oldest first."""
    query = sa.select(*(known_issues.c[field.name] for field in fields(IssueRecord)))
    rows = connection.execute(query.where(known_issues.c.repository_id == repository_id).order_by("number"))
    return [IssueRecord(*row) for row in rows]


def listed_at(connection: sa.Connection, repository_id: int) -> datetime | None:
    query = sa.select(repositories.c.issues_listed).where(repositories.c.repository_id == repository_id)
    moment: datetime | None = connection.scalar(query)
    return moment


def save_list(connection: sa.Connection, repository_id: int, listed: Sequence[ListedIssue], began: datetime) -> bool:
    """Replaces the issues, unless a list that was begun later is stored already. True if what applies has changed."""
    is_newer = repositories.c.issues_listed.is_(None) | (repositories.c.issues_listed <= began)
    claim = sa.update(repositories).where(repositories.c.repository_id == repository_id, is_newer)
    if not connection.execute(claim.values(issues_listed=began)).rowcount:
        return False
    before = {each.number: each.body for each in issues_of(connection, repository_id) if each.body}
    is_gone = known_issues.c.number.not_in([each.number for each in listed])
    connection.execute(sa.delete(known_issues).where(known_issues.c.repository_id == repository_id, is_gone))
    upsert(connection, known_issues, [{"repository_id": repository_id, **asdict(each)} for each in listed])
    return before != {each.number: each.body for each in listed if each.body}


def endorse(connection: sa.Connection, repository_id: int, number: int, login: str, body: str) -> None:
    row = {"repository_id": repository_id, "number": number, "endorser": login, "endorsed_body": body}
    upsert(connection, known_issues, [row])


def update_issue(connection: sa.Connection, repository_id: int, number: int, /, **changes: Any) -> None:
    this = (known_issues.c.repository_id == repository_id) & (known_issues.c.number == number)
    connection.execute(sa.update(known_issues).where(this).values(changes))


def add_hits(
    connection: sa.Connection, repository_id: int, matched: Mapping[int, Sequence[str]], attempt: str, hit: IssueHit
) -> bool:
    """`matched` has the signatures of the failures that each issue names. False if all these hits have been counted."""
    if not (new := sorted(matched.keys() - hit_by(connection, repository_id, attempt).keys())):
        return False
    row = {"repository_id": repository_id, "attempt": attempt, **asdict(hit)}
    statement = insert(connection.dialect.name, issue_hits).on_conflict_do_nothing()
    connection.execute(statement, [row | {"number": number, "failures": matched[number]} for number in new])
    is_hit = (known_issues.c.repository_id == repository_id) & known_issues.c.number.in_(new)
    connection.execute(sa.update(known_issues).where(is_hit).values(last_active=hit.seen))
    return True


def hit_by(connection: sa.Connection, repository_id: int, attempt: str) -> dict[int, list[str]]:
    """The open issues that an attempt at a job has matched, with the signatures of those failures."""
    hits, is_open = issue_hits.c, sa.select(known_issues.c.number).where(known_issues.c.repository_id == repository_id)
    query = sa.select(hits.number, hits.failures).where(hits.repository_id == repository_id, hits.number.in_(is_open))
    return {row.number: row.failures or [] for row in connection.execute(query.where(hits.attempt == attempt))}


def hits_of(connection: sa.Connection, repository_id: int, number: int, since: datetime) -> list[IssueHit]:
    """Newest first."""
    hits = issue_hits.c
    query = sa.select(hits.pull, hits.job, hits.url, hits.seen).order_by(hits.seen.desc(), hits.attempt)
    rows = connection.execute(
        query.where(hits.repository_id == repository_id, hits.number == number, hits.seen > since)
    )
    return [IssueHit(*row) for row in rows]


def corrections_of(connection: sa.Connection, repository_id: int) -> dict[str, Correction]:
    """By cause."""
    rows = connection.execute(sa.select(corrections).where(corrections.c.repository_id == repository_id))
    return {row.cause: Correction(row.cause, Verdict(row.verdict), row.actor, row.pull) for row in rows}


def save_correction(connection: sa.Connection, repository_id: int, correction: Correction) -> None:
    upsert(connection, corrections, [{"repository_id": repository_id, **asdict(correction)}])


def drop_correction(connection: sa.Connection, repository_id: int, cause: str) -> None:
    this = (corrections.c.repository_id == repository_id) & (corrections.c.cause == cause)
    connection.execute(sa.delete(corrections).where(this))


def failing_pulls(connection: sa.Connection, repository_id: int) -> list[int]:
    """The open pull requests on whose head, or in whose merge queue commit, a job has failed."""
    has_failed = sa.exists().where(diagnoses.c.repository_id == repository_id, diagnoses.c.sha == pulls.c.sha)
    query = sa.select(pulls.c.number).where(pulls.c.repository_id == repository_id, pulls.c.sha.is_not(None))
    return list(connection.scalars(query.where(has_failed | pulls.c.queue_sha.is_not(None))))
