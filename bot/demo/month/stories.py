"""Five stories in which one log alone blames the wrong person. Their logs go through the real classifier."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache

from bot.classify import classify
from bot.model import Diagnosis

DOCUMENTS = ("docs/install.md",)
SYSTEMS = ("ubuntu", "macos", "windows")


class Story(StrEnum):
    FULL_DISK = "a runner's disk is full"
    UPSTREAM_BREAK = "a dependency breaks"
    FORKS_FLAKE = "a test flakes on forks"
    QUEUE_FLAKE = "a test flakes in the merge queue"
    UNFAMILIAR_FAULT = "an unfamiliar fault"


@dataclass(frozen=True)
class Attempt:
    log: str | None = None  # None for a pass
    host: str | None = None

    @property
    def diagnosis(self) -> Diagnosis | None:
        return _read(self.log) if self.log else None


@dataclass(frozen=True)
class Scene:
    """One pull request's part in a story. Its author reruns a job for as long as it has attempts left."""

    story: Story
    minute: int  # of the story
    attempts: Mapping[str, Sequence[Attempt]]  # by job
    files: tuple[str, ...] = ("src/gear.cpp",)
    is_fork: bool = False
    is_queued: bool = False


def _log(command: str, output: str) -> str:
    lines = [f"##[group]Run {command}", command, "##[endgroup]", *output.strip().split("\n")]
    return "".join(
        f"2026-04-01T09:00:00.0000000Z {line}\n" for line in [*lines, "##[error]Process completed with exit code 1."]
    )


def _pytest(test: str, error: str) -> str:
    path, _, name = test.partition("::")
    return _log(
        "pytest",
        f"""
collected 214 items
=================================== FAILURES ===================================
{f" {name} ":_^80}
E       {error}
{path}:48: {error.partition(":")[0]}
=========================== short test summary info ============================
FAILED {test} - {error}
======================== 1 failed, 213 passed in 41.07s ========================""",
    )


NO_SPACE = _log(
    "cmake --build build",
    """
[ 62%] Building CUDA object src/CMakeFiles/kernels.dir/mesh.cu.o
src/mesh.cu:212:1: fatal error: error writing to /tmp/cc3kQz1x.s: No space left on device
compilation terminated.
gmake[2]: *** [src/CMakeFiles/kernels.dir/build.make:91: src/CMakeFiles/kernels.dir/mesh.cu.o] Error 1""",
)
NEW_RELEASE = _pytest("tests/test_plot.py::test_axes", "AttributeError: module 'chartkit' has no attribute 'subplots'")
FILE_IN_USE = _pytest("tests/test_spool.py::test_cleanup", "AssertionError: assert ['spool.lock'] == []")
LOST_ORDER = _pytest(
    "tests/test_events.py::test_order", "AssertionError: assert ['stop', 'start'] == ['start', 'stop']"
)
LEASE_ENDED = _log(
    "rigctl run smoke",
    """
rigctl 4.2.0: reserving a test rig
rigctl: rig 7 reserved, flashing the image
Error: the coordinator took back lease 4471 before the run was over""",
)


def scenes() -> Iterator[Scene]:
    passes = Attempt()
    for number in range(8):
        full, well = Attempt(NO_SPACE, "gpu-1"), Attempt(host="gpu-2")
        yield Scene(Story.FULL_DISK, 40 * number, {"kernels": [well]})
        yield Scene(Story.FULL_DISK, 40 * number + 5, {"kernels": [full, full]})
    for number in range(5):
        yield Scene(Story.UPSTREAM_BREAK, 6 * number, {"plots": [Attempt(NEW_RELEASE)]}, DOCUMENTS)
    for number, files in enumerate((DOCUMENTS, ("src/gear.cpp",), ("src/shaft.cpp",))):
        matrix = {f"spool ({system})": [passes] for system in SYSTEMS} | {
            "spool (windows)": [Attempt(FILE_IN_USE), passes]
        }
        yield Scene(Story.FORKS_FLAKE, 180 * number, matrix, files, is_fork=True)
    for number in range(4):
        yield Scene(Story.QUEUE_FLAKE, 180 * number, {"events": [Attempt(LOST_ORDER), passes]}, is_queued=True)
    for number in range(2):
        yield Scene(Story.UNFAMILIAR_FAULT, 180 * number, {"smoke": [Attempt(LEASE_ENDED), passes]})


@cache
def _read(log: str) -> Diagnosis:
    return classify([log.encode()])
