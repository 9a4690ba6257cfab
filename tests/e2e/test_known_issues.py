import pytest

from bot.github.repository import RepositoryAPI
from bot.reconcile.once import preview, with_token
from bot.settings.app import Settings
from tests.support.checks import FLAKY, LABEL, block
from tests.support.logs import DISK_FULL, SILENT, failed_tests
from tests.support.runs import failing_pull
from tests.support.waiting import body, counts

BUG = "tests/test_turn.py::test_turn"
WEDGED = "error: shaft 7 is out of tolerance\n##[error]Process completed with exit code 1.\n"


async def test_an_issue_covers_what_it_names_until_it_is_closed(bot, repo, later):
    flaky, buggy = (
        failing_pull(repo, failed_tests("test_race")),
        failing_pull(repo, failed_tests("test_race", "test_turn")),
    )
    touching = failing_pull(repo, failed_tests("test_race"), files={"tests/test_race.py": "@@ -1 +1 @@\n-a\n+b"})
    await bot.settled()
    issue = repo.open_issue("maintainer", "Flaky", block(f"test: {FLAKY}"), [LABEL])
    await bot.settled()
    assert [counts(pull) for pull in (flaky, buggy, touching)] == ["1 known issue", "1 code failure", "1 code failure"]
    assert f"/issues/{issue.number})" in body(flaky)
    assert "only 1 of the 2 failures" in body(buggy)
    assert "may touch the file" in body(touching)
    assert "3 hits in 3 pull requests" in body(issue)

    await later(bot, days=31)
    assert "No hits for 30 days" in body(issue)
    issue.close()
    await bot.settled()
    assert counts(flaky) == "1 code failure"


async def test_a_broad_block_is_refused_on_its_issue_and_a_mended_one_can_ask_for_a_retest(bot, repo):
    pull = repo.open_pull()
    run = pull.start_run("CI", ["unit"])
    run.fail("unit", failed_tests("test_race"))
    issue = repo.open_issue("maintainer", "Flaky", block("test: 'tests/*'"), [LABEL])
    await bot.settled()
    assert "too broad" in body(issue)
    assert (counts(pull), run.reruns) == ("1 code failure", [])
    issue.edit("maintainer", block("test: '*::test_race'\nretest: true"))
    await bot.settled()
    run.fail("unit", failed_tests("test_race"))
    await bot.settled()
    assert (counts(pull), len(run.reruns)) == ("1 known issue", 1)
    assert "2 hits in 1 pull request" in body(issue)


@pytest.mark.parametrize("is_heard", [True, False])
async def test_an_outsiders_body_counts_only_as_it_was_labelled(bot, repo, github, later, is_heard):
    if not is_heard:
        github.events.remove("issues")
    with github.ago(minutes=5):
        issue = repo.open_issue("stranger", "Flaky", block(f"test: {FLAKY}"))
        issue.label("maintainer", LABEL)
        unendorsed = repo.open_issue("stranger", "From a template", block(f"test: {BUG}"), [LABEL])
    issue.edit("stranger", block(f"test: {BUG}"))
    flaky, buggy = failing_pull(repo, failed_tests("test_race")), failing_pull(repo, failed_tests("test_turn"))
    await bot.settled()
    assert (counts(flaky), counts(buggy)) == ("1 known issue", "1 code failure")
    assert "The latest edit does not count" in body(issue)
    assert "covers no failure yet" in body(unendorsed)

    await later(bot, minutes=1)
    issue.unlabel("maintainer", LABEL)
    issue.label("maintainer", LABEL)
    await later(bot, minutes=11)
    assert (counts(flaky), counts(buggy)) == ("1 code failure", "1 known issue")


async def test_another_bots_issue_does_not_pass_for_this_ones(bot, repo):
    repo.open_issue("echo[bot]", "Flaky", "<!-- ci-triage known issue -->\n" + block(f"test: {FLAKY}"), [LABEL])
    pull = failing_pull(repo, failed_tests("test_race"))
    await bot.settled()
    assert counts(pull) == "1 code failure"


