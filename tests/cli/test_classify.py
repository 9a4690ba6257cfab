import asyncio
import bz2
import gzip
import html
import io
import json
import lzma
import subprocess
import sys
import tarfile
from functools import reduce

import pytest
from click.testing import CliRunner

from bot.classify.engine import reason
from bot.cli import main
from bot.fakes.autotester import round_comment
from bot.model import Context
from tests.support.archives import zipped
from tests.support.llm import running_model

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

LOG = "".join(
    f"2026-01-02T03:04:05.1234567Z {line}\n"
    for line in [
        "Runner name: 'elm'",
        "##[group]Run make",
        "##[endgroup]",
        "curl: (6) Could not resolve host: chat.example.com",
        "src/gear.c:41:7: error: «teeth» undeclared",
        "##[error]Process completed with exit code 2.",
    ]
)
DISK_FULL = "Running on {0} in /srv/ws\ncp: error writing '{0}.o': No space left on device\n"


def tarred(files, compression="gz"):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            data = content if isinstance(content, bytes) else content.encode()
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def as_gh_prints(job, log):
    return "".join(f"{job}\tRun make\t{line}\n" for line in log.splitlines())


def run(*arguments, stdin=None):
    return CliRunner().invoke(main, ["classify", *map(str, arguments)], input=stdin, catch_exceptions=False)


def results(*arguments, stdin=None):
    done = run("--json", *arguments, stdin=stdin)
    assert done.exit_code == 0, done.output
    return [json.loads(line) for line in done.stdout.splitlines()]


@pytest.fixture
def save(tmp_path):
    def save(content, name="build.log"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def test_json_has_the_documented_keys(save):
    [result] = results(path := save(LOG))
    assert result.pop("excerpt")[0] == {"line": 5, "text": "src/gear.c:41:7: error: «teeth» undeclared"}
    assert len(result.pop("signature")) == 16
    assert 0.5 < result.pop("confidence") <= 1
    assert result == {
        "source": str(path),
        "job": None,
        "round": None,
        "opinion": None,
        "test_messages": {},
        "flaky_tests": [],
        "verdict": "code",
        "category": "compile",
        "rule": "c-compile",
        "summary": "Compile error",
        "host": "elm",
        "line": 5,
        "location": {"path": "src/gear.c", "line": 41},
        "tests": [],
        "suspects": [],
    }


SAVED = {
    "crlf": LOG.replace("\n", "\r\n").encode(),
    "bom": LOG.encode("utf-8-sig"),
    "no-break spaces": LOG.replace(" ", "\xa0").encode(),
    "colour": LOG.replace("error:", "\x1b[1;31merror:\x1b[0m").encode(),
    "stray bytes": LOG.encode().replace(b"Z src", b"Z \xff\xfesrc").replace(b"2026", b"\x002026", 1),
    "utf-16": LOG.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + LOG).encode("utf-16-be"),
    "gzip": gzip.compress(LOG.encode()),
    "gzipped utf-16": gzip.compress(LOG.encode("utf-16")),
    "xz": lzma.compress(LOG.encode()),
    "bz2": bz2.compress(LOG.encode()),
    "zst in two frames": zstd.compress(LOG[:50].encode()) + zstd.compress(LOG[50:].encode()),
    "tar": tarred({"./build.log": LOG}, ""),
    "tar.gz from a mac": tarred({"logs/._build.log": b"\0" * 99, "logs/build.log": LOG}),
    "tar.xz": tarred({"build.log": LOG}, "xz"),
    "gz in a zip": zipped({"build.log.gz": gzip.compress(LOG.encode())}),
    "tar.gz of gz in a zip": zipped({"logs.tgz": tarred({"build.log.gz": gzip.compress(LOG.encode())})}),
    "zip in a zip": zipped({"logs.zip": zipped({"0_build.txt": LOG})}),
    "actions zip": zipped({"0_build.txt": LOG, "build/1_Set up job.txt": "x", "build/system.txt": "x"}),
    "zip of steps": zipped({"build/10_make.txt": LOG.partition("\n")[2], "build/2_Set up.txt": LOG.partition("\n")[0]}),
    "gh": as_gh_prints("build", "\ufeff" + LOG).encode(),
    "gh in a code page": as_gh_prints("build", "\ufeff".encode().decode("cp437") + LOG).encode("utf-16"),
    "gh in powershell": as_gh_prints("build", LOG).replace("\n", "\r\n").encode("utf-16"),
}


