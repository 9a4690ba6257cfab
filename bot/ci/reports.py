"""Any check run or status that no other system recognises, judged on its own words."""

from collections.abc import Sequence
from dataclasses import replace

from bot.ci.outcome import TIMED_OUT
from bot.ci.protocol import Commit, JobOutput, System, Unavailable, Unconfirmed
from bot.github.errors import Rejected, Unreachable
from bot.github.payloads import CHECK
from bot.model import Annotation, Clues, Diagnosis, Job


class Reports(System):
    name = CHECK

    def recognises(self, commit: Commit, report: Job) -> bool:
        return True

    async def jobs(self, commit: Commit, reports: Sequence[Job]) -> list[Job]:
        latest = {job.key.lower(): job for job in sorted(reports, key=lambda job: job.report.id)}
        return [
            replace(job, id=_attempt_id(job), run=label_run(commit), is_check=bool(_words(job)))
            for job in latest.values()
        ]

    async def evidence(self, commit: Commit, job: Job) -> JobOutput:
        annotations = await commit.api.annotations(job.report)
        return JobOutput(Clues(annotations + _words(job), reason=job.clues.reason or conclusion_reason(job)))

    async def rerun(self, commit: Commit, jobs: Sequence[Job], *, whole_run: bool) -> None:
        await ask_outside_tester(commit)


def label_run(commit: Commit) -> str:
    """Name the one run of all the jobs that an outside tester reruns, if there is such a tester."""
    return "label" if commit.config.external_retest else ""


def _words(job: Job) -> tuple[Annotation, ...]:
    return tuple(Annotation(text) for text in (job.report.title, job.report.summary, job.report.text) if text)


def conclusion_reason(job: Job) -> Diagnosis | None:
    return TIMED_OUT if job.report.conclusion == "timed_out" else None


async def ask_outside_tester(commit: Commit) -> None:
    assert commit.pull
    try:
        await commit.api.add_label(commit.pull.number, commit.config.retest_label)
    except Rejected as error:
        raise Unavailable("GitHub refused the retest label", temporary=False) from error
    except Unreachable as error:
        raise Unconfirmed from error


def _attempt_id(report: Job) -> str:
    """An App may run its check again under the same id."""
    return f"{report.id}@{report.finished.timestamp():.0f}" if report.finished else report.id
