"""Tells a story: what people and CI do, and what the bot then did."""

import re
import tempfile
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.panel import Panel
from rich.text import Text

from bot.demo.stage import Stage, staged
from bot.fakes.github import LocalGitHub, Pull
from bot.features.comment.terminal import for_terminal
from bot.github.payloads import OWN_CHECK

WRITES = {
    r"POST .*/labels": "added the label",
    r"POST .*/issues": "opened an issue",
    r"(POST|PATCH) .*/check-runs.*": "wrote its check",
    r"POST .*/reactions": "reacted to the command",
    r"POST .*/rerun-failed-jobs": "reran the failed jobs of a run",
    r"POST .*/jobs/\d+/rerun": "reran one job",
    r"POST .*/comments": "posted a comment",
    r"PATCH .*/comments/\d+": "edited a comment",
}


class Narrator:
    def __init__(self, console: Console) -> None:
        self._console = console
        self._calls_told = 0
        self.comments: list[str] = []  # each state that was shown

    @asynccontextmanager
    async def stage(
        self, title: str, permissions: Mapping[str, str] | None = None, /, **settings: Any
    ) -> AsyncIterator[Stage]:
        """A new local GitHub that grants these further permissions, and the real server with these settings."""
        self._console.line()
        self._console.rule(Text(title, "bold"))
        self._calls_told = 0
        with tempfile.TemporaryDirectory() as folder:
            async with LocalGitHub(web_url="https://github.example.com") as github:
                github.permissions.update(permissions or {})
                async with staged(github, f"sqlite:///{Path(folder, 'demo.sqlite')}", **settings) as stage:
                    yield stage

    def say(self, text: str) -> None:
        self._console.print(Text(f"\n{text}", "bold cyan"))

    async def show(self, stage: Stage, *pulls: Pull) -> None:
        """Wait for the bot, then print what it did and each comment as it stands."""
        await stage.settled()
        calls, self._calls_told = stage.github.calls[self._calls_told :], len(stage.github.calls)
        requests = [f"{call.method} {call.path}" for call in calls if call.status < 300]
        deeds = [deed for request in requests for route, deed in WRITES.items() if re.fullmatch(route, request)]
        *first, last = dict.fromkeys(deeds or ["wrote nothing"])
        self._console.print(Text(f"The bot {', '.join(first)}{' and ' if first else ''}{last}.", "green"))
        for pull, comment in ((each, comment) for each in pulls for comment in each.bot_comments):
            if [comment.body] != self.comments[-1:]:
                self.comments.append(comment.body)
                self._print_comment(comment.body, pull)

    def show_checks(self, pulls: Sequence[Pull]) -> None:
        for pull in pulls:
            check = [each for each in pull.head.checks if each.name == OWN_CHECK][-1]
            style = "green" if check.conclusion == "success" else "red"
            self._console.print(Text(f"The check on #{pull.number}: {check.title}", style))

    def _print_comment(self, body: str, pull: Pull) -> None:
        labels = Text(f"labels: {', '.join(pull.labels)}") if pull.labels else None
        markdown = for_terminal(body)
        self._console.print(Panel(markdown, title=f"ci-triage on #{pull.number}", title_align="left", subtitle=labels))
