"""Flaky tests, outages, sick machines and the self-check."""

import pytest

from tests.support.checks import conclusions
from tests.support.logs import DISK_FULL, actions_log, failed_tests
from tests.support.runs import CONFIG, fail, failed_run, failing_pull
from tests.support.waiting import body, comes_to_count, counts

DNS = actions_log("fatal: unable to access 'https://git.example.com/a.git/': Could not resolve host: git.example.com")
RACE = failed_tests("test_race")


async def flake(bot, pull):
    run = fail(pull, RACE).run
    await bot.settled()
    run.rerun_failed()
    run.succeed_rest()
    await bot.settled()


async def test_a_flaky_test_stays_a_failure_and_is_marked(bot, repo):
    repo.files[CONFIG] = "auto_retest: true"
    await flake(bot, repo.open_pull())
    bystander, toucher, wider = repo.open_pull(), repo.open_pull(files=["tests/test_race.py"]), repo.open_pull()
    run = fail(bystander, RACE).run
    fail(toucher, RACE)
    fail(wider, failed_tests("test_race", "test_new"))
    await bot.settled()
    assert counts(bystander) == "1 code failure"
    assert "> **Likely flaky**" in body(bystander)
    assert "passed on a rerun 1 time elsewhere" in body(bystander)
    assert "Next: comment `/retest flaky` to rerun the likely flaky job." in body(bystander)
    assert run.reruns == []
    assert "this change may touch its file" in body(toucher)
    assert "flaky" not in body(toucher) + body(wider)


async def test_flaky_tests_are_rerun_once_where_that_is_turned_on(bot, repo):
    repo.files[CONFIG] = "auto_retest_flaky: true"
    await flake(bot, repo.open_pull())
    pull = repo.open_pull()
    run = fail(pull, RACE).run
    await bot.settled()
    run.fail("unit", RACE)
    await bot.settled()
    assert len(run.reruns) == 1
    assert "here it failed again on a rerun" in body(pull)


async def flake_on_request(bot, pull, login):
    run = fail(pull, RACE).run
    await bot.settled()
    pull.comment(login, "/retest")
    await bot.settled()
    run.succeed_rest()
    await bot.settled()


async def test_a_stranger_is_cited_but_starts_no_rerun_and_no_incident(bot, repo):
    repo.files[CONFIG] = "auto_retest_flaky: true\nalert_issues: true"
    await flake_on_request(bot, fork := repo.open_pull("stranger", fork=True), "stranger")
    for number in range(6):
        repo.open_pull(f"stranger{number % 2}", fork=True).start_run("CI", ["gpu"]).fail("gpu", DISK_FULL, runner="elm")
    run = fail(pull := repo.open_pull(), RACE).run
    await bot.settled()
    assert f"last in [`PR {fork.number}`]" in body(pull)
    assert "the verdict is not certain enough" in body(pull)
    assert (run.reruns, repo.issues) == ([], {})


async def test_an_outage_is_announced_to_earlier_pull_requests_too(bot, repo, github):
    with github.ago(minutes=45):
        early = repo.open_pull()
        fail(early, DNS)
    pulls = [repo.open_pull() for _ in range(3)]
    first = fail(pulls[0], DNS)
    fail(pulls[1], DNS)
    await bot.settled()
    assert "Outage" not in body(pulls[0])
    fail(pulls[2], DNS)
    await bot.settled()
    for pull in pulls:
        assert "> **Outage** since" in body(pull)
        assert f"[`PR {pulls[0].number}`]({first.url})" in body(pull)

    writes = [len(pull.bot_comments[0].history) for pull in pulls]
    fail(repo.open_pull(), DNS)
    await bot.settled()
    assert [len(pull.bot_comments[0].history) for pull in pulls] == writes

    first.run.rerun_failed()
    first.run.succeed_rest()
    await bot.settled()
    assert not any("Outage" in body(pull) for pull in [early, *pulls])


