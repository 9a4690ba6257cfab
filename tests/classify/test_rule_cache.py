"""Whatever happens to the cache of compiled rules costs only a rebuild."""

import os

import pytest

from bot.classify.scan import matcher
from bot.classify.scan.hits import scan
from bot.classify.scan.rulebook import read_entries

DISK_FULL = [entry for entry in read_entries() if entry["id"] == "disk-full"]
DAMAGE = {
    "a misspelt key": lambda content: content.replace(b'"id"', b'"ix"', 1),
    "a changed pattern": lambda content: content.replace(b"space left", b"spice left"),
    "a header of another shape": lambda content: b"{}" + content[content.index(b"\n") :],
    "a changed body": lambda content: content[:-100] + bytes(byte ^ 1 for byte in content[-100:]),
    "a lost end": lambda content: content[:-100],
    "nothing left": lambda content: b"",
}


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "ci-triage"


@pytest.fixture
def start(folder, monkeypatch):
    """Loads one rule as a new process would, checks that it works, and tells whether it had to be compiled."""
    matcher.load_built_in()  # or the one rule would stay in their place for later tests
    builds = []
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder.parent))
    monkeypatch.setattr(matcher, "read_entries", lambda: builds.append(1) or DISK_FULL)

    def is_rebuilt():
        builds.clear()
        hits = scan([b"No space left on device"], [matcher.built_in.__wrapped__()]).hits
        assert [hit.rule.id for hit in hits] == ["disk-full"]
        return bool(builds)

    return is_rebuilt


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_file_is_rebuilt_once(start, folder, damage):
    start()
    [file] = folder.iterdir()
    file.write_bytes(DAMAGE[damage](file.read_bytes()))
    assert [start(), start()] == [True, False]


def test_a_folder_that_cannot_be_made_costs_a_rebuild_at_each_start(start, folder):
    folder.touch()  # permissions would not stop root
    assert [start(), start()] == [True, True]


def test_so_does_having_no_home(start, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME")
    monkeypatch.delenv("HOME")
    monkeypatch.setattr(os, "getuid", lambda: 2_000_000_000)
    assert [start(), start()] == [True, True]


def test_a_save_that_fails_leaves_nothing_behind(start, folder):
    start()
    [file] = folder.iterdir()
    file.unlink()
    file.mkdir()
    assert start()
    assert list(folder.iterdir()) == [file]
