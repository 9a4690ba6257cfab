"""Short logs, each after a line `=== verdict/category: what happened`."""

import re
from pathlib import Path

import pytest

from bot.classify import classify


def stories():
    for path in sorted(Path(__file__).with_name("stories").glob("*.txt")):
        _, *parts = re.split(r"(?m)^=== ([a-z]+)(?:/([a-z-]+))?: (.*)\n", path.read_text(encoding="utf-8"))
        for verdict, category, title, log in zip(*[iter(parts)] * 4, strict=True):
            yield pytest.param(log, verdict, category, id=title)


def stamped(log):
    return "".join(f"2026-01-02T03:04:05.1234567Z \x1b[31m{line}\x1b[0m\r\n" for line in log.splitlines())


@pytest.mark.parametrize(("log", "verdict", "category"), list(stories()))
def test_story(log, verdict, category):
    diagnosis = classify([log.encode()])
    assert (diagnosis.verdict, category and diagnosis.category) == (verdict, category), diagnosis.rule
    assert diagnosis.line in [line.line for line in diagnosis.excerpt]
    assert classify([stamped(log).encode()]) == diagnosis


def test_a_warning_about_one_download_does_not_excuse_another_much_later():
    lines = [
        "[WARNING] Could not transfer metadata a:b/maven-metadata.xml: Unknown host old.example.com",
        *(f"[INFO] Built gear {number}" for number in range(200)),
        "[ERROR] Could not find artifact com.example:teeth:jar:9 in central",
    ]
    assert classify(["\n".join(lines).encode()]).verdict == "code"
