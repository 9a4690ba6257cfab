"""Spares a pull request the reconcile for a failure that only repeats a cause in its comment.

This decides only when the reconcile runs. One is booked in any case, for the next update of the comment's counts.
"""

from dataclasses import replace

from bot.ci.actions.listing import listed_job
from bot.ci.protocol import Commit
from bot.features.comment.report import Section
from bot.features.reconciliation import Reconciliation
from bot.github.repository import RepositoryAPI
from bot.model import Context, Diagnosis
from bot.reconcile.configs import load_config
from bot.reconcile.context import find_context
from bot.reconcile.diagnoses import examine_ahead
from bot.services import Services
from bot.store import Followup, Mark, Task, diagnoses, pulls

# What excuses one job, such as its failure on the base, may not excuse the next.
REPEATABLE = (Section.CODE, Section.UNKNOWN, Section.INFRASTRUCTURE)


async def note_causes(step: Reconciliation) -> None:
    shown = [cause.diagnosis for cause in step.decision.report.causes if cause.section in REPEATABLE]
    causes = sorted({_cause(step.decision.pull.sha, diagnosis) for diagnosis in shown if diagnosis.signature}) or None
    if causes != step.record.comment_causes:
        await step.update(comment_causes=causes)


async def screen_failure(services: Services, api: RepositoryAPI, subject: str) -> Followup:
    number, sha, job_id = subject.split(":")
    commit = services.commit(api, sha, (await load_config(services, api)).config)
    diagnosis = await _diagnose_alone(services, commit, int(number), int(job_id))
    record = await services.database.run(pulls.get, (api.repository.id, int(number)))
    is_repeat = diagnosis and record.comment_digest and _cause(sha, diagnosis) in (record.comment_causes or ())
    if not (is_repeat or services.reads.left):  # a slow log wakes this task again
        await services.mark([Mark(Task.pull(api.repository.id, record.number))])
    return Followup(cost=0)


async def _diagnose_alone(services: Services, commit: Commit, number: int, job_id: int) -> Diagnosis | None:
    """Return None while the log is being read, and for a job that only the commit's lists can explain."""
    api = commit.api
    data = services.recent.get(("failed job", api.repository.id, job_id)) or await api.optional(api.job(job_id), None)
    job = listed_job(data) if data else None
    if not (job and job.clues.failed_step):
        return None

    async def context_of(diagnosis: Diagnosis) -> Context:
        """A verdict in doubt needs the job's siblings and its workflow, so the commit's jobs are listed after all."""
        head = replace(commit, pull=await api.pull(number), reads=commit.reads.to_the_end)
        listed = {other.id: other for other in await services.systems.jobs(head)}
        return await find_context(services, head, listed.get(job.id, job), diagnosis)

    stored = await services.database.run(diagnoses.of_job, api.repository.id, commit.sha, job.id)
    found = stored or await examine_ahead(services, commit, job, context_of)
    return found.diagnosis if found else None


def _cause(sha: str, diagnosis: Diagnosis) -> str:
    return f"{sha}:{diagnosis.verdict}:{diagnosis.signature}"
