"""Refits every weight that the classifier ships.

usage: python -m training CORPORA [--cross-validate]

CORPORA is a folder of corpora, as docs/classifier.md describes. --cross-validate writes nothing: it classifies each
project's logs with weights that were fitted without them, and prints the figures.
"""

import json
import os
import random
import sys
from pathlib import Path
from unittest.mock import patch

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the matrices are too small to gain from more

from bot.classify import classify
from bot.classify.decide import scorer, wording
from bot.classify.scan.hits import scan
from bot.classify.scan.matcher import built_in
from bot.classify.scan.text import pasted
from bot.model import Diagnosis
from training import data, figures
from training.fitting import FOLDS, Example, Problem, balanced, examples_of


def load(corpora: Path) -> list[Example]:
    samples = [*data.real(corpora), *data.stories()]
    samples += data.written(chatter([sample for sample in samples if sample.source == "real"]))
    return balanced([example for sample in samples for example in examples_of(sample)])


def chatter(samples: list[data.Sample]) -> list[list[str]]:
    """Runs of real lines that say nothing of a failure, to put before the written examples."""
    found, chance = [], random.Random(0)
    for sample in samples:
        rows = sample.log[:200_000].decode(errors="replace").split("\n")[: min(sample.evidence or [(0,)])[0]]
        for start in (chance.randrange(len(rows) + 1) for _ in range(3)):
            lines = [pasted(row[:300]) for row in rows[start : start + 10]]
            if len(lines) == 10 and not scan(["\n".join(lines).encode()], [built_in()]).hits:
                found.append(lines)
    return found


def cross_validated(problem: Problem, examples: list[Example]) -> list[tuple[data.Sample, Diagnosis]]:
    results = []
    for fold in range(FOLDS):
        weights, words = problem.fit(without_fold=fold)
        samples = [example.sample for example in examples if example.fold == fold and example.knows_rules]
        with (
            patch.object(scorer, "shipped", return_value=weights),
            patch.object(wording, "shipped", return_value=words),
        ):
            results += [(sample, classify([sample.log])) for sample in samples]
    return results


def write(path: Path, weights: dict[str, list[float]], digits: int) -> None:
    rounded = {name: [round(weight, digits) + 0.0 for weight in row] for name, row in sorted(weights.items())}
    rows = [f"{json.dumps(name)}: {json.dumps(row)}" for name, row in rounded.items() if any(row)]
    path.write_text("{\n" + ",\n".join(rows) + "\n}\n")
    print(f"Wrote {len(rows):,} rows to {path.name}")


def main() -> None:
    if len(sys.argv) < 2 or not Path(sys.argv[1]).is_dir():
        sys.exit(__doc__)
    examples = load(Path(sys.argv[1]))
    problem = Problem(examples)
    if "--cross-validate" in sys.argv:
        results = cross_validated(problem, examples)
        real = [(sample, diagnosis) for sample, diagnosis in results if sample.source == "real"]
        figures.report("real, with verdicts", [(sample, diagnosis) for sample, diagnosis in real if sample.verdict])
        figures.report("real, lines only", [(sample, diagnosis) for sample, diagnosis in real if not sample.verdict])
        figures.report("written", [(sample, diagnosis) for sample, diagnosis in results if sample.source == "written"])
    else:
        weights, words = problem.fit()
        write(scorer.WEIGHTS_FILE, weights, 2)
        write(wording.WEIGHTS_FILE, words, 1)


if __name__ == "__main__":
    main()
