"""Weighs each failure of a pull request's commit against the repository's past."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from bot.features.retest.policy import Plan, Restraint, Situation
from bot.history.policy import base, reruns
from bot.history.policy.flaky import earlier_flakes, judge_flaky
from bot.history.policy.machines import Sickness, is_timeout
from bot.history.policy.outages import LOOKBACK, Outage
from bot.history.records import CUT_SHORT, Attribution, Failure, Flake, Identity, Origin, Pass, failure_of, identity
from bot.model import CONFIDENT, Result, Sentence, State, Verdict

JUDGED = (Verdict.CODE, Verdict.INFRASTRUCTURE, Verdict.UNKNOWN)
ENDED_BY_RERUN = (None, Attribution.IN_OUTAGE, Attribution.HELD)  # the others still explain a replaced failure


@dataclass(frozen=True)
class History:
    """The part of a repository's past that bears on one commit. Every list is oldest first."""

    now: datetime
    own: Sequence[Failure] = ()  # this pull request's
    base: Mapping[Identity, Sequence[Failure]] = field(default_factory=dict)
    red_since: Mapping[Identity, datetime] = field(default_factory=dict)  # the jobs that keep failing on the base
    flakes: Mapping[str, Sequence[Flake]] = field(default_factory=dict)  # by finding
    faults: Mapping[str, Sequence[Failure]] = field(default_factory=dict)  # anybody's, by signature
    unknowns: Mapping[str, Sequence[Failure]] = field(default_factory=dict)  # with a next result, by signature
    outages: Mapping[str, Outage | None] = field(default_factory=dict)  # by signature
    sicknesses: Mapping[str, Sickness | None] = field(default_factory=dict)  # by machine
    passes: Mapping[Identity, Pass | None] = field(default_factory=dict)  # the latest on another commit
    usual_seconds: Mapping[Identity, float | None] = field(default_factory=dict)
    changed_files: Sequence[str] | None = None  # None if they are not all known


@dataclass(frozen=True)
class Judgement:
    sha: str
    results: list[Result] = field(default_factory=list)
    attributions: dict[str, Attribution] = field(default_factory=dict)  # by job id
    awaited: set[Identity] = field(default_factory=set)  # jobs whose next pass elsewhere would end an excuse

    def reattribute(self, stored: Sequence[Failure], situation: Situation, plan: Plan) -> Iterator[Failure]:
        """Yields those of the commit's failures whose attribution has changed."""
        waiting = plan.restrained.get(Restraint.HELD, ())
        held = {job.id for job in waiting if job.run_finished and job.id in self.attributions}
        shown = {  # not by id, since the result that stands for a failure may be a copy
            (identity(job), job.event): Attribution.HELD if job.id in held else self.attributions.get(job.id)
            for job in (result.job for result in self.results)
            if job.state is State.FAILED and job.id not in situation.rerunning
        }
        for failure in stored:
            otherwise = Attribution.REPLACED if failure.attribution in ENDED_BY_RERUN else failure.attribution
            attribution = shown.get((failure.identity, failure.event), otherwise)
            if not failure.next_result and attribution is not failure.attribution:
                yield replace(failure, attribution=attribution)


def judge(results: Sequence[Result], origin: Origin, history: History) -> Judgement:
    return _FailureJudge(results, origin, history).judgement


def present_failures(results: Sequence[Result], origin: Origin, now: datetime) -> dict[str, Failure]:
    """Those that history can say something about, by job id."""
    failed = [each for each in results if each.verdict in JUDGED and not each.consequence]
    return {each.job.id: failure_of(each, origin, now) for each in failed}


def may_be_fault(result: Result) -> bool:
    """Whether it is put down to the change only because the change edited the step that failed."""
    found = result.diagnosis
    return found is not None and found.verdict is Verdict.CODE and found.in_doubt and not found.findings


