"""Scores the classifier on labelled logs, for all projects and for the third that was set aside at first.

usage: python benchmarks/classifier_accuracy.py CORPUS...

A corpus is a folder with labels.jsonl and logs/ID.log. A label has `id`, `project`, the `evidence` line ranges and,
in some corpora, a `verdict`.
"""

import hashlib
import json
import sys
from collections import defaultdict
from pathlib import Path

from bot.classify import classify
from bot.inputs.files import saved_logs


def outcomes(label, diagnosis):
    def is_marked(number):
        return any(first <= (number or 0) <= last for first, last in label["evidence"])

    wanted = label.get("verdict")
    if wanted in ("code", "infrastructure", "cancelled"):
        yield wanted, diagnosis.verdict == wanted
    if wanted == "code":
        yield "not-excused", diagnosis.verdict in ("code", "unknown")
    if wanted == "infrastructure":
        yield "not-blamed", diagnosis.verdict != "code"
    if label["evidence"]:
        yield "line", is_marked(diagnosis.line)
        yield "excerpt", any(is_marked(line.line) for line in diagnosis.excerpt)


def main():
    for corpus in map(Path, sys.argv[1:]):
        figures = defaultdict(list)
        for label in map(json.loads, (corpus / "labels.jsonl").read_text().splitlines()):
            diagnosis = next(classify(log) for _, log in saved_logs(corpus / "logs" / f"{label['id']}.log"))
            is_aside = int(hashlib.sha256(label["project"].lower().encode()).hexdigest(), 16) % 3 == 0
            for name, right in outcomes(label, diagnosis):
                for part in ("all", "set aside")[: 1 + is_aside]:
                    figures[part, name].append(right)
        for (part, name), rights in sorted(figures.items()):
            print(f"{corpus.name:12}{part:12}{name:16}{sum(rights):4}/{len(rights):<4}{sum(rights) / len(rights):5.0%}")


if __name__ == "__main__":
    main()
