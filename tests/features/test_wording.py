"""What a reader learns from the comment without a click."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from rich.console import Console

from bot.classify import classify
from bot.features.comment.report import build_report
from bot.features.comment.terminal import for_terminal
from bot.features.comment.wording import render_comment
from bot.model import Clues, Diagnosis, FailedTest, Line, Name, Opinion, RerunScope, TestResults, Verdict
from tests.support.records import DIAGNOSES, NOW, PULL, REPOSITORY, changing, result, with_issue, with_past

GCC = "/home/runner/work/widgets/widgets/src/gear.cpp:41:7: error: 'sprocket' was not declared in this scope"
CLANG = "../src/gear.cpp:41:7: error: use of undeclared identifier 'sprocket'"
MATRIX = [
    f"test ({system}, {mode})" for system in ("ubuntu-24.04", "windows-2022") for mode in ("OpenMP", "MPI", "CUDA")
]


def failed(name, log, **job):
    return replace(result(name, "code", **job), diagnosis=classify([log.encode()]))


def summary(**messages):
    return "".join(f"FAILED tests/test_a.py::{name} - {message}\n" for name, message in messages.items())


def comment(*results, pull=PULL, **options):
    return render_comment(build_report(REPOSITORY, pull, results, **options))


def unfolded_part(body):
    return re.sub(r"(?s)<details>.*?</details>", "", body)


def test_one_typo_under_two_compilers_is_one_cause():
    jobs = failed("gcc", GCC, log_url="https://ci.example.com/1#L{line}"), failed("clang", CLANG)
    body = comment(*(changing(job, "src/gear.cpp") for job in jobs), result("lint", "passed"))
    assert "### ❌ CI on a1b2c3d: 1 code failure in 2 jobs; 1 passed\n" in body
    assert "/src/gear.cpp#L41) (a changed file) in `gcc` and `clang` · [log](https://ci.example.com/1#L1)" in body
    assert "- `src/gear.cpp:41:7: error: 'sprocket' was not" in body
    assert "2 code failures" in comment(jobs[0], failed("clang", CLANG.replace("sprocket", "cog")))


def test_a_missing_semicolon_is_one_cause_though_compilers_name_different_lines():
    gcc = failed("gcc", "a.c:3:3: error: expected \u2018,\u2019 or \u2018;\u2019 before \u2018return\u2019")
    body = comment(failed("clang", "a.c:2:12: error: expected ';' at end of declaration"), gcc)
    assert "1 code failure in 2 jobs" in body
    assert "Compile error at [`a.c:2`]" in body


def test_the_errors_of_one_template_name_their_line_once():
    log = (
        "/usr/include/sort.h:45:23: error: invalid operands\n"
        "src/gear.cpp:5:8: note: in instantiation of function template specialization 'sort' requested here\n"
        "In file included from src/gear.cpp:1:\n/usr/include/sort.h:48:1: error: no matching function\n"
    )
    body = comment(failed("clang", log))
    assert re.search(r"2 compile errors at \[`src/gear.cpp:5`\].*\n- `invalid operands`\n- `no matching \w+`\n", body)


def test_a_test_counts_once_however_its_jobs_spell_it_and_each_of_its_errors_is_shown():
    def reported(message):
        diagnosis = classify(
            None, Clues(test_results=TestResults((FailedTest("tests.test_a.test_x", message, "a.py:1: in f"),)))
        )
        return replace(result("report", "code"), diagnosis=diagnosis)

    logged = failed("log", "___ test_x ___\nE   KeyError: 1\na.py:1: KeyError\n" + summary(test_x="Key..."))
    assert "1 failed test in `log` and `report`\n- `KeyError: 1`" in comment(logged, reported("KeyError: 1"))
    body = comment(failed("linux", summary(test_x="KeyError: 1")), failed("windows", summary(test_x="OSError: 2")))
    assert "1 failed test in `linux` and `windows`, with 2 messages" in body


def test_a_count_of_tests_that_may_be_too_low_says_so():
    assert "At least 1 failed test in" in comment(failed("a", summary(test_x="No") + "=== 9 failed in 3.10s ==="))


def test_a_failed_hook_has_no_place_and_follows_its_diagnostics():
    log = "isort......Passed\nmypy.......Failed\n- hook id: mypy\na.py:3: error: Name 'x' is not defined  [name]\n"
    items = re.findall(r"(?m)^- .*", comment(failed("lint", log)))
    assert "a.py:3" in items[0]
    assert items[1:] == ["- `mypy`"]


def test_a_place_that_ends_the_message_is_not_said_twice():
    log = "GearTest > turns() FAILED\n    java.lang.AssertionError at GearTest.java:10\n"
    assert comment(failed("gradle", log)).count("GearTest.java:10") == 1


def test_tests_without_messages_are_not_named_twice():
    assert comment(failed("a", "test gear::turns ... FAILED\n")).count("gear::turns") == 1


def test_tests_are_grouped_by_message_and_all_are_listed():
    messages = {f"test_{n}": "KeyError: 'int16'" if n > 2 else "assert 3 == 4" for n in range(14)}
    body = comment(failed("pytest", summary(**messages)))
    assert "14 failed tests in `pytest`, with 2 messages\n- `11 \u00d7 KeyError: 'int16'`\n- `3 \u00d7 assert 3" in body
    assert all(f"::{name}`" in body and f"::{name}`" not in unfolded_part(body) for name in messages)


def test_a_job_joins_the_cause_that_has_all_its_failed_tests():
    both, one = failed("a", summary(test_x="Oops", test_y="No")), failed("b", summary(test_x="Oops"))
    assert ": 1 code failure in 2 jobs" in comment(one, both)
    assert ": 2 code failures" in comment(one, failed("c", summary(test_y="No")))


def test_several_diagnostics_are_grouped_in_their_order():
    log = "a.c:1:1: error: expected ';'\n" + "".join(f"b.c:{n}:1: error: unknown type\n" for n in range(1, 5))
    body = comment(failed("cc", log))
    assert re.search(r"5 compile errors in `cc`\n- `expected ';'` at \[`a.c:1`\].*\n- `4 \u00d7 unknown type`", body)
    assert "b.c:4" in body


def test_thousands_of_tests_fit():
    logs = [summary(**{f"test_{job}_{n}_{'x' * 80}": f"Error {n}" for n in range(300)}) for job in range(8)]
    body = comment(*(failed(str(job), log) for job, log in enumerate(logs)))
    assert len(body.encode()) < 65_536
    assert body.rpartition("\n")[2].startswith("Next: fix the failing tests")


@pytest.mark.parametrize(
    ("failing", "running", "trait"),
    [
        ((0, 3), (), ": all those with `OpenMP`"),
        ((3, 4, 5), (), ": only on Windows"),
        ((3, 4), (5,), ": only on Windows"),
        ((0, 4), (), ""),
        ((0, 1, 2, 3, 4, 5), (), ""),
    ],
)
def test_a_cause_says_what_separates_its_jobs_from_those_that_passed(failing, running, trait):
    outcomes = dict.fromkeys(failing, "code") | dict.fromkeys(running, "running")
    jobs = [result(name, outcomes.get(index, "passed")) for index, name in enumerate(MATRIX)]
    title = re.search("Compile error.*", comment(*jobs, result("lint", "passed")))[0]
    assert "".join(title.partition(": ")[1:]) == trait


def test_a_file_in_a_java_stack_is_linked_once_the_change_shows_its_folder():
    job = failed("mvn", "1) teeth(com.acme.GearTest)\njava.lang.Error: no\n\tat com.acme.Gear.turn(Gear.java:12)\n")
    assert "at `Gear.java:12`" in comment(job)
    assert "/core/src/com/acme/Gear.java#L12)" in comment(changing(job, "core/src/com/acme/Gear.java"))


def test_a_time_out_names_the_test_and_the_usual_duration():
    job = result("unit", "unknown", started=NOW, finished=NOW + timedelta(hours=1))
    diagnosis = Diagnosis(Verdict.UNKNOWN, "timeout", "Timed out", running="Gear.Meshes")
    body = comment(with_past(replace(job, diagnosis=diagnosis), usual_seconds=720))
    assert "Stopped after 1 h while running `Gear.Meshes`. The job usually takes 12 min." in body
    assert "Gear.Meshes" not in comment(
        replace(job, job=replace(job.job, quote_hint=("Ask the operator.",)), diagnosis=diagnosis)
    )


def test_a_check_shows_its_own_message_and_link():
    check = result("DCO", "unknown", is_check=True, url="https://ci.example.com/dco")
    body = comment(
        replace(check, diagnosis=Diagnosis(Verdict.UNKNOWN, "no-log", "No log", excerpt=(Line(None, "Sign"),)))
    )
    assert "Failed check in [`DCO`](https://ci.example.com/dco)\n- `Sign`" in body
    assert "log" not in body


def test_known_ignored_blocking_and_doubtful_failures_are_marked():
    issue = Name("#12", f"{REPOSITORY.url}/issues/12")
    fault = result("gpu", "fault")
    doubtful = replace(
        DIAGNOSES["unknown"],
        opinion=Opinion(Verdict.INFRASTRUCTURE, "disk", 0.9, "@octocat filled it"),
        flaky_tests=("test_wobbles",),
    )
    ignored = replace(result("nightly", "code"), ignored=True)
    body = comment(with_issue(result("a", "code")), replace(fault, diagnosis=doubtful, blocks_merge=True), ignored)
    assert ": 1 known issue, 1 infrastructure fault\n" in body
    expected = (
        f"]({issue.url})",
        "Likely infrastructure fault (disk)",
        "blocks merging",
        "language model's",
        "`test_wobbles`",
    )
    assert all(text in body for text in expected)
    assert "@octocat" not in body
    assert "nightly" in body
    assert "nightly" not in unfolded_part(body)
    assert not build_report(REPOSITORY, PULL, [ignored]).has_failure


@pytest.mark.parametrize(
    ("results", "options", "step"),
    [
        ([result("a", "code"), result("b", "fault")], {}, "fix the compile error; your next push reruns everything"),
        ([result("a", "fault")], {}, "comment `/retest infra` to rerun the job"),
        ([result("a", "fault")], {"rerun_asked": {"a"}}, "wait for CI; this comment will follow it"),
        ([with_past(result("a", "fault"), "outage")], {}, "wait for the outage to end"),
        ([result("a", "fault", run="")], {}, "get `a` rerun in the CI system, since that can't be done from here"),
        (
            [result("a", "fault", rerun_scope=RerunScope.ALL), result("b", "unknown", rerun_scope=RerunScope.ALL)],
            {},
            "find out why `b` failed, and comment `/retest infra` to rerun the job (it also reruns `b`)",
        ),
        (
            [result("a", "manual"), with_past(result("b", "code"), "on_base")],
            {},
            "update this branch once `main` is fixed, and comment `/retest` to rerun the cancelled job"
            " (it also reruns `b`)",
        ),
        (
            [result("a", "running")],
            {"pull": replace(PULL, is_open=False, is_merged=True)},
            "nothing here, since this pull request is merged",
        ),
    ],
)
def test_next_is_one_sentence_that_fits_all_that_is_shown(results, options, step):
    assert comment(*results, **options).rpartition("\n")[2] == f"Next: {step}."


def test_a_terminal_gets_the_same_words_without_markup():
    console = Console(width=100, force_terminal=False)
    with console.capture() as capture:
        console.print(for_terminal(comment(*(failed(f"job {n}", GCC) for n in range(5)))))
    assert all(text in capture.get() for text in ("1 code failure in 5 jobs", "job 4", "'sprocket'"))
    assert not re.search(r"`|\*\*|<details|<!--|\]\(", capture.get())
