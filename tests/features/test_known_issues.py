from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.config import ConfigError
from bot.features.known_issues.blocks import Block, blocks_for, parse_blocks
from bot.features.known_issues.policy import KnownIssue, Repeats, cover, find_matches
from bot.job_names import matches_glob
from bot.judge.causes import cause_of
from bot.judge.changes import ChangedFiles
from bot.judge.evidence import Change, Correction, Evidence, Past
from bot.judge.gathering import with_evidence
from bot.model import Diagnosis, Finding, Line, Verdict
from tests.support.records import failed_tests, result

FLAKY = "tests/test_pool.py::test_race[2]"


def issue(*blocks):
    return KnownIssue(12, "", parse_blocks("".join(f"Text\r\n```ci-triage\r\n{each}\r\n```\r\n" for each in blocks)))


def stopped(*lines, verdict=Verdict.UNKNOWN, signature=None):
    excerpt = tuple(Line(number, text) for number, text in enumerate(lines, 1))
    return Diagnosis(verdict, "other", "Failed", line=1, excerpt=excerpt, signature=signature, complete=False)


def covered(diagnosis, block, changed=("src/gear.py",), **details):
    evidence = Evidence(change=Change(changed and ChangedFiles(changed)), past=Past(**details))
    failed = replace(result("unit (3.12)", "code"), diagnosis=diagnosis, evidence=evidence)
    matches = find_matches([failed], [issue(block)]).get(failed.job.id)
    return cover(failed, matches, Repeats(), keeps_check=False) if matches else evidence.known


@pytest.mark.parametrize(
    ("block", "applies"),
    [
        (f"test: {FLAKY}", True),
        ("test: '*::test_race*'\njobs: unit*", True),
        ("test:\u00a0'*::test_race*'", True),
        ("test: '*::test_race*'\njobs: [lint]", False),
        ("test: test_race", False),
        ("\ttest: *::test_race*  # since May\n\tjobs:\n\t- *3.12*", True),
        (f"test: `{FLAKY}`\npattern: TimeoutError: broker", True),
        ("pattern: [Bb]roker 7", True),
        ("pattern: |\n  broker 7 is gone", True),
        ("pattern: broker #9", False),
        ("pattern: broker \\d+ is gone", True),
        (f"test: {FLAKY}\npattern: another message", False),
    ],
)
def test_what_a_block_matches(block, applies):
    assert bool(covered(failed_tests({FLAKY: "TimeoutError: broker 7 is gone"}), block).issue) is applies


@pytest.mark.parametrize("block", [f"test: {FLAKY}", "pattern: broker is gone"])
def test_a_job_is_covered_only_if_all_that_failed_is_known_and_untouched(block):
    flaky = failed_tests({FLAKY: "broker is gone"})
    for doubted, reason in [
        (
            covered(failed_tests({FLAKY: "broker is gone", "tests/test_gear.py::test_turn": "1 != 2"}), block),
            "1 of the 2",
        ),
        (covered(replace(flaky, complete=False), block), "may not list all"),
        (covered(flaky, block, ["backend/tests/test_pool.py"]), "may touch the file"),
        (covered(flaky, block, None), "could not be listed"),
    ]:
        assert doubted.issue is None
        assert reason in doubted.note.text[-1]
    assert covered(flaky, block, ["tests/my_test_pool.py"]).issue


def test_the_rest_of_a_jobs_failures_may_be_the_bases():
    diagnosis = failed_tests({FLAKY: "gone", "tests/test_gear.py::test_turn": "1 != 2"})
    assert covered(diagnosis, f"test: {FLAKY}", inherited=frozenset(diagnosis.findings[1:])).issue


def test_a_test_without_a_path_is_found_by_its_class():
    diagnosis = replace(failed_tests({}), findings=(Finding("f", "com.acme.PoolTest.race"),))
    assert covered(diagnosis, "test: '*PoolTest.race'", ["src/main/Pool.java"]).issue
    assert not covered(diagnosis, "test: '*PoolTest.race'", ["src/test/PoolTest.java"]).issue


def test_a_test_that_names_no_file_may_be_in_any_test_file():
    diagnosis = replace(failed_tests({}), findings=(Finding("f", "gear_turns"),))
    assert covered(diagnosis, "test: gear_turns", ["src/gear.cpp", "docs/latest.md"]).issue
    for path in ("tests/gear_turns_test.cpp", "tests/all.cpp", "checks/gear_turns.cpp"):
        assert not covered(diagnosis, "test: gear_turns", [path]).issue


@given(
    st.lists(st.text("ab.*?[\u00e9\\", min_size=1, max_size=5), max_size=6),
    st.text("ab.[\u00e9\\", min_size=1, max_size=5),
)
def test_among_many_issues_the_first_whose_glob_fits_is_found(globs, name):
    issues = [KnownIssue(number, "", (Block.model_construct(test=glob),)) for number, glob in enumerate(globs)]
    failed = replace(result("unit", "code"), diagnosis=failed_tests({name: "gone"}))
    fitting = [number for number, glob in enumerate(globs) if matches_glob(name, glob)]
    assert [match.issue.number for match in find_matches([failed], issues).get("unit", ())] == fitting[:1]


