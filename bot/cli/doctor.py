"""`ci-triage doctor`."""

import click

COLOURS = {"ok": "green", "note": "yellow", "skipped": "yellow", "PROBLEM": "red"}
LEVEL_WIDTH, SUBJECT_WIDTH = 8, 14


@click.command("doctor")
def command() -> None:
    """Check the settings, the App, the database and each CI server.

    Says how to mend each problem, and exits with 1 if there is any. Changes nothing.
    """
    import asyncio
    import logging

    from bot.install.doctor import examine
    from bot.install.findings import CheckResult, Level, inert
    from bot.logs import configure_logs

    levels: list[Level] = []

    def tell(subject: str, findings: list[CheckResult]) -> None:
        for finding in findings:
            levels.append(finding.level)
            level = click.style(finding.level.ljust(LEVEL_WIDTH), fg=COLOURS[finding.level])
            click.echo(f"{level} {subject:{SUBJECT_WIDTH}} {inert(finding.text)}")
            if finding.remedy:
                click.echo(f"{'':{LEVEL_WIDTH}} {'':{SUBJECT_WIDTH}} -> {inert(finding.remedy)}")

    configure_logs(logging.ERROR)
    asyncio.run(examine(tell))
    problems = levels.count(Level.PROBLEM)
    click.echo(f"\n{problems or 'No'} problem{'' if problems == 1 else 's'} found.")
    if problems:
        raise SystemExit(1)
