"""`ci-triage classify`."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import asdict, replace
from typing import Any, BinaryIO

import click

from bot.classify.diffs import changed_paths
from bot.cli.rules import config_option, read_choices
from bot.cli.terminal import reason_of, render
from bot.inputs.archives import UnreadableError
from bot.inputs.batch import BatchOptions, Classified, SavedReport, read_files, with_reports
from bot.inputs.files import files_in, saved_logs
from bot.judge import Change, ChangedFiles, Evidence, as_judged, judge
from bot.text import printable

MAX_CONTEXT_BYTES = 32 * 2**20
_FILES_FOR_PROGRESS = 10


def _whole(path: str) -> dict[str | None, bytes]:
    """The text of each job in a file, however it was saved."""
    logs, room = dict[str | None, bytearray](), MAX_CONTEXT_BYTES
    try:
        for job, chunks in saved_logs(path):
            for chunk in chunks:
                if (room := room - len(chunk)) < 0:
                    raise UnreadableError(f"is larger than the limit of {MAX_CONTEXT_BYTES // 2**20} MiB")
                logs.setdefault(job, bytearray()).extend(chunk)
    except UnreadableError as error:
        raise ValueError(printable(f"{path}: {error}")) from None
    return {job: bytes(log) for job, log in logs.items()}


def _diff(path: str) -> str:
    text = b"".join(_whole(path).values()).decode("utf-8-sig", "replace").replace("\r\n", "\n")
    text = re.sub(r"\x1b\[[0-9;]*m", "", text)
    if text.strip() and not re.search(r"(?m)^(?:diff |@@ -\d)", text):
        raise ValueError(printable(f"{path}: is not a unified diff, such as `git diff main...` prints"))
    return text


@click.command("classify")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object a line, for each job.")
@click.option("--explain", "explains", is_flag=True, help="Show the reason for each verdict, and what was set aside.")
@click.option("--passed", type=_whole, metavar="FILE", help="The job's last passing log.")
@click.option("--diff", type=_diff, metavar="FILE", help="The change, as a unified diff.")
@config_option
def command(
    *,
    paths: tuple[str, ...],
    as_json: bool,
    explains: bool,
    passed: dict[str | None, bytes] | None,
    diff: str | None,
    config: BinaryIO | None,
) -> None:
    """Say why saved CI jobs failed.

    PATH is a log, a JUnit or TRX report, a saved CI report, an archive or a folder of those, or - for standard input.
    Test reports beside one log count as that job's. With LLM_URL set, a language model reads what stays in doubt.
    Exits with 1 if an input could not be read, whatever the verdicts.
    """
    options = BatchOptions(read_choices(config), explains, diff or "", passed or {})
    evidence = Evidence(change=Change(ChangedFiles(changed_paths(diff)) if diff else None))
    found = {path: files_in(path) for path in paths}
    files = [file for path in paths for file in found[path]]
    problems = [f"{path}: the folder holds no files" for path in found if not found[path]]
    shows_progress = len(files) >= _FILES_FOR_PROGRESS and sys.stderr.isatty() and not (as_json and sys.stdout.isatty())
    results = with_reports(_readable(files, options, problems, shows_progress), options.choices)
    if os.environ.get("LLM_URL"):  # importing the settings takes as long as classifying a small log
        results = _with_second_opinions(results, options)
    results = (_judged(result, evidence) for result in results)
    if as_json:
        for result in results:
            click.echo(json.dumps(_as_json(result)))
    elif text := render(list(results)):
        click.echo(text.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
    for problem in problems:
        click.echo(f"Error: {printable(problem)}", err=True)
    sys.exit(1 if problems else 0)


def _readable(
    files: list[str], options: BatchOptions, problems: list[str], shows_progress: bool
) -> Iterator[Classified | SavedReport]:
    read = read_files(files, options)
    bar = click.progressbar(read, len(files), file=sys.stderr, show_pos=True) if shows_progress else nullcontext(read)
    with bar as progress:
        for outcome in (outcome for outcomes in progress for outcome in outcomes):
            if isinstance(outcome, UnreadableError):
                problems.append(str(outcome))
            else:
                yield outcome


def _with_second_opinions(results: Iterable[Classified], options: BatchOptions) -> Iterator[Classified]:
    import asyncio

    from bot.github.client import new_session
    from bot.llm.opinion import SecondOpinion
    from bot.settings.llm import LlmSettings

    settings = LlmSettings.from_environment()  # a `.env` here could be a stranger's

    async def considered(results: list[Classified]) -> list[Classified]:
        async with new_session() as session:
            model = SecondOpinion(session, settings)
            # One at a time: a local server would queue the others until their time ran out.
            return [
                replace(each, diagnosis=await model.consider(each.diagnosis, options.context(each.job)))
                for each in results
            ]

    return iter(asyncio.run(considered(list(results))))


def _judged(result: Classified, evidence: Evidence) -> Classified:
    judgement = judge(result.diagnosis, replace(evidence, job_name=result.job or ""))
    return replace(result, diagnosis=as_judged(result.diagnosis, judgement), judgement=judgement)


def _as_json(result: Classified) -> dict[str, Any]:
    diagnosis, judgement = result.diagnosis, result.judgement
    shown = {
        "source": result.source,
        "job": result.job,
        "round": result.round,
        "verdict": diagnosis.verdict,
        "confidence": round(diagnosis.confidence, 3),
        "opinion": diagnosis.opinion and diagnosis.opinion.reason,
        "category": diagnosis.category,
        "rule": diagnosis.rule,
        "summary": diagnosis.summary,
        "host": diagnosis.host,
        "line": diagnosis.line,
        "excerpt": [{"line": line.line, "text": line.text} for line in diagnosis.excerpt],
        "location": diagnosis.location and {"path": diagnosis.location.path, "line": diagnosis.location.line},
        "signature": diagnosis.signature,
        "tests": diagnosis.tests,
        "test_messages": {each.test: each.message for each in diagnosis.findings if each.test and each.message},
        "flaky_tests": diagnosis.flaky_tests,
        "suspects": diagnosis.suspects,
    }
    if result.explanation and judgement:
        judged = {"row": judgement.ground, "whose": judgement.blame, "reason": reason_of(judgement)}
        shown["explanation"] = asdict(result.explanation) | judged
    return shown
