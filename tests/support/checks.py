"""The merge check and known issues, on the local GitHub."""

from tests.support.runs import CONFIG

LABEL = "ci-known-issue"
FLAKY = "tests/test_race.py::test_race"


def block(text):
    return f"It is flaky.\r\n```ci-triage\r\n{text}\r\n```"


def known_issue(repo, text=f"test: {FLAKY}"):
    return repo.open_issue("maintainer", "Flaky", block(text), [LABEL])


def trusted_flake(repo, test=FLAKY):
    """A known issue that needs no rerun."""
    return known_issue(repo, f"test: {test}\nretest: false")


async def start_with_check(start_bot, repo, config, **settings):
    repo.world.permissions["checks"] = "write"
    repo.files[CONFIG] = config
    return await start_bot(**settings)


def checks(subject):
    """All that a commit, or a pull request's head, has had."""
    return [each for each in getattr(subject, "head", subject).checks if each.name == "ci-triage"]


def check(subject):
    return checks(subject)[-1]


def conclusions(*subjects):
    return [check(subject).conclusion for subject in subjects]
