"""What really happens in the made-up project, which the bot has to work out."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from random import Random

from bot.demo.month import diagnoses
from bot.demo.month.diagnoses import BLIPS, FLAKY_TESTS, compile_error, failed_tests
from bot.model import Diagnosis

MINUTES = {"lint": 3, "docs": 5, "build": 12, "unit": 9, "integration": 22, "package": 7}
DOWNLOADING = ("build", "integration", "package")
NIGHTLY = "sanitizers"
MACHINES = ("elm", "oak", "ash", "fir", "yew", "pine", "lime", "beech", "birch", "cedar", "larch", "maple")
SICK_MACHINE = "elm"
# Chosen so that failures are 55% real bugs, 15% a broken base, 10% flaky tests and 20% faults.
BUG_RATE = 0.2  # of commits
FLAKE_RATE = 0.04  # of integration jobs
BLIP_RATE = 0.006  # of jobs
BREAKAGES = 7  # of the base


class Truth(StrEnum):
    BUG = "real bug"
    BASE = "broken base"
    FLAKE = "flaky test"
    FAULT = "fault"
    STORY = "story"


@dataclass(frozen=True, slots=True)
class Span:
    start: datetime
    end: datetime

    def __contains__(self, moment: datetime) -> bool:
        return self.start <= moment < self.end


@dataclass(frozen=True)
class Code:
    """What is wrong with a commit, once it is merged with its base."""

    inherited: str | None  # the test that the base breaks
    bugs: dict[str, Diagnosis] = field(default_factory=dict)  # by job
    files: tuple[str, ...] = ("src/gear.cpp",)


class Project:
    def __init__(self, random: Random, start: datetime, end: datetime) -> None:
        self._random, self._start, self._end = random, start, end
        midnight = start.replace(hour=0, minute=0, second=0, microsecond=0)
        self._days = [midnight + timedelta(days=number) for number in range(1, (end - midnight).days)]
        self._weekdays = [day for day in self._days if day.weekday() < 5]
        self.outage = self._span(random.choice(self._weekdays[3:]), hours=1.5)
        self._sickness = Span(end - timedelta(days=1.5), end + timedelta(days=1))
        self._nightly_breaks = end - timedelta(days=4)
        self.breakages = {
            f"tests/test_{name}.py::test_round_trip": self._span(day, hours=3.1)
            for name, day in zip(
                ("export", "units", "parser", "mesh", "torque", "catalog", "backlash"),
                random.sample(self._weekdays, BREAKAGES),
                strict=True,
            )
        }

    def working_moment(self) -> datetime:
        random = self._random
        day = random.choice(self._weekdays if random.random() < 0.85 else self._days)
        return day + timedelta(hours=random.triangular(5, 21, 12))

    def base_at(self, moment: datetime) -> Code:
        nightly = {NIGHTLY: failed_tests("tests/test_arena.py::test_no_leak")} if moment > self._nightly_breaks else {}
        return Code(next((test for test, span in self.breakages.items() if moment in span), None), nightly)

    def change_at(self, moment: datetime, number: int) -> Code:
        """Among the bugs are those most easily mistaken for something else."""
        random, inherited = self._random, self.base_at(moment).inherited
        if random.random() > BUG_RATE:
            return Code(inherited)
        roll, new_test = random.random(), f"tests/test_gear.py::test_case_{number}"
        mended = [test for test, span in self.breakages.items() if span.end + timedelta(hours=1) < moment]
        if roll < 0.02:
            return Code(inherited, {"build": random.choice((diagnoses.DISK_FULL, diagnoses.OUT_OF_MEMORY))})
        if roll < 0.04:
            test = random.choice(FLAKY_TESTS)
            return Code(inherited, {"integration": failed_tests(test)}, (random.choice([test.split("::")[0], "a.c"]),))
        if roll < 0.06 and mended and not inherited:
            return Code(None, {"unit": failed_tests(random.choice(mended))})
        if roll < 0.16:
            line = random.choices(diagnoses.UNEXPLAINED_LINES, (5, 3, 1))[0].format(random.randrange(1, 90))
            return Code(inherited, {random.choice(list(MINUTES)): diagnoses.unexplained(line)})
        if roll < 0.45:
            return Code(inherited, {random.choice(("build", "package")): compile_error(f"sprocket{number}")})
        return Code(inherited, {"unit": failed_tests(*filter(None, (inherited, new_test)))})

    def attempt(self, code: Code, job: str, host: str, moment: datetime) -> tuple[Truth, Diagnosis] | None:
        """None for a pass."""
        random = self._random
        if moment in self.outage and job in DOWNLOADING:
            return Truth.FAULT, diagnoses.REGISTRY_DOWN
        if host == SICK_MACHINE and moment in self._sickness and random.random() < 0.95:
            return Truth.FAULT, diagnoses.DISK_FULL
        if random.random() < BLIP_RATE:
            return Truth.FAULT, random.choices(BLIPS, (6, 5, 4, 3, 1, 1))[0]
        if job in code.bugs:
            return Truth.BUG, code.bugs[job]
        if job == "unit" and code.inherited:
            return Truth.BASE, failed_tests(code.inherited)
        if job == "integration" and random.random() < FLAKE_RATE:
            return Truth.FLAKE, failed_tests(random.choices(FLAKY_TESTS, (8, 4, 2, 1))[0])
        return None

    def _span(self, day: datetime, hours: float) -> Span:
        start = day + timedelta(hours=self._random.uniform(10, 14))
        return Span(start, start + timedelta(hours=hours))
