"""What a run's list of jobs adds to its check runs, which lack steps and runners, and hide namesakes."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import dropwhile

from bot.ci.actions.runs import links_to_job
from bot.github import payloads
from bot.github.payloads import Json, moment, state_of
from bot.github.repository import RepositoryAPI
from bot.hosts import named_machine
from bot.model import Job, JobStep, State

CHECK_FIELDS = ("id", "name", "status", "conclusion", "html_url", "started_at", "completed_at")


@dataclass(frozen=True, slots=True)
class ListedJob:
    check: Job
    runner: str | None
    steps: tuple[JobStep, ...]  # of a failed job
    skipped_steps: tuple[str, ...] | None
    shard: str = ""


@dataclass(frozen=True)
class Listing:
    latest: frozenset[int] = frozenset()  # the ids that GitHub listed for the latest attempt
    jobs: dict[int, ListedJob] = field(default_factory=dict)
    reporters: set[int] = field(default_factory=set)  # checks that the workflow created, and that are no jobs
    passed_steps: set[str] = field(default_factory=set)

    def add(self, job: Json) -> None:
        if not (job.get("labels") or job.get("steps") or job.get("runner_name") or links_to_job(job)):
            self.reporters.add(job["id"])
            return
        check = payloads.check({name: job.get(name) for name in CHECK_FIELDS})
        steps = tuple(_step(step) for step in job.get("steps") or () if _has_run(step) and check.state is State.FAILED)
        self.jobs[job["id"]] = ListedJob(check, named_machine(job.get("runner_name")), steps, _skipped_steps(job))
        if check.state is State.PASSED:
            self.passed_steps.update(step["name"] for step in job.get("steps") or () if state_of(step) is State.PASSED)

    def lacks(self, check: Job) -> bool:
        """Whether it knows nothing of a check's failure."""
        listed = self.jobs.get(check.handle["id"])
        is_known = check.handle["id"] in self.reporters or (listed and listed.check.state is State.FAILED)
        return check.state is State.FAILED and not is_known

    def hidden(self, checks: Sequence[Job]) -> list[Job]:
        """The jobs that are missing from the commit's check runs, which hold one of each name."""
        shown = {check.id for check in checks}
        return [job.check for key, job in self.jobs.items() if key in self.latest and job.check.id not in shown]


async def read_listing(api: RepositoryAPI, run: Json | None, checks: Sequence[Job]) -> Listing:
    jobs = await api.run_jobs(run["id"]) if run else []
    listing = Listing(frozenset(job["id"] for job in jobs))
    for job in jobs:
        listing.add(job)
    if run and len({job.check.name for job in listing.jobs.values()}) < len(listing.jobs):
        shards = number_namesakes(await api.run_jobs(run["id"], "all") if run.get("run_attempt", 1) > 1 else jobs)
        listing.jobs.update({key: replace(job, shard=shards.get(key, "")) for key, job in listing.jobs.items()})
    for check in filter(listing.lacks, checks):
        if found := await api.job(check.handle["id"]):
            listing.add(found)
        else:
            listing.reporters.add(check.handle["id"])
    return listing


def number_namesakes(jobs: Sequence[Json]) -> Mapping[int, str]:
    """Numbers namesakes from the second on. A job that a later attempt only copied is known again by its times."""
    namesakes = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (job.get("run_attempt", 1), job["id"])):
        namesakes[job["name"], job.get("run_attempt", 1)].append(job)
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
