"""The user's own logs, as the failed jobs of one pull request."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from bot.demo.narrator import Narrator
from bot.inputs.archives import UnreadableError
from bot.inputs.files import files_in, saved_logs
from bot.text import count


async def play(narrator: Narrator, paths: Sequence[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        logs = _unpack(paths, Path(folder))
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


def _unpack(paths: Sequence[str], folder: Path) -> dict[str, Path]:
    """A plain UTF-8 file for each job, by the job's name."""
    logs: dict[str, Path] = {}
    for file in (file for path in paths for file in files_in(path)):
        try:
            for job, chunks in saved_logs(file):
                name, copy = job or Path(file).stem, folder / str(len(logs))
                with copy.open("wb") as output:
                    output.writelines(chunks)
                logs[f"{name} ({len(logs) + 1})" if name in logs else name] = copy
        except UnreadableError as error:
            raise UnreadableError(f"{file}: {error}") from None
    if not logs:
        raise UnreadableError(f"{paths[0]}: the folder holds no files")
    return logs