def test_a_pattern_that_merely_occurs_in_the_log_covers_nothing():
    block, noise = "pattern: broker is gone", Line(2, "warning: broker is gone")
    bug = failed_tests({FLAKY: "assert 1 == 2"})
    assert not covered(replace(bug, excerpt=(*bug.excerpt, noise)), block).issue
    assert not covered(stopped("error: shaft tolerance exceeded", noise.text), block).issue
    assert covered(stopped("error: the broker is gone", "exit code 1"), block).issue


@pytest.mark.parametrize(
    ("block", "reason"),
    [
        *((f"test: '{glob}'", "too broad") for glob in ("*", "tests/*", "*test_*", "*.py::*", "?*")),
        *(
            (f"pattern: '{text}'", "too broad")
            for text in (
                "error",
                "KeyError",
                "cannot find symbol",
                "(?i)failed",
                "broker gone|TypeError",
                "timeout",
                "exit code 1",
            )
        ),
        ("pattern: '.*'", "literal text"),
        ("pattern: 'broker (?=gone)'", "not valid RE2"),
        ("jobs: [unit]", "needs a `test` or a `pattern`"),
        ("", "needs a `test` or a `pattern`"),
        ("tset: test_race", "did you mean 'test'"),
        ("test: 'test_race", "unexpected end"),
    ],
)
def test_a_broad_or_invalid_block_is_refused_with_the_reason(block, reason):
    with pytest.raises(ConfigError, match=reason):
        issue(block)


@given(st.text(max_size=30), st.booleans())
def test_a_block_made_from_a_failure_covers_it(text, is_test):
    diagnosis = failed_tests({f"a.py::race {text}": ""}) if is_test else stopped(f"rig lost 41 {text}", signature="s")
    (block,) = blocks_for(diagnosis)
    assert block.count("\n") == is_test
    assert covered(diagnosis, block).issue


@pytest.mark.parametrize(
    ("flake", "again", "bug"),
    [
        ("TimeoutError: 3 workers left", "TimeoutError: a worker left", "NameError: pool"),
        ("AssertionError: 3 workers left", "AssertionError: 12 workers left", "AssertionError: no pool"),
        ("AssertionError: assert 'busy' == 'idle'", "assert 'stuck' == 'idle'", "assert None is not None"),
        ("expect(received).toEqual(expected)", "expect(received).toEqual(expected)", "TypeError: x is undefined"),
        ("got 3, want 4", "got 1, want 4", "panic: runtime error"),
        ("", "", "TypeError: x is undefined"),
    ],
)
def test_a_block_made_from_a_failed_test_does_not_cover_another_error(flake, again, bug):
    (block,) = blocks_for(failed_tests({FLAKY: flake}))
    assert covered(failed_tests({FLAKY: again}), block).issue
    assert not covered(failed_tests({FLAKY: bug}), block).issue


def test_an_invalid_body_is_parsed_once(monkeypatch):
    with pytest.raises(ConfigError, match="too broad"):
        issue("test: 'spec/*'")
    monkeypatch.delattr("bot.features.known_issues.blocks.parse_yaml")
    with pytest.raises(ConfigError, match="too broad"):
        issue("test: 'spec/*'")


def test_a_block_made_from_a_compile_error_names_its_file():
    def error_in(path):
        return replace(failed_tests({}), findings=(Finding(path, path=path, message="cannot find symbol"),))

    (block,) = blocks_for(error_in("gen/Parser.java"))
    assert covered(error_in("gen/Parser.java"), block).issue
    assert not covered(error_in("src/Gear.java"), block).issue


@pytest.mark.parametrize(
    "lines",
    [
        ["Process completed with exit code 1."],
        ["Running the nightly checks", "ERROR: Job failed: exit code 1"],
        ["make: *** [Makefile:3: bundle-docs] Error 1"],
        ["Build step 'Execute shell' marked build as failure"],
    ],
)
def test_a_generic_ending_is_no_cause(lines):
    assert (cause_of(stopped(*lines)), blocks_for(stopped(*lines))) == (None, [])


def test_a_correction_holds_for_the_same_cause_and_nothing_more():
    def verdict(first, later):
        corrections = {cause_of(first): Correction(cause_of(first), Verdict.INFRASTRUCTURE, "maintainer", 7)}
        return with_evidence([replace(result("unit", "code"), diagnosis=later)], Change(), corrections)[0].verdict

    flaky = failed_tests({FLAKY: "broker is gone"})
    assert verdict(stopped("rig 7 lost its clock"), stopped("rig 12 lost its clock")) is Verdict.INFRASTRUCTURE
    assert verdict(flaky, flaky) is Verdict.INFRASTRUCTURE
    assert verdict(flaky, failed_tests({FLAKY: "NameError"})) is Verdict.CODE
    assert verdict(flaky, replace(flaky, findings=(*flaky.findings, Finding("other")))) is Verdict.CODE
    assert verdict(flaky, replace(flaky, complete=False)) is Verdict.CODE
