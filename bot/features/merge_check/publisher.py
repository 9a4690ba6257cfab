"""Keeps the bot's own check, on a pull request's head and on its commit in the merge queue."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from hashlib import sha256

from bot.features.merge_check import queries as merge_checks
from bot.features.merge_check.policy import BLOCKING, MergeContext, MergeVerdict, judge_merge
from bot.features.merge_check.wording import check_summary, check_title
from bot.features.reconciliation import WRITE_COST, Reconciliation
from bot.github.errors import RateLimited, Rejected, Unreachable
from bot.github.limits import ahead_of_other_writes
from bot.github.payloads import CheckContent
from bot.github.repository import RepositoryAPI
from bot.history.store import passes
from bot.job_names import matches_any
from bot.judge import Result
from bot.logs import log
from bot.model import QUEUE_EVENT, Sentence, State, Verdict
from bot.store import Connection, Mark, Task
from bot.text import clean_comment

SUCCESS = "success"
CONCLUSIONS = {State.PASSED: SUCCESS, State.FAILED: "failure"}
RETRY_SECONDS = 15 * 60
RETEST_BUTTON = ("Retest", "Rerun the failed jobs", "retest")
NO_PERMISSION: Sentence = (
    "The merge check is set up, but GitHub refused it. The App needs Checks: write; `ci-triage doctor` says how.",
)
START_TIME = timedelta(minutes=1)  # in which a commit's workflows appear
SKIP_MARK = re.compile(r"\[(?:(?:skip|no) ci|ci skip|skip actions|actions skip)\]|^skip-checks: ?true", re.I | re.M)
STARTING = "The commit is new, and its workflows may still be starting."
CONFLICTS = "GitHub starts no workflow for a commit that has conflicts with the base. Update the branch."
SKIPPED_CI = "The commit's message tells GitHub to skip its workflows. Push a commit without that."


@dataclass(frozen=True)
class CheckedCommit:
    sha: str
    results: Sequence[Result]
    arrived: datetime
    context: MergeContext
    is_queued: bool = False


async def withdraw_merge_check(step: Reconciliation) -> None:
    """Take back a pass that no longer holds. Until that is done, the change can be merged."""
    for commit in _checked_commits(step):
        records = await _records(step, commit.sha)
        if any(record.conclusion == SUCCESS or _is_uncertain(record) for record in records.values()):
            verdict = await _judge(step, commit)
            if verdict.state is not State.PASSED:
                await _publish(step, commit, verdict)


async def write_merge_check(step: Reconciliation) -> None:
    for commit in _checked_commits(step):
        verdict = await _judge(step, commit)
        if verdict.state is State.RUNNING:  # GitHub's lists can lag behind its last event, and events can be lost
            step.look_again(commit.arrived)
        await _publish(step, commit, verdict)


def _checked_commits(step: Reconciliation) -> list[CheckedCommit]:
    decision, pull = step.decision, step.decision.pull
    if not (decision.commit.config.checked_jobs and pull.is_open) or step.workflow:  # the Action keeps no check
        return []
    due = {job.id for job in decision.plan.upcoming} | decision.as_if_sent.situation.rerunning
    arrived = pull.pushed or pull.updated or decision.now
    commits = [CheckedCommit(pull.sha, decision.head, arrived, MergeContext(due, decision.override))]
    if queued := decision.queue:
        commits.append(CheckedCommit(queued.sha, queued.results, queued.arrived, MergeContext(), True))
    return commits


async def _judge(step: Reconciliation, commit: CheckedCommit) -> MergeVerdict:
    config, repository_id = step.decision.commit.config, step.api.repository.id
    cancelled = {r.job.pipeline for r in commit.results if r.job.is_whole_run and r.verdict is Verdict.CANCELLED}

    def usual_jobs(connection: Connection) -> dict[str, set[str]]:
        return {pipeline: passes.names_in(connection, repository_id, pipeline) for pipeline in cancelled}

    context = replace(
        commit.context,
        usual_jobs=await step.services.database.run(usual_jobs) if cancelled else {},
        workflows=await _workflow_names(step, commit),
        why_no_start=await _why_no_start(step, commit) if config.merge_check_if_run else None,
    )
    return judge_merge(commit.results, config, context)


async def _workflow_names(step: Reconciliation, commit: CheckedCommit) -> Collection[str]:
    """Read only where a glob may name a workflow that has not run, so that the check waits for no other."""
    qualified = [glob for glob in step.decision.commit.config.merge_check_if_run if " / " in glob]
    if all(any(matches_any(result.job, [glob]) for result in commit.results) for glob in qualified):
        return ()
    key = "workflow names", step.api.repository.id
    return await step.api.optional(step.services.cached(key, step.api.workflow_names), list[str]())


async def _why_no_start(step: Reconciliation, commit: CheckedCommit) -> str | None:
    """None once a workflow that has not started must have been left out by its own filters."""
    # An event starts all its workflows at once.
    if any(result.job.pipeline and result.job.event in ("pull_request", QUEUE_EVENT) for result in commit.results):
        return None
    if step.decision.now < commit.arrived + START_TIME:
        step.deadlines.append(commit.arrived + START_TIME)
        return STARTING
    if commit.is_queued:
        return None
    if step.record.conflicted_sha == commit.sha:
        return CONFLICTS
    key = "message", step.api.repository.id, commit.sha
    message = await step.api.optional(step.services.cached(key, lambda: step.api.commit_message(commit.sha)), None)
    if message is None:
        return STARTING
    return SKIPPED_CI if SKIP_MARK.search(message) else None


async def _publish(step: Reconciliation, commit: CheckedCommit, verdict: MergeVerdict) -> None:
    may_retest = any(result.job.run and result.job.state is State.FAILED for result in verdict.having(BLOCKING))
    content = CheckContent(
        CONCLUSIONS.get(verdict.state),
        check_title(verdict),
        clean_comment(check_summary(verdict, is_queued=commit.is_queued), step.decision.removed),
        (RETEST_BUTTON,) if verdict.state is State.FAILED and may_retest else (),
    )
    try:
        await _write(step, commit.sha, content, is_overridden=verdict.override is not None)
    except RateLimited as error:
        step.retry_after(error.seconds)
    except (Rejected, Unreachable) as error:
        log.warning("the merge check could not be written", reason=error)
        step.api.has_gaps = True
        if not (isinstance(error, Rejected) and error.status == 403):
            step.retry_after(RETRY_SECONDS)
        elif NO_PERMISSION not in step.decision.notes:
            step.decision = replace(step.decision, notes=(*step.decision.notes, NO_PERMISSION))


async def _write(step: Reconciliation, sha: str, content: CheckContent, *, is_overridden: bool) -> None:
    database, place, number = step.services.database, (step.api.repository.id, sha), step.decision.pull.number
    digest = sha256(repr(content).encode()).hexdigest()
    before = await _records(step, sha)
    if before[number].check_id and before[number].digest == digest:
        return
    # Saved before the others are read, so that of two pull requests with this head, one sees the other's conclusion.
    intended = merge_checks.CheckRecord(number, None, content.conclusion, digest)
    await database.run(merge_checks.save, *place, intended)
    sharing = await _records(step, sha)
    passing = [record.pull for record in sharing.values() if record.conclusion == SUCCESS]
    if content.conclusion == SUCCESS and len(passing) < len(sharing) and not is_overridden:
        step.retry_after(RETRY_SECONDS)  # a pass against one base must not pass the other
        return
    step.cost += WRITE_COST
    check_id = await _send(step.api, sha, content, before.values())
    await database.run(merge_checks.save_written, *place, replace(intended, check_id=check_id))
    if passing and content.conclusion != SUCCESS:  # they pass again once this one is gone
        await step.services.mark([Mark(Task.pull(place[0], other)) for other in passing])


async def _send(
    api: RepositoryAPI, sha: str, content: CheckContent, records: Collection[merge_checks.CheckRecord]
) -> int:
    check_id, conclusion = next(((each.check_id, each.conclusion) for each in records if each.check_id), (None, None))
    if any(map(_is_uncertain, records)) and (found := await api.own_check(sha)):
        check_id, conclusion = found["id"], found["conclusion"]
    with ahead_of_other_writes(conclusion == SUCCESS and content.conclusion != SUCCESS):
        # A finished check can't be in progress again, but a new one takes its place.
        if check_id and (content.conclusion or not conclusion) and await api.update_check(check_id, content):
            return check_id
        return await api.create_check(sha, content)


async def _records(step: Reconciliation, sha: str) -> dict[int, merge_checks.CheckRecord]:
    return await step.services.database.run(
        merge_checks.on_commit, step.api.repository.id, sha, step.decision.pull.number
    )


def _is_uncertain(record: merge_checks.CheckRecord) -> bool:
    """Its write failed or lost its reply, or another pull request has written since."""
    return record.digest is not None and record.check_id is None
