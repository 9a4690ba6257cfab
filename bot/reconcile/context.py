"""What the bot can add to a job's own log: the change, the job's last pass, test reports and a second opinion."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial

from bot.ci.actions import context as actions
from bot.ci.actions.client import Actions
from bot.ci.protocol import Commit
from bot.classify.test_reports import with_test_results
from bot.github.errors import GitHubError, RateLimited
from bot.github.repository import Diff
from bot.history.store import passes
from bot.model import Context, Diagnosis, Job, Verdict
from bot.services import Services

UNLISTED = Diff(None, "")


async def pull_diff(services: Services, commit: Commit) -> Diff | None:
    """None while GitHub is slow to give it."""
    if (number := commit.number) is None:
        return UNLISTED
    key = "diff", commit.api.repository.id, number, commit.sha
    return await services.optional(commit.api, key, lambda: commit.api.diff(number), UNLISTED)


async def find_context(services: Services, commit: Commit, job: Job, diagnosis: Diagnosis) -> Context:
    patient = replace(services, reads=services.reads.to_the_end)
    diff, passed_log = await asyncio.gather(pull_diff(patient, commit), _passed_log(services, commit, job, diagnosis))
    return Context((diff or UNLISTED).text, passed_log, actions.sibling_passed_step(job))


def may_tell_more(services: Services, commit: Commit, job: Job, diagnosis: Diagnosis) -> bool:
    return _may_have_reports(commit, job, diagnosis) or _wants_opinion(services, job, diagnosis)


async def refine(services: Services, commit: Commit, job: Job, diagnosis: Diagnosis) -> Diagnosis:
    """With what is too slow for the first comment. What can't be read costs only its own detail."""
    diagnosis = await with_test_reports(services, commit, job, diagnosis)
    with suppress(GitHubError):
        if _wants_opinion(services, job, diagnosis):
            context = await find_context(services, commit, job, diagnosis)
            diagnosis = await services.second_opinion.consider(diagnosis, context, commit.api.repository.name)
    return diagnosis


async def with_test_reports(services: Services, commit: Commit, job: Job, diagnosis: Diagnosis) -> Diagnosis:
    if not _may_have_reports(commit, job, diagnosis):
        return diagnosis
    try:
        commit.api.client.limits.admit_optional()
    except RateLimited:
        return replace(diagnosis, complete=False)
    if results := await actions.test_results(commit, job, diagnosis):
        return await services.scanner.run(partial(with_test_results, diagnosis, results, commit.config.rule_choices))
    return diagnosis


async def _passed_log(services: Services, commit: Commit, job: Job, diagnosis: Diagnosis) -> bytes:
    """The jobs of a matrix that stopped for one cause share one."""
    if job.system != Actions.name:
        return b""

    async def read() -> bytes:
        last_pass = await services.database.run(passes.last_of, commit.api.repository.id, job)
        return await actions.passing_log(commit, job, last_pass.url if last_pass else None)

    key = "passed log", commit.api.repository.id, commit.sha, job.pipeline, diagnosis.signature or job.id
    with suppress(GitHubError):
        return await services.cached(key, read)
    return b""


def _may_have_reports(commit: Commit, job: Job, diagnosis: Diagnosis) -> bool:
    """The other systems give their test results with the log."""
    if job.system != Actions.name or diagnosis.verdict is Verdict.CANCELLED or commit.config.test_reports == ():
        return False
    has_tests = bool(diagnosis.tests and diagnosis.complete)
    if commit.api.saves_calls and has_tests and diagnosis.verdict is Verdict.CODE:
        return False
    lacks_tests = diagnosis.category in ("other", "test") and not has_tests
    return bool(diagnosis.artifacts or commit.config.test_reports or lacks_tests)


def _wants_opinion(services: Services, job: Job, diagnosis: Diagnosis) -> bool:
    return job.quotable and services.second_opinion.would_consider(diagnosis)
