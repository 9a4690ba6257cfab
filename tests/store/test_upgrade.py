"""The released server writes a database and is killed in the middle of its work. This one carries on."""

from contextlib import closing

import pytest
import sqlalchemy as sa
from click.testing import CliRunner

from bot.cli import main
from bot.store.database import Database
from bot.store.tables import failures
from tests.support.checks import checks, conclusions, trusted_flake
from tests.support.logs import COMPILE_ERROR, DISK_FULL, failed_tests
from tests.support.released import SECOND_RELEASE, released_source
from tests.support.replica import UNPACED, Replica
from tests.support.runs import CONFIG, failed_run
from tests.support.waiting import body, comes_to_count, says, until

pytestmark = pytest.mark.thorough

QUICK = {"SETTLE_SECONDS": 0, "SCAN_WORKERS": 1, **UNPACED}
KEPT = ("repositories", "pulls", "diagnoses", "requests", "reruns", "failures", "passes", "branch_commits")


def row_counts(url):
    database = Database(url)
    counts = {name: database.transact(sa.Connection.scalar, sa.text(f"SELECT count(*) FROM {name}")) for name in KEPT}
    database.close()
    return counts


async def test_everything_that_the_released_version_stored_or_queued_is_carried_on(github, database_url, tmp_path):
    source = released_source(tmp_path) or pytest.skip("this checkout lacks the released commit")
    repo, stalled_repo = github.repository("acme/widgets"), github.repository("acme/gadgets")
    repo.files[".github/ci-triage.yml"] = "auto_retest: true\n"
    spent, waiting, flaky, recovered = (repo.open_pull() for _ in range(4))
    async with Replica(github, database_url, tmp_path, PYTHONPATH=source, **QUICK) as old:
        old.receive_webhooks()
        spent_run, flaky_run = failed_run(spent, linux=DISK_FULL), failed_run(flaky, linux=failed_tests("test_io"))
        waiting_run, recovered_run = (
            failed_run(waiting, "mac", linux=COMPILE_ERROR),
            failed_run(recovered, linux=COMPILE_ERROR),
        )
        failed_run(repo.push("main"), linux=DISK_FULL)
        waiting.comment("maintainer", "/retest")
        unfinished = stalled_repo.open_pull()
        unfinished_run = failed_run(unfinished, "mac", "win", linux=DISK_FULL)
        await old.drained()
        flaky_run.rerun_failed()
        flaky_run.succeed("linux")
        await old.drained()
        assert (len(spent_run.reruns), waiting.labels) == (1, ["retest"])

        stall = github.faults.hang("GET /repos/acme/gadgets", times=float("inf"))
        unfinished_run.fail("mac", COMPILE_ERROR)
        queued = [stalled_repo.open_pull() for _ in range(12)]  # more than run at once
        for pull in queued:
            failed_run(pull, linux=COMPILE_ERROR)
        await github.delivered()
        await stall.reached.wait()
    stall.release()
    github.faults.clear()

    report = CliRunner().invoke(main, ["report"], env={"DATABASE_URL": database_url, "COLUMNS": "120"})
    assert ("test_io" if database_url.startswith("sqlite") else "start `ci-triage serve`") in report.output

    before, database = row_counts(database_url), Database(database_url)
    database.migrate()
    database.close()
    assert row_counts(database_url) == before
    assert all(before.values())

    async with Replica(github, database_url, tmp_path, **QUICK) as new:
        new.receive_webhooks()
        for pull in queued:
            await comes_to_count(pull, "1 code failure")
        await comes_to_count(unfinished, "1 code failure, 1 infrastructure fault, 1 still running")
        waiting_run.succeed("mac")
        spent_run.fail("linux", DISK_FULL)
        recovered_run.rerun_failed()
        recovered_run.succeed("linux")
        await until(lambda: waiting_run.reruns and not waiting.labels)
        await says(recovered, "passed on attempt 2")
        await says(spent, "used up")
        failed_run(bystander := repo.open_pull(), linux=failed_tests("test_io"))
        await says(bystander, "**Likely flaky**")
        await new.drained()
        assert (len(spent_run.reruns), len(waiting_run.reruns)) == (1, 1)
        assert all(body(pull) for pull in (spent, waiting, flaky, recovered, unfinished))
        assert '"level": "error"' not in new.log.read_text()


async def test_a_base_that_was_red_in_the_first_release_still_excuses_and_can_recover(
    github, repo, database_url, tmp_path
):
    source = released_source(tmp_path) or pytest.skip("this checkout lacks the released commit")
    async with Replica(github, database_url, tmp_path, PYTHONPATH=source, **QUICK) as old:
        old.receive_webhooks()
        failed_run(repo.push("main"), linux=failed_tests("test_gear"), mac=DISK_FULL)
        await old.drained()

    async with Replica(github, database_url, tmp_path, **QUICK) as new:
        new.receive_webhooks()
        failed_run(pull := repo.open_pull(), linux=failed_tests("test_gear"))
        await says(pull, "Already failing on")
        failed_run(repo.push("main"), linux=None, mac=None)
        await new.drained()
    with closing(Database(database_url)) as database:
        on_base = sa.select(failures).where(failures.c.branch == "main")
        rows = database.transact(lambda connection: connection.execute(on_base).all())
    assert all(row.next_result for row in rows)
    assert {len(finding) for row in rows for finding in row.findings or ()} == {4}


async def test_the_second_releases_checks_and_queued_work_are_carried_on(github, repo, database_url, tmp_path):
    source = released_source(tmp_path, SECOND_RELEASE) or pytest.skip("this checkout lacks the released commit")
    github.permissions["checks"] = "write"
    repo.files[CONFIG] = "merge_check: [unit]"
    async with Replica(github, database_url, tmp_path, PYTHONPATH=source, **QUICK) as old:
        old.receive_webhooks()
        trusted_flake(repo)
        excused, delayed = repo.open_pull(), repo.open_pull()
        run, delayed_run = failed_run(excused, unit=failed_tests("test_race")), failed_run(delayed, "unit")
        await until(lambda: checks(excused) and checks(delayed) and conclusions(excused) == ["success"])
        stall = github.faults.hang("GET .*/pulls/", times=float("inf"))
        delayed_run.fail("unit", COMPILE_ERROR)
        await stall.reached.wait()
    stall.release()

    report = CliRunner().invoke(main, ["report"], env={"DATABASE_URL": database_url, "COLUMNS": "120"})
    assert ("acme/widgets" if database_url.startswith("sqlite") else "start `ci-triage serve`") in report.output

    async with Replica(github, database_url, tmp_path, **QUICK) as new:
        new.receive_webhooks()
        await comes_to_count(delayed, "1 code failure")
        excused.start_run("Docs", ["html"]).succeed_rest()
        await says(excused, "its log does not show that the rest of the job ran")  # which that release did not ask
        run.rerun_failed()
        run.fail("unit", failed_tests("test_race"))
        await until(lambda: conclusions(excused, delayed) == ["success", "failure"])
        assert '"level": "error"' not in new.log.read_text()
