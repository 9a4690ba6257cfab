"""The schema. A change here needs a migration in `migrations/versions`.

Any table with a `repository_id` is emptied of a removed repository, and any with a `touched` is pruned by age.
"""

from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Float,
    Index,
    Integer,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class Moment(TypeDecorator[datetime]):
    """Seconds since the epoch, which both databases compare alike."""

    impl = Float
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> float | None:
        return value.timestamp() if value else None

    def process_result_value(self, value: float | None, dialect: Dialect) -> datetime | None:
        return None if value is None else datetime.fromtimestamp(value, UTC)


class Words(TypeDecorator[str]):
    """Text without what PostgreSQL refuses and strangers can send: NULs and lone surrogates."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.encode(errors="replace").decode().replace("\0", "?")


def now() -> datetime:
    return datetime.now(UTC)


def repository_key() -> Column[int]:
    return Column("repository_id", BigInteger, primary_key=True, autoincrement=False)


def touched() -> Column[datetime]:
    return Column("touched", Moment, nullable=False, default=now, onupdate=now)


metadata = MetaData()

repositories = Table(
    "repositories",
    metadata,
    repository_key(),
    Column("installation", BigInteger, nullable=False),
    Column("name", Words, nullable=False),
    Column("url", Words, nullable=False),
    Column("private", Boolean, nullable=False),
    Column("default_branch", Words, nullable=False),
    Column("config", Words),  # the last valid one
    Column("retest_label", Words),
    touched(),
)

pulls = Table(
    "pulls",
    metadata,
    repository_key(),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("sha", Words),  # the head, while the pull request is open
    Column("base", Words),
    Column("is_fork", Boolean, nullable=False, default=True),
    Column("pushed", Moment),
    Column("queue_sha", Words),  # its commit in the merge queue, if that failed
    Column("tracked", Boolean, nullable=False, default=False),  # whether events that are not failures matter
    Column("comment_id", BigInteger),
    Column("comment_digest", Text),
    Column("comment_essence", Text),
    Column("comment_written", Moment),
    Column("label", Words),  # the retest label, while it is the bot's to remove
    Column("label_added", Boolean, nullable=False, default=False),
    touched(),
    Index("pulls_by_sha", "repository_id", "sha"),
)

diagnoses = Table(
    "diagnoses",
    metadata,
    repository_key(),
    Column("sha", Words, primary_key=True),
    Column("job_id", Words, primary_key=True),
    Column("job_key", Words, nullable=False),
    Column("finished", Moment),
    Column("diagnosis", Text, nullable=False),
    Column("tries", Integer, nullable=False),
    Column("retry_at", Moment),
    touched(),
)

requests = Table(
    "requests",
    metadata,
    repository_key(),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("id", Words, primary_key=True),
    Column("actor", Words, nullable=False),
    Column("created", Moment, nullable=False),
    Column("scopes", JSON, nullable=False),
    Column("sha", Words),
    Column("comment_id", BigInteger),
    Column("label", Words),
    Column("state", Text, nullable=False),
    Column("budgeted", Boolean, nullable=False),
    Column("answered", Boolean, nullable=False),
    touched(),
)

reruns = Table(
    "reruns",
    metadata,
    repository_key(),
    Column("sha", Words, primary_key=True),
    Column("job_id", Words, primary_key=True),
    Column("request", Words, primary_key=True),
    Column("job_key", Words, nullable=False),
    Column("run", Words, nullable=False),
    Column("created", Moment, nullable=False),
    Column("state", Text, nullable=False),
    Column("repeatable", Boolean, nullable=False),
    Column("asked", Boolean, nullable=False),
    Column("reason", Words),
    touched(),
)

dirty = Table(
    "dirty",
    metadata,
    Column("key", Words, primary_key=True),
    Column("due", Float, nullable=False),
    Column("waiting", Boolean, nullable=False),  # a run is yet to start, at `due`
    Column("started", Boolean, nullable=False, default=False),  # a run has started and not finished
    Column("failures", Integer, nullable=False, default=0),
    Column("delivery", Words),  # the one that asked for the task, for the logs
)

replicas = Table("replicas", metadata, Column("id", Text, primary_key=True), Column("beat", Float, nullable=False))

checkpoints = Table("checkpoints", metadata, Column("name", Text, primary_key=True), Column("moment", Moment))
