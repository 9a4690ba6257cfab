"""Scores the shipped classifier on labelled logs, and shows what a passing log adds where the corpus has them.

usage: python -m benchmarks.classifier_accuracy CORPUS...

A corpus is a folder with labels.jsonl and logs/ID.log. A label has `id`, `project`, the `evidence` line ranges and,
in some corpora, a `verdict`. The job's last passing log is logs/ID.passed.log.
"""

import sys
from pathlib import Path

from bot.classify import classify
from bot.model import Context
from training import data, figures


def main():
    for corpus in map(Path, sys.argv[1:]):
        logs = data.logs_in(corpus)
        samples = [data.labelled(label, logs[label["id"]]) for label in data.labels_in(corpus / "labels.jsonl")]
        figures.report(corpus.name, [(sample, classify([sample.log])) for sample in samples])
        pairs = [(sample, passed) for sample in samples if (passed := logs.get(f"{sample.id}.passed"))]
        if pairs:
            results = [(sample, classify([sample.log], context=Context(passed_log=passed))) for sample, passed in pairs]
            figures.report(f"{corpus.name}, with passing logs", results)


if __name__ == "__main__":
    main()
