"""From the many forms of a link to a Jenkins build, to the one path of its API."""

import re
from urllib.parse import quote, unquote

# A matrix build's axes come before or after the number.
CLASSIC = re.compile(
    r"(?:(?:me/)?my-views/)?((?:(?:job|view)/[^/]+/)+)(?:([^/=]+=[^/]*)/)?([0-9]{1,9})(?:/([^/=]+=[^/]*))?(?:/|$)"
)
BLUE_OCEAN = re.compile(r"blue/organizations/[^/]+/([^/]+)/detail/([^/]+)/([0-9]{1,9})(?:/|$)")


def build_path(path: str) -> str | None:
    """`path` follows the server's root. The result, such as `job/a/job/b/12`, can't lead out of the jobs."""
    if found := BLUE_OCEAN.match(path):
        names, branch = unquote(found[1]).split("/"), unquote(found[2])
        # A branch's job is named by its encoded name; a plain job repeats its own.
        return path_of(names if branch == names[-1] else [*names, branch.replace("/", "%2F")], int(found[3]))
    if found := CLASSIC.match(path):
        steps = found[1].split("/")
        names = [unquote(name) for kind, name in zip(steps[::2], steps[1::2], strict=False) if kind == "job"]
        return path_of(names, int(found[3]), unquote(found[2] or found[4] or ""))
    return None


def path_of(names: list[str], number: int, axes: str = "") -> str | None:
    steps = [step for name in names for step in ("job", name)]
    if axes:
        steps.append(axes)
    if not names or any(step in ("", ".", "..") or re.search(r"[/\\]", step) for step in steps):
        return None
    return "/".join([*(quote(step, safe="=,", errors="replace") for step in steps), str(number)])


def job_path(build: str) -> str:
    """The job that starts this build: for one cell of a matrix, the whole matrix."""
    steps = build.split("/")[:-1]
    return "/".join(steps[: len(steps) // 2 * 2])


def job_names(build: str) -> list[str]:
    return [unquote(name) for name in job_path(build).split("/")[1::2]]


def axes_of(build: str) -> str:
    return unquote(build.removeprefix(job_path(build)).rpartition("/")[0].lstrip("/"))
