"""What is settled before the scorer is asked: which faults may excuse a step at all."""

import re
from collections.abc import Iterator

from bot.classify.decide.hosts import names_outside_host, without_own_end
from bot.classify.scan import CERTAIN_WEIGHT, FAR, PLAIN_WEIGHT, SERVICE_FAULTS, Hit, Role, StepLog, is_marked, within

IN_EXPECTATION = "part of a test's expectation"
MAY_BE_OWN_BUG = "a 500 that may be the project's own"
_SAME_MESSAGE, _NEIGHBOURS = 15, 4  # lines
_UNREAL = {Role.QUOTE: "quoted", Role.STAGED: "staged by a test", Role.ASSERTION: IN_EXPECTATION}
_LABEL = re.compile(r"\[(?!ERROR|FATAL|WARN|INFO|error|warn|info)([\w -]+)\] ")


def real_faults(log: StepLog) -> list[Hit]:
    """The faults that happened and could pass, as against those that were quoted, staged or bound to happen."""
    faults = [hit for hit in log.having(Role.FAULT) if hit not in log.set_aside]
    permanent = [hit for hit in log.having(Role.ERROR) if hit.rule.weight == CERTAIN_WEIGHT]
    branch_start = _last_output_start(log) if log.step.is_branch else 0

    def objections(fault: Hit) -> Iterator[str]:
        yield from (reason for role, reason in _UNREAL.items() if is_marked(role, fault.words))
        is_service = fault.rule.category in SERVICE_FAULTS
        reach = _SAME_MESSAGE if is_service else 0
        if within(permanent, fault.line - reach, fault.line + reach):
            yield "no rerun could change it"
        if is_service and _is_retried_refusal(log, fault):
            yield "a refusal that was retried"
        if not fault.rule.is_remote:
            return
        if _is_own_service(log, fault):
            yield "one of the job's own services"
        if _may_be_own_bug(log, fault):
            yield MAY_BE_OWN_BUG
        if log.went_on_after(fault.line):
            yield "the step went on"
        if _is_other_branch(log, fault, branch_start):
            yield "in another branch"

    return [fault for fault in faults if not log.drop(fault, reason := next(objections(fault), ""), reason)]


def _is_retried_refusal(log: StepLog, fault: Hit) -> bool:
    """Clients retry a 403 or a 404 too, and then give up in the words of an outage. A throttle is no refusal."""
    if not is_marked("gave-up", fault.words):
        return False
    first, last = fault.line - _NEIGHBOURS, fault.line + _NEIGHBOURS
    is_throttled = any(hit.rule.category == "rate-limit" for hit in within(log.having(Role.FAULT), first, last))
    return not is_throttled and any(is_marked("refusal", words) for words in log.words(first, last).values())


def _is_own_service(log: StepLog, fault: Hit) -> bool:
    """A fault that names no host concerns the one that its neighbours name. For a weighty one, only faults count."""
    reach = 0 if names_outside_host([fault.words]) else _NEIGHBOURS
    is_weighty = fault.rule.weight > PLAIN_WEIGHT
    neighbours = [hit.words for hit in within(log.having(Role.FAULT), fault.line - reach, fault.line + reach)]
    neighbours += [] if is_weighty else log.words(fault.line - reach, fault.line + reach).values()
    return any(is_marked(Role.LOCAL, without_own_end(words)) for words in neighbours)


def _may_be_own_bug(log: StepLog, fault: Hit) -> bool:
    """A program answers 500 when it has a bug, and a project may deploy its own under any name."""
    if fault.rule.weight > PLAIN_WEIGHT or not is_marked("server-bug", fault.words):
        return False
    first, last = max(fault.line - _SAME_MESSAGE, log.step.first), min(fault.line + _SAME_MESSAGE, log.step.last)
    return not any(is_marked("transfer", text) for _, text in log.scan.transcript.lines(first, last))


def _last_output_start(log: StepLog) -> int:
    """Where the last run of output begins that no line of Jenkins's own interrupts."""
    last = log.tail[-2].line if len(log.tail) > 1 else 0
    return max((number for number, text in log.lines(last - FAR, last) if text.startswith("[Pipeline] ")), default=0)


def _is_other_branch(log: StepLog, fault: Hit, start: int) -> bool:
    """Jenkins mixes the output of parallel branches, and at most puts a branch's name before its lines."""
    if not log.step.is_branch:
        return False
    label = _LABEL.match(fault.text)
    return not log.step.name.endswith(f" {label[1]}") if label else fault.line < start


def is_verdict_on_code(hit: Hit) -> bool:
    """Whether it is a failed assertion, a count of failed tests or a compiler's complaint, though it names no place."""
    rule = hit.rule
    is_count = rule.is_summary and rule.category == "test"
    is_plain = rule.weight > PLAIN_WEIGHT and rule.category in ("test", "compile", "lint")
    return rule.role is Role.ERROR and (is_plain or is_count)
