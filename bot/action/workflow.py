"""One run of the workflow: from its event to the pull requests that it concerns, and to its summary."""

import asyncio
import json
import os
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import click

from bot.action import LOGIN, NOT_PERMITTED, ActionError
from bot.action.api import WorkflowAPI
from bot.action.comment import is_from_app, own_comment
from bot.action.pull import ServedByApp, triage
from bot.action.recall import read_requests
from bot.action.sweep import Candidate, find_candidates
from bot.ci.actions.runs import is_for_pull
from bot.ci.systems import announced_state
from bot.github import payloads
from bot.github.errors import GitHubError, RateLimited, Rejected
from bot.github.events import CommentChanged, CommitChanged, PullChanged, parse_event
from bot.github.repository import RepositoryAPI
from bot.logs import configure_logs, log
from bot.model import State
from bot.reconcile.locate import pull_numbers
from bot.reconcile.once import with_empty_store, with_token
from bot.services import Services
from bot.settings.app import Settings
from bot.settings.environment import SettingsError

SWEEPS = ("schedule", "workflow_dispatch")
COMMIT_EVENTS = ("push", "dynamic", "deployment", "deployment_status")  # whose runs may be a pull request's too
SWEEP_CALLS = 400  # after which a sweep takes up no further pull request
PERSONAL_TOKENS = ("ghp_", "gho_", "github_pat_")
NOTHING = "Nothing to do."
STANDING_DOWN = "The ci-triage App serves this repository, so the Action does nothing. You can delete its workflow."
CUT_SHORT = "This sweep has spent its share of API calls. The next one takes up the remaining pull requests."
RATE_LIMITED = "GitHub's rate limit is spent, or nearly so. A later sweep will catch up."
SEE_LOG = "ci-triage met an error. The log of this step says which."


@dataclass(frozen=True)
class Trigger:
    """What the runner says about the run."""

    event_name: str
    payload: payloads.Json
    repository: str
    workflow_path: str

    @classmethod
    def from_environment(cls) -> Self:
        try:
            name, path, repository = (os.environ[f"GITHUB_{key}"] for key in ("EVENT_NAME", "EVENT_PATH", "REPOSITORY"))
            payload = dict(json.loads(Path(path).read_bytes()))
        except KeyError as error:
            raise ActionError(f"{error.args[0]} is not set. This command runs inside GitHub Actions.") from None
        except (OSError, ValueError, TypeError):
            raise ActionError("GITHUB_EVENT_PATH does not name a file that holds a JSON object.") from None
        reference = os.environ.get("GITHUB_WORKFLOW_REF", "")  # OWNER/NAME/PATH@REF
        return cls(name, payload, repository, reference.partition("@")[0].split("/", 2)[-1])


def run_step() -> None:
    """Do the work of `ci-triage action`, and tell the runner how it went."""
    # The runner obeys commands in the output, so strangers' text gets there only through the log, which escapes it.
    configure_logs()
    summary: list[str] = []
    problem = None
    try:
        settings = Settings.from_environment()  # a `.env` here could be a pull request's
        asyncio.run(run_workflow(settings, Trigger.from_environment(), summary))
    except (ActionError, SettingsError) as error:
        problem = " ".join(str(error).split())
    except Exception as error:
        log.error("stopped", reason=error, exc_info=not isinstance(error, GitHubError))
        problem = _explain(error)
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8", errors="replace") as file:
            print(*([*summary, problem] if problem else summary or [NOTHING]), sep="\n\n", file=file)
    if problem == RATE_LIMITED:  # a failed run would mail somebody who has nothing to mend
        click.echo(f"::warning::{problem}")
    elif problem:
        click.echo(f"::error::{problem}")
        raise SystemExit(1)
    else:
        click.echo(STANDING_DOWN if STANDING_DOWN in summary else "Done: see the job summary." if summary else NOTHING)


