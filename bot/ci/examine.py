"""From a failed job to its diagnosis, whatever goes wrong on the way."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial

from bot.ci.outcome import as_failure
from bot.ci.protocol import RETRIES, Commit, NoLog, System, Unavailable
from bot.github.errors import RateLimited, Rejected, Unreachable
from bot.logs import log
from bot.model import UNREAD_RULE, Context, Diagnosis, Job, Obstacle, Verdict
from bot.scanner import ScanError, Scanner

LATE_LOG_RETRIES = 3
LOGLESS = ("runner", "timeout")  # categories that explain a missing log, or that a log would not change

FindContext = Callable[[Diagnosis], Awaitable[Context]]  # asked only where it could change the verdict


@dataclass(frozen=True, slots=True)
class Examination:
    diagnosis: Diagnosis
    retries: int = 0  # how many more looks may tell more
    wait: float | None = None  # the seconds until a rate limit lifts


async def examine(system: System, commit: Commit, job: Job, scanner: Scanner, context_of: FindContext) -> Examination:
    if job.obstacle:
        return _obstructed(job.obstacle)
    try:
        commit.api.client.limits.admit_optional()
        return await _read(system, commit, job, scanner, context_of)
    except RateLimited as error:
        return replace(_obstructed(Obstacle("GitHub's rate limit is nearly spent", RETRIES)), wait=error.seconds)
    except Unreachable:
        obstacle = Obstacle("GitHub did not answer", RETRIES)
    except Rejected as error:
        obstacle = Obstacle(f"GitHub answered {error.status}")
    except (Unavailable, ScanError) as error:
        obstacle = error.obstacle
    except Exception:
        log.exception("job could not be examined", job=job.id)
        obstacle = Obstacle("an internal error", retries=1)
    return _obstructed(obstacle)


async def _read(system: System, commit: Commit, job: Job, scanner: Scanner, context_of: FindContext) -> Examination:
    output, choices = await system.evidence(commit, job), commit.config.rule_choices
    may_appear = False
    async with AsyncExitStack() as stack:
        try:
            saved = await stack.enter_async_context(scanner.saved(output.log)) if output.log else None
        except NoLog as missing:
            saved, may_appear = None, missing.may_appear
        scan = partial(scanner.classify, saved, choices=choices, owner=commit.api.repository.installation)
        diagnosis = await scan(clues := output.clues, context=Context())
        # Annotations mostly repeat the log, but no fault is excused without them.
        is_excuse = diagnosis.verdict not in (Verdict.CODE, Verdict.UNKNOWN)
        is_enough = diagnosis.findings or (commit.api.saves_calls and saved and not is_excuse)
        if output.annotations and not is_enough and (annotations := await output.annotations()):
            diagnosis = await scan(clues := replace(clues, annotations=annotations), context=Context())
        if diagnosis.in_doubt and saved and (context := await context_of(diagnosis)) != Context():
            diagnosis = await scan(clues, context=context)
    is_open = diagnosis.verdict in (Verdict.UNKNOWN, Verdict.INFRASTRUCTURE)  # a log could show a code failure
    retries = LATE_LOG_RETRIES if may_appear and is_open and diagnosis.category not in LOGLESS else 0
    diagnosis = as_failure(diagnosis)
    return Examination(replace(diagnosis, host=diagnosis.host or job.host), retries)


def _obstructed(obstacle: Obstacle) -> Examination:
    return Examination(
        Diagnosis(Verdict.UNKNOWN, "no-log", f"Not read: {obstacle.reason}", UNREAD_RULE), obstacle.retries
    )
