"""`ci-triage action`."""

import click


@click.command("action")
def command() -> None:
    """Run as a step of a GitHub Actions workflow.

    It triages the pull requests that the workflow's event concerns, and writes the job summary. It reads GITHUB_TOKEN
    and the runner's standard variables. action.yml runs this command.
    """
    from bot.action.workflow import run_step

    run_step()


def load_everything() -> None:
    """Compile the modules and the rules that a run may need, so that the Action's cache holds them."""
    import bot.action.workflow  # noqa: F401
    from bot.classify.scan import load_built_in

    load_built_in()
