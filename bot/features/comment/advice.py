"""The comment's first and last lines: what happened, and what to do."""

from collections import Counter
from collections.abc import Iterator

from bot.features.comment.entry import is_unexplained_check
from bot.features.comment.references import References
from bot.features.comment.report import Cause, Report, Section
from bot.features.retest.policy import also_rerun
from bot.judge import DIAGNOSTICS, Blame, Ground
from bot.model import CONFIDENT, Job, State, Verdict
from bot.text import count, inert, joined, plural

THINGS_TO_FIX = {
    "compile": "the compile error",
    "link": "the link error",
    "test": "the failing test",
    "lint": "the lint error",
    "typecheck": "the type error",
    "dependency": "the dependency problem",
    "config": "the CI configuration",
    "docs": "the docs build",
    "coverage": "the coverage",
}
COUNTABLE = {THINGS_TO_FIX[category] for category in ("test", *DIAGNOSTICS)}
NOUNS = {
    Section.CODE: "code failure",
    Section.UNKNOWN: "unknown failure",
    Section.KNOWN: "known issue",
    Section.INFRASTRUCTURE: "infrastructure fault",
}


def headline(report: Report) -> str:
    commit, passed = f"CI on {report.pull.sha[:7]}", len(report.passed)
    if report.is_green:
        return f"✅ **{commit}: {'the one job' if passed == 1 else f'all {passed:,} jobs'} passed**"
    where = " in the merge queue" if report.causes and all(cause.is_queued for cause in report.causes) else ""
    state = "; ".join(filter(None, [", ".join(_counts(report)), f"{passed:,} passed" if passed else ""]))
    return f"### {_mark(report)} {commit}{where}: {state or 'no results yet'}"


def _mark(report: Report) -> str:
    """A cross where the change is or may be at fault."""
    sections = {cause.section for cause in report.causes} - {Section.RERUNNING}
    return "❌" if sections & {Section.CODE, Section.UNKNOWN} else "⚠️" if sections else "⏳"


def _counts(report: Report) -> Iterator[str]:
    for section in (Section.CODE, Section.UNKNOWN, Section.BASE, Section.KNOWN, Section.INFRASTRUCTURE):
        if causes := len(report.causes_in(section)):
            jobs = len(report.jobs(section))
            on_base = f"{causes:,} already failing on {inert.code(report.pull.base)}"
            what = count(causes, NOUNS[section]) if section in NOUNS else on_base
            yield f"{what} in {jobs:,} jobs" if jobs > causes else what
    others = (
        (report.jobs(Section.CANCELLED), "cancelled"),
        (report.unread, f"{plural('failure', len(report.unread))} still being read"),
        (report.jobs(Section.RERUNNING), "being rerun"),
        (report.waiting, "awaiting approval"),
        (report.running, "still running"),
    )
    yield from (f"{len(jobs):,} {state}" for jobs, state in others if jobs)


def next_step(report: Report, refer: References) -> str:
    if not report.pull.is_open or report.pull.is_merged:
        state = "merged" if report.pull.is_merged else "closed"
        if report.pull.is_merged and _own(report):
            return "Next: fix this in a new pull request, since this one is merged."
        return f"Next: nothing here, since this pull request is {state}."
    steps = [*_fixes(report, refer), *_help_needed(report)]
    # A push starts every job anew, so a retest before it would be wasted.
    will_push = bool(_own(report)) or Ground.FIXED_ON_BASE in _grounds(report)
    rerunnable = [cause for cause in report.causes if _may_pass_on_rerun(cause) and not cause.is_queued]
    if not will_push:
        steps += _reruns(report, rerunnable, refer)
        if report.waiting:
            steps.append("ask a maintainer to approve the waiting jobs")
    if any(cause.is_queued for cause in report.causes):
        requeue = "add this pull request to the merge queue again"
        steps.append(f"then {requeue}" if steps else requeue)
    if not steps:
        return f"Next: {_nothing_to_do(report)}."
    sentence = f"{', '.join(steps[:-1])}, and {steps[-1]}" if len(steps) > 1 else steps[0]
    if _is_unlinked(report) and all(job.run for cause in _own(report) for job in cause.jobs) and not report.rerun_asked:
        return f"Next: {sentence}; otherwise comment `/retest`."
    return f"Next: {sentence}; your next push reruns everything." if will_push and rerunnable else f"Next: {sentence}."


def _own(report: Report) -> list[Cause]:
    return [cause for cause in report.causes_in(Section.CODE) if cause.judgement.blame is not Blame.ELSEWHERE]


def _grounds(report: Report) -> set[Ground]:
    return {cause.judgement.ground for cause in report.causes if cause.section is not Section.RERUNNING}


def _is_unlinked(report: Report) -> bool:
    """Whether there are code failures to fix, but nothing shows that any of them is this change's."""
    judgements = [cause.judgement for cause in _own(report)]
    return bool(judgements) and all(
        judgement.blame is Blame.UNCLEAR
        and not judgement.why_futile
        and (judgement.category == "test" or judgement.confidence < CONFIDENT)
        for judgement in judgements
    )


def _is_upstream_break(cause: Cause) -> bool:
    return cause.judgement.ground is Ground.SHARED and cause.section in (Section.CODE, Section.UNKNOWN)