async def test_a_time_out_is_too_generic_for_a_command(bot, repo):
    pull = repo.open_pull()
    reason = "The job running on runner elm has exceeded the maximum execution time of 30 minutes."
    pull.start_run("CI", ["unit"]).cancel("unit", f"##[error]{reason}", annotations=[reason])
    asked = [pull.comment("maintainer", f"/ci-triage {text}") for text in ("known unit", "verdict unit infra")]
    await bot.settled()
    assert [each.reactions for each in asked] == [["confused"]] * 2
    replies = [comment.body for comment in pull.bot_comments if comment.body.startswith("<!-- ci-triage reply")]
    assert ["time-out" in reply for reply in replies] == [True, True]


async def test_a_reconcile_without_a_server_obeys_known_issues(repo, github):
    repo.open_issue("maintainer", "Flaky", block(f"test: {FLAKY}"), [LABEL])
    pull = failing_pull(repo, failed_tests("test_race"))
    settings = Settings.only(github_api_url=github.api_url, github_token=github.user_token, scan_workers=1)
    async with with_token(settings) as (services, client):
        report = await preview(services, await RepositoryAPI.named(client, repo.full_name), pull.number)
    assert [cause.section.value for cause in report.causes] == ["known"]


async def test_known_opens_one_issue_even_if_its_reply_is_lost(bot, repo, github, later):
    first, second = failing_pull(repo, failed_tests("test_race")), failing_pull(repo, failed_tests("test_race"))
    wedged, silent = failing_pull(repo, WEDGED), failing_pull(repo, SILENT)
    await bot.settled()
    github.faults.disconnect("POST .*/issues$", after=True)
    commands = [first.comment(who, "/ci-triage known unit") for who in ("contributor", "maintainer")]
    await later(bot, minutes=1)
    commands += [pull.comment("maintainer", "/ci-triage known `CI / unit`") for pull in (second, wedged, silent)]
    await bot.settled()
    assert [each.reactions for each in commands] == [["-1"], ["+1"], ["+1"], ["+1"], ["confused"]]
    assert len(repo.issues) == 2
    assert [counts(pull) for pull in (first, second, wedged)] == ["1 known issue"] * 3
    assert "`exit code 1`" in silent.bot_comments[1].body


async def test_a_verdict_is_corrected_for_the_repository_and_can_be_reversed(bot, repo):
    asking, other = failing_pull(repo, WEDGED), failing_pull(repo, WEDGED.replace("7", "12"))
    full, silent = failing_pull(repo, DISK_FULL), failing_pull(repo, SILENT)
    await bot.settled()
    before = counts(other)
    asking.comment("maintainer", "/ci-triage verdict unit infrastructure")
    full.comment("maintainer", "/ci-triage verdict unit code")
    refused = silent.comment("maintainer", "/ci-triage verdict unit infrastructure")
    await bot.settled()
    assert [counts(pull) for pull in (asking, other, full)] == ["1 infrastructure fault"] * 2 + ["1 code failure"]
    assert "`maintainer` marked this cause" in body(other)
    assert refused.reactions == ["confused"]
    assert "1 unknown failure" in silent.bot_comments[0].body

    other.comment("maintainer", "/ci-triage verdict unit reset")
    full.comment("maintainer", "/ci-triage verdict unit infra")
    await bot.settled()
    assert (counts(asking), counts(full)) == (before, "1 infrastructure fault")


async def test_anyone_gets_help_once(bot, repo):
    pull = repo.open_pull()
    asked = [pull.comment("stranger", text) for text in ("/ci-triage help", "/ci-triage knwon unit")]
    await bot.settled()
    assert "`/ci-triage override REASON`" in body(pull)
    assert [each.reactions for each in asked] == [["+1"], ["confused"]]
