"""Decides which failed jobs share a cause, and what sets those jobs apart from the ones that passed."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

from bot.classify.describe.signatures import Spellings
from bot.groups import grouped
from bot.judge.result import Result
from bot.model import Diagnosis, Finding, Job, Location, Verdict

SYSTEMS = {
    "Windows": re.compile(r"win(?:dows)?\d*"),
    "macOS": re.compile(r"mac(?:os)?x?\d*|osx|darwin"),
    "Linux": re.compile(r"(?:linux|ubuntu|debian|fedora|centos|alpine)[\d.]*"),
}
_MOST_WORDS = 12  # of a job's name that are tried in pairs
_MISSING_SEMICOLON = re.compile(r"expected (?:.{3} or )?.;.")
_QUOTED = re.compile(r"""['"`\u2018]([^'"`\u2019]+)['"`\u2019]""")


@dataclass(frozen=True, slots=True)
class Trait:
    """What is in the name of each of a cause's jobs, and of no job that passed."""

    words: tuple[str, ...]  # as the names have them, or one key of SYSTEMS
    is_system: bool
    is_exhaustive: bool  # no other job has it either


def by_cause(results: Sequence[Result]) -> list[list[Result]]:
    """Each group starts with the job that tells most. A job whose failed tests all fail in another joins that one."""
    groups: list[list[Result]] = []
    by_identity: dict[Hashable, list[Result]] = {}
    by_symptom: defaultdict[Hashable, list[tuple[set[Hashable], list[Result]]]] = defaultdict(list)
    for result in sorted(results, key=lambda each: (not each.job.quotable, -len(each.reading.tests))):
        identity, symptoms = _identity(result), _symptoms(result.reading)
        candidates = by_symptom[next(iter(symptoms))] if symptoms else []
        alike = (group for known, group in candidates if symptoms <= known and not _name_differs(group[0], result))
        if (group := by_identity.get(identity) or next(alike, None)) is None:
            groups.append(group := [])
            for symptom in symptoms:
                by_symptom[symptom].append((symptoms, group))
        by_identity[identity] = group
        group.append(result)
    return groups


def merged_findings(diagnoses: Iterable[Diagnosis]) -> tuple[Finding, ...]:
    """Each test once for each of its errors, and each line's diagnostics in the words of the first compiler."""
    merged, lines, known = list[Finding](), set[Hashable](), set[Hashable]()
    names, errors = Spellings(()), dict[str, list[Finding]]()
    for diagnosis in diagnoses:
        new: list[Finding] = []
        for finding in diagnosis.findings:
            place = finding.origin if finding.origin and not finding.test else finding.signature
            if (key := (place, finding.error or finding.message)) not in known:
                known.add(key)
                new.append(finding)
        diagnostics = [finding for finding in new if not finding.test]
        merged += [finding for finding in diagnostics if _line(finding.origin, finding.message) not in lines]
        lines |= {_line(finding.origin, finding.message) for finding in diagnostics} - {None}
        # One job's log may spell a name differently from another's report. The first spelling stays.
        tests = [(next(iter(names.of(finding.test)), finding.test), finding) for finding in new if finding.test]
        for name, finding in tests:
            names.add(name)
            if not any(_says_the_same(finding, earlier) for earlier in errors.setdefault(name, [])):
                errors[name].append(finding)
                merged.append(replace(finding, test=name))
    return tuple(merged)


def _says_the_same(first: Finding, second: Finding) -> bool:
    """A summary cuts a message short, and a report may put the exception's name before it."""
    shorter, longer = sorted(((each.message or "").removesuffix("...") for each in (first, second)), key=len)
    return first.error == second.error or shorter in longer


def _line(place: Location | None, message: str | None) -> Hashable:
    """GCC reports a missing semicolon at the next statement and Clang at its own, so its line is not compared."""
    if not (place and place.line):
        return None
    return *place.path.split("/")[-2:], None if _MISSING_SEMICOLON.match(message or "") else place.line


def by_message(findings: Sequence[Finding]) -> list[list[Finding]]:
    """Diagnostics keep their order, since the first often causes the rest. Of tests, the commonest message leads."""
    groups = grouped(((bool(finding.test), finding.error or finding.message), finding) for finding in findings)

    def rank(group: list[Finding]) -> tuple[bool, bool, float]:
        first = group[0]
        return not first.message, not (first.test or first.origin), 1 / len(group) if first.test else 0

    return sorted(groups.values(), key=rank)


def _identity(result: Result) -> Hashable:
    """Without a signature, only jobs that would read the same are grouped."""
    diagnosis, job = result.reading, result.job
    is_local_fault = diagnosis.verdict is Verdict.INFRASTRUCTURE and diagnosis.category in ("disk", "memory")
    if diagnosis.verdict is Verdict.CANCELLED or is_local_fault:
        return diagnosis.summary
    decisive = tuple(row.text for row in diagnosis.excerpt if row.line == diagnosis.line) if job.quotable else ()
    return diagnosis.signature or (diagnosis.summary, decisive, diagnosis.running, job.is_check and job.name)


def _symptoms(diagnosis: Diagnosis) -> set[Hashable]:
    """What one mistake has in common under different compilers, and in different shards of a test suite."""
    if diagnosis.verdict is not Verdict.CODE:
        return set()
    if diagnosis.category == "test":
        return {
            (each.error, each.origin) if each.error and each.origin else (each.signature, each.error)
            for each in diagnosis.findings
        }
    line = _line(diagnosis.location, diagnosis.findings[0].message if diagnosis.findings else None)
    return {(diagnosis.category, line)} if line else set()


def _name_differs(first: Result, second: Result) -> bool:
    """Two errors on one line are two mistakes if they are about different names."""
    if first.reading.category == "test":
        return False
    names = [
        set(_QUOTED.findall(findings[0].message or "")) if (findings := each.reading.findings) else set()
        for each in (first, second)
    ]
    return all(names) and names[0].isdisjoint(names[1])


class JobNames:
    """The words in the names of a commit's jobs, which are mostly the values of a matrix."""

    def __init__(self, jobs: Iterable[Job], passed: Iterable[Job]) -> None:
        self._passed = {job.id for job in passed}
        self._having: defaultdict[str, set[str]] = defaultdict(set)
        for job in jobs:
            for word in _words(job):
                self._having[word].add(job.id)

    def trait(self, jobs: Sequence[Job]) -> Trait | None:
        """None unless a similar job passed: that every `test` failed and `lint` did not is no news."""
        named = {word for job in jobs for word in _words(job) if not word.isdecimal()}
        if len(jobs) < 2 or all(self._having[word].isdisjoint(self._passed) for word in named):
            return None
        ids, spelled = {job.id for job in jobs}, _words(jobs[0])
        shared = [word for word in spelled if ids <= self._having[word]][:_MOST_WORDS]
        for words in (*combinations(shared, 1), *combinations([word for word in shared if word not in SYSTEMS], 2)):
            having = set.intersection(*(self._having[word] for word in words))
            if not having & self._passed:
                return Trait(tuple(spelled[word] for word in words), words[0] in SYSTEMS, having == ids)
        return None


def _words(job: Job) -> dict[str, str]:
    """From the lower case to the spelling: first the operating system, then whole values, then their parts."""
    values = re.findall(r"[^\s,()/\[\]]*\w[^\s,()/\[\]]*", job.sharded_name[:300])
    parts = [part for value in values for part in re.split(r"[-_:=]", value) if part]
    systems = {name: name for name, pattern in SYSTEMS.items() if any(pattern.fullmatch(x.lower()) for x in parts)}
    return systems | {word.lower(): word for word in values + parts}
