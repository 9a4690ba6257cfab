"""What the readers of saved documents share."""

import re
from dataclasses import replace

from bot.classify import classify
from bot.model import Clues, Diagnosis, Job, Result, State, Verdict

# The words around a comment on a copied page.
PAGE_FURNITURE = re.compile(
    r"^(?:Skip to content|Copy link|Conversation|You signed in with another tab.*|author:\t[\w-]+"
    r"|(?:@?[\w-]{1,39} ){1,2}commented(?: .{1,60})?)[ \t]*$",
    re.MULTILINE,
)
AUTHOR = re.compile(r"(?:@[\w-]+)?")
NOT_FAILED = {
    State.PASSED: Diagnosis(Verdict.PASSED, None, "Passed"),
    State.SKIPPED: Diagnosis(Verdict.PASSED, None, "Skipped, or allowed to fail"),
    State.RUNNING: Diagnosis(Verdict.UNKNOWN, "other", "Still running"),
    State.WAITING: Diagnosis(Verdict.UNKNOWN, "other", "Awaiting inspection"),
}


def judge(job: Job, clues: Clues, log: str | None = None, offset: int = 0) -> Result:
    """`offset` is the number of the document's lines before the log."""
    if job.state is not State.FAILED:
        return Result(job, replace(NOT_FAILED[job.state], host=job.host))
    found = classify(None if log is None else [log.encode(errors="replace")], clues)
    if found.verdict is Verdict.PASSED:
        found = Diagnosis(Verdict.UNKNOWN, "other", "Failed, though its output reports success")
    excerpt = tuple(replace(row, line=row.line and row.line + offset) for row in found.excerpt)
    line = found.line and found.line + offset
    return Result(job, replace(found, line=line, excerpt=excerpt, host=found.host or job.host))


def is_conversation(text: str, first_comment: int) -> bool:
    """A build log may print a tester's comment, but it neither starts with one nor has a page around it."""
    before = text[:first_comment]
    return bool(AUTHOR.fullmatch(before.strip()) or PAGE_FURNITURE.search(before))


def split_at(text: str, starts: list[int]) -> list[str]:
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]
