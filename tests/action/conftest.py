import time
from datetime import timedelta

import pytest
import time_machine

from bot.action import pull as action_pull
from bot.action.workflow import Trigger, run_workflow
from bot.settings.app import Settings
from tests.support.workflow import OWN_PATH, event_of


class Action:
    """Runs the Action in this process. The clock moves on around each run, as it does while a runner starts."""

    def __init__(self, github, repo, clock):
        self.github, self.repo, self.clock = github, repo, clock
        self.calls = []

    def wait(self, **span):
        self.clock.shift(timedelta(**span))

    async def __call__(self, subject=None, **settings):
        """For the event of a run, comment or status as it is now; a sweep without one. Returns the summary."""
        name, payload = event_of(self.repo, subject)
        access = {"github_api_url": self.github.api_url, "github_token": self.repo.workflow_token()}
        given = Settings.only(**access | settings)
        summary, before = [], len(self.github.calls)
        self.wait(seconds=10)
        await run_workflow(given, Trigger(name, payload, self.repo.full_name, OWN_PATH), summary)
        self.calls = self.github.calls[before:]
        self.wait(seconds=10)
        return "\n".join(summary)

    @property
    def writes(self):
        return [call for call in self.calls if call.method != "GET" and call.path != "/graphql"]

    def comment(self, pull):
        [comment] = [each for each in pull.comments_by(self.github.actions_login) if "<!-- ci-triage -->" in each.body]
        return comment


@pytest.fixture
def action(github, repo, monkeypatch):
    with time_machine.travel(time.time()) as clock:

        async def pause(seconds):
            clock.shift(seconds)

        monkeypatch.setattr(action_pull, "sleep", pause)
        yield Action(github, repo, clock)