async def test_an_outage_holds_retests_probes_and_releases(bot, repo, later):
    repo.files[CONFIG] = "auto_retest: true"
    pulls = [repo.open_pull() for _ in range(5)]
    runs = [pull.start_run("CI", ["unit", "slow"]) for pull in pulls]

    def rerun():
        return [run for run in runs if run.reruns]

    for run in runs:
        run.fail("unit", DNS)
    await bot.settled()
    for run in runs:
        run.succeed("slow")
    await later(bot, minutes=4)
    assert rerun() == []
    await later(bot, minutes=17)
    (probe,) = rerun()
    held = [pull for pull, run in zip(pulls, runs, strict=True) if run is not probe]
    assert all("when the outage is over" in body(pull) for pull in held)

    probe.fail("unit", DNS)
    await later(bot, minutes=21)
    (second,) = [run for run in rerun() if run is not probe]
    second.succeed_rest()
    await bot.settled()
    assert [len(run.reruns) for run in runs] == [1] * 5
    assert not any("Outage" in body(pull) or pull.labels for pull in pulls)


async def test_a_sick_machine_is_named_and_a_busy_or_single_use_one_is_not(bot, repo, github):
    for minutes in range(600, 0, -100):
        with github.ago(minutes=minutes):
            pull = repo.open_pull()
            run = pull.start_run("CI", ["a", "b", "c"])
            for job, runner in zip("abc", ["elm", "oak", "GitHub Actions 2"], strict=True):
                run.fail(job, DISK_FULL, runner=runner)
        with github.ago(minutes=minutes - 10):
            run = repo.open_pull().start_run("CI", ["a", "b"])
            run.succeed("a", runner="elm" if minutes == 600 else None)
            run.succeed("b", runner="oak")
        await bot.settled()
    assert "> **Sick machine:** `elm` failed 6 of its last 7 jobs: [`disk full`](" in body(pull)
    assert body(pull).count("Sick machine") == 1


async def test_a_fault_that_follows_one_pull_request_is_no_longer_excused(bot, repo):
    repo.files[CONFIG] = "auto_retest: true\nauto_retest_limit: 2"
    repo.open_pull().start_run("CI", ["unit"]).succeed_rest()
    pull = repo.open_pull()
    run = fail(pull, DISK_FULL).run
    await bot.settled()
    run.fail("unit", DISK_FULL)
    await bot.settled()
    assert counts(pull) == "1 unknown failure"
    assert "the job has stopped 2 times on this pull request" in body(pull)
    assert len(run.reruns) == 1


async def test_the_self_check_waits_for_a_pass_elsewhere(bot, repo):
    pull = repo.open_pull()
    fail(pull, DNS)
    await bot.settled()
    pull.push()
    fail(pull, DNS)
    await bot.settled()
    assert counts(pull) == "1 infrastructure fault"
    repo.open_pull().start_run("CI", ["unit"]).succeed_rest()
    await comes_to_count(pull, "1 unknown failure")


async def test_a_dry_run_writes_nothing_during_an_outage(start_bot, repo, github):
    repo.files[CONFIG] = "auto_retest: true"
    bot = await start_bot(dry_run=True)
    with github.ago(minutes=6):
        for _ in range(4):
            fail(repo.open_pull(), DNS)
    await bot.settled()
    assert [call for call in github.calls if call.method != "GET" and "/repos" in call.path] == []


async def test_a_pass_in_a_new_run_is_no_flake_since_the_base_may_have_moved(bot, repo):
    first, second = repo.open_pull(), repo.open_pull()
    first.start_run("CI", ["unit"]).fail("unit", failed_tests("test_gear"))
    await bot.settled()
    first.start_run("CI", ["unit"]).succeed_rest()
    await bot.settled()
    second.start_run("CI", ["unit"]).fail("unit", failed_tests("test_gear"))
    await bot.settled()
    assert "flaky" not in body(second)


@pytest.mark.parametrize("rerun_by", ["button", "maintainer", "authors"])
async def test_forks_earn_a_flake_a_rerun_with_a_maintainers_help_or_several_authors(bot, repo, rerun_by):
    repo.files[CONFIG] = "auto_retest_flaky: true"
    for number in range(3 if rerun_by == "authors" else 1):
        fork = repo.open_pull(f"stranger{number}", fork=True)
        login = f"stranger{number}" if rerun_by == "authors" else rerun_by
        await (flake(bot, fork) if rerun_by == "button" else flake_on_request(bot, fork, login))
    pull = repo.open_pull("newcomer", fork=True)
    run = fail(pull, RACE).run
    await bot.settled()
    assert len(run.reruns) == 1


