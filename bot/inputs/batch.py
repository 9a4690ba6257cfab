"""Classifies saved files of any kind: logs, CI systems' documents and test reports. Many files use every core."""

import gc
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from bot.classify import NO_CLUES, classify
from bot.classify.decide.explanation import Explanation, explain
from bot.classify.engine import load, reason
from bot.inputs.archives import UnreadableError
from bot.inputs.files import saved_logs
from bot.judge import Judgement
from bot.model import Context, Diagnosis, RuleChoices, State, TestResults, Verdict

MAX_DOCUMENT_BYTES = 5 * 2**20
# Below both, starting workers takes longer than they save.
_FILES_FOR_WORKERS, _BYTES_FOR_WORKERS = 16, 16 * 2**20
_RAW_LOG = re.compile(rb"(?:\xef\xbb\xbf)?(?:\d{4}-\d\d-\d\dT[\d:.]+Z |travis_fold:|Started by )")
_MARKUP = re.compile(rb"(?:\xef\xbb\xbf)?\s*<")


@dataclass(frozen=True, slots=True)
class Classified:
    source: str
    job: str | None
    diagnosis: Diagnosis
    explanation: Explanation | None = None
    round: int | None = None  # of testing, in a conversation that holds several
    judgement: Judgement | None = None  # once it is set, `diagnosis` is in its terms

    @property
    def short_name(self) -> str:
        return (self.job or self.source) + (f", round {self.round}" if self.round else "")

    @property
    def name(self) -> str:
        return f"{self.short_name} ({self.source})" if self.job else self.source


@dataclass(frozen=True, slots=True)
class BatchOptions:
    choices: RuleChoices
    explains: bool = False
    diff: str = ""
    passed_logs: Mapping[str | None, bytes] = field(default_factory=dict)  # by job

    def context(self, job: str | None) -> Context:
        """Of a whole run that passed, only the job of the same name counts."""
        only = next(iter(self.passed_logs.values())) if len(self.passed_logs) == 1 else b""
        return Context(self.diff, self.passed_logs.get(job, only))


@dataclass(frozen=True, slots=True)
class SavedReport:
    source: str
    member: str | None
    results: TestResults


FileEntry = Classified | SavedReport | UnreadableError


def read_files(files: Sequence[str], options: BatchOptions) -> Iterator[list[FileEntry]]:
    """What each file holds, in the order of the files."""
    workers = _workers(files)
    if workers < 2:
        yield from (list(_read_file(file, options)) for file in files)
        return
    from concurrent.futures import ProcessPoolExecutor

    load()  # forked workers share the rules and weights
    gc.freeze()  # or each worker's collector would walk them, and so copy them
    pool = ProcessPoolExecutor(workers, initializer=_start_worker, initargs=(options,))
    try:
        yield from pool.map(_read_in_worker, files, chunksize=min(len(files) // (workers * 12) + 1, 16))
    finally:
        pool.shutdown(cancel_futures=True)


def with_reports(outcomes: Iterable[Classified | SavedReport], choices: RuleChoices) -> Iterator[Classified]:
    """Test reports beside one job's log are that job's. Otherwise, each is a result of its own."""
    held, jobs, rest = [], list[Classified](), iter(outcomes)
    while len(jobs) < 2 and (outcome := next(rest, None)):
        held.append(outcome)
        jobs += [outcome] if isinstance(outcome, Classified) else []
    if len(jobs) == 1 < len(held):
        from bot.classify.test_reports import with_test_results
        from bot.classify.test_runs import combined

        results = combined(each.results for each in held if isinstance(each, SavedReport))
        yield replace(jobs[0], diagnosis=with_test_results(jobs[0].diagnosis, results, choices))
    else:
        yield from (each if isinstance(each, Classified) else _alone(each, choices) for each in chain(held, rest))


def _alone(report: SavedReport, choices: RuleChoices) -> Classified:
    from bot.classify.test_reports import with_test_results

    if report.results.failed:
        diagnosis = classify(None)
    elif report.results.passed:
        diagnosis = Diagnosis(Verdict.PASSED, None, "Passed")
    else:
        diagnosis = Diagnosis(Verdict.UNKNOWN, "other", "No test ran")
    return Classified(report.source, report.member, with_test_results(diagnosis, report.results, choices))


def _workers(files: Sequence[str]) -> int:
    paths = [Path(file) for file in files]
    if "-" in files or any(path.is_fifo() for path in paths):  # only this process can read those
        return 1
    size = sum(path.stat().st_size for path in paths[:_FILES_FOR_WORKERS] if path.is_file())
    if len(files) < _FILES_FOR_WORKERS and size < _BYTES_FOR_WORKERS:
        return 1
    return min(len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, len(files))


_worker_options: BatchOptions


def _start_worker(options: BatchOptions) -> None:
    import signal

    global _worker_options
    _worker_options = options
    gc.set_threshold(50_000)  # a log makes many objects and few cycles
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C ends it at once, without a traceback


def _read_in_worker(file: str) -> list[FileEntry]:
    return list(_read_file(file, _worker_options))


def _read_file(file: str, options: BatchOptions) -> Iterator[FileEntry]:
    try:
        for job, chunks in saved_logs(file):
            try:
                yield from _read_member(file, job, chunks, options)
            except UnreadableError as error:
                yield UnreadableError(f"{file}: {job}: {error}" if job else f"{file}: {error}")
    except UnreadableError as error:
        yield UnreadableError(f"{file}: {error}")


def _read_member(file: str, job: str | None, chunks: Iterator[bytes], options: BatchOptions) -> Iterator[FileEntry]:
    head = _take(chunks, 0)
    is_log = not head or _RAW_LOG.match(head[0])
    head += [] if is_log else _take(chunks, MAX_DOCUMENT_BYTES - sum(map(len, head)))
    if head and _MARKUP.match(head[0]) and (results := _test_results(head, chunks)):
        yield SavedReport(file, job, results)
        return
    may_be_document = not is_log and sum(map(len, head)) <= MAX_DOCUMENT_BYTES
    if may_be_document and (jobs := _document_jobs(file, b"".join(head), options)):
        yield from jobs
        return
    reasoning = reason(chain(head, chunks), NO_CLUES, options.choices, options.context(job))
    yield Classified(file, job, reasoning.diagnosis, explain(reasoning) if options.explains else None)


def _take(chunks: Iterator[bytes], size: int) -> list[bytes]:
    """More than `size` bytes, if there are that many."""
    taken = []
    while size >= 0 and (chunk := next(chunks, None)) is not None:
        taken.append(chunk)
        size -= len(chunk)
    return taken


def _test_results(head: list[bytes], rest: Iterator[bytes]) -> TestResults | None:
    from bot.classify.test_reports import MAX_REPORT_BYTES, ReportError, is_test_report, read_test_report

    if not is_test_report(head[0]):
        return None
    try:
        return read_test_report(b"".join(head + _take(rest, MAX_REPORT_BYTES)))
    except ReportError as error:
        raise UnreadableError(str(error)) from None


def _document_jobs(file: str, data: bytes, options: BatchOptions) -> list[Classified]:
    from bot.ci.autotester.formats import SYSTEM as AUTOTESTER
    from bot.inputs.documents import read_document

    results = read_document(data.decode(errors="replace"), options.choices, options.context) or []
    has_rounds = any(result.job.system == AUTOTESTER and result.job.attempt > 1 for result in results)
    return [
        Classified(
            file, job.name, diagnosis, round=job.attempt if has_rounds and job.state is not State.WAITING else None
        )
        for job, diagnosis in ((result.job, result.diagnosis) for result in results)
        if diagnosis
    ]
