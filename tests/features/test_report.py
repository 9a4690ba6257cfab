import json
import re
import shutil
import subprocess
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from bot.cli import main
from bot.demo.history import write_demo_report
from bot.demo.month import diagnoses
from bot.features.retest import queries as retests
from bot.features.retest.reruns import AUTOMATIC, Rerun
from bot.history.recording import store_base_results, store_results
from bot.history.records import Origin, Pass
from bot.history.store import branches, passes
from bot.model import Diagnosis, Verdict
from bot.store import repositories
from bot.store.database import Database
from tests.support.records import REPOSITORY, result

HOSTILE = "<img src=x onerror=alert(1)>[bold]\x1b[2J"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


def fill(connection):
    now, place = datetime.now(UTC), (connection, REPOSITORY.id)
    repositories.save(connection, [REPOSITORY, replace(REPOSITORY, id=2, name="acme/idle")])

    def job(name, diagnosis, hours, **fields):
        ended = now - timedelta(hours=hours)
        times = {"started": ended - timedelta(minutes=30), "finished": ended, "id": f"{name}{hours}"}
        return replace(result(name, "code" if diagnosis else "passed", **times | fields), diagnosis=diagnosis)

    for hours, sha in ((30, "good"), (20, "between"), (10, "bad")):
        branches.note(*place, [branches.BranchCommit(sha, "main", now - timedelta(hours=hours))])
    passes.add(*place, [Pass("good", "asan", now - timedelta(hours=29), now - timedelta(hours=29))])
    store_base_results(*place, "bad", "main", [job("asan", diagnoses.compile_error("x"), 9, event="schedule")], now)
    for number in range(1, 7):
        fault = job("build", replace(diagnoses.DISK_FULL, host="elm"), number)
        odd = job("odd", diagnoses.unexplained(f"{HOSTILE} {number}"), number, url="javascript:alert(1)")
        hidden = job("hidden", diagnoses.unexplained("a secret"), number, quote_hint=("Ask the operator.",))
        store_results(*place, Origin(f"sha{number}", number), [fault, odd, hidden], now)
    store_results(*place, Origin("flaked", 9), [job("unit", diagnoses.failed_tests("test_race"), 3)], now)
    retests.claim_reruns(*place, "flaked", [Rerun("unit3", "key", "run", AUTOMATIC, now)])
    store_results(*place, Origin("flaked", 9), [job("unit", None, 2)], now)
    store_results(*place, Origin("old", 10), [job("unit", diagnoses.compile_error("y"), 24 * 40)], now)


def run(url, *options):
    return CliRunner().invoke(main, ["report", *map(str, options)], env={"DATABASE_URL": url, "COLUMNS": "120"})


@pytest.fixture
def url(database_url):
    with closing(Database(database_url)) as database:
        database.migrate()
        database.transact(fill)
    return database_url


def test_json_answers_the_weekly_questions(url):
    (health,) = json.loads(run(url, "--json").stdout)["repositories"]
    assert (health["name"], health["passed"], health["failed"], health["failed_hours"]) == ("acme/widgets", 1, 20, 10)
    assert len(health["days"]) == 30
    assert sum(day["failures"]["infrastructure"] for day in health["days"]) == 6
    costliest = sorted((each["summary"], each["hours"]) for each in health["causes"][:3])
    assert costliest == [("Disk full", 3), ("Failed", 3), ("Failed", 3)]
    assert [(each["name"], each["flakes"]) for each in health["flaky_tests"]] == [("test_race", 1)]
    assert [(each["name"], each["sick"]) for each in health["machines"]] == [("elm", "failed 6 of its last 6 jobs")]
    (broken,) = health["broken"]
    assert (broken["job"], broken["is_scheduled"], broken["commits"]) == ("asan", True, ["bad", "between"])
    assert broken["compare_url"] == f"{REPOSITORY.url}/compare/good...bad"
    assert health["retests"] == [{"origin": "automatic", "passed": 1, "failed": 0}]
    assert {"rule": "pytest", "verdict": "code", "jobs": 1, "reruns": 1, "passed": 1, "withdrawn": 0} in health["rules"]
    assert [each["jobs"] for each in health["unknown"]] == [6]
    assert json.loads(run(url, "--json", "--days=60").stdout)["repositories"][0]["failed"] == 21


