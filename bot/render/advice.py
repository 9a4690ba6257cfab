"""The comment's first and last lines: what happened, and what to do."""

from collections.abc import Iterator

from bot.model import Report, Section
from bot.render import inert
from bot.triage.words import count

THINGS_TO_FIX = {
    "compile": "the compile error",
    "link": "the link error",
    "test": "the failing tests",
    "lint": "the lint errors",
    "typecheck": "the type errors",
    "dependency": "the dependency problem",
    "config": "the CI configuration",
    "docs": "the docs build",
    "coverage": "the coverage",
}


def headline(report: Report) -> str:
    sizes = {section: len(report.jobs(section)) for section in Section}
    counts = [
        (sizes[Section.CODE], count(sizes[Section.CODE], "code failure")),
        (sizes[Section.UNKNOWN], count(sizes[Section.UNKNOWN], "unknown failure")),
        (sizes[Section.BASE], f"{sizes[Section.BASE]:,} already failing on {inert.code(report.pull.base)}"),
        (sizes[Section.INFRASTRUCTURE], count(sizes[Section.INFRASTRUCTURE], "infrastructure fault")),
        (sizes[Section.CANCELLED], f"{sizes[Section.CANCELLED]:,} cancelled"),
        (len(report.unread), f"{count(len(report.unread), 'failure')} still being read"),
        (sizes[Section.RERUNNING], f"{sizes[Section.RERUNNING]:,} being rerun"),
        (len(report.waiting), f"{len(report.waiting):,} awaiting approval"),
        (len(report.running), f"{len(report.running):,} still running"),
    ]
    state = ", ".join(text for number, text in counts if number)
    if report.is_green:
        state = "the one job passed" if len(report.passed) == 1 else f"all {len(report.passed):,} jobs passed"
    return f"**CI on {report.pull.sha[:7]}: {state or 'no results yet'}**"


def next_step(report: Report) -> str:
    steps = list(_steps(report))
    return "Next: " + " ".join([steps[0][0].lower() + steps[0][1:], *steps[1:]])


def _steps(report: Report) -> Iterator[str]:
    categories = [cause.diagnosis.category for cause in report.causes if cause.section is Section.CODE]
    if len(categories) == 1:
        yield f"Fix {THINGS_TO_FIX.get(categories[0] or '', 'the code failure')}."
    elif categories:
        yield "Fix the code failures."
    if unknown := report.jobs(Section.UNKNOWN):
        yield f"Read the {'log of the unknown failure' if len(unknown) == 1 else 'logs of the unknown failures'}."
    if report.jobs(Section.BASE):
        yield f"Update this branch once {inert.code(report.pull.base)} is fixed."
    faults = report.jobs(Section.INFRASTRUCTURE)
    them = "the fault" if len(faults) == 1 else "the faults"
    if any(job.run for job in faults):
        yield f"To rerun {them} now, comment `/retest infra`."
    elif faults:
        yield f"Get {them} rerun in the CI system, since that can't be done from here."
    if cancelled := report.jobs(Section.CANCELLED):
        how = "comment `/retest`" if any(job.run for job in cancelled) else "start them in the CI system"
        yield f"To run the cancelled jobs again, {how}."
    if report.waiting:
        yield "Ask a maintainer to approve the waiting jobs."
    elif not any(cause.section is not Section.RERUNNING for cause in report.causes):
        yield "Wait for CI; this comment will follow it."