async def test_one_machines_fault_is_no_outage_while_others_work(bot, repo):
    pulls = [repo.open_pull() for _ in range(3)]
    for pull in pulls:
        pull.start_run("CI", ["unit"]).fail("unit", DNS, runner="elm")
    await bot.settled()
    assert "Outage" in body(pulls[0])  # for all that is known, it is the only machine
    repo.open_pull().start_run("CI", ["unit"]).succeed("unit", runner="oak")
    await bot.settled()
    pulls.append(repo.open_pull())
    pulls[-1].start_run("CI", ["unit"]).fail("unit", DNS, runner="elm")
    await bot.settled()
    assert not any("Outage" in body(pull) for pull in pulls)


async def test_a_change_that_fills_every_disk_is_not_excused_for_long(bot, repo):
    repo.files[CONFIG] = "auto_retest: true\nauto_retest_limit: 5"
    pull = repo.open_pull()
    run = pull.start_run("CI", ["unit"])
    for runner in ("elm", "oak", "ash"):
        run.fail("unit", DISK_FULL, runner=runner)
        await bot.settled()
    assert (counts(pull), len(run.reruns)) == ("1 unknown failure", 2)


async def test_an_unknown_failure_that_reruns_cure_becomes_a_fault(bot, repo):
    repo.files[CONFIG] = "disabled_rules: [hunch]"
    odd = actions_log("error: the gearbox broker dropped ticket 17")
    for expected in ("1 unknown failure", "1 infrastructure fault", "1 infrastructure fault"):
        pull = repo.open_pull()
        run = fail(pull, odd).run
        await bot.settled()
        assert counts(pull) == expected
        run.rerun_failed()
        run.succeed_rest()
        await bot.settled()
    pull = repo.open_pull()
    run = fail(pull, odd).run
    await bot.settled()
    assert counts(pull) == "1 infrastructure fault"
    assert "passed on 3 of 3 reruns elsewhere" in body(pull)
    run.rerun_failed()
    run.fail("unit", odd)
    await bot.settled()
    assert counts(pull) == "1 unknown failure"


async def test_a_machine_whose_jobs_time_out_is_sick_and_their_usual_time_is_shown(bot, repo, github):
    with github.ago(minutes=30):
        run = repo.open_pull().start_run("CI", ["unit"])
    with github.ago(minutes=18):
        run.succeed("unit", runner="oak")
    too_long = "The job running on runner elm has exceeded the maximum execution time of 60 minutes."
    for _ in range(5):
        pull = repo.open_pull()
        pull.start_run("CI", ["unit"]).cancel("unit", annotations=[too_long], runner="elm")
        await bot.settled()
    assert counts(pull) == "1 unknown failure"
    assert "`elm` failed 5 of its last 5 jobs" in body(pull)
    assert "12 min" in body(pull)


async def test_a_fault_in_an_edited_step_is_the_changes_until_others_meet_it(bot, repo):
    command = "pip install --requirement requirements/test.txt"
    log = actions_log("Could not resolve host: github.com").replace("make", command)
    pull = repo.open_pull(files={".github/workflows/ci.yml": f"@@ -9 +9 @@\n-  - run: make\n+  - run: {command}"})
    fail(pull, log)
    await bot.settled()
    assert counts(pull) == "1 code failure"
    fail(repo.open_pull(), log)
    await bot.settled()
    assert counts(pull) == "1 infrastructure fault"
    assert "met the same fault" in body(pull)


async def test_a_full_disk_stays_the_machines_when_every_rerun_lands_there(bot, repo, later):
    repo.files[CONFIG] = "auto_retest: true\nalert_issues: true"
    pulls = []
    for number in range(4):
        repo.open_pull().start_run("CI", ["unit"]).succeed("unit", runner="oak")
        pulls.append(repo.open_pull(f"author{number}"))
        run = pulls[-1].start_run("CI", ["lint", "unit"])
        run.succeed("lint", runner="elm")
        for _ in range(2):
            run.fail("unit", DISK_FULL, runner="elm")
            await later(bot, minutes=20)
        assert "This change may be the cause" not in body(pulls[-1])
    assert [counts(pull) for pull in pulls] == ["1 infrastructure fault"] * 4
    assert all("**Sick machine:** `elm`" in body(pull) for pull in pulls)
    assert [issue.title for issue in repo.issues.values()] == ["Sick machine: `elm`"]