def test_machines_and_flaky_tests_are_told_apart(url):
    timeout = Diagnosis(Verdict.UNKNOWN, "timeout", "Timed out", "timeout")

    def add(connection):
        now = datetime.now(UTC)
        for number in range(20, 28):
            jobs = [("slow", replace(timeout, host="oak"), 1), ("idle", replace(diagnoses.DISK_FULL, host="ash"), 50)]
            for name, diagnosis, hours in jobs:
                ended = now - timedelta(hours=hours, minutes=number)
                failed = replace(result(name, "code", finished=ended), diagnosis=diagnosis)
                store_results(connection, REPOSITORY.id, Origin(f"sha{number}", number), [failed], now)

    with closing(Database(url)) as database:
        database.transact(add)
    (health,) = json.loads(run(url, "--json").stdout)["repositories"]
    states = {each["name"]: each["state"] for each in health["machines"]}
    assert states == {"elm": "sick", "oak": "sick", "ash": "sick-when-last-used"}
    assert [each["kind"] for each in health["causes"] if each["example"] == "test_race"] == ["flaky"]


def test_a_pass_belongs_to_its_own_pipeline_and_tells_the_usual_duration(url):
    def ask(connection):
        place, now = (connection, REPOSITORY.id), datetime.now(UTC)
        for run, seconds in enumerate([50, 60, 900, 5], 1):
            ended = now + timedelta(minutes=run)
            passes.add(*place, [Pass("sha", "unit", ended, ended, url=f"run {run}", seconds=seconds, run=run)])
        passes.name_runs(*place, {1: "ci.yml", 2: "ci.yml", 3: "ci.yml", 4: "other.yml"})
        job = result("unit", "code", workflow="CI", pipeline="ci.yml").job
        return passes.last_of(*place, job).url, passes.usual_seconds(*place, job)

    with closing(Database(url)) as database:
        assert database.transact(ask) == ("run 3", 60)


def test_the_terminal_shows_strangers_text_as_text(url):
    text = run(url, "--repo", "ACME/widgets").stdout
    assert "Sick: failed 6 of its last 6 jobs" in text
    assert "[bold]" in text
    assert "\x1b[2J" not in text
    assert "secret" not in text


def test_mistakes_are_named(url, tmp_path):
    assert "Known: acme/idle, acme/widgets" in run(url, "--repo", "acme/gadgets").stderr
    assert "No job was recorded" in run(url, "--repo", "acme/idle").stdout
    assert "there is no database at" in run(f"sqlite:///{tmp_path}/none.sqlite").stderr
    assert not (tmp_path / "none.sqlite").exists()
    assert "Could not open file" in run(url, "--html", tmp_path / "missing" / "page.html").stderr


def in_browser(page, width, expression):
    """Evaluates JavaScript on the page from a frame around it, since the page itself may run none."""
    frame = page.with_name("frame.html")
    script = f"const page = this.contentDocument; document.title = JSON.stringify({expression})"
    frame.write_text(f'<iframe src="{page.name}" width="{width}" height="900" onload="{script}"></iframe>')
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
    options += ["--allow-file-access-from-files", f"--user-data-dir={page.parent / 'profile'}", "--dump-dom"]
    dump = subprocess.run([BROWSER, *options, frame.as_uri()], capture_output=True, text=True, timeout=120, check=True)
    return json.loads(re.search("<title>(.*?)</title>", dump.stdout)[1])


@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_page_shows_strangers_text_as_text(url, tmp_path):
    assert run(url, "--html", tmp_path / "page.html").exit_code == 0
    found = "[page.querySelectorAll('img, script, [href^=javascript]').length, page.body.innerText.includes('onerror')]"
    assert in_browser(tmp_path / "page.html", 1100, found) == [0, True]


@pytest.mark.thorough
@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
def test_the_demo_page_draws_its_charts_and_fits_a_phone(tmp_path):
    write_demo_report(tmp_path / "page.html")
    seen = in_browser(
        tmp_path / "page.html",
        375,
        """{
          banner: page.querySelector('.banner').innerText,
          tables: page.querySelectorAll('table').length,
          bars: [...page.querySelectorAll('.day i')].filter(bar => bar.offsetHeight && bar.offsetWidth).length,
          overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
          loads: page.querySelectorAll('[src], link').length,
        }""",
    )
    assert seen.pop("banner").startswith("Made-up history")
    assert seen.pop("bars") > 30
    assert seen == {"tables": 8, "overflow": 0, "loads": 0}
