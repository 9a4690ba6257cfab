"""A Jenkins build, its test report and its stages, as the remote API gives them."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace
from urllib.parse import unquote

from bot.ci.outcome import ABORTED, AGENT_LOST, STOPPED_BY_HAND, SUPERSEDED, TIMED_OUT, Json, each, reported_run
from bot.ci.triggers import BuildTrigger
from bot.classify.test_runs import Outcome, merge
from bot.model import Annotation, Clues, Diagnosis, JobStep, Pull, Repository, State, TestResults, Verdict

SYSTEM = "Jenkins"
FAILING = ("FAILED", "REGRESSION")
STOPPED_STAGES = ("FAILED", "UNSTABLE", "ABORTED")

# By the end of the cause's class name.
INTERRUPTIONS = {
    "RemovedNodeCause": AGENT_LOST,
    "RemovedNodeTimeoutCause": AGENT_LOST,
    "ExceededTimeout": TIMED_OUT,
    "CancelledCause": SUPERSEDED,
    "UserInterruption": STOPPED_BY_HAND,
}
PULL_JOB = re.compile(r"PR-(\d{1,9})(?:-head|-merge)?")
PULL_REF = re.compile(r"(?:refs/pull|(?:refs/remotes/)?origin/pr)/(\d+)/(?:head|merge)")
PULL_PARAMETER = re.compile(r"(?:ghprb|github_?)?(?:pr|pull_?(?:request)?|change)_?(?:id|num|number)?", re.IGNORECASE)
REMOTE = re.compile(r"^(?:refs/heads/|refs/remotes/[^/]+/|origin\d*/|upstream/)")
NO_BRANCH = re.compile(r"detached|(?:FETCH_)?HEAD|[0-9a-f]{40}")
MARKUP = re.compile(r"""<span (?:class="timestamp"|style="display: none")>.{0,99}?</span>|<[^<>]*>""")


def state_of(build: Json) -> State:
    """A build can have a result while it still runs."""
    if build.get("building") or not build.get("result"):
        return State.RUNNING
    return State.PASSED if build["result"] == "SUCCESS" else State.FAILED


def parameters(build: Json) -> dict[str, str]:
    """Passwords and files can't be read back, and are left out."""
    values = {found["name"]: found.get("value") for found in in_actions(build, "parameters")}
    return {
        name: str(value).lower() if isinstance(value, bool) else str(value)
        for name, value in values.items()
        if isinstance(value, str | int | float)
    }


def names_change(build: Json, job_name: str, repository: Repository, sha: str, pull: Pull | None) -> bool:
    """Whether it built this commit or pull request. A number counts only beside the repository's name."""
    values, actions = parameters(build), each(build, "actions")
    revisions = [action.get(key) or {} for action in actions for key in ("lastBuiltRevision", "revision")]
    if sha in [*values.values(), *(found.get(key) for found in revisions for key in ("SHA1", "hash", "pullHash"))]:
        return True
    if pull is None:
        return False
    places = [*values.values(), *(url for action in actions for url in action.get("remoteUrls") or ())]
    is_named = pull.number in _pull_numbers(build, job_name) and any(_is_repository(url, repository) for url in places)
    return is_named or pull.url in values.values()


def trigger(build: Json, names: list[str], repository: Repository, pull: Pull, own_user: str | None) -> BuildTrigger:
    """`names` are those of its folders and job."""
    numbers = _pull_numbers(build, names[-1])
    is_named = pull.number in numbers or pull.url in parameters(build).values()
    number = pull.number if is_named else next(iter(numbers), None)
    actions = each(build, "actions")
    if len(names) > 1 and any((action.get("revision") or {}).get("hash") == pull.sha for action in actions):
        return BuildTrigger(number, unquote(names[-1]))  # a multibranch project, where any build is its branch's next
    checkouts = (
        action["lastBuiltRevision"]
        for action in actions
        if (action.get("lastBuiltRevision") or {}).get("SHA1") == pull.sha
        and any(_is_repository(url, repository) for url in action.get("remoteUrls") or [repository.name])
    )
    refs = (REMOTE.sub("", branch.get("name") or "") for checkout in checkouts for branch in each(checkout, "branch"))
    branches = [ref for ref in refs if not NO_BRANCH.fullmatch(ref)]
    causes = _causes(build, of_interruption=False)
    kinds = set(map(_kind, causes))
    # A script that starts a build for a change has a user too, but says what to build.
    is_told = not {pull.sha, pull.branch}.isdisjoint(parameters(build).values())
    is_manual = not is_told and any(cause.get("userId") not in (None, own_user) for cause in causes)
    by_change = bool(kinds & {"RebuildCause", "ReplayCause"}) or not (is_manual or "TimerTriggerCause" in kinds)
    return BuildTrigger(number, pull.branch if pull.branch in branches else next(iter(branches), None), by_change)