async def test_a_break_that_unrelated_changes_meet_is_not_theirs_but_still_fails_the_check(start_bot, repo, github):
    github.permissions["checks"] = "write"
    repo.files[CONFIG] = "merge_check: [unit]"
    bot = await start_bot()
    first = failing_pull(repo, RACE, author="ann")
    await bot.settled()
    assert "Nothing so far links this failure to the change" in body(first)
    assert body(first).endswith("fix the failing test if this change is the cause; otherwise comment `/retest`.")
    second = failing_pull(repo, RACE, author="bob", fork=True)
    toucher = failing_pull(repo, RACE, author="cyd", files=["tests/test_race.py"])
    await bot.settled()
    assert f"**Probably not this change.** [`PR {second.number}`]" in body(first)
    assert f"**Probably not this change.** [`PR {first.number}`]" in body(second)
    assert "It fails in a file that this change edits." in body(toucher)
    assert conclusions(first, second, toucher) == ["failure"] * 3


async def test_a_mistake_that_two_authors_make_between_passes_is_not_shared(bot, repo, later):
    first = failing_pull(repo, RACE, author="ann")
    await later(bot, minutes=5)
    repo.open_pull().start_run("CI", ["unit"]).succeed_rest()
    await later(bot, minutes=5)
    second = failing_pull(repo, RACE, author="bob")
    await bot.settled()
    assert "Probably not" not in body(first) + body(second)


async def test_a_host_that_several_changes_add_is_no_outage(bot, repo):
    repo.files[CONFIG] = "alert_issues: true"
    for _ in range(3):
        pull = failing_pull(repo, DNS, files={"get.sh": "@@ -1 +1 @@\n+git clone https://git.example.com/a.git"})
        await bot.settled()
    assert (counts(pull), repo.issues) == ("1 code failure", {})


async def test_a_check_that_each_author_has_to_satisfy_is_neither_shared_nor_cured(bot, repo):
    pulls = [repo.open_pull(f"author{number}", fork=True) for number in range(4)]
    for pull in pulls:
        pull.head.status("license/cla", "failure", "The contributor agreement could not be found for this author")
        await bot.settled()
        pulls[0].head.status("license/cla", "success", "Signed")
    assert all("see what" in body(pull) and "\n> " not in body(pull) for pull in pulls[1:])


async def test_a_fork_without_access_is_told_just_that(bot, repo):
    log = actions_log("Error: Resource not accessible by integration")
    fork, own = failing_pull(repo, log, fork=True), failing_pull(repo, log)
    await bot.settled()
    assert "> A pull request from a fork gets no secrets and no write access." in body(fork)
    assert body(fork).endswith("Next: ask a maintainer to run what needs secrets or write access.")
    assert "fork" not in body(own)


async def test_a_shared_failure_excuses_neither_a_new_one_beside_it_nor_the_change_below_a_stack(bot, repo):
    below = failing_pull(repo, RACE, author="ann")
    failing_pull(repo, RACE, author="bob", base=below.branch)
    await bot.settled()
    assert "Probably not" not in body(below)
    wider = repo.open_pull("cyd")
    failed_run(wider, a=RACE, b=failed_tests("test_race", "test_new"))
    await bot.settled()
    assert counts(wider) == "2 code failures"
    assert "Next: fix the failing tests" in body(wider)


async def test_a_pass_that_ends_late_takes_back_a_shared_failure(bot, repo, later):
    failing_pull(repo, RACE, author="ann")
    await later(bot, minutes=2)
    slow = repo.open_pull().start_run("CI", ["unit"])
    await later(bot, minutes=2)
    second = failing_pull(repo, RACE, author="bob")
    await later(bot, minutes=2)
    assert "Probably not" in body(second)
    slow.succeed_rest()
    await later(bot, minutes=6)
    assert "Probably not" not in body(second)
