import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.features.commands.parsing import parse_commands
from bot.features.comment.report import build_report
from bot.features.comment.wording import render_comment
from bot.judge.result import Result
from bot.model import Diagnosis, Finding, Line, Location, Name, Verdict
from bot.text import inert
from tests.support.records import PULL, REPOSITORY, result

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])
HOSTILE = [
    *("```", "````", "~~~", "`", "\n", "\r", "\u2028", " ", "    ", "\\", "|", "x", "\x1b[31m", "\u202e", "\x00", "> "),
    *("@octocat", "@org/team", "#12", "GH-12", "https://github.com/o/r/issues/1", "/retest", "/lgtm", "!build"),
    *("test this please", "ok to test", "[skip ci]", "<!-- marker -->", "</details>", "<img src=x>", "1. ", "# "),
    *("[a](https://evil.example)", "![a](b)", "](", ")", "**", "_", "&amp;", "ghp_" + "a1B2" * 9),
]
hostile = st.lists(st.sampled_from(HOSTILE), max_size=8).map("".join)


def comment(results, **options):
    return render_comment(build_report(REPOSITORY, PULL, results, **options))


def failure(text, name="job", url="https://ci.example.com/1", verdict=Verdict.CODE, excerpt=None):
    diagnosis = Diagnosis(
        verdict,
        "other",
        f"Summary {text}.",
        host=f"host{text}",
        line=1,
        excerpt=excerpt or (Line(1, "error"), Line(2, f"{text} said"), Line(3, "end")),
        location=Location(f"src/{text}", 3),
        signature=name,
        findings=(Finding("signature", f"test{text}"),),
    )
    return Result(result(name, "code", url=url, remark=f"remark{text}").job, diagnosis)


def shape(markdown):
    """The document's structure, without its text and links."""
    tokens = [inner for token in MARKDOWN.parse(markdown) for inner in token.children or [token]]
    return [token.type for token in tokens if token.type not in ("text", "link_open", "link_close")]


def everywhere(text):
    results = [failure(text, f"a{text}"), failure(text, f"b{text}", verdict=Verdict.INFRASTRUCTURE)]
    return comment(results, notes=[("A note on ", Name(f"c{text}"))])


@given(hostile)
def test_strangers_text_changes_no_structure(text):
    assert shape(everywhere(text)) == shape(everywhere("plain"))


@given(hostile)
def test_strangers_text_mentions_links_and_commands_nothing(text):
    body = everywhere(text)
    words = re.sub(r"\]\(https://\S+example.com\S*\)", "", body.partition("\n")[2])
    assert not re.search(r"@\w|#\d|GH-\d|/issues/\d|<!--|ghp_\w{36}|[\x00-\x09\x1b\u202e]", words)
    assert not re.search(r"(?im)^\s*(/retest|/lgtm|!build)(\s|$)|test\W+this\W+please|ok\W+to\W+test|skip\W+ci", body)
    assert parse_commands(body) == {}
    assert 'href="https://evil' not in MARKDOWN.render(body)


@pytest.mark.parametrize(
    "url",
    [
        "javascript:alert(1)",
        "https://user:password@ci.example.com/",
        "https://github.com/other/repo/issues/1",
        f"{PULL.url}0",
        "https://[broken",
        "https://ci.example.com/" + "x" * 1000,
    ],
)
def test_an_unsafe_url_is_not_linked(url):
    assert inert.link("label", url, PULL.url) == "label"


@given(hostile)
def test_a_url_stays_inside_its_link(text):
    assert shape(inert.link("`label`", f"https://ci.example.com/{text}")) == shape("`label`")


@pytest.mark.parametrize("causes", [1, 30, 1000])
def test_a_thousand_failures_fit_and_keep_their_counts(causes):
    excerpt = tuple(Line(number, "\U0001f4a5" * 400) for number in range(1, 21))
    results = []
    for number in range(1000):
        verdict = [Verdict.CODE, Verdict.INFRASTRUCTURE][number % 2]
        each = failure("é" * 300, f"{number} " + "名" * 200, f"https://ci.example.com/{'x' * 400}", verdict, excerpt)
        results.append(replace(each, diagnosis=replace(each.diagnosis, signature=str(number % causes))))
    body = comment(results)
    assert len(body.encode()) < 65_536
    assert len(re.findall(r" in 500 jobs|\b500 (?:code failures|infrastructure faults)", body.split("\n")[1])) == 2
    assert body.count("<details>") == body.count("</details>")


def test_one_cause_is_one_entry_and_two_are_two():
    body = comment([result("a", "fault"), result("b", "fault"), failure("x", "c"), failure("y", "d")])
    assert (body.count("Disk full"), body.count("Summary")) == (1, 2)


def test_a_private_log_gives_its_verdict_and_nothing_else():
    private = failure("SECRET")
    diagnosis = replace(private.diagnosis, summary="Compile error")
    body = comment([Result(replace(private.job, quote_hint=("Ask the operator.",), remark=None), diagnosis)])
    assert "Compile error" in body
    assert "SECRET" not in body


@pytest.mark.parametrize("path", ["/usr/include/x.h", "C:\\x.c", "../x.c", "node_modules/a/b.js"])
def test_a_file_outside_the_repository_is_not_linked(path):
    found = failure("x")
    assert "/blob/" not in comment([replace(found, diagnosis=replace(found.diagnosis, location=Location(path, 3)))])


@pytest.mark.parametrize(
    "outcomes", [[], ["skipped"], ["passed", "running"], ["passed", "waiting"], ["passed", "manual"]]
)
def test_green_needs_every_job_to_have_passed(outcomes):
    assert "✅" not in comment([result(str(index), outcome) for index, outcome in enumerate(outcomes)])