def was_started_by(build: Json, job: str, number: int) -> bool:
    causes = in_actions(build, "causes")
    return any((cause.get("upstreamProject"), cause.get("upstreamBuild")) == (job, number) for cause in causes)


def clues_of(build: Json) -> Clues:
    reason = _test_failure(build) or _interruption(build)
    return Clues(host=build.get("builtOn") or None, reason=reason and replace(reason, suspects=suspects(build)))


def with_stages(clues: Clues, description: Json) -> Clues:
    """Once a stage has failed, Jenkins marks the skipped ones as failed too, so only the first counts."""
    stages = each(description, "stages")
    stopped = (stage for status in STOPPED_STAGES for stage in stages if stage.get("status") == status)
    if (stage := next(stopped, None)) is None:
        return clues
    message = (stage.get("error") or {}).get("message")
    return replace(
        clues,
        annotations=(Annotation(message),) if message else (),
        failed_step=stage.get("name"),
        host=clues.host or stage.get("execNode") or None,
        steps=tuple(JobStep(found.get("name") or "", found.get("status") in STOPPED_STAGES) for found in stages),
    )


def test_results(report: Json, counted: int) -> TestResults:
    """`counted` is the build's own count of failed runs."""
    reports = [report, *(child.get("result") or {} for child in each(report, "childReports"))]
    suites = [suite for part in reports for suite in each(part, "suites")]
    runs = [
        reported_run(
            case.get("className"),
            case.get("name"),
            has_failed=case.get("status") in FAILING,
            suite=index,
            message=case.get("errorDetails"),
            details=case.get("errorStackTrace"),
        )
        for index, suite in enumerate(suites)
        for case in each(suite, "cases")
        if case.get("status") != "SKIPPED"
    ]
    return merge(runs, are_all=sum(run.outcome is Outcome.FAILED for run in runs) >= counted)


def step_log(answer: Json) -> str:
    """Stage View gives the end of a step's output, as HTML."""
    return html.unescape(MARKUP.sub("", answer.get("text") or ""))


def failure_count(build: Json) -> tuple[int, int]:
    """How many tests failed, and of how many."""
    counted = (action for action in each(build, "actions") if action.get("failCount"))
    return next(((int(action["failCount"]), int(action.get("totalCount") or 0)) for action in counted), (0, 0))


def suspects(build: Json) -> tuple[str, ...]:
    change_sets = [*each(build, "changeSets"), build.get("changeSet") or {}]
    commits = (item.get("commitId") for changes in change_sets for item in each(changes, "items"))
    return tuple(dict.fromkeys(str(commit) for commit in commits if commit))


def started_by(build: Json) -> str | None:
    return next((cause.get("shortDescription") for cause in _causes(build, of_interruption=False)), None)


def in_actions(build: Json, key: str) -> Iterator[Json]:
    return (item for action in each(build, "actions") for item in each(action, key))


def _test_failure(build: Json) -> Diagnosis | None:
    failed, total = failure_count(build)
    summary = f"{failed:,} of {total:,} tests failed" if total else f"{failed:,} of its tests failed"
    return Diagnosis(Verdict.CODE, "test", summary, "jenkins-test-report", complete=False) if failed else None


def _interruption(build: Json) -> Diagnosis | None:
    """A build that went on to fail has caught its interruption, unless that took its agent away."""
    kinds = set(map(_kind, _causes(build, of_interruption=True)))
    reason = next((reason for kind, reason in INTERRUPTIONS.items() if kind in kinds), None)
    if build.get("result") in ("ABORTED", "NOT_BUILT"):
        return reason or ABORTED
    return reason if reason is AGENT_LOST else None


def _causes(build: Json, *, of_interruption: bool) -> list[Json]:
    return [
        cause
        for action in each(build, "actions")
        if str(action.get("_class")).endswith("InterruptedBuildAction") == of_interruption
        for cause in each(action, "causes")
    ]


def _kind(cause: Json) -> str:
    return str(cause.get("_class")).replace("$", ".").rpartition(".")[2]


def _pull_numbers(build: Json, job_name: str) -> list[int]:
    values = parameters(build)
    numbers = [value for name, value in values.items() if PULL_PARAMETER.fullmatch(name)]
    numbers += [
        found[1] for found in (PULL_JOB.fullmatch(job_name), *map(PULL_REF.fullmatch, values.values())) if found
    ]
    return [int(number) for number in numbers if re.fullmatch("[1-9][0-9]{0,8}", number)]


def _is_repository(url: str, repository: Repository) -> bool:
    return bool(re.search(rf"(?:^|[/:]){re.escape(repository.name)}(?:\.git|/)?$", url, re.IGNORECASE))
