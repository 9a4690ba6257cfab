"""The rules, as read from the TOML files in rules/."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

import re2

from bot.classify.scan.text import bare, pasted, shown
from bot.model import Verdict

RULE_FILES = Path(__file__).parents[1] / "rules"
PATH = r"""(?:\b[A-Za-z]:)?[^\s:"'(>]+"""
PLAIN_WEIGHT = 5  # from here up, a line says what went wrong, and not only that something did
CERTAIN_WEIGHT = 10  # a line leaves no other reading
SERVICE_FAULTS = ("network", "registry", "rate-limit", "ci-service")  # the categories that lie beyond the machine


class Role(StrEnum):
    """What a matching line says about why the job stopped."""

    FAILURE = "failure"  # names a failed test or a diagnostic
    LISTED = "listed"  # names a failed test, if a tally confirms that tests failed
    TALLY = "tally"  # counts failed tests
    ERROR = "error"  # a mistake in the repository, which no fault brings about
    SYMPTOM = "symptom"  # a mistake in the repository, unless a fault brought it about
    FAULT = "fault"  # an infrastructure fault, if the step died of it
    ENDING = "ending"  # the CI service says why it stopped the job
    GATE = "gate"  # other jobs failed
    WRAPPER = "wrapper"  # something failed, for a reason given elsewhere
    RECOVERY = "recovery"  # the job went on, so it survived what came before
    EARLY_STOP = "early-stop"  # a tool left some of its tests or files out
    # The log's structure
    CLEAN_UP = "clean-up"
    STEP = "step"
    COMMAND = "command"
    STEP_FAILED = "step-failed"
    STEP_PASSED = "step-passed"
    PASSED = "passed"
    HOST = "host"
    WORKSPACE = "workspace"
    ARTIFACT = "artifact"
    # Marks, which are tried only on candidate lines
    QUOTE = "quote"
    ASSERTION = "assertion"
    STAGED = "staged"
    OUTPUT = "output"
    LOCAL = "local"
    CUE = "cue"  # means whatever the scorer learns that it means


CODE_ROLES = frozenset({Role.FAILURE, Role.LISTED, Role.TALLY, Role.ERROR, Role.SYMPTOM})
STEP_ROLES = (Role.CLEAN_UP, Role.STEP, Role.COMMAND, Role.STEP_FAILED, Role.STEP_PASSED)
CONTEXT_ROLES = frozenset({Role.QUOTE, Role.ASSERTION, Role.STAGED, Role.OUTPUT, Role.LOCAL, Role.CUE})


@dataclass(frozen=True, slots=True, eq=False)
class Rule:
    id: str
    role: Role
    patterns: tuple[str, ...]
    verdict: Verdict | None = None
    category: str | None = None
    summary: str = ""
    weight: int = 5  # from 1 to 10: how much a matching line tells
    story: str = "after"  # where a failure's details are: before, after or around its line, or in raw output after it
    telling: str | None = None  # picks the line of those details to show; a diagnostic counts only if it has one
    near_end: bool = False  # tried only on the last lines of a step that names no failed test or diagnostic
    hosted_only: bool = False  # counts only on a runner that the CI service hosts
    examples: tuple[str, ...] = ()
    counterexamples: tuple[str, ...] = ()
    family: str = "repository"

    @property
    def is_custom(self) -> bool:
        return self.family == "repository"

    @property
    def says_why(self) -> bool:
        """Whether a line gives a cause, and not only that something went wrong."""
        return self.role is Role.FAULT or (self.verdict is not None and self.weight >= PLAIN_WEIGHT)

    @property
    def is_specific(self) -> bool:
        """Whether it knows what a line means, and not only its form. A check's findings have only one meaning."""
        is_known = self.verdict is Verdict.INFRASTRUCTURE or self.category in ("lint", "docs")
        return self.weight > PLAIN_WEIGHT or (self.weight == PLAIN_WEIGHT and is_known)

    @property
    def is_summary(self) -> bool:
        """Whether a line only sums up mistakes that were printed before it."""
        return self.story == "before" and self.role in (Role.ERROR, Role.SYMPTOM)

    @property
    def is_remote(self) -> bool:
        """Whether it is a fault of the network or of a service behind it, which programs often survive."""
        return self.category in ("network", "registry", "rate-limit") and not self.is_custom

    def matches(self, line: str) -> bool:
        """Whether the rule matches a line that was pasted from a log."""
        text = pasted(line) if self.role in STEP_ROLES else bare(pasted(line))
        return any(re2.search(pattern.encode(), text.encode()) for pattern in self.patterns)

    def failed_examples(self) -> list[str]:
        missed = [f"the example does not match: {shown(text)}" for text in self.examples if not self.matches(text)]
        return missed + [
            f"the counterexample matches: {shown(text)}" for text in self.counterexamples if self.matches(text)
        ]


def read_entries() -> list[dict[str, Any]]:
    """Every built-in rule as plain data. A file's top-level keys are defaults, and `terms` are its shorthands."""
    import tomllib

    entries = []
    for path in sorted(RULE_FILES.glob("*.toml")):
        document = tomllib.loads(path.read_text(encoding="utf-8"))
        terms = document.pop("terms", {}) | {"line": r"(?P<line>\d+)"}
        defaults = {key: value for key, value in document.items() if not isinstance(value, dict)}
        for name in (name for name in document if name not in defaults):
            entry = defaults | document[name] | {"id": name, "family": path.stem}
            for key in ("patterns", "examples", "counterexamples"):
                entry[key] = entry[key].strip("\n").split("\n")
            entries.append(entry | {"patterns": [_expand(pattern, terms) for pattern in entry["patterns"]]})
    return entries


def rule_from(entry: dict[str, Any]) -> Rule:
    role = Role(entry["role"])
    implied = Verdict.CODE if role in CODE_ROLES else Verdict.INFRASTRUCTURE if role is Role.FAULT else None
    lists = {key: tuple(entry[key]) for key in ("patterns", "examples", "counterexamples")}
    verdict = Verdict(entry["verdict"]) if "verdict" in entry else implied
    fields: dict[str, Any] = entry | lists | {"role": role, "verdict": verdict}
    return Rule(**fields)


def _expand(pattern: str, terms: dict[str, str]) -> str:
    """Spells out `{path}`, `{path:c|h}` and the terms."""

    def path(match: re.Match[str]) -> str:
        extension = rf"\.(?:{match[1]})" if match[1] else ""
        return f"(?P<path>{PATH}{extension})"

    pattern = re.sub(r"\{path(?::([\w|]+))?\}", path, pattern)
    return re.sub(r"\{([a-z]+)\}", lambda match: terms[match[1]], pattern)
