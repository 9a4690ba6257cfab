"""Deletes from the store the text that a person removed from a comment."""

from dataclasses import astuple, replace

from bot.features.incidents import queries as incidents
from bot.github.repository import RepositoryAPI
from bot.history.store import sightings
from bot.services import Services
from bot.store import Connection, Followup, Mark, Priority, Task, diagnoses, pulls
from bot.text import PLACEHOLDER, clean_finding, unless_removed, without_removed


async def purge_removed(services: Services, api: RepositoryAPI, number: int) -> Followup:
    """A commit at a time, so that webhooks get their turn. Pull request 0 stands for the whole repository."""
    database, repository_id = services.database, api.repository.id
    digests = await database.run(diagnoses.removed, (repository_id, number))

    def purge(connection: Connection, sha: str) -> None:
        if purge_commit(connection, repository_id, sha, digests):
            shown = [each for each in pulls.at_heads(connection, repository_id, [sha]).get(sha, ()) if each.comment_id]
            services.schedule(connection, [rewrite(connection, (repository_id, each.number)) for each in shown])

    for sha in await database.run(_commits, repository_id, number):
        await database.run(purge, sha)
    await database.run(incidents.rewrite_names, repository_id, lambda text: without_removed(text, digests) or "")
    await database.run(_clear_log)
    return Followup()


def rewrite(connection: Connection, key: pulls.PullKey) -> Mark:
    """Has the comment written again without the wait that a small change gets."""
    pulls.update(connection, key, comment_essence="")
    return Mark(Task.pull(*key), priority=Priority.URGENT)


def purge_commit(connection: Connection, repository_id: int, sha: str, digests: set[str]) -> bool:
    """Tells whether its diagnoses held any."""
    held_any = diagnoses.clean(connection, repository_id, sha, digests)
    stored = diagnoses.of_commit(connection, repository_id, sha)
    decisive = {
        each.job_id: row.text for each in stored for row in each.diagnosis.excerpt if row.line == each.diagnosis.line
    }
    for failure in sightings.of_commit(connection, repository_id, sha):
        findings = tuple(clean_finding(finding, digests) for finding in failure.findings)
        quote = PLACEHOLDER if decisive.get(failure.job_id) == PLACEHOLDER else without_removed(failure.quote, digests)
        host = unless_removed(failure.host, digests)
        if astuple(cleaned := replace(failure, findings=findings, quote=quote, host=host)) != astuple(failure):
            sightings.amend(connection, repository_id, [cleaned], "findings", "quote", "host")
    return held_any


def _commits(connection: Connection, repository_id: int, number: int) -> set[str]:
    in_history = sightings.of_pull(connection, repository_id, number)
    return {*diagnoses.commits(connection, repository_id, number), *(each.sha for each in in_history)}


def _clear_log(connection: Connection) -> None:
    """SQLite's write-ahead log would keep the old rows."""
    if connection.dialect.name == "sqlite":
        connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
