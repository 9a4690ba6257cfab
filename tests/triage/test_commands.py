import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.triage.commands import MAX_COMMANDS, retest_scopes


@pytest.mark.parametrize(
    ("comment", "scopes"),
    [
        ("/retest", ("",)),
        ("/RETEST  Infra \r\n", ("infra",)),
        ("Looks flaky.\r\n/retest\r\nThanks", ("",)),
        ("/retest linux (3.11, gcc)", ("linux (3.11, gcc)",)),
        ("/retest `test_*_[gpu]`", ("test_*_[gpu]",)),
        ("/retest \u201cmac os\u201d", ("mac os",)),
        ("/retest\u00a0mac", ("mac",)),
        ("/retest a\n/retest b\n/retest a", ("a", "b")),
        ("> quoted\n\n/retest", ("",)),
        ("```\nlog\n```\n/retest", ("",)),
        ("please /retest", ()),
        ("/retest-required", ()),
        ("/retests", ()),
        ("`/retest`", ()),
        ("`a\n/retest\nb`", ()),
        ("> /retest", ()),
        ("    /retest", ()),
        ("- /retest", ()),
        ("# /retest", ()),
        ("~~~\n/retest\n~~~", ()),
        ("````\n```\n/retest\n```\n````", ()),
        ("```\n/retest", ()),
        ("<!--\n/retest\n-->", ()),
        ("<pre>\n/retest\n</pre>", ()),
    ],
)
def test_grammar(comment, scopes):
    assert retest_scopes(comment) == scopes


lines = st.lists(st.sampled_from(["/retest", "/retest x", "", "text", "```", "~~~", "> a", "  "]) | st.text(max_size=8))


@given(lines)
def test_nothing_in_a_quote_is_a_command(rows):
    assert retest_scopes("\n".join(f"> {line}" for line in "\n".join(rows).splitlines())) == ()


@given(lines)
def test_nothing_in_a_code_block_is_a_command(rows):
    assert retest_scopes("\n".join(["`" * 9, *rows, "`" * 9])) == ()


def test_the_number_of_commands_is_bounded():
    assert len(retest_scopes("".join(f"/retest {number}\n" for number in range(5000)))) == MAX_COMMANDS
