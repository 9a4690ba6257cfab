"""Scores the shipped classifier on the test logs, and on the logs that it was trained on.

usage: python -m benchmarks.classifier_accuracy CORPORA

CORPORA is a folder of corpora, as docs/classifier.md describes.
"""

import sys
from pathlib import Path

from bot.classify import classify
from training import data, figures


def main():
    corpora = Path(sys.argv[1])
    trained_on = list(data.real(corpora))
    for title, samples in {
        "test logs": data.real(corpora, for_testing=True),
        "training logs with verdicts": [sample for sample in trained_on if sample.verdict],
        "training logs with lines only": [sample for sample in trained_on if not sample.verdict],
    }.items():
        figures.report(title, [(sample, classify([sample.log])) for sample in samples])


if __name__ == "__main__":
    main()