class _FailureJudge:
    def __init__(self, results: Sequence[Result], origin: Origin, history: History) -> None:
        self._history = history
        here = [each for each in history.own if each.sha == origin.sha]
        self._first_began = min((each.began for each in here), default=history.now)
        self._namesakes = Counter(result.job.key for result in results)
        self._probes = {(each.identity, each.event) for each in here if each.probed and not each.next_result}
        self.judgement = Judgement(origin.sha)
        failures = present_failures(results, origin, history.now)
        long_red = self._long_red_notes(list(failures.values()))
        judges = dict(zip(JUDGED, (self._code, self._fault, self._unknown), strict=True))
        for result in results:
            if (failure := failures.get(result.job.id)) and result.verdict:
                result = judges[result.verdict](result, failure)
            if note := long_red.get(result.job.id):
                result = replace(result, notes=(*result.notes, note))
            self.judgement.results.append(result)

    def _code(self, result: Result, failure: Failure) -> Result:
        history = self._history
        if may_be_fault(result) and (met := reruns.witnesses(failure, history.faults.get(failure.signature or "", ()))):
            note: Sentence = ("This change edits the step that failed, but ", met[0].place, " met the same fault.")
            fault = {"category": met[0].category, "summary": met[0].summary, "confidence": CONFIDENT}
            return self._overrule(result, Attribution.AS_FAULT, note, verdict=Verdict.INFRASTRUCTURE, **fault)
        on_base = () if self._namesakes[result.job.key] > 1 else history.base.get(failure.identity, ())
        flakes = earlier_flakes(failure, history.flakes)
        comparison = base.compare(failure, self._first_began, on_base, is_flaky=bool(flakes))
        if attribution := comparison.attribution:
            self.judgement.attributions[result.job.id] = attribution
            return replace(result, on_base=True, base_fixed=attribution is Attribution.FIXED, notes=comparison.notes)
        is_flaky, notes = judge_flaky(failure, flakes, history.own, history.changed_files)
        return replace(result, flaky=is_flaky, notes=comparison.notes + notes, inherited=comparison.inherited)

    def _fault(self, result: Result, failure: Failure) -> Result:
        history, signature = self._history, failure.signature or ""
        faults, last_pass = history.faults.get(signature, ()), history.passes.get(failure.identity)
        sickness, notes = history.sicknesses.get(failure.host or ""), self._machine_notes(failure)
        if not (sickness and any(each.pull != failure.pull for each in sickness.faults)):
            if repeats := reruns.lone_repeats(failure, history.own, faults):
                if why := reruns.why_withdrawn(repeats, last_pass):
                    return self._overrule(result, Attribution.WITHDRAWN, why, verdict=Verdict.UNKNOWN, category="other")
                self.judgement.awaited.add(failure.identity)
            if streak := reruns.old_faults(failure, faults, last_pass):
                self.judgement.awaited.add(failure.identity)
                why = reruns.why_too_old(streak)
                return self._overrule(result, Attribution.PERSISTENT, why, verdict=Verdict.UNKNOWN, category="other")
        # Only now, so that an outage at another time or on other machines does not excuse it again.
        if (outage := history.outages.get(signature)) and history.now - failure.ended < LOOKBACK:
            self.judgement.attributions[result.job.id] = Attribution.IN_OUTAGE
            is_probe = (failure.identity, failure.event) in self._probes
            return replace(result, held=True, probe=is_probe, notes=(outage.note, *notes))
        return replace(result, notes=notes)

    def _unknown(self, result: Result, failure: Failure) -> Result:
        history = self._history
        earlier = history.unknowns.get(failure.signature or "", ())
        if is_timeout(failure):
            usual = history.usual_seconds.get(failure.identity)
            result = replace(result, usual_seconds=usual, notes=self._machine_notes(failure))
        if not (record := reruns.cured_by_reruns(failure, history.own, earlier)):
            return result
        if failure.category in CUT_SHORT:  # a change that hangs would look just the same
            note: Sentence = ("**Likely flaky**, so a retest may help: ", *record.sentence)
            return replace(result, flaky=True, notes=(*result.notes, note))
        fault = {"verdict": Verdict.INFRASTRUCTURE, "category": None, "confidence": record.confidence}
        return self._overrule(result, Attribution.AS_FAULT, ("Counted as a fault: ", *record.sentence), **fault)

    def _overrule(self, result: Result, attribution: Attribution, why: Sentence, **changes: Any) -> Result:
        assert result.diagnosis
        self.judgement.attributions[result.job.id] = attribution
        return replace(result, diagnosis=replace(result.diagnosis, **changes), notes=(why,))

    def _machine_notes(self, failure: Failure) -> tuple[Sentence, ...]:
        sickness = self._history.sicknesses.get(failure.host or "")
        return (sickness.note,) if sickness and failure.quotable else ()

    def _long_red_notes(self, failures: Sequence[Failure]) -> dict[str, Sentence]:
        """By job id. The jobs of one cause share a note."""
        history, by_cause = self._history, defaultdict(list)
        for failure in failures:
            since = history.red_since.get(failure.identity, history.now)
            if history.now - since > base.LONG_RED and failure.identity in history.base:
                by_cause[failure.signature or failure.job_id].append(failure)
        notes: dict[str, Sentence] = {}
        for group in by_cause.values():
            latest = {each.identity: history.base[each.identity][-1] for each in group}
            note = base.long_red_note(list(latest.values()), max(history.red_since[job] for job in latest))
            notes |= {each.job_id: note for each in group}
        return notes
