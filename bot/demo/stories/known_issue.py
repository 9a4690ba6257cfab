"""A flaky test blocks two pull requests until a maintainer types one command. A real bug stays blocked."""

from bot.config import CONFIG_PATH
from bot.demo.narrator import Narrator

FLAKE = "FAILED tests/test_pool.py::test_shutdown - TimeoutError: a worker was still busy after 5 s"
BUG = "FAILED tests/test_gear.py::test_ratio - AssertionError: assert 3 == 4"


def _pytest_log(*failures: str) -> str:
    summary = f"=== {len(failures)} failed, 212 passed in 48.10s ==="
    ending = "##[error]Process completed with exit code 1."
    return "\n".join(["=== short test summary info ===", *failures, summary, ending, ""])


async def play(narrator: Narrator) -> None:
    async with narrator.stage("A flaky test and the merge check", {"checks": "write"}) as stage:
        repo = stage.github.repository("acme/widgets")
        repo.files[CONFIG_PATH] = "merge_check: [unit]\n"
        pulls = [repo.open_pull() for _ in range(3)]

        narrator.say("1. A flaky test fails in three pull requests. The third also has a real bug.")
        for pull, failures in zip(pulls, ([FLAKE], [FLAKE], [FLAKE, BUG]), strict=True):
            pull.start_run("CI", ["unit"]).fail("unit", _pytest_log(*failures))
        await narrator.show(stage, pulls[0])
        narrator.show_checks(pulls)

        narrator.say("2. A maintainer comments /ci-triage known unit on the first.")
        pulls[0].comment("maintainer", "/ci-triage known unit")
        await narrator.show(stage, *pulls[1:])
        narrator.show_checks(pulls)

        narrator.say("3. The bot has rerun the two jobs in which only the known test failed, and they pass.")
        for pull in pulls[:2]:
            pull.head.runs[0].succeed_rest()
        await narrator.show(stage, pulls[1])
        narrator.show_checks(pulls)
