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
    false,
    text,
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


def partial_index(name: str, *columns: str, where: str) -> Index:
    return Index(name, *columns, sqlite_where=text(where), postgresql_where=text(where))


# A query has to repeat these words for SQLite to use their index. One on all failures would mislead its planner.
IS_FAULT_OR_TIMEOUT = "(verdict = 'infrastructure' OR category = 'timeout')"
IS_CURED = "(next_result = 'passed' AND verdict = 'code')"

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
    Column("config_error", Words),
    Column("config_read", Moment),
    Column("issues_listed", Moment),  # when GitHub was last asked for its known issues
    touched(),
)

pulls = Table(
    "pulls",
    metadata,
    repository_key(),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("sha", Words),  # the head, while the pull request is open
    Column("base", Words),
    Column("pushed", Moment),
    Column("queue_reset", Moment),  # its last push or entry into the merge queue, which outdates failures there
    Column("queue_sha", Words),  # the merge queue's commit whose failures the comment shows
    Column("awaited", JSON(none_as_null=True)),  # the jobs whose next pass elsewhere bears on the comment
    Column("ended_runs", JSON(none_as_null=True)),  # the commit, id and attempt of Actions runs that were heard to end
    Column("silent_since", Moment),  # its last push, until CI is heard of
    Column("conflicted_sha", Words),  # the last head that had conflicts, for which GitHub may have started nothing
    Column("tracked", Boolean, nullable=False, default=False),  # whether events that are not failures matter
    Column("comment_id", BigInteger),
    Column("comment_digest", Text),
    Column("comment_essence", Text),
    Column("comment_written", Moment),
    Column("comment_causes", JSON(none_as_null=True)),  # those that one more job may repeat without being news
    Column("label", Words),  # the retest label, while it is the bot's to remove
    Column("label_added", Boolean, nullable=False, default=False),
    touched(),
    partial_index("pulls_silent", "silent_since", where="silent_since IS NOT NULL"),
    Index("pulls_by_sha", "repository_id", "sha"),
    Index("pulls_by_base", "repository_id", "base"),
    partial_index("pulls_awaiting", "repository_id", where="awaited IS NOT NULL"),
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
    Column("pull", Integer),  # the only one that has shown the job
    Column("rules", Text),  # a digest of the repository's own rules, if it had any
    Column("is_refined", Boolean),  # False while test reports or a second opinion are to come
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
    Column("verb", Text, nullable=False, server_default="retest"),
    Column("reply", Words),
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

# The columns of the next four are described with their records.
failures = Table(
    "failures",
    metadata,
    repository_key(),
    *(Column(name, Words, primary_key=True) for name in ("sha", "job_id")),
    *(Column(name, Words, nullable=False) for name in ("system", "workflow", "name", "event", "summary")),
    *(Column(name, Moment, nullable=False) for name in ("began", "ended", "position")),
    Column("pull", Integer),
    *(Column(name, Boolean, nullable=False) for name in ("trusted", "quotable", "complete")),
    *(Column(name, Words) for name in ("url", "branch", "verdict", "category", "rule", "signature", "host", "quote")),
    *(Column(name, JSON(none_as_null=True)) for name in ("findings", "suspects")),
    *(Column(name, Words) for name in ("ground", "judged", "answers", "next_result", "next_sha", "next_url")),
    *(Column(name, Moment) for name in ("probed", "next_at")),
    *(Column(name, Words) for name in ("author", "workflow_name", "shard")),
    Column("is_held", Boolean, nullable=False, server_default=false()),
    touched(),
    Index("failures_by_pull", "repository_id", "pull", "ended"),
    Index("failures_by_signature", "repository_id", "signature", "ended"),
    Index("failures_by_host", "repository_id", "host", "ended"),
    Index("failures_by_branch", "repository_id", "branch", "name", "ended"),
    partial_index(
        "failures_lasting", "repository_id", "branch", "ended", where="branch IS NOT NULL AND next_result IS NULL"
    ),
    partial_index("failures_suspect", "repository_id", "ended", where=IS_FAULT_OR_TIMEOUT),
    partial_index("failures_cured", "repository_id", "ended", where=IS_CURED),
    Index("failures_by_age", "touched"),
)

passes = Table(
    "passes",
    metadata,
    repository_key(),
    Column("name", Words, primary_key=True),
    Column("finished", Moment, primary_key=True),
    Column("sha", Words, primary_key=True),
    Column("ended", Moment, nullable=False),
    *(Column(name, Words) for name in ("workflow", "host", "url")),
    Column("seconds", Float),
    Column("run", BigInteger),
    touched(),
    partial_index("passes_by_host", "repository_id", "host", "ended", where="host IS NOT NULL"),
    Index("passes_by_age", "touched"),
)

incidents = Table(
    "incidents",
    metadata,
    repository_key(),
    Column("id", Text, primary_key=True),
    *(Column(name, Words, nullable=False) for name in ("kind", "subject", "description")),
    Column("began", Moment, nullable=False),
    *(Column(name, Moment) for name in ("ended", "clear_since")),
    *(Column(name, Boolean, nullable=False) for name in ("has_relapsed", "issue_tried", "issue_closed")),
    Column("issue", Integer),
    *(Column(name, Text) for name in ("issue_digest", "announced")),
    touched(),
)

branch_commits = Table(
    "branch_commits",
    metadata,
    repository_key(),
    *(Column(name, Words, primary_key=True) for name in ("sha", "branch")),
    Column("position", Moment, nullable=False),
    Column("failed", Boolean, nullable=False),
    Column("queued", Integer),
    touched(),
    Index("branch_commits_in_order", "repository_id", "branch", "position"),
    Index("branch_commits_by_pull", "repository_id", "queued", "position"),
    Index("branch_commits_by_age", "touched"),
)

runs = Table(
    "runs",
    metadata,
    repository_key(),
    Column("run", BigInteger, primary_key=True, autoincrement=False),  # of Actions
    Column("pipeline", Words, nullable=False),
    touched(),
    Index("runs_by_age", "touched"),
)

inbox = Table(
    "inbox",
    metadata,
    Column("kind", Text, primary_key=True),
    repository_key(),
    Column("subject", Words, primary_key=True),
    Column("due", Float),  # set while another run is wanted
    Column("started", Float),  # set while a run is under way
    Column("failures", Integer, nullable=False, default=0),
    Column("delivery", Words),  # the one that asked for the task, for the logs
    Column("workflow", Text),  # the queue's id for the run that is booked or under way
    Column("priority", Integer, nullable=False, server_default="2"),
    Column("not_before", Float, nullable=False, server_default="0"),
)

removals = Table(
    "removals",
    metadata,
    repository_key(),
    Column("number", Integer, primary_key=True, autoincrement=False),  # 0 for the whole repository
    Column("digest", Text, primary_key=True),
)

known_issues = Table(
    "known_issues",
    metadata,
    repository_key(),
    Column("number", Integer, primary_key=True, autoincrement=False),
    *(Column(name, Words) for name in ("url", "body", "endorser", "endorsed_body", "comment_text")),
    Column("is_current", Boolean),
    Column("last_active", Moment, nullable=False, default=now),
    Column("comment_id", BigInteger),
    Column("comment_written", Moment),
)

issue_hits = Table(
    "issue_hits",
    metadata,
    repository_key(),
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("attempt", Words, primary_key=True),
    Column("pull", Integer, nullable=False),
    Column("job", Words, nullable=False),
    Column("url", Words),
    Column("seen", Moment, nullable=False),
    Column("failures", JSON(none_as_null=True)),  # the signatures of those that matched
    touched(),
)

corrections = Table(
    "corrections",
    metadata,
    repository_key(),
    Column("cause", Words, primary_key=True),
    *(Column(name, Words, nullable=False) for name in ("verdict", "actor")),
    Column("pull", Integer, nullable=False),
)

merge_checks = Table(
    "merge_checks",
    metadata,
    repository_key(),
    Column("sha", Words, primary_key=True),
    Column("pull", Integer, primary_key=True, autoincrement=False),
    Column("check_id", BigInteger),
    *(Column(name, Text) for name in ("conclusion", "digest")),
    touched(),
)

replicas = Table("replicas", metadata, Column("id", Text, primary_key=True), Column("beat", Float, nullable=False))

checkpoints = Table("checkpoints", metadata, Column("name", Text, primary_key=True), Column("moment", Moment))
