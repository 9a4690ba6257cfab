"""Carries out the commands besides `/retest`. Each is safe to repeat after a crash."""

import asyncio
from contextlib import suppress
from dataclasses import replace

import sqlalchemy as sa

from bot.config import ConfigError
from bot.features.commands.parsing import Verb, job_name
from bot.features.commands.policy import Request, RequestState
from bot.features.commands.wording import command_table
from bot.features.known_issues import queries as known_issues
from bot.features.known_issues.blocks import MAX_BLOCKS, blocks_for, parse_blocks
from bot.features.known_issues.policy import find_matches
from bot.features.known_issues.publisher import list_known_issues, load_known_issues, wake_failing_pulls
from bot.features.known_issues.wording import issue_body, issue_title
from bot.features.reconciliation import Reconciliation
from bot.github.errors import Rejected
from bot.job_names import jobs_named, spellings
from bot.judge import Correction, Result, cause_of, may_hide_failures, was_stopped
from bot.model import KNOWN_ISSUE_LABEL, State, Verdict
from bot.text import PLACEHOLDER, clean_diagnosis, inert, joined

VERDICTS = {"code": Verdict.CODE, "infrastructure": Verdict.INFRASTRUCTURE, "infra": Verdict.INFRASTRUCTURE}
NEED_THE_APP = (Verb.VERDICT, Verb.OVERRIDE)
RESET = "reset"
TOO_GENERIC = "its log shows only a cause that any bug could have, such as `exit code 1` or a time-out"
UNLISTED = "its log may not list all that failed, so a real bug could hide behind it"


class Refusal(Exception):
    """Its text tells the person why, in Markdown."""


class StillReading(Exception):
    """The command waits for the log of the job that it names."""


async def run_commands(step: Reconciliation) -> bool:
    """Return whether there were any."""
    waiting = [request for request in step.requests.commands if request.state is RequestState.WAITING]
    for request in waiting:
        with suppress(StillReading):
            await step.requests.save(await _carry_out(step, request))
    return bool(waiting)


async def _carry_out(step: Reconciliation, request: Request) -> Request:
    if request.verb is Verb.HELP:
        is_mistyped = any(request.scopes)
        return replace(request, state=RequestState.EMPTY if is_mistyped else RequestState.DONE, reply=command_table())
    refusals = []
    for argument in request.scopes:
        try:
            if step.workflow and request.verb in NEED_THE_APP:
                raise Refusal("it needs the ci-triage App, and this is the Action")
            await COMMANDS[request.verb](step, request, argument)
        except Refusal as refusal:
            refusals.append(f"`/ci-triage {request.verb}` did nothing: {refusal}.")
    state = RequestState.EMPTY if refusals else RequestState.DONE
    return replace(request, state=state, reply="\n\n".join(refusals) or None)


async def _known(step: Reconciliation, request: Request, name: str) -> None:
    services, api, result = step.services, step.api, _failed_job(step, name)
    if not (result.job.quotable and step.decision.may_quote):
        raise Refusal("that job's log is not public, and the issue would quote it")
    if may_hide_failures(result.reading):
        raise Refusal(UNLISTED)
    if was_stopped(result.reading):
        raise Refusal(TOO_GENERIC)
    await list_known_issues(services, api)  # which shows the issue, if this command has opened it before
    matches = await asyncio.to_thread(find_matches, [result], await load_known_issues(services, api))
    matched = {match.finding for match in matches.get(result.job.id, ())}
    new = tuple(
        finding for finding in result.reading.findings if finding not in matched | result.evidence.past.inherited
    )
    if matched and not new:
        return
    shown = replace(result, diagnosis=clean_diagnosis(result.reading, step.decision.removed))
    blocks = blocks_for(result.reading, new)
    if PLACEHOLDER in "".join(blocks).replace("\\", "") or not set(blocks) <= set(blocks_for(shown.reading)):
        raise Refusal("the issue would quote text that was removed from the comment. Write the issue yourself")
    if not blocks:
        raise Refusal(TOO_GENERIC)
    if len(blocks) > MAX_BLOCKS:
        raise Refusal(f"that job has more than {MAX_BLOCKS} failures. Write the issue yourself, with a glob")
    body = issue_body(result, blocks, request.actor, step.decision.pull.number)
    try:
        parse_blocks(body)
        issue = await api.create_issue(issue_title(shown), body, [KNOWN_ISSUE_LABEL])
    except ConfigError:
        raise Refusal(TOO_GENERIC) from None
    except Rejected as error:
        raise Refusal(f"GitHub would not open an issue: {inert.code(error.message)}") from None
    await list_known_issues(services, api, [issue])


async def _verdict(step: Reconciliation, request: Request, argument: str) -> None:
    name, _, word = argument.rpartition(" ")
    word = job_name(word)
    if word not in (*VERDICTS, RESET):
        raise Refusal("it needs a job's name, and then `code`, `infrastructure` or `reset`")
    diagnosis, repository_id = _failed_job(step, name).reading, step.api.repository.id
    if not (cause := cause_of(diagnosis)):
        raise Refusal(TOO_GENERIC)
    if VERDICTS.get(word) is Verdict.INFRASTRUCTURE and may_hide_failures(diagnosis):
        raise Refusal(UNLISTED)

    def save(connection: sa.Connection) -> None:
        if word == RESET:
            known_issues.drop_correction(connection, repository_id, cause)
        else:
            correction = Correction(cause, VERDICTS[word], request.actor, step.decision.pull.number)
            known_issues.save_correction(connection, repository_id, correction)
        wake_failing_pulls(step.services, connection, repository_id)

    await step.services.database.run(save)


async def _override(step: Reconciliation, _request: Request, reason: str) -> None:
    """The stored request is the override."""
    if not step.decision.commit.config.checked_jobs:
        raise Refusal("this repository has no `merge_check`")
    if not reason:
        raise Refusal("it needs a reason")


def _failed_job(step: Reconciliation, typed: str) -> Result:
    """Several jobs will do if they have one cause."""
    name = job_name(typed)
    failed = [result for result in step.decision.results if result.job.state is State.FAILED and not result.consequence]
    exact = [result for result in failed if name in spellings(result.job)]
    named = exact or [result for result in failed if jobs_named([result.job], name)]
    if not named:
        raise Refusal(f"no failed job's name contains {inert.code(name)}" if name else "no job has failed")
    if not all(result.is_read for result in named):
        raise StillReading
    if len({result.diagnosis and cause_of(result.diagnosis) for result in named}) > 1:
        names = joined([inert.code(result.job.sharded_name) for result in named])
        raise Refusal(f"{names} failed in different ways. Name one of them, as the comment prints it")
    return named[0]


COMMANDS = {Verb.KNOWN: _known, Verb.VERDICT: _verdict, Verb.OVERRIDE: _override}
