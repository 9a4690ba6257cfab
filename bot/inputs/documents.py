"""CI systems' reports as people save them, from an API or from a browser."""

from collections.abc import Callable
from dataclasses import replace

from bot.ci import saved_api
from bot.ci.actions import saved as saved_actions
from bot.ci.autotester import saved as saved_autotester
from bot.ci.easybuild import saved as saved_easybuild
from bot.ci.outcome import as_failure, unclear
from bot.ci.saved import SavedJob
from bot.classify import NO_CHOICES, NO_CONTEXT, classify
from bot.judge import Result
from bot.model import Context, Diagnosis, RuleChoices, State, Verdict

READERS = (saved_api.read, saved_autotester.read, saved_easybuild.read, saved_actions.read)
NOT_FAILED = {
    State.PASSED: Diagnosis(Verdict.PASSED, None, "Passed"),
    State.SKIPPED: Diagnosis(Verdict.PASSED, None, "Skipped, or allowed to fail"),
    State.RUNNING: unclear("Still running"),
    State.WAITING: unclear("Awaiting inspection"),
}


def read_document(
    text: str, choices: RuleChoices = NO_CHOICES, context_of: Callable[[str], Context] = lambda job: NO_CONTEXT
) -> list[Result] | None:
    """A result for each job, in the document's order. None if the text is no such document."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\xa0", " ")
    text = text if "\n" in text else text.replace("\r", "\n")
    jobs = next((jobs for read in READERS if (jobs := read(text))), None)
    return [_result(saved, choices, context_of(saved.job.name)) for saved in jobs] if jobs else None


def _result(saved: SavedJob, choices: RuleChoices, context: Context) -> Result:
    job, start = saved.job, saved.started_by
    found = _diagnosis(saved, choices, context) if job.state is State.FAILED else NOT_FAILED[job.state]
    summary = f"{found.summary}, {start[:1].lower()}{start[1:200]}" if start else found.summary
    return Result(job, replace(found, summary=summary, host=found.host or job.host))


def _diagnosis(saved: SavedJob, choices: RuleChoices, context: Context) -> Diagnosis:
    log = None if saved.log is None else [saved.log.encode(errors="replace")]
    found = as_failure(classify(log, saved.clues, choices, context))
    excerpt = tuple(replace(row, line=row.line and row.line + saved.offset) for row in found.excerpt)
    return replace(found, line=found.line and found.line + saved.offset, excerpt=excerpt, suspects=saved.suspects)
