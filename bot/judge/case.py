"""The conditions of the table's rows. Each gives the reason for its row, or None if the row does not apply."""

import re
from dataclasses import replace

from bot.judge.causes import DIAGNOSTICS, has_listed_failures, may_hide_failures, was_stopped
from bot.judge.evidence import Evidence, Fact
from bot.model import ACCESS_RULE, BILLING_RULE, CONFIDENT, ChangeLink, Diagnosis, Location, Name, Sentence, Verdict
from bot.text import count, listed

LEAST_OPINION = 0.6  # of a language model's own confidence, below which its answer counts for nothing
SUREST_OPINION = 0.7  # below CONFIDENT, so that a model's word alone never starts a rerun

USES_DOCUMENTS = re.compile(
    r"(?i)(?<![a-z])(?:docs?|doctests?|documentation|readme|changelog|markdown\w*|spell\w*|links|md|rst|adoc)(?![a-z])"
)
VERDICT_WORDS = {Verdict.CODE: "a code failure", Verdict.INFRASTRUCTURE: "an infrastructure fault"}


class Case:
    def __init__(self, reading: Diagnosis, evidence: Evidence) -> None:
        self.reading, self.evidence = reading, evidence
        self.past, self._files = evidence.past, evidence.change.files
        self._link = reading.change_link if reading.in_doubt else None
        self.correction = evidence.correction
        if self.correction and self.correction.verdict is Verdict.INFRASTRUCTURE and may_hide_failures(reading):
            self.correction = None

    def no_access(self) -> Fact | None:
        if self.reading.rule != ACCESS_RULE or not self.evidence.change.is_fork:
            return None
        return _fact("A pull request from a fork gets no secrets and no write access. Nothing in it can mend that.")

    def added(self) -> Fact | None:
        if self._link is not ChangeLink.ADDED:
            return None
        return _fact("The log's error names something that this change added.", confidence=CONFIDENT)

    def known(self) -> Fact | None:
        issue = self.evidence.known.issue
        return _fact("The open issue ", issue, " covers it.") if issue else None

    def corrected(self) -> Fact | None:
        is_other_verdict = self.correction and self.correction.verdict is not self.reading.verdict
        return self._correction_note if is_other_verdict else None

    def edited_step(self) -> Fact | None:
        if self._link is not ChangeLink.EDITED_STEP or (self.past.others and self.past.others.is_trusted):
            return None
        return _fact("This change wrote the command that failed.", confidence=CONFIDENT)

    def unpaid(self) -> Fact | None:
        return _fact("The account has to settle its billing.") if self.reading.rule == BILLING_RULE else None

    def lone_fault(self) -> Fact | None:
        return None if self.past.machine or self.past.others else self.past.lone_fault

    def lasting_fault(self) -> Fact | None:
        return None if self.past.machine else self.past.lasting_fault

    def changed_file(self) -> Fact | None:
        if not (self._files and self.reading.verdict is Verdict.CODE):
            return None
        places = [self.reading.location]
        for finding in self.reading.findings:
            places += [finding.origin, Location(finding.path) if finding.path else None]
        if not any(self._files.find(place) for place in places if place):
            return None
        return _fact("It fails in a file that this change edits.")

    def cured(self) -> Fact | None:
        """A time-out is left out, since a change that hangs looks just the same."""
        cures, reading = self.past.cures, self.reading
        if not cures or self._why_every_time() or has_listed_failures(reading.category, reading.findings):
            return None
        # Against a specific rule for a mistake, it takes a record that would earn an automatic rerun.
        is_known_mistake = reading.verdict is Verdict.CODE and reading.confidence > CONFIDENT
        if was_stopped(reading) or (is_known_mistake and not cures.is_trusted):
            return None
        return replace(cures, text=("Counted as a fault. ", *cures.text))

    def flaky(self) -> Fact | None:
        cures = self.past.cures
        if not cures or self._why_not_flaky():
            return None
        return replace(cures, text=("**Likely flaky**, so a retest may help. ", *cures.text), confidence=None)

    def shared(self) -> Fact | None:
        others = self.past.others
        if not others or self.reading.verdict is Verdict.INFRASTRUCTURE:
            return others
        return replace(others, text=("**Probably not this change.** ", *others.text))

    def opinion(self) -> Fact | None:
        opinion, reading = self.reading.opinion, self.reading
        if not opinion or opinion.confidence < LEAST_OPINION or opinion.verdict in (Verdict.UNKNOWN, reading.verdict):
            return None
        if opinion.verdict is Verdict.INFRASTRUCTURE and (reading.findings or reading.location):
            return None
        confidence = min(opinion.confidence, SUREST_OPINION)
        return _fact("This verdict is a language model's.", confidence=confidence)

    def documents_only(self) -> Fact | None:
        reading = self.reading
        if not (self._files and (documents := self._files.documents)):
            return None
        if reading.verdict not in (Verdict.CODE, Verdict.UNKNOWN) or reading.category in ("docs", "lint", "no-log"):
            return None
        if not (reading.findings or was_stopped(reading)):  # nothing says what the job checks
            return None
        said = [self.evidence.job_name, *reading.tests, *(row.text for row in reading.excerpt)]
        if any(map(USES_DOCUMENTS.search, said)):
            return None
        edited = listed([Name(path) for path in documents], most=3)
        return _fact("**Probably not this change**, which edits only ", *edited, ".", *self._siblings_passed())

    def every_time(self) -> Fact | None:
        if self.reading.verdict is not Verdict.CODE or not (why := self._why_every_time()):
            return None
        return _fact(f"{why.capitalize()}, and nothing else is known to explain it.")

    def log_alone(self) -> Fact:
        if self.reading.verdict is Verdict.CODE and self.reading.category == "test":
            return _fact("Nothing so far links this failure to the change, or clears it.", *self._siblings_passed())
        return _fact()

    def why_retest_is_futile(self) -> str | None:
        """Return what shows that a code failure would come again."""
        if self.past.cures or self.past.others:
            return None
        if self.reading.category in DIAGNOSTICS and self.reading.confidence >= CONFIDENT:
            return "the same source gives the same errors"
        return self._why_every_time()

    def notes(self) -> list[Fact]:
        """Return the facts that are worth telling, whichever row decides."""
        past, cures = self.past, self.past.cures
        if cures and (why_not := self._why_not_flaky()):
            cures = replace(cures, text=(*cures.text, f" But {why_not}."))
        known = self.evidence.known.note
        facts = self._correction_note, known, past.on_base, past.near_base, past.machine, cures, past.long_red
        others = None if past.outage or past.machine or past.on_base else past.others
        return [fact for fact in (*facts, others) if fact]

    @property
    def _correction_note(self) -> Fact | None:
        if not (correction := self.correction):
            return None
        said = f" marked this cause as {VERDICT_WORDS[correction.verdict]}, in pull request {correction.pull}."
        return Fact("correction", (Name(correction.actor), said))

    def _why_not_flaky(self) -> str | None:
        if self.past.is_repeat:
            return "here it failed again on a rerun or a later commit"
        if self.evidence.siblings.all_fail_alike:
            return "here every job of the matrix has it"
        if self._files is None:
            return "the files that this change touches are not known" if self.reading.findings else None
        return "this change may touch its file" if any(map(self._files.may_touch, self.reading.findings)) else None

    def _why_every_time(self) -> str | None:
        if self.past.is_repeat:
            return "it has failed in the same way twice in a row"
        return "every job of the matrix fails in the same way" if self.evidence.siblings.all_fail_alike else None

    def _siblings_passed(self) -> Sentence:
        passed = self.evidence.siblings.passed
        return (f" {count(passed, 'other job')} of its matrix passed.",) if passed else ()


def _fact(*text: str | Name, confidence: float | None = None) -> Fact:
    return Fact("reason", text, confidence=confidence)
