"""From a log's bytes to its steps and candidate lines."""

from bot.classify.scan.hits import Hit, Scan, scan
from bot.classify.scan.matcher import Pattern, built_in, is_marked, load_built_in, marks
from bot.classify.scan.rulebook import CERTAIN_WEIGHT, PLAIN_WEIGHT, SERVICE_FAULTS, Role, Rule
from bot.classify.scan.step_log import FAR, STACK_FRAME, Row, StepLog, within
from bot.classify.scan.steps import PIPELINE_END, Step, failed_steps
from bot.classify.scan.text import ALWAYS_SHOWN, bare, pasted, shown, unstamped, without_escapes

__all__ = [
    "ALWAYS_SHOWN",
    "CERTAIN_WEIGHT",
    "FAR",
    "PIPELINE_END",
    "PLAIN_WEIGHT",
    "SERVICE_FAULTS",
    "STACK_FRAME",
    "Hit",
    "Pattern",
    "Role",
    "Row",
    "Rule",
    "Scan",
    "Step",
    "StepLog",
    "bare",
    "built_in",
    "failed_steps",
    "is_marked",
    "load_built_in",
    "marks",
    "pasted",
    "scan",
    "shown",
    "unstamped",
    "within",
    "without_escapes",
]
