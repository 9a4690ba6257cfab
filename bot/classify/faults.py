"""Decides which infrastructure faults lie on the path to a step's failure."""

import re
from collections.abc import Iterable

from bot.classify.evidence import FAR, Evidence, within
from bot.classify.matcher import is_marked
from bot.classify.rulebook import Role
from bot.classify.scan import Hit

NEAR = 25  # lines of substance from the end of a step
_GAVE_UP = 6  # the weight from which a fault's words are those of a tool that gave up
_PLAIN = 5  # the weight from which an error is more than a guess from its wording
_PERMANENT = 10
_HOST = re.compile(
    r"""(?:https?://(?:[^/\s@]*@)?|host=['"]|(?:host:?|lookup|resolving|EAI_AGAIN|ENOTFOUND|[Cc]onnect(?:ion)? to) ['"]?)"""
    r"((?:[a-zA-Z0-9-]{1,63}\.){1,8}[a-z]{2,24})\b"
)


def is_remote(fault: Hit) -> bool:
    """Programs and their tests survive such faults all the time, so they need more proof than a full disk."""
    return fault.rule.category in ("network", "registry", "rate-limit") and not fault.rule.is_custom


def outside_host(text: str) -> str | None:
    found = _HOST.search(text)
    return found[1] if found and not is_marked(Role.LOCAL, found[0] + "/") else None


def names_outside_host(texts: Iterable[str]) -> bool:
    return any(map(outside_host, texts))


def real_faults(evidence: Evidence) -> list[Hit]:
    """The faults that happened, as against those that were quoted, expected or staged."""
    permanent = [hit for hit in evidence.having(Role.ERROR) if hit.rule.weight >= _PERMANENT]

    def is_unreal(fault: Hit) -> bool:
        words = fault.words
        return (
            evidence.drop(fault, is_marked(Role.ASSERTION, words), "part of a test's expectation")
            or evidence.drop(fault, is_marked(Role.STAGED, words), "staged by a test")
            or evidence.drop(fault, is_remote(fault) and is_marked(Role.LOCAL, words), "one of the job's own services")
            or evidence.drop(
                fault, is_remote(fault) and within(permanent, fault.line - 15, fault.line + 15), "permanent"
            )
        )

    return [fault for fault in evidence.spoken(Role.FAULT) if not is_unreal(fault)]


def on_path(evidence: Evidence, faults: list[Hit], mistakes: list[Hit], was_stopped: bool) -> list[Hit]:
    """The faults that the step died of, in a step without failed tests or diagnostics."""
    fault_lines = {fault.line for fault in faults}
    errors = [hit for hit in mistakes if hit.role is Role.ERROR and hit.line not in fault_lines]
    plain = [hit for hit in errors if hit.rule.weight >= _PLAIN]
    needs = [hit for hit in mistakes if hit.role is Role.SYMPTOM and hit.rule.category == "dependency"]
    fetches = sorted(needs + evidence.having(Role.FETCH), key=lambda hit: hit.line)
    died_fetching = bool(fetches) and evidence.distance(fetches[-1]) <= NEAR
    last = evidence.step.last

    def objection(fault: Hit) -> str | None:
        lasts = fault.rule.category in ("disk", "memory", "license") and fault.rule.weight >= _GAVE_UP
        went_on, is_warning = evidence.went_on_after(fault), is_marked(Role.WARNING, fault.text.lstrip())
        if any(not evidence.went_on_after(error) for error in within(plain, fault.line - 60, fault.line)[-1:]):
            return "came after an error in the repository"
        if within(plain, fault.line, last):
            return "the step went on to an error in the repository"
        if lasts:
            is_superseded = went_on and within(mistakes, evidence.having(Role.RECOVERY)[-1].line, last)
            return "the step went on" if is_superseded or (went_on and is_warning) else None
        if went_on:
            return "the step went on"
        distance = evidence.distance(fault)
        if was_stopped:
            return (
                None
                if distance <= 5 or (not is_remote(fault) and distance <= NEAR)
                else "the step ran on until it was stopped"
            )
        if (
            is_warning
            and not (died_fetching and within(fetches, fault.line, last))
            and (distance > 3 or is_remote(fault))
        ):
            return "only a warning, or retried"
        if within(fetches, fault.line - 12, fault.line + 25) and died_fetching:
            return None
        later = within(mistakes, fault.line + 1, last)
        if fault.rule.weight >= _GAVE_UP:
            return (
                "far from the failure"
                if distance >= FAR and any(hit.rule.weight >= 4 for hit in later) and not died_fetching
                else None
            )
        if within(errors, fault.line, last) or any(hit.rule.category == "test" for hit in later):
            return "the step went on to another failure"
        return None if distance <= NEAR else "far from the failure"

    return [fault for fault in faults if not evidence.drop(fault, reason := objection(fault), reason or "")]
