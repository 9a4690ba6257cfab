"""`ci-triage demo`."""

import asyncio
import logging

import click


@click.command("demo")
def command() -> None:
    """Run the real server against a local GitHub, and print each state of the comment. Needs no account."""
    from rich.console import Console

    from bot.demo.narrator import Narrator
    from bot.demo.stories import actions
    from bot.logs import configure_logs

    configure_logs(logging.ERROR)
    asyncio.run(actions.play(Narrator(Console())))
