"""Finds what failed under a Jenkins build: matrix cells, child builds and a Pipeline's parallel branches."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from bot.ci.http import Http, Refused
from bot.ci.jenkins import formats as jenkins
from bot.ci.jenkins.links import axes_of, build_path, job_names, path_of
from bot.ci.outcome import JobOutcome, Json, each
from bot.ci.protocol import Unavailable
from bot.ci.servers import Server, parse_link
from bot.model import GATE_RULE, Annotation, Clues, Diagnosis, State, Verdict

BUILD_TREE = (
    "result,building,number,builtOn,changeSet[items[commitId]],changeSets[items[commitId]],"
    "runs[url,number,result],subBuilds[url,result],"
    "actions[causes[shortDescription,userId,upstreamProject,upstreamBuild],parameters[name,value],"
    "failCount,totalCount,remoteUrls,lastBuiltRevision[SHA1,branch[name]],revision[hash,pullHash],"
    "triggeredBuilds[url,result]]"
)
MAX_DEPTH = 3
MAX_CHILDREN = 500
MAX_LINE = 1000

PREFIXES = r"(?:\[[^]]*\] |\d\d:\d\d:\d\d +|ERROR: |Also: +|hudson\.AbortException: )*+"
CHILD_ENDED = re.compile(
    rf"{PREFIXES}(?:Build (?=.* completed:))?(.+) #(\d{{1,9}}) completed(:| with status) (?:FAILURE|UNSTABLE|ABORTED)"
)
BRANCH_FAILED = re.compile(rf"{PREFIXES}Failed in branch (.+)")
MARKS = (b" completed: ", b" completed with status ", b"Failed in branch ")
CHILD_FAILED = Diagnosis(Verdict.UNKNOWN, "other", "A build that it started failed", GATE_RULE)

FailedPart = tuple[str, JobOutcome]  # with the path of its build; the outcome's id is that of a step, or empty


@dataclass
class ConsoleFacts:
    """What only a Pipeline's console tells."""

    children: set[str | None] = field(default_factory=set)  # those that failed; None for a name that is no path
    failed_by_child: bool = False  # the Pipeline did not tolerate one of them
    failed_branches: set[str] = field(default_factory=set)

    def take(self, line: str) -> None:
        if found := CHILD_ENDED.match(line):
            self.children.add(path_of([name.replace("/", "%2F") for name in found[1].split(" » ")], int(found[2])))
            self.failed_by_child |= found[3] != ":"
        elif found := BRANCH_FAILED.match(line):
            self.failed_branches.add(found[1].strip())


async def failures(
    server: Server, build: str, data: Json, seen: set[str] | None = None, depth: int = MAX_DEPTH
) -> list[FailedPart]:
    """The build and its parts that failed. Only a matrix has nothing to say beyond what its children do."""
    if jenkins.state_of(data) is not State.FAILED:
        return []
    seen = seen or {build}
    is_pipeline = str(data.get("_class")).endswith("WorkflowRun")
    console = await _read_console(server.http, build) if is_pipeline else ConsoleFacts()
    listed = {*_listed_children(server, data), *console.children}
    paths = sorted(path for path in listed if path and path not in seen)[: MAX_CHILDREN - len(seen) if depth else 0]
    seen.update(paths)
    details = await asyncio.gather(*(_optional(server.http, f"{path}/api/json", BUILD_TREE) for path in paths))
    # A pull request can print any build's name, so the child has to name its parent too.
    job, number = "/".join(job_names(build)), int(build.rpartition("/")[2])
    children = {
        path: child
        for path, child in zip(paths, details, strict=True)
        if child and (path not in console.children or jenkins.was_started_by(child, job, number))
    }
    found = [failure for child in children.items() for failure in await failures(server, *child, seen, depth - 1)]
    is_explained = bool(found) and len(children) == len(listed) and (console.failed_by_child or not console.children)
    if is_explained and data.get("runs"):
        return found
    clues, url = jenkins.clues_of(data), f"{server.settings.url}/{build}/"
    name = axes_of(build) or "/".join(name for name in job_names(build) if not jenkins.PULL_JOB.fullmatch(name))
    own = JobOutcome("", name or "build", State.FAILED, url, clues, tests=jenkins.failure_count(data)[0])
    if clues.reason:
        return [(build, own), *found]
    if is_explained and len(console.failed_branches) <= len(children):
        return [(build, replace(own, clues=replace(clues, reason=CHILD_FAILED))), *found]
    steps = await _failed_steps(server.http, build, url, len(console.failed_branches))
    if depth < MAX_DEPTH:
        steps = [replace(step, name=f"{own.name} / {step.name}") for step in steps]
    return [*((build, job) for job in steps or [own]), *found]


async def _read_console(http: Http, build: str) -> ConsoleFacts:
    facts, rest = ConsoleFacts(), b""
    try:
        async for chunk in http.stream(f"{build}/consoleText"):
            text, _, rest = (rest[:MAX_LINE] + chunk).rpartition(b"\n")
            has_news = any(mark in text for mark in MARKS)
            if has_news and len(facts.children) + len(facts.failed_branches) < MAX_CHILDREN:
                for line in text.split(b"\n"):
                    if any(mark in line for mark in MARKS):
                        facts.take(line[:MAX_LINE].decode(errors="replace"))
    except Refused:
        pass  # which is told when the console is read for the diagnosis
    return facts


async def _failed_steps(http: Http, build: str, url: str, branches: int) -> list[JobOutcome]:
    """Parallel branches mix their lines in the console, but Stage View has each step's own. Empty if it lacks any."""
    stages = each(await _optional(http, f"{build}/wfapi/describe"), "stages") if branches else []
    stopped = [stage for stage in stages if stage.get("status") in ("FAILED", "ABORTED")][:MAX_CHILDREN]
    paths = (f"{build}/execution/node/{int(stage['id'])}/wfapi/describe" for stage in stopped)
    details = await asyncio.gather(*(_optional(http, path) for path in paths))
    steps = {
        int(step["id"]): (stage, step)
        for stage, detail in zip(stopped, details, strict=True)
        for step in each(detail, "stageFlowNodes")
        if step.get("status") in ("FAILED", "ABORTED")  # the latter when another branch failed fast
    }
    if len(steps) < branches:
        return []
    return [
        JobOutcome(str(node), stage["name"], State.FAILED, f"{url}execution/node/{node}/log/", _clues(stage, step))
        for node, (stage, step) in steps.items()
        if step["status"] == "FAILED"
    ]


def _clues(stage: Json, step: Json) -> Clues:
    message = (step.get("error") or {}).get("message")
    return Clues((Annotation(message),) if message else (), stage["name"], host=stage.get("execNode") or None)


async def _optional(http: Http, path: str, tree: str | None = None) -> Any:
    """A part that depends on a plug-in or a permission."""
    try:
        return await http.json(path, {"tree": tree} if tree else None)
    except Unavailable as error:
        if error.obstacle.retries:
            raise
        return {}


def _listed_children(server: Server, build: Json) -> Iterator[str | None]:
    """The paths of the child builds that may have failed; None for one that is not on this server."""
    cells = [run for run in each(build, "runs") if run.get("number") == build.get("number")]
    for child in (*cells, *each(build, "subBuilds"), *jenkins.in_actions(build, "triggeredBuilds")):
        if child.get("result") != "SUCCESS":
            link = parse_link(child.get("url"))
            yield build_path((server.path_of(link) if link else child.get("url")) or "")
