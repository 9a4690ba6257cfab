"""What a run's list of jobs adds to its check runs, which lack steps and runners, and hide namesakes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from bot.ci.actions.runs import links_to_job
from bot.github import payloads
from bot.github.payloads import Json, moment, state_of
from bot.github.repository import RepositoryAPI
from bot.groups import grouped
from bot.model import Clues, Job, JobStep, State, named_machine

SYSTEM = "GitHub Actions"


@dataclass(frozen=True)
class Listing:
    latest: frozenset[int] = frozenset()  # the ids that GitHub listed for the latest attempt
    jobs: dict[int, Job] = field(default_factory=dict)
    reporters: set[int] = field(default_factory=set)  # checks that the workflow created, and that are no jobs
    passed_steps: set[str] = field(default_factory=set)

    def add(self, data: Json) -> None:
        if not (job := listed_job(data)):
            self.reporters.add(data["id"])
            return
        self.jobs[data["id"]] = job
        if job.state is State.PASSED:
            self.passed_steps.update(step["name"] for step in data.get("steps") or () if state_of(step) is State.PASSED)

    def lacks(self, check: Job) -> bool:
        """Whether it knows nothing of a check's failure."""
        listed = self.jobs.get(check.report.id)
        is_known = check.report.id in self.reporters or (listed and listed.state is State.FAILED)
        return check.state is State.FAILED and not is_known

    def hidden(self, checks: Sequence[Job]) -> list[Job]:
        """The jobs that are missing from the commit's check runs, which hold one of each name."""
        shown = {check.id for check in checks}
        return [job for key, job in self.jobs.items() if key in self.latest and job.id not in shown]

    def as_job(self, check: Job) -> Job:
        """Add what it knows to a check, whose own state may be newer."""
        listed = self.jobs.get(check.report.id, check)
        return replace(
            check,
            system=SYSTEM,
            workflow="",
            host=listed.host,
            shard=listed.shard,
            log_url=listed.log_url,
            clues=listed.clues,
        )


def listed_job(data: Json) -> Job | None:
    """Read a job of a run, or return None for a check that the workflow created."""
    job = payloads.check(data)
    if not (data.get("labels") or data.get("steps") or data.get("runner_name") or links_to_job(job)):
        return None
    host = named_machine(data.get("runner_name"))
    steps = tuple(_step(step) for step in data.get("steps") or () if _has_run(step) and job.state is State.FAILED)
    failed = next((step for step in steps if step.failed), None)
    clues = Clues(
        failed_step=failed.name if failed else None, host=host, steps=steps, skipped_steps=_skipped_steps(data)
    )
    # The page counts lines within a step, and the log does not mark where each step starts.
    log_url = f"{job.url}#step:{failed.number}:{{step_line}}" if failed and failed.number and job.url else None
    return replace(job, system=SYSTEM, host=host, log_url=log_url, clues=clues)


async def read_listing(api: RepositoryAPI, run: Json | None, checks: Sequence[Job]) -> Listing:
    jobs = await api.run_jobs(run["id"]) if run else []
    listing = Listing(frozenset(job["id"] for job in jobs))
    for job in jobs:
        listing.add(job)
    if run and len({job.name for job in listing.jobs.values()}) < len(listing.jobs):
        shards = number_namesakes(await api.run_jobs(run["id"], "all") if run.get("run_attempt", 1) > 1 else jobs)
        listing.jobs.update({key: replace(job, shard=shards.get(key, "")) for key, job in listing.jobs.items()})
    for check in filter(listing.lacks, checks):
        if found := await api.job(check.report.id):
            listing.add(found)
        else:
            listing.reporters.add(check.report.id)
    return listing


def number_namesakes(jobs: Sequence[Json]) -> Mapping[int, str]:
    """Numbers namesakes from the second on. A job that a later attempt only copied is known again by its times."""
    oldest_first = sorted(jobs, key=lambda job: (job.get("run_attempt", 1), job["id"]))
    namesakes = grouped(((job["name"], job.get("run_attempt", 1)), job) for job in oldest_first)
    places: dict[int, int] = {}
    for (name, attempt), group in namesakes.items():
        before = namesakes.get((name, attempt - 1), [])
        counts = Counter(map(trace, group))
        originals = {trace(job): places[job["id"]] for job in before if counts[trace(job)] == 1}
        free = (place for place in range(1, len(group) + 1) if place not in originals.values())
        places |= {job["id"]: originals.get(trace(job)) or next(free) for job in group}
    return {job_id: str(place) for job_id, place in places.items() if place > 1}


def trace(job: Json) -> tuple[object, ...]:
    return job.get("started_at"), job.get("completed_at"), job.get("conclusion")


def _skipped_steps(job: Json) -> tuple[str, ...] | None:
    """Those that a failure may have kept from running, less actions' clean-up. None if no step is seen to fail."""
    steps = job.get("steps") or ()
    clean_up = {f"Post {step['name']}" for step in steps}
    from_failure = list(dropwhile(lambda step: state_of(step) is not State.FAILED, steps))
    if not from_failure:
        return None
    skipped = [step["name"] for step in from_failure if not _has_run(step)]
    return tuple(name for name in skipped if name not in clean_up and not name.startswith("Post Run "))


def _has_run(step: Json) -> bool:
    return step["status"] in ("in_progress", "completed") and step.get("conclusion") != "skipped"


def _step(step: Json) -> JobStep:
    times = moment(step.get("started_at")), moment(step.get("completed_at"))
    return JobStep(step["name"], state_of(step) is State.FAILED, *times, step.get("number"))
