from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.features.commands.parsing import MAX_COMMANDS, Verb, parse_commands
from bot.features.commands.wording import command_table


def retest_scopes(comment):
    return parse_commands(comment).get(Verb.RETEST, ())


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
        ("> quoted\r\n/retest", ("",)),
        ("- a list\n/retest", ("",)),
        ("/retest please", ("",)),
        ("/retest this please", ("",)),
        ("/retest, please!", ("",)),
        ("/retest please mac", ("mac",)),
        ("/retest infra, please.", ("infra",)),
        ("/retest.", ("",)),
        ("/retest all\n/retest Failed", ("",)),
        ("/rerun flaky", ("flaky",)),
        ("/ci-triage retest", ("",)),
        ("/retest release-please", ("release-please",)),
        ("/retest @\u200bscope/ui", ("@scope/ui",)),
        ("/retest [`mac`](https://github.example.com/job/1)", ("mac",)),
        ("/retest `a very long na\u2026`", ("a very long na",)),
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


@pytest.mark.parametrize(
    ("comment", "commands"),
    [
        ("/ci-triage known `Unit (3.12)`", {Verb.KNOWN: ("Unit (3.12)",)}),
        ("/CI-Triage  Verdict mac code\r\n/retest", {Verb.VERDICT: ("mac code",), Verb.RETEST: ("",)}),
        ("/ci-triage override: The lab is down.", {Verb.OVERRIDE: ("The lab is down.",)}),
        ("/ci-triage\n/ci-triage help me\n/ci-triage knwon mac", {Verb.HELP: ("", "knwon")}),
        ("> /ci-triage override x", {}),
        ("/ci-triage-bot help", {}),
    ],
)
def test_the_other_commands(comment, commands):
    assert parse_commands(comment) == commands


lines = st.lists(st.sampled_from(["/retest", "/retest x", "", "text", "```", "~~~", "> a", "  "]) | st.text(max_size=8))


@given(lines)
def test_nothing_in_a_quote_is_a_command(rows):
    assert retest_scopes("\n".join(f"> {line}" for line in "\n".join(rows).splitlines())) == ()


@given(lines)
def test_nothing_in_a_code_block_is_a_command(rows):
    assert retest_scopes("\n".join(["`" * 9, *rows, "`" * 9])) == ()


def test_the_number_of_commands_is_bounded():
    assert len(retest_scopes("".join(f"/retest {number}\n" for number in range(5000)))) == MAX_COMMANDS


def test_the_manual_lists_the_commands_as_help_does_and_neither_is_a_command():
    assert command_table() in (Path(__file__).parents[2] / "docs/commands.md").read_text()
    assert parse_commands(command_table()) == {}
