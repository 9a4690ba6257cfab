"""Scores diagnoses against labels."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from bot.model import CONFIDENT, Diagnosis
from training.data import Sample

BANDS = (0.0, 0.7, CONFIDENT, 0.9, 0.97)


def outcomes(sample: Sample, diagnosis: Diagnosis) -> Iterator[tuple[str, bool]]:
    if sample.verdict in ("code", "infrastructure", "cancelled"):
        yield sample.verdict, diagnosis.verdict == sample.verdict
    if sample.verdict == "code":
        yield "not-excused", diagnosis.verdict in ("code", "unknown")
    if sample.verdict == "infrastructure":
        yield "not-blamed", diagnosis.verdict != "code"
    is_sure = diagnosis.confidence >= CONFIDENT
    if sample.verdict == "code":
        yield "code-sure", diagnosis.verdict == "code" and is_sure
    if is_sure and {sample.verdict, diagnosis.verdict} <= {"code", "infrastructure"}:
        yield f"sure-{diagnosis.verdict}-right", diagnosis.verdict == sample.verdict
    if sample.evidence:
        yield "line", sample.is_marked(diagnosis.line)
        yield "excerpt", any(sample.is_marked(line.line) for line in diagnosis.excerpt)


def report(title: str, results: list[tuple[Sample, Diagnosis]]) -> None:
    """Prints each figure, and the share of right verdicts in each band of confidence."""
    figures, bands = defaultdict(list), defaultdict(list)
    for sample, diagnosis in results:
        for name, is_right in outcomes(sample, diagnosis):
            figures[name].append(is_right)
        if sample.verdict and diagnosis.verdict in ("code", "infrastructure"):
            band = BANDS[bisect_right(BANDS, diagnosis.confidence) - 1]
            bands[diagnosis.verdict, band].append((diagnosis.confidence, diagnosis.verdict == sample.verdict))
    print(f"{title}:", ", ".join(f"{name} {_share(rights)}" for name, rights in sorted(figures.items())))
    for (verdict, band), rows in sorted(bands.items()):
        mean = sum(confidence for confidence, _ in rows) / len(rows)
        print(f"  {verdict} from {band:.2f}: mean confidence {mean:.0%}, right {_share([right for _, right in rows])}")


def _share(rights: list[bool]) -> str:
    return f"{sum(rights)}/{len(rights)} ({sum(rights) / len(rights):.0%})"
