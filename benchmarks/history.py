"""With a million stored jobs: what history adds to a reconcile, and how long the report takes.

python -m benchmarks.history [sqlite|postgres] [JOBS]
"""

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from bot.config import Config
from bot.demo.month import REPOSITORY, diagnoses
from bot.features.incidents.review import review_incidents
from bot.features.retest.policy import Situation, plan_retests
from bot.history.recording import note_judgements, store_results, with_pasts
from bot.history.records import NextResult, Origin, Pass, sighting_of
from bot.history.store import branches, passes, sightings
from bot.judge.changes import ChangedFiles
from bot.judge.evidence import Change
from bot.judge.gathering import with_evidence
from bot.judge.result import Result
from bot.model import Job, State
from bot.store import pulls, repositories
from bot.store.database import Database
from tests.support.postgres import Postgres

JOBS = 40  # of a commit
FAILING = 0.08
NOW = datetime.now(UTC)
rng = random.Random(0)


def diagnosis():
    roll = rng.random()
    if roll < 0.25:
        return rng.choice(diagnoses.BLIPS)
    if roll < 0.35:
        return diagnoses.unexplained(f"step {rng.randrange(10**6)} went wrong")
    return diagnoses.failed_tests(*(f"tests/test_{rng.randrange(5000)}.py::test_it" for _ in range(rng.randint(1, 4))))


def result(sha, number, ended, found):
    state, host = State.FAILED if found else State.PASSED, f"machine-{rng.randrange(60)}"
    url = f"{REPOSITORY.url}/actions/runs/{rng.randrange(10**10)}/job/{rng.randrange(10**10)}"
    job = Job("GitHub Actions", f"{sha[:12]}{number}", f"job {number}", state, url, "CI", "push", run=sha, host=host)
    return Result(
        replace(job, started=ended - timedelta(minutes=9), finished=ended), found and replace(found, host=host)
    )


def fill(connection, commits):
    repositories.save(connection, [REPOSITORY])
    for index in range(commits):
        sha, ended = rng.randbytes(20).hex(), NOW - timedelta(days=89) * (1 - index / commits)
        origin = Origin(sha, index // 3) if index % 5 else Origin(sha, branch="main", position=ended)
        results = [result(sha, n, ended, diagnosis() if rng.random() < FAILING else None) for n in range(JOBS)]
        next_results = (
            [NextResult.GONE] if origin.branch else [None, NextResult.GONE, NextResult.FAILED, NextResult.PASSED]
        )
        failed = [
            replace(sighting_of(each, origin, NOW), next_result=rng.choice(next_results), next_at=ended, next_sha=sha)
            for each in results
            if each.diagnosis
        ]
        passed = [each.job for each in results if not each.diagnosis]
        sightings.add(connection, REPOSITORY.id, failed)
        passes.add(connection, REPOSITORY.id, [Pass(sha, j.name, ended, ended, "CI", j.host, j.url) for j in passed])
        if origin.branch:
            branches.note(connection, REPOSITORY.id, [branches.BranchCommit(sha, "main", ended)])


def consult(database, number, failing):
    """The transactions and decisions that history adds to a reconcile, in seconds."""
    sha, now, key = rng.randbytes(20).hex(), datetime.now(UTC), (REPOSITORY.id, number)
    results = [result(sha, n, now, diagnosis() if n < failing else None) for n in range(JOBS)]
    origin, started = Origin(sha, number), time.perf_counter()
    database.transact(store_results, REPOSITORY.id, origin, results, now)
    results = database.transact(with_pasts, REPOSITORY.id, origin, "main", results, now)
    results = with_evidence(results, Change(ChangedFiles(["src/gear.cpp"])), {})
    database.transact(branches.last_queued, *key)
    plan_retests(Situation(results, [], now), [], Config(auto_retest=True))
    database.transact(note_judgements, key, sha, results, set())
    database.transact(pulls.update, key, awaited=None)
    return time.perf_counter() - started


def timed_review(database):
    started = time.perf_counter()
    database.transact(review_incidents, REPOSITORY, Config(), datetime.now(UTC))
    return time.perf_counter() - started


def timed_report(url, *options):
    started, command = time.perf_counter(), [sys.executable, "-m", "bot", "report", *options]
    subprocess.run(command, env=os.environ | {"DATABASE_URL": url}, check=True, capture_output=True)
    return time.perf_counter() - started


def measure(database, label, first_pull):
    for failing in (1, 3, 10):
        times = sorted(consult(database, first_pull + n, failing) * 1000 for n in range(60))
        print(f"{label}, {failing} of {JOBS} jobs failing: {statistics.median(times):.1f} ms, p95 {times[56]:.1f} ms")


def main(kind="sqlite", jobs="1000000"):
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        server = stack.enter_context(Postgres()) if kind == "postgres" else None
        for label, commits in (("empty", 0), (f"{int(jobs):,} jobs", int(jobs) // JOBS)):
            url = server.new_database() if server else f"sqlite:///{folder}/{commits}.sqlite"
            database = stack.enter_context(closing(Database(url)))
            database.migrate()
            database.transact(fill, commits)
            if server:  # as its autovacuum would have done by now
                database.transact(lambda connection: connection.exec_driver_sql("ANALYZE"))
            measure(database, label, max(0, commits // 3 - 60))
        print(f"review of incidents: {min(timed_review(database) for _ in range(3)) * 1000:.0f} ms")
        for options in (["--days=30"], ["--days=90"], ["--days=90", f"--html={folder}/report.html"]):
            print(f"report {' '.join(options).replace(folder + '/', '')}: {timed_report(url, *options):.2f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