def _may_pass_on_rerun(cause: Cause) -> bool:
    judgement = cause.judgement
    if cause.section is Section.KNOWN:
        return judgement.is_flaky or cause.blocks_merge
    if judgement.why_futile or _is_upstream_break(cause) or cause.section is Section.RERUNNING:
        return False
    return judgement.blame is Blame.ELSEWHERE or cause.section is Section.CANCELLED


def _fixes(report: Report, refer: References) -> Iterator[str]:
    if own := _own(report):
        yield f"fix {_things_to_fix(own)}" + (" if this change is the cause" if _is_unlinked(report) else "")
    unknown = [cause for cause in report.causes_in(Section.UNKNOWN) if cause.judgement.blame is not Blame.ELSEWHERE]
    if checks := [job for cause in unknown if is_unexplained_check(cause) for job in cause.jobs]:
        yield f"see what {_few(checks, refer, 'check')} {'asks' if len(checks) == 1 else 'ask'} for"
    if jobs := [(cause, job) for cause in unknown if not is_unexplained_check(cause) for job in cause.jobs]:
        ended = "timed out" if all(cause.diagnosis.category == "timeout" for cause, _ in jobs) else "failed"
        yield f"find out why {_few([job for _, job in jobs], refer)} {ended}"


def _help_needed(report: Report) -> Iterator[str]:
    """Yield the steps that wait for somebody else."""
    grounds, base = _grounds(report), inert.code(report.pull.base)
    if Ground.NO_ACCESS in grounds:
        yield "ask a maintainer to run what needs secrets or write access"
    if Ground.UNPAID in grounds:
        yield "ask the repository's owner to settle its billing before any retest"
    if any(_is_upstream_break(cause) and not cause.is_queued for cause in report.causes):
        yield "tell a maintainer if `/retest` does not help, since other pull requests fail in the same way"
    elif any(cause.judgement.ground is Ground.DOCUMENTS_ONLY and cause.judgement.why_futile for cause in report.causes):
        yield "ask a maintainer why this fails on a change to the documentation"
    if Ground.ON_BASE in grounds:
        yield f"update this branch once {base} is fixed"
    elif Ground.FIXED_ON_BASE in grounds:
        yield f"update this branch, since {base} has been fixed"


def _things_to_fix(causes: list[Cause]) -> str:
    sizes = Counter[str]()
    for cause in causes:
        sizes[THINGS_TO_FIX.get(cause.diagnosis.category or "", "")] += max(1, len(cause.diagnosis.findings))
    if "" in sizes or len(sizes) > 3:
        return plural("the code failure", len(causes))
    return joined([plural(thing, size) if thing in COUNTABLE else thing for thing, size in sizes.items()])


def _reruns(report: Report, causes: list[Cause], refer: References) -> Iterator[str]:
    if any(cause.judgement.is_held for cause in causes):
        yield "wait for the outage to end"
    jobs = [
        (cause, job)
        for cause in causes
        if not cause.judgement.is_held
        for job in cause.jobs
        if job.id not in report.rerun_asked
    ]
    if wanted := [(cause, job) for cause, job in jobs if job.run]:
        yield _command(report, [cause for cause, _ in wanted], [job for _, job in wanted], refer)
    if elsewhere := [job for _, job in jobs if not job.run]:
        yield f"get {_few(elsewhere, refer)} rerun in the CI system, since that can't be done from here"


def _command(report: Report, causes: list[Cause], wanted: list[Job], refer: References) -> str:
    """The narrowest command that reruns `wanted`, and whatever else it would rerun."""
    failed = [each for each in report.results if each.job.state is State.FAILED and each.job.run and not each.ignored]
    sections = {cause.section for cause in causes}
    if sections == {Section.INFRASTRUCTURE}:
        command, kind = "/retest infra", ""
        covered = [each.job for each in failed if each.verdict is Verdict.INFRASTRUCTURE]
    elif all(cause.judgement.is_flaky or cause.known_issue for cause in causes):
        command, kind = "/retest flaky", "likely flaky"
        covered = [each.job for each in failed if each.is_flaky or each.known_issue]
    else:
        command, kind = "/retest", "cancelled" if sections == {Section.CANCELLED} else ""
        covered = [each.job for each in failed]
    unsaid = {job.id for job in (*wanted, *report.consequences, *report.jobs(Section.RERUNNING))}
    others = [job for job in (*covered, *also_rerun(report.results, covered)) if job.id not in unsaid]
    them = "the job" if len(wanted) == 1 else f"the {len(wanted):,} jobs"
    if kind:
        them = them.replace("job", f"{kind} job")
    return f"comment `{command}` to rerun {them}" + (f" (it also reruns {refer.jobs(others, 3)})" if others else "")


def _few(jobs: list[Job], refer: References, noun: str = "job") -> str:
    return refer.jobs(jobs) if len(jobs) <= 2 else count(len(jobs), noun)


def _nothing_to_do(report: Report) -> str:
    if not report.is_final or report.rerun_asked or not report.causes:
        return "wait for CI; this comment will follow it"
    return "nothing to fix here, since open issues cover these failures"
