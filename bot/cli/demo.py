"""`ci-triage demo`."""

from pathlib import Path

import click

OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)
OPENING = "The real server runs against a local GitHub. Only people and CI are scripted."
CLOSING = """
Try your own logs:      ci-triage demo --log FILE...
Run it with no server:  docs/action.md
Install the App:        docs/install.md"""


@click.command("demo")
@click.argument("files", metavar="[--log FILE...]", nargs=-1)
@click.option("--log", "uses_logs", is_flag=True, help="Play a pull request whose jobs have these logs.")
@click.option("--comment", type=OUTPUT, help="Also save the first comment, as Markdown.")
@click.option("--report", type=OUTPUT, help="Instead, write the HTML report of a made-up month.")
def command(files: tuple[str, ...], uses_logs: bool, comment: Path | None, report: Path | None) -> None:
    """Watch the bot at work on made-up pull requests.

    It runs the real server against a local GitHub, and prints each state of the comment. It needs no account.
    """
    if uses_logs != bool(files):
        raise click.UsageError("give your logs as --log FILE...")
    if report and (files or comment):
        raise click.UsageError("--report goes alone")
    try:
        if report:
            from bot.demo.history import write_demo_report

            write_demo_report(report)
            click.echo(f"Wrote {report}, from made-up history.")
        else:
            _play(files, comment)
    except OSError as error:
        raise click.ClickException(f"{error.filename}: {error.strerror}") from None


def _play(files: tuple[str, ...], comment: Path | None) -> None:
    import asyncio
    import logging

    from rich.console import Console

    from bot.demo.narrator import Narrator
    from bot.demo.stories import actions, autotester, jenkins, known_issue, own_logs
    from bot.inputs.archives import UnreadableError
    from bot.logs import configure_logs
    from bot.text import printable

    configure_logs(logging.ERROR)
    narrator = Narrator(Console())
    try:
        if files:
            asyncio.run(own_logs.play(narrator, files))
        else:
            click.echo(OPENING)
            for story in (actions, jenkins, autotester, known_issue):
                asyncio.run(story.play(narrator))
            click.echo(CLOSING)
    except UnreadableError as error:
        raise click.ClickException(printable(str(error))) from None
    if comment:
        comment.write_text("".join(narrator.comments[:1]), encoding="utf-8")
