"""`ci-triage action`."""

import os
from pathlib import Path

import click


@click.command("action")
def command() -> None:
    """Run as a step of a GitHub Actions workflow.

    It triages the pull requests that the workflow's event concerns, and writes the job summary. It reads GITHUB_TOKEN
    and the runner's standard variables. action.yml runs this command.
    """
    import asyncio
    import logging

    import structlog

    from bot.action import ActionError
    from bot.action.workflow import NOTHING, RATE_LIMITED, STANDING_DOWN, Trigger, explain, run_workflow
    from bot.github.errors import GitHubError
    from bot.logs import configure_logs
    from bot.settings.app import Settings
    from bot.settings.environment import SettingsError

    # The runner obeys commands in the output, so strangers' text gets there only through the log, which escapes it.
    configure_logs(logging.INFO)
    summary: list[str] = []
    problem = None
    try:
        settings = Settings.from_environment()  # a `.env` here could be a pull request's
        asyncio.run(run_workflow(settings, Trigger.from_environment(), summary))
    except (ActionError, SettingsError) as error:
        problem = " ".join(str(error).split())
    except Exception as error:
        structlog.get_logger().error("stopped", reason=error, exc_info=not isinstance(error, GitHubError))
        problem = explain(error)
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


def load_everything() -> None:
    """Compile the modules and the rules that a run may need, so that the Action's cache holds them."""
    from importlib import import_module

    from bot.classify.scan.matcher import load_built_in

    import_module("bot.action.workflow")
    load_built_in()
