"""A maintainer's correction of a verdict, which holds for that cause in the whole repository."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from bot.classify.describe.signatures import digest, gist
from bot.model import Diagnosis, Name, Result, Verdict

CATEGORY = {Verdict.CODE: "other", Verdict.INFRASTRUCTURE: "ci-service"}
VERDICT_WORDS = {Verdict.CODE: "a code failure", Verdict.INFRASTRUCTURE: "an infrastructure fault"}

# Words that any failure may print, and that so tell no cause from another.
COMMON_WORDS = re.compile(
    r"the|with|was|has|and|non|zero|process|command|script|job|step|stage|build|make|all|shell|execute|marked|tests?"
    r"|complete[d]?|finished|exit(?:ed)?|return(?:ed)?|code|status|error|errors|fail(?:ed|ure|ures)?|fatal|bin|bash"
)
COMPLAINT = re.compile(
    r"error|fail|fatal|cannot|can't|could not|unable|denied|refused|timed? ?out|lost|abort|panic|not found|no such"
    r"|unavailable|unreachable|exceed|invalid|crash|died",
    re.IGNORECASE,
)
WRAPPER = re.compile(r"\*\*\* \[|exit(?:ed with)?(?: with)? (?:code|status)|non-zero", re.IGNORECASE)
PROGRESS = re.compile(r"[+$>] |Run |\w+ing\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Correction:
    cause: str
    verdict: Verdict
    actor: str
    pull: int  # where it was asked for


def cause_line(diagnosis: Diagnosis) -> str | None:
    """The line that states the cause. None if the log ends with nothing more telling than "exit code 1"."""
    decisive = [row.text.strip() for row in diagnosis.excerpt if row.line == diagnosis.line][:1]
    if diagnosis.signature:
        return next(iter(decisive), None)
    last = [row.text.strip() for row in diagnosis.excerpt if _own_words(row.text)][-1:]
    return next(filter(_is_telling, decisive + last), None)


def cause_of(diagnosis: Diagnosis) -> str | None:
    """Equal only for failures that are wholly the same. None for a generic one."""
    if diagnosis.verdict is Verdict.CANCELLED or was_stopped(diagnosis):
        return None
    identity = diagnosis.signature or gist(cause_line(diagnosis) or "")
    findings = sorted((finding.signature, finding.error or "") for finding in diagnosis.findings)
    return digest(identity, *findings) if identity else None


def was_stopped(diagnosis: Diagnosis) -> bool:
    """It timed out or was killed, just as it would be after any change that hangs or crashes."""
    return diagnosis.verdict is Verdict.UNKNOWN and diagnosis.category in ("timeout", "killed")


def may_hide_failures(diagnosis: Diagnosis) -> bool:
    """Tests or diagnostics failed, and not all of them are listed."""
    are_listed = any(finding.test or finding.path for finding in diagnosis.findings)
    return not diagnosis.complete and (are_listed or (diagnosis.category == "test" and not diagnosis.findings))


def apply_corrections(results: Sequence[Result], corrections: Mapping[str, Correction]) -> list[Result]:
    """`corrections` is by cause."""
    return [_corrected(result, corrections) for result in results] if corrections else list(results)


def _corrected(result: Result, corrections: Mapping[str, Correction]) -> Result:
    diagnosis = result.diagnosis
    correction = corrections.get(cause_of(diagnosis) or "") if diagnosis and not result.consequence else None
    if not (diagnosis and correction):
        return result
    if correction.verdict is Verdict.INFRASTRUCTURE and may_hide_failures(diagnosis):
        return result
    verdict = correction.verdict
    note = (
        Name(correction.actor),
        f" marked this cause as {VERDICT_WORDS[verdict]}, in pull request {correction.pull}.",
    )
    if verdict is diagnosis.verdict:
        return replace(result, diagnosis=replace(diagnosis, confidence=1.0), notes=(note, *result.notes))
    summary = diagnosis.summary if diagnosis.signature else "A cause that a maintainer recognised"
    corrected = replace(diagnosis, verdict=verdict, category=CATEGORY[verdict], summary=summary, confidence=1.0)
    # What the history said was about the old verdict; and nobody has listed what else failed.
    return Result(result.job, replace(corrected, complete=False), result.provisional, notes=(note,))


def _own_words(line: str) -> set[str]:
    return {word for word in re.findall(r"[a-z]{3,}", line.lower()) if not COMMON_WORDS.fullmatch(word)}


def _is_telling(line: str) -> bool:
    if WRAPPER.search(line):
        return False
    return (
        len(_own_words(line)) >= 2
        if COMPLAINT.search(line)
        else len(_own_words(line)) >= 3 and not PROGRESS.match(line)
    )