async def run_workflow(settings: Settings, trigger: Trigger, summary: list[str]) -> None:
    """`summary` gets a part for each pull request as it is done, so that an error loses none."""
    token = settings.github_token.get_secret_value() if settings.github_token else ""
    # With a person's token, the bot would not know its comment again.
    if not token or (token.startswith(PERSONAL_TOKENS) and not settings.dry_run):
        raise ActionError("GITHUB_TOKEN must hold the workflow's own token.")
    async with with_token(settings.model_copy(update={"progress_seconds": 0}), LOGIN) as (services, client):
        described = trigger.payload.get("repository") or {}
        if {"id", "full_name", "html_url", "default_branch"} <= described.keys():
            repository = payloads.repository(described)
        else:
            repository = (await RepositoryAPI.named(client, trigger.repository)).repository
        api = WorkflowAPI(client, repository, trigger.workflow_path)
        try:
            if trigger.event_name in SWEEPS:
                await _sweep(services, api, trigger, summary)
            else:
                for number in await _concerned_pulls(api, trigger):
                    if part := await triage(services, api, number):
                        summary.append(part)
        except ServedByApp:
            summary.append(STANDING_DOWN)


def _explain(error: Exception) -> str:
    """Say what went wrong without a stranger's text, since the runner obeys commands in the output."""
    if isinstance(error, ActionError):
        return str(error)
    if isinstance(error, Rejected) and error.status in (401, 403):
        return NOT_PERMITTED
    return RATE_LIMITED if isinstance(error, RateLimited) else SEE_LOG


async def _sweep(services: Services, api: WorkflowAPI, trigger: Trigger, summary: list[str]) -> None:
    errors: dict[int, Exception] = {}
    async with with_empty_store(services, api.repository) as services:
        for candidate in await find_candidates(services, api, trigger.workflow_path):
            if api.client.calls >= SWEEP_CALLS:
                summary.append(CUT_SHORT)
                break
            number = candidate.pull.number
            try:
                if part := await _catch_up(services, api, candidate):
                    summary.append(part)
            except Exception as error:
                log.error("not triaged", pull=number, reason=error, exc_info=not isinstance(error, GitHubError))
                errors[number] = error
    _report(errors)


async def _catch_up(services: Services, api: WorkflowAPI, candidate: Candidate) -> str | None:
    api.client.limits.admit_optional()
    api.forget()
    with suppress(ServedByApp):  # it has been silent for a day, so the other pull requests are the Action's
        if await candidate.needs_triage(api):
            return await triage(services, api, candidate.pull.number, only_news=True)
    return None


def _report(errors: Mapping[int, Exception]) -> None:
    """Fail the run, so that later sweeps look back as far as this one. A rate limit alone only warns."""
    faults = {number: error for number, error in errors.items() if not isinstance(error, RateLimited)}
    if faults:
        noun = "pull request" if len(faults) == 1 else "pull requests"
        numbers = ", ".join(map(str, sorted(faults)))
        reasons = " ".join(sorted(set(map(_explain, faults.values()))))
        raise ActionError(f"The sweep could not triage {noun} {numbers}. {reasons}")
    if errors:
        raise next(iter(errors.values()))


async def _concerned_pulls(api: WorkflowAPI, trigger: Trigger) -> Iterable[int]:
    match parse_event(trigger.event_name, {**trigger.payload, "installation": {"id": 0}}):
        case CommitChanged() as event if run := trigger.payload.get("workflow_run"):
            if api.is_own(run) or not (is_for_pull(run) or run["event"] in COMMIT_EVENTS):
                return []
            numbers, api.head = await pull_numbers(api, event.sha, event.branch, [run]), event.sha
            return [number for number in numbers if event.state is State.FAILED or not await _is_green(api, number)]
        case CommitChanged() as event:
            return await pull_numbers(api, event.sha, event.branch, [])
        case CommentChanged() as event:
            is_news = event.action != "deleted" and announced_state(event.comment.body)
            return [event.number] if is_news or await _is_asked(api, event.number) else []
        case PullChanged() as event:
            return [event.pull.number]
    return []


async def _is_green(api: WorkflowAPI, number: int) -> bool:
    """The commit's other runs count too, since this event may have taken the place of theirs."""
    comments, runs = await asyncio.gather(api.comments(number), api.runs(api.head))
    has_comment = own_comment(comments) or any(map(is_from_app, comments))
    return not (has_comment or State.FAILED in map(payloads.state_of, runs) or await _is_asked(api, number))


async def _is_asked(api: WorkflowAPI, number: int) -> bool:
    return not all(request.answered for request in await read_requests(api, await api.comments(number)))