@pytest.mark.parametrize("form", SAVED)
def test_one_log_gives_one_result_however_it_was_saved(save, form):
    [clean], [saved], [piped] = results(save(LOG)), results(save(SAVED[form])), results("-", stdin=SAVED[form])
    assert saved | {"job": None} == clean
    assert piped | {"source": clean["source"]} == saved


def test_a_file_of_several_jobs_gives_a_result_for_each(save):
    other = "2026-01-02T03:04:05.1234567Z tar: No space left on device\n"
    printed = results(save(as_gh_prints("build (a)", LOG) + as_gh_prints("pack", other)))
    archived = results(save(zipped({"0_build (a).txt": LOG, "1_pack.txt": other})))
    assert [(r["job"], r["category"], r["line"]) for r in printed] == [("build (a)", "compile", 5), ("pack", "disk", 7)]
    assert [(r["job"], r["category"], r["line"]) for r in archived] == [
        ("build (a)", "compile", 5),
        ("pack", "disk", 1),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (bytes(range(256)) * 9, "binary file"),
        (gzip.compress(LOG.encode())[:-20], "damaged archive"),
        (zipped({"a.txt": LOG})[:-30], "damaged archive"),
        (zipped({}), "holds 0 files"),
        (lzma.compress(LOG.encode())[:-30], "damaged archive"),
        (zstd.compress(LOG.encode())[:-9], "damaged archive"),
        (tarred({"a.log": LOG})[:-60], "damaged archive"),
        (tarred({".hidden": LOG}), "holds 0 files"),
        (reduce(lambda data, _: gzip.compress(data), range(5), b"a"), "limit of 4 layers"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_and_does_not_stop_the_others(save, tmp_path, content, message):
    done = run("--json", tmp_path / "bad" if content is None else save(content, "bad"), save(LOG))
    assert done.exit_code == 1
    assert json.loads(done.stdout)["verdict"] == "code"
    assert "bad: " in done.stderr
    assert message in done.stderr


@pytest.mark.parametrize(
    "pack", [bz2.compress, lambda data: zipped({"a.gz": gzip.compress(data)}), lambda data: tarred({".a": data})]
)
def test_an_archive_is_refused_past_its_limit(save, monkeypatch, pack):
    monkeypatch.setattr("bot.inputs.archives.MAX_UNPACKED_BYTES", 1000)
    done = run(save(pack(LOG.encode() * 10)))
    assert done.exit_code == 1
    assert "unpacks to more than the limit" in done.stderr


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_bad_member_costs_only_itself(save, pack):
    done = run("--json", save(pack({"a.gz": b"\x1f\x8bnot so", "b.png": bytes(99), "c.log": LOG})))
    assert json.loads(done.stdout)["job"] == "c.log"
    assert "a.gz: is a damaged archive" in done.stderr
    assert "b.png: is a binary file" in done.stderr


FAILED_TESTS = """\
--- FAIL: TestGear (0.00s)
    gear_test.go:9: got <nil> & "no teeth"
--- FAIL: TestCog (0.00s)
    cog_test.go:4: got 3
FAIL\texample.com/gears\t0.01s
"""
HIDDEN_STAMP = '<span style="display: none">[2026-01-02T03:04:05.678Z]</span>'
STAMPS = [
    "Fri, 02 Jan 2026 03:04:05 GMT ",
    "Fri, 02 Jan 2026 03:04:05 GMT",
    "12\tFri, 02 Jan 2026 03:04:05 GMT\t",
    "03:04:05  ",
    "03:04:05\xa0 ",
    "03:04:05 00:00:01.234 ",
    "03:04:05 [2026-01-02T03:04:05.678Z] ",
    "2026-01-02 03:04:05  ",
    "2026-01-02T03:04:05+01:00 ",
    '<span class="timestamp"><b>03:04:05</b> </span>',
    f'<span class="timestamp"><b>03:04:05</b> </span>{HIDDEN_STAMP} ',
]


@pytest.mark.parametrize("stamp", STAMPS)
def test_timestamps_copied_from_a_page_change_nothing(save, stamp):
    lines = (html.escape(FAILED_TESTS) if "<" in stamp else FAILED_TESTS).splitlines(keepends=True)
    [clean], [copied] = results(save(FAILED_TESTS)), results(save("".join(stamp + line for line in lines)))
    assert copied | {"excerpt": None} == clean | {"excerpt": None}
    assert copied["excerpt"][1]["text"].strip() == 'gear_test.go:9: got <nil> & "no teeth"'
    assert copied["tests"] == ["TestGear", "TestCog"]


def test_a_blank_file_is_no_log(save):
    assert [(r["verdict"], r["category"]) for r in results(save(""))] == [("unknown", "no-log")]


def test_a_folder_is_shown_by_cause_with_code_first(save, tmp_path):
    save(DISK_FULL.format("elm"), "a.log"), save(DISK_FULL.format("oak"), "b\x1b[2J.log"), save(LOG, "c.log")
    save(b"\0" * 99, ".hidden")
    done = run(tmp_path)
    headings = [line for line in done.stdout.splitlines() if line[:1].strip()]
    assert headings == [
        "CODE  Compile error at src/gear.c:41 on elm",
        "INFRASTRUCTURE  Disk full on elm, oak: 2 jobs",
        "3 jobs: 1 code failure, 1 infrastructure fault in 2 jobs",
    ]
    assert "  > 5 | src/gear.c:41:7" in done.stdout
    assert "b [2J.log" in done.stdout


def test_explain_shows_what_won_and_what_was_set_aside(save):
    output = run("--explain", save(LOG)).stdout
    assert "Read: lines 2 to 6 (make)" in output
    assert "Won: rule c-compile" in output
    assert "line 4, rule dns: does not account for every failure" in output


def test_a_config_adds_rules(save):
    config = save(
        "rules: [{id: rig, pattern: rig offline, verdict: infrastructure, category: hardware, summary: Rig}]", "c.yml"
    )
    assert results("--config", config, save("rig offline"))[0]["rule"] == "rig"


def test_a_repositorys_rules_apply_to_saved_reports_too(save):
    page = "CI #1\nTriggered via push\nStatus\nFailure\nTotal duration\n1m\nAnnotations\nlinux\nthe jig is jammed\n"
    rule = "{id: jig, pattern: jig is jammed, verdict: infrastructure, category: hardware, summary: Jammed}"
    [result] = results("--config", save(f"rules: [{rule}]", "ci-triage.yml"), save(page))
    assert (result["job"], result["rule"]) == ("linux", "jig")


def test_many_files_give_the_same_output_as_one_at_a_time(save, tmp_path):
    paths = [save(LOG if n % 3 else DISK_FULL.format(f"host{n}"), f"{n:02}.log") for n in range(20)]
    save(bytes(99), "07.png")
    done = subprocess.run([sys.executable, "-m", "bot", "classify", "--json", tmp_path], capture_output=True, text=True)
    assert [json.loads(line) for line in done.stdout.splitlines()] == [results(path)[0] for path in paths]
    assert (done.returncode, done.stderr.count("07.png: is a binary file")) == (1, 1)


DIFF = "--- a/ci.sh\n+++ b/ci.sh\n@@ -0,0 +1 @@\n+curl chat.example.com\n"


def test_each_job_gets_the_diff_and_its_own_passing_log(save, monkeypatch):
    contexts = []
    monkeypatch.setattr("bot.inputs.batch.reason", lambda *given: contexts.append(given[-1]) or reason(*given))
    diff = save(DIFF.replace("+curl", "\x1b[32m+curl").replace("\n", "\r\n").encode("utf-16"), "change.diff")
    passed = save(zipped({"0_b.txt": "b passed", "1_a.txt": "a passed"}), "passed.zip")
    results("--diff", diff, "--passed", passed, save(zipped({"0_a.txt": LOG, "1_new.txt": LOG})))
    results("--passed", save("it passed", "passed.log"), save(LOG))
    assert contexts == [Context(DIFF, b"a passed"), Context(DIFF), Context("", b"it passed")]


def test_bad_context_is_refused(save):
    assert "is not a unified diff" in run("--diff", save(LOG), save(LOG)).stderr
    assert "gone.log: No such file" in run("--passed", "gone.log", save(LOG)).stderr


JUNIT = """<?xml version="1.0"?><testsuite>
<testcase classname="gears" name="turns"><failure message="AssertionError: 3 != 4"/></testcase>
<testcase classname="gears" name="wobbles"><flakyFailure message="late"/></testcase></testsuite>"""
TRX = '<TestRun><Results><UnitTestResult testName="Spins" outcome="Passed"/></Results></TestRun>'


def test_test_reports_alone(save):
    failed, passed = results(save(JUNIT, "a.xml"), save(TRX.encode("utf-16"), "b.trx"))
    assert (failed["category"], failed["flaky_tests"], passed["verdict"]) == ("test", ["gears.wobbles"], "passed")
    assert failed["test_messages"] == {"gears.turns": "AssertionError: 3 != 4"}
    assert "not well-formed XML" in run(save(JUNIT[:-9])).stderr


def test_test_reports_beside_one_log_are_that_jobs(save):
    reports, log = save(zipped({"a.xml": JUNIT, "b.trx": TRX}), "reports.zip"), save("Running on elm in /ws\nexit 1\n")
    [result] = results(reports, log)
    assert (result["source"], result["host"], result["tests"]) == (str(log), "elm", ["gears.turns"])
    assert [result["job"] for result in results(log, reports, log)] == [None, "a.xml", "b.trx", None]


@pytest.mark.parametrize("in_file", [False, True])
async def test_a_language_model_settles_an_unknown_unless_only_the_folders_file_names_it(
    save, monkeypatch, tmp_path, in_file
):
    monkeypatch.chdir(tmp_path)
    config = save("disabled_rules: [hunch]", "ci-triage.yml")
    log = save("the jig declined\n##[error]Process completed with exit code 1.\n")
    async with running_model() as model:
        if in_file:
            save("".join(f"{name}={value}\n" for name, value in model.environment().items()), ".env")
        else:
            for name, value in model.environment().items():
                monkeypatch.setenv(name, value)
        done = await asyncio.to_thread(run, "--config", config, log, log, save(LOG, "plain.log"))
    assert ("a language model's verdict: So it says." in done.stdout) != in_file
    assert len(model.requests) == (0 if in_file else 1)


def test_autotesters_rounds_are_labelled(save):
    failed = round_comment("FAILED", "a" * 40, {"gcc": DISK_FULL})
    path = save(failed + "\n" + round_comment("PASSED", "a" * 40, {"gcc": None}, 2))
    assert [(r["job"], r["round"], r["verdict"]) for r in results(path)] == [
        ("gcc", 1, "infrastructure"),
        ("gcc", 2, "passed"),
    ]
    assert "gcc, round 2" in run(path).stdout


@pytest.mark.parametrize(
    ("path", "row", "whose"),
    [("docs/a.md", "documents-only", "probably not this change"), ("tests/test_a.py", "changed-file", "this change")],
)
def test_explain_gives_the_judgements_reason(save, path, row, whose):
    log = save("FAILED tests/test_a.py::test_b - assert 1 == 2\n=== 1 failed in 0.1s ===\n", "job.log")
    diff = save(f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-old\n+new\n", "change.diff")
    (found,) = results("--explain", "--diff", diff, log)
    assert (found["verdict"], found["explanation"]["row"], found["explanation"]["whose"]) == ("code", row, whose)
    assert (
        f"Judged: {whose} (row {row}). {found['explanation']['reason']}" in run("--explain", "--diff", diff, log).stdout
    )
