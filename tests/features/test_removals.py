import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.model import Diagnosis, Finding, Line, Location, Verdict
from bot.text import inert
from bot.text.removals import clean_comment, clean_diagnosis, find_removal, without_removed

LINE = "2026-01-02 db: login with swordfish refused for user admin on port 5432"


def comment(*lines):
    return "Sighting in [`linux`](https://example.com)\n" + "\n".join(f"- {inert.code(line, 240)}" for line in lines)


def hidden(before, after):
    removal = find_removal(before, after)
    return removal.in_pull | removal.in_repository


@pytest.mark.parametrize(
    "after",
    [
        comment(LINE.replace("swordfish", "***"), "exit 1"),
        comment(LINE.replace("swordfish", "REDACTED by me"), "exit 1"),
        comment(LINE.replace("swordfish ", ""), "exit 1").replace("\n", "\r\n"),
        comment(LINE.replace("swordfish", "sw…"), "exit 1"),
        comment("exit 1"),
        "Removed a password.",
        "",
    ],
)
def test_however_it_was_removed_it_stays_hidden_in_a_later_run(after):
    digests = hidden(comment(LINE, "exit 1"), after)
    assert "swordfish" not in without_removed(LINE.replace("01-02", "01-03").replace("5432", "5433"), digests)
    assert without_removed("error: the user has no such port", digests) == "error: the user has no such port"


def test_an_edit_that_only_adds_or_rewords_the_bots_own_text_hides_nothing():
    before = comment(LINE)
    assert not hidden(before, before.replace("Sighting in", "Trouble with") + "\nI am on it.")


def test_only_what_looks_like_a_secret_is_hidden_in_other_pull_requests():
    removal = find_removal(comment("test_v2_api failed on x86_64 with key Tr0ub4dor&3"), "")
    assert without_removed("test_v2_api x86_64 Tr0ub4dor&3", removal.in_repository) == "test_v2_api x86_64 [removed]"


@pytest.mark.parametrize(
    "name",
    ["TestS3Upload", "Base64Encoder", "E2ESuite", "Gear$1#turn", "S3Test#upload", "TestS3V2Http2Upload", "i18nLoader"],
)
def test_a_deleted_comment_hides_no_ordinary_name_in_other_pull_requests(name):
    assert not find_removal(comment(name, f"no {name} here"), "").in_repository
    assert find_removal(comment(name, "key q8Xk2Lr9Zt4"), "").in_repository


def test_a_plain_word_that_is_edited_out_is_hidden_in_other_pull_requests_where_it_stands_alike():
    digests = find_removal(comment(LINE), comment(LINE.replace("swordfish", "x"))).in_repository
    assert without_removed("retry with swordfish; a swordfish", digests) == "retry with [removed]; a swordfish"


def test_a_comment_in_the_released_form_is_understood():
    before = inert.block([LINE, "exit 1"], 240)
    assert "swordfish" not in without_removed(LINE, hidden(before, before.replace("swordfish", "***")))


def test_a_word_that_is_edited_out_of_one_of_two_copies_goes_from_both():
    before = comment(LINE, "exit 1", LINE)
    assert "swordfish" not in without_removed(LINE, hidden(before, before.replace("swordfish", "***", 1)))


def test_a_word_that_is_edited_out_of_a_jobs_name_stays_out():
    before = "Sighting in [`deploy (prod, swordfish)`](https://example.com) on `main`"
    digests = hidden(before, before.replace("swordfish", "x"))
    assert clean_comment(before, digests) == before.replace("swordfish", "[removed]")


@pytest.mark.parametrize(
    ("shown", "logged"),
    [
        ("a.c:7: error: swordfish in src/b.h", "/home/ci/app/a.c:9: error: swordfish in /home/ci/app/src/b.h"),
        ("KeyError: swordfish", "FAILED tests/test_a.py::test_b - KeyError: swordfish (after 2 tries)"),
        ("3 \u00d7 the door opens only for sword…", "the door opens only for swordfish"),
        ("swordfish", "12:00:01 swordfish"),
    ],
)
def test_a_deleted_line_is_known_however_the_comment_had_shortened_it(shown, logged):
    assert without_removed(logged, hidden(comment(shown, "exit 1"), comment("exit 1"))) == "[removed]"


@pytest.mark.parametrize("after", ["", "I am on it.", comment("error: the other one stays in src/a.c")])
def test_a_tidy_deletion_hides_no_other_failure(after):
    name = "tests/test_a.py::test_that_has_a_name_of_more_than_32_letters"
    lines = ["src/a.c:1: error: use of undeclared identifier foo", "assert 1 == 2", "python3 on node-17", name]
    before = comment("error: the other one stays in src/a.c", *lines) + "\nOn `main`. Try `/retest infra`."
    removal = find_removal(before, after)
    others = "src/a.c:1: error: use of undeclared identifier bar\nassert 3 == 4\nfoo failed in main on linux"
    assert without_removed(others, removal.in_pull) == others
    assert clean_comment(before, removal.in_pull) == before
    assert not removal.in_repository


def test_removed_names_make_no_two_tests_files_or_machines_equal():
    findings = tuple(Finding(name, name, origin=Location(f"{name}.py")) for name in ("test_a", "test_b"))
    diagnosis = Diagnosis(Verdict.CODE, "test", "Test failure", host="node-1", findings=findings)
    cleaned = clean_diagnosis(diagnosis, hidden(comment("test_a", "test_b", "test_a.py", "node-1"), ""))
    assert (len(cleaned.tests), cleaned.host, cleaned.findings[0].origin) == (2, None, None)
    assert "test_a" not in cleaned.tests


def test_a_message_that_was_joined_from_several_lines_leaves_none_of_them_in_the_excerpt():
    rows = ["E  Error: wrong login", "E    sent: swordfish", "E    wanted: something else", "1 failed"]
    message = "Error: wrong login sent: swordfish wanted: something else"
    excerpt = tuple(Line(number, row) for number, row in enumerate(rows))
    diagnosis = Diagnosis(Verdict.CODE, "test", "", excerpt=excerpt, findings=(Finding("a", "a", message=message),))
    cleaned = clean_diagnosis(diagnosis, hidden(comment(message), ""))
    assert [row.text for row in cleaned.excerpt] == ["[removed]"] * 3 + ["1 failed"]


def test_a_message_goes_with_the_line_that_it_is_part_of():
    row, findings = (
        "a.c:1: error: swordfish is bad",
        (Finding("a", message="swordfish is bad"), Finding("b", message="x")),
    )
    diagnosis = Diagnosis(Verdict.CODE, "compile", "", excerpt=(Line(1, row),), findings=findings)
    assert [each.message for each in clean_diagnosis(diagnosis, hidden(comment(row), "")).findings] == [
        "[removed]",
        "x",
    ]


@given(st.text("abcXYZ019!#$%&*+-_.@/:=", min_size=4, max_size=40).filter(lambda text: sum(map(str.isalpha, text)) > 3))
def test_any_password_that_is_edited_out_stays_out(password):
    line = f"connecting with {password} to the one remote database was refused"
    before = comment(line)
    shown = before.split("with ")[1].split(" to the")[0]
    assert password not in without_removed(line, hidden(before, before.replace(shown, "***"))) or shown != password
