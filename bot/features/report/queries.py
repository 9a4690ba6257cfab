"""Sums the history up. The database does the counting, since it may hold millions of jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import Any

import sqlalchemy as sa

from bot.features.incidents import queries as incidents
from bot.features.incidents.review import find_suspects
from bot.features.report import health
from bot.features.retest.reruns import AUTOMATIC
from bot.history.lookup import History
from bot.history.questions import machines
from bot.history.records import NextResult, Sighting
from bot.history.store import sightings
from bot.judge import Ground
from bot.model import Repository, Verdict, named_machine
from bot.store import repositories, tables
from bot.text import written

DEFAULT_DAYS, MOST_DAYS = 30, 3660
MOST_BROKEN = 50
MOST_INCIDENTS = 20
F, P = tables.failures.c, tables.passes.c
IS_WITHDRAWN = F.ground.in_([Ground.LONE_FAULT, Ground.LASTING_FAULT])
JUDGED = sa.func.coalesce(F.judged, F.verdict)  # failures on base branches are only read
KIND = sa.case(
    (F.ground.in_([Ground.ON_BASE, Ground.FIXED_ON_BASE]), "base"),
    ((JUDGED == Verdict.CODE) & (F.next_result == NextResult.PASSED), "flaky"),
    else_=JUDGED,
)
MAY_BE_THE_MACHINE = (F.verdict == Verdict.INFRASTRUCTURE) | (F.category == "timeout")
ANY = sa.true()
JOBS, HOURS = sa.func.count(), sa.func.sum(sa.type_coerce(F.ended, sa.Float) - sa.type_coerce(F.began, sa.Float)) / 3600
PASSED, FAILED = (
    sa.func.count().filter(F.next_result == next_result) for next_result in (NextResult.PASSED, NextResult.FAILED)
)


class UnknownRepository(ValueError):
    pass


def repositories_named(connection: sa.Connection, names: Sequence[str]) -> list[Repository]:
    """All of them, if no name is given."""
    known = {each.name.lower(): each for each in repositories.find(connection)}
    if unknown := [name for name in names if name.lower() not in known]:
        raise UnknownRepository(f"there is no history of {unknown[0]}. Known: {', '.join(known) or 'none'}")
    return [each for name, each in known.items() if not names or name in map(str.lower, names)]


def read_health(connection: sa.Connection, chosen: Sequence[Repository], days: int, now: datetime) -> health.Health:
    """Covers whole days in UTC, today included, and leaves out repositories that ran no job."""
    if connection.dialect.name == "sqlite":  # the same rows are read several times, and its own cache is 2 MB
        connection.exec_driver_sql(f"PRAGMA mmap_size={1 << 30}")
    since = datetime.combine(now.astimezone(UTC).date() - timedelta(days - 1), time(), UTC)
    found = [_HealthReader(connection, repository, since, now).read() for repository in chosen]
    return health.Health(since, now, [each for each in found if each.passed or each.failed or each.broken])


class _HealthReader:
    def __init__(self, connection: sa.Connection, repository: Repository, since: datetime, now: datetime) -> None:
        self._connection, self._repository, self._since, self._now = connection, repository, since, now
        self._scope = connection, repository.id
        self._history = History(*self._scope, now)
        self._counted = (F.ended >= since) & (F.verdict != Verdict.CANCELLED)

    def read(self) -> health.RepositoryHealth:
        ((failed, faults, hours),) = self._rows(JOBS, JOBS.filter(MAY_BE_THE_MACHINE), HOURS)
        passed = self._passes(P.finished >= self._since)
        suspects = self._machines(faults, passed + failed)
        return health.RepositoryHealth(
            name=self._repository.name,
            passed=passed,
            failed=failed,
            failed_hours=round(hours or 0, 2),
            days=self._days(),
            causes=list(self._causes()),
            flaky_tests=health.flakiest(sightings.cured(*self._scope, self._since)),
            machines=sorted(suspects, key=lambda each: (not each.sick, -each.faults / each.jobs))[: health.TOP],
            broken=list(self._broken()),
            retests=self._retests(),
            rules=self._rules(),
            unknown=self._unknown(),
            incidents=list(self._incidents()),
        )

    def _rows(self, *columns: Any, by: int = 0, where: sa.ColumnElement[bool] = ANY) -> Sequence[Any]:
        """Of the period's failures, grouped by the first `by` columns."""
        named = [column.label(f"c{index}") for index, column in enumerate(columns)]
        query = sa.select(*named).where(F.repository_id == self._repository.id, self._counted, where)
        return self._connection.execute(query.group_by(*(sa.text(f"c{index}") for index in range(by)))).all()

    def _example(self, condition: sa.ColumnElement[bool]) -> Sighting:
        return sightings.find(*self._scope, self._counted, condition, most=1)[0]

    def _passes(self, *conditions: sa.ColumnElement[bool]) -> int:
        query = sa.select(JOBS).where(P.repository_id == self._repository.id, *conditions)
        return self._connection.scalar(query) or 0

    def _days(self) -> list[health.Day]:
        number = sa.func.floor(sa.type_coerce(F.ended, sa.Float) / 86400)
        found = {
            (date(1970, 1, 1) + timedelta(day), kind): jobs for day, kind, jobs in self._rows(number, KIND, JOBS, by=2)
        }
        dates = [self._since.date() + timedelta(offset) for offset in range((self._now - self._since).days + 1)]
        return [health.Day(day, {kind: found.get((day, kind), 0) for kind in health.KINDS}) for day in dates]

    def _causes(self) -> Iterator[health.Cost]:
        kinds = [JOBS.filter(KIND.in_([kind])) for kind in health.KINDS]
        rows = self._rows(F.signature, F.summary, HOURS, JOBS, sa.func.count(F.pull.distinct()), FAILED, *kinds, by=2)
        costliest = sorted(rows, key=lambda row: (-row[2], -row[3]))[: health.TOP]
        for signature, summary, hours, jobs, pulls, failed_again, *by_kind in costliest:
            latest = self._example((F.signature == signature) & (F.summary == summary))
            example = next((each.test for each in latest.findings if each.test), latest.quote)
            kind = health.kind_of_cause(Counter(dict(zip(health.KINDS, by_kind, strict=True))), failed_again, signature)
            example = example if latest.quotable and signature else None
            yield health.Cost(kind, summary, example, jobs, pulls, round(hours, 2), latest.url)

    def _machines(self, all_faults: int, all_jobs: int) -> Iterator[health.Machine]:
        rows = self._rows(F.host, JOBS, JOBS.filter(MAY_BE_THE_MACHINE), by=1, where=F.host.is_not(None))
        causes = defaultdict[str, Counter[str]](Counter)
        for host, summary, jobs in self._rows(F.host, F.summary, JOBS, by=2, where=MAY_BE_THE_MACHINE):
            causes[host][summary] = jobs
        for host, failed, faults in rows:
            if faults >= machines.FAULTS and named_machine(host):
                cause = causes[host].most_common(1)[0][0]
                latest = self._example((F.host == host) & MAY_BE_THE_MACHINE & (F.summary == cause))
                jobs = failed + self._passes(P.host == host, P.ended >= self._since)
                sickness = self._history.sickness(host)
                stands_out = faults * (all_jobs - jobs) > 2 * (all_faults - faults) * jobs
                if sickness or stands_out or faults >= machines.SHARE * jobs:
                    sick, state = (sickness.record, "sick") if sickness else (None, self._state(host, latest))
                    yield health.Machine(host, jobs, faults, cause, latest.ended, latest.url, sick, state)

    def _state(self, host: str, last_fault: Sighting) -> str:
        if self._history.last_sickness(host, self._since):
            return "sick-when-last-used"
        return "passing" if self._passes(P.host == host, P.ended > last_fault.ended) else "unclear"

    def _broken(self) -> Iterator[health.Breakage]:
        for streak in sightings.red_streaks(*self._scope, self._since)[:MOST_BROKEN]:
            first, latest, suspects = streak[0], streak[-1], find_suspects(*self._scope, streak[0])
            has_span = suspects.last_pass and suspects.commits
            yield health.Breakage(
                branch=first.branch or "",
                job=latest.title,
                is_scheduled=latest.event == "schedule",
                summary=latest.summary or "Not read",
                since=first.ended,
                runs=len(streak),
                url=latest.url,
                last_pass=suspects.last_pass,
                commits=suspects.commits,
                compare_url=f"{self._repository.url}/compare/{suspects.last_pass}...{first.sha}" if has_span else None,
            )

    def _incidents(self) -> Iterator[health.ReportedIncident]:
        found = sorted(
            incidents.since(*self._scope, self._since), key=lambda incident: (not incident.ended, incident.began)
        )
        for incident in reversed(found[-MOST_INCIDENTS:]):
            title = written(incident.description.title, lambda name: name.text)
            url = f"{self._repository.url}/issues/{incident.issue}" if incident.issue else None
            yield health.ReportedIncident(incident.kind, title, incident.began, incident.ended, url)

    def _retests(self) -> list[health.Retests]:
        rerun = tables.reruns.c
        same = (rerun.repository_id == F.repository_id) & (rerun.sha == F.sha) & (rerun.job_id == F.job_id)
        origin = sa.case(
            (sa.exists().where(same, rerun.request == AUTOMATIC), "automatic"),
            (sa.exists().where(same), "requested"),
            else_="elsewhere",
        )
        rows = self._rows(origin, PASSED, FAILED, by=1, where=F.next_result.in_([NextResult.PASSED, NextResult.FAILED]))
        return [health.Retests(*row) for row in sorted(rows, key=lambda row: -row[1] - row[2])]

    def _rules(self) -> list[health.RuleRecord]:
        withdrawn = JOBS.filter(IS_WITHDRAWN)
        rows = self._rows(F.rule, F.verdict, JOBS, PASSED + FAILED, PASSED, withdrawn, by=2, where=F.rule.is_not(None))
        return [health.RuleRecord(*row) for row in sorted(rows, key=lambda row: (-row[2], row[0]))]

    def _unknown(self) -> list[health.Unknown]:
        is_candidate = (F.verdict == Verdict.UNKNOWN) & (F.category == "other") & F.quotable & F.quote.is_not(None)
        rows = self._rows(F.quote, JOBS, sa.func.max(F.url), by=1, where=is_candidate)
        return health.commonest(health.Unknown(*row) for row in rows)
