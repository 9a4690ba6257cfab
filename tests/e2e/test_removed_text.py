from pathlib import Path

import pytest
import sqlalchemy as sa

from bot.fakes.github.commits import Step
from bot.store.tables import metadata
from tests.support.checks import check, conclusions, known_issue, start_with_check, trusted_flake
from tests.support.logs import DISK_FULL, actions_log, compile_error, failed_tests
from tests.support.runs import failing_pull
from tests.support.waiting import body, counts

PASSWORD = "hunter22"
LEAK = actions_log(f"src/db.c:7:1: error: unexpected word {PASSWORD} near the end of the file")


def everything(connection):
    return str([tuple(row) for table in metadata.tables.values() for row in connection.execute(sa.select(table))])


async def test_a_password_that_was_edited_out_is_gone_everywhere_and_for_good(bot, repo, database_url):
    pull, other = failing_pull(repo, LEAK, "linux"), failing_pull(repo, LEAK, "linux")
    await bot.settled()
    assert PASSWORD in body(pull)
    pull.bot_comments[0].edit(body(pull).replace(PASSWORD, "***"), "maintainer")
    await bot.settled()
    edits = len(pull.bot_comments[0].history)
    pull.start_run("More", ["mac"]).fail("mac", DISK_FULL)
    await bot.settled()
    pull.push()
    pull.start_run("CI", ["linux"]).fail("linux", LEAK)
    later = failing_pull(repo, LEAK, "linux")
    await bot.settled()
    assert not any(PASSWORD in text for text in pull.bot_comments[0].history[edits - 1 :])
    assert all("unexpected word [removed]" in body(each) for each in (pull, other, later))
    assert PASSWORD not in await bot.services.database.run(everything)
    if database_url.startswith("sqlite"):
        file = Path(database_url.removeprefix("sqlite:///"))
        assert not any(PASSWORD.encode() in each.read_bytes() for each in file.parent.glob(f"{file.name}*"))


async def test_a_deleted_comment_returns_without_what_it_quoted(bot, repo):
    pull, other = repo.open_pull(), repo.open_pull()
    for each in (pull, other):
        each.start_run("CI", ["linux"]).fail("linux", compile_error("swordfish"))
    await bot.settled()
    pull.delete_comment(pull.bot_comments[0])
    await bot.settled()
    pull.start_run("More", ["mac"]).fail("mac", DISK_FULL)
    await bot.settled()
    assert counts(pull) == "1 code failure, 1 infrastructure fault"
    assert "swordfish" not in body(pull)
    assert "`linux`" in body(pull)
    assert "No space left on device" in body(pull)
    assert "swordfish" in body(other)


async def test_a_comment_that_is_unfinished_loses_the_text_at_once_too(bot, repo):
    pull, other = failing_pull(repo, LEAK, "linux"), failing_pull(repo, LEAK, "linux")
    other.start_run("Slow", ["mac"])
    await bot.settled()
    pull.bot_comments[0].edit(body(pull).replace(PASSWORD, "***"), "maintainer")
    await bot.settled()
    assert PASSWORD not in body(other)


async def test_a_stranger_can_not_hide_text_by_editing_a_copy_of_the_comment(bot, repo):
    pull = failing_pull(repo, LEAK, "linux")
    await bot.settled()
    pull.delete_comment(pull.comment("stranger", body(pull)), "stranger")
    pull.start_run("More", ["mac"]).fail("mac", DISK_FULL)
    await bot.settled()
    assert PASSWORD in body(pull)


def upload_failure(word):
    lines = ["--- FAIL: TestS3Upload (0.01s)", f"    s3_test.go:9: the bucket {word} is not ready yet"]
    lines += ["--- FAIL: TestS3UploadAgain (0.01s)", "    s3_test.go:19: the old bucket is not ready either", "FAIL"]
    return actions_log(*lines, script="go test ./...")


@pytest.mark.parametrize("is_log_deleted", [False, True])
async def test_a_deleted_comment_changes_no_match_and_no_check(start_bot, repo, later, is_log_deleted):
    bot = await start_with_check(start_bot, repo, "merge_check: [unit]")
    known_issue(repo, "test: TestS3Upload*\npattern: is not ready\nretest: false")
    pull = failing_pull(repo, upload_failure("swordfish"))
    await bot.settled()
    if is_log_deleted:
        pull.head.runs[0].jobs["unit"].log = None
    pull.delete_comment(pull.bot_comments[0])
    await later(bot, hours=2)
    assert "swordfish" not in await bot.services.database.run(everything)
    pull.start_run("More", ["mac"]).fail("mac", DISK_FULL)
    other = failing_pull(repo, upload_failure("main"))
    await bot.settled()
    assert (conclusions(pull, other), counts(pull)) == (["success"] * 2, "1 known issue, 1 infrastructure fault")
    assert "TestS3Upload" in body(other)
    assert "swordfish" not in body(pull) + await bot.services.database.run(everything)


async def test_a_later_issue_matches_removed_text_but_the_bot_quotes_it_in_none(bot, repo):
    pull = failing_pull(repo, upload_failure(PASSWORD))
    await bot.settled()
    pull.bot_comments[0].edit(body(pull).replace(PASSWORD, "***").replace("TestS3Upload", "***"), "maintainer")
    asked = pull.comment("maintainer", "/ci-triage known unit")
    await bot.settled()
    assert (asked.reactions, repo.issues) == (["confused"], {})
    known_issue(repo, "test: TestS3Upl*")
    await bot.settled()
    text = pull.bot_comments[0].body
    assert ("1 known issue" in text, PASSWORD in text, "TestS3Upload" in text) == (True, False, False)


async def test_a_word_in_a_steps_name_leaves_the_check_and_the_database_too(start_bot, repo):
    bot = await start_with_check(start_bot, repo, "merge_check: [unit]")
    trusted_flake(repo)
    pull, steps = repo.open_pull(), [Step("Test", "failure"), Step(f"Run ./deploy {PASSWORD}", "skipped")]
    pull.start_run("CI", ["unit"]).fail("unit", failed_tests("test_race"), steps=steps)
    await bot.settled()
    assert PASSWORD in check(pull).summary
    pull.bot_comments[0].edit(body(pull).replace(PASSWORD, "***"), "maintainer")
    await bot.settled()
    assert PASSWORD not in body(pull) + check(pull).summary + await bot.services.database.run(everything)
