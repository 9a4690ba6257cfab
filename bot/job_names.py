"""Which jobs a person means by a name that they typed, or a config by a glob."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from bot.model import QUEUE_EVENT, Job

ZERO_WIDTH_SPACE = "\u200b"  # the comment has one wherever a name could be taken for a mention or a command
LIST_SEPARATOR = re.compile(r"(?:,| and )(?![^()]*\))")  # not within a matrix job's brackets


def normalized(name: str) -> str:
    return " ".join(name.replace(ZERO_WIDTH_SPACE, "").lower().split())


def spellings(job: Job) -> set[str]:
    """The job's name in each form that the comment or GitHub's page prints."""
    names = {job.name, job.sharded_name}
    names |= {f"{job.workflow} / {name}" for name in names if job.workflow}
    events = {job.event, "merge queue"} if job.event == QUEUE_EVENT else {job.event} - {""}
    return {normalized(name) for name in names | {f"{name} ({event})" for name in names for event in events}}


def jobs_named(jobs: Sequence[Job], name: str) -> list[Job]:
    """The jobs whose name contains `name`. A name that comes with its workflow or event may mean fewer."""
    containing = [job for job in jobs if name in normalized(job.name)]
    if containing or not any(mark in name for mark in "/(["):
        return containing
    exact = [job for job in jobs if name in spellings(job)]
    return exact or [job for job in jobs if any(name in spelling for spelling in spellings(job))]


def split_names(jobs: Sequence[Job], typed: str) -> list[str]:
    """`linux, mac` is two names, unless a job is called that."""
    if jobs_named(jobs, typed):
        return [typed]
    return [name for part in LIST_SEPARATOR.split(typed) if (name := part.strip())] or [typed]


def matches_glob(text: str, glob: str) -> bool:
    """Only `*` and `?` are wildcards, since the names of jobs and tests are full of brackets."""
    return fnmatchcase(text, glob.replace("[", "[[]"))


def matches_any(job: Job, globs: Iterable[str]) -> bool:
    return any(matches_glob(spelling, normalized(glob)) for glob in globs for spelling in spellings(job))


def may_have_part(job: Job, globs: Iterable[str]) -> bool:
    """Whether a glob may name a part of a matrix or a called workflow that never started, and so is listed whole."""
    workflows = ("", f"{job.workflow} / ")
    spelled = tuple(normalized(workflow + prefix) for prefix in job.part_prefixes for workflow in workflows)
    return bool(spelled) and any(normalized(glob).startswith(spelled) for glob in globs)


def has_wildcard(glob: str) -> bool:
    return "*" in glob or "?" in glob
