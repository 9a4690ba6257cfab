"""What kind of cause a reading has, and how to tell that cause from others."""

import re
from collections.abc import Iterable

from bot.classify.describe.signatures import digest, gist
from bot.model import Diagnosis, Finding, Verdict

DIAGNOSTICS = ("compile", "link", "lint", "typecheck")
CUT_SHORT = ("timeout", "killed")  # unknown failures whose last lines say nothing of their cause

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
    return diagnosis.verdict is Verdict.UNKNOWN and diagnosis.category in CUT_SHORT


def has_listed_failures(category: str | None, findings: Iterable[Finding]) -> bool:
    """Whether tests failed, or a compiler or a linter objected."""
    return category in ("test", *DIAGNOSTICS) or any(finding.test or finding.path for finding in findings)


def may_hide_failures(diagnosis: Diagnosis) -> bool:
    """Tests or diagnostics failed, and not all of them are listed."""
    are_listed = any(finding.test or finding.path for finding in diagnosis.findings)
    return not diagnosis.complete and (are_listed or (diagnosis.category == "test" and not diagnosis.findings))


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
