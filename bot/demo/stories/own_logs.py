"""The user's own logs, as the failed jobs of one pull request."""

from collections.abc import Mapping
from pathlib import Path

from bot.demo.narrator import Narrator
from bot.triage.words import count


async def play(narrator: Narrator, logs: Mapping[str, Path]) -> None:
    """`logs` holds a plain UTF-8 file for each job's name."""
    async with narrator.stage("Your logs") as stage:
        pull = stage.github.repository("acme/widgets").open_pull(author="contributor", fork=True)

        narrator.say(f"1. A pull request has {count(len(logs), 'failed job')}, with your logs.")
        run = pull.start_run("CI", list(logs))
        for name, path in logs.items():
            run.fail(name, path, step=None)
        await narrator.show(stage, pull)

        narrator.say("2. The contributor comments /retest.")
        pull.comment("contributor", "/retest")
        await narrator.show(stage, pull)

        narrator.say("3. Suppose that the jobs pass.")
        run.succeed_rest()
        await narrator.show(stage, pull)
