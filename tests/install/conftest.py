import asyncio
import os
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from bot.settings.app import Settings
from tests.install.commands import Running

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """An empty working folder, and none of the developer's own settings."""
    for name in (*Settings.model_fields, "settings_secret", "google_cloud_project"):
        monkeypatch.delenv(name.upper(), raising=False)
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
async def launch():
    """Starts a shell command line, in which `python` is the one that runs the tests."""
    started = []

    async def start(line, **variables):
        path = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
        environment = {"PATH": path, "HOST": "127.0.0.1", "PORT": "0", "SCAN_WORKERS": "1"} | variables
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [variables.get("PYTHONPATH"), str(ROOT)]))
        pipes = {"stdin": asyncio.subprocess.PIPE, "stdout": asyncio.subprocess.PIPE}
        process = await asyncio.create_subprocess_shell(
            f"exec {line}", env=environment, stderr=asyncio.subprocess.STDOUT, **pipes
        )
        started.append(process)
        return Running(process)

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.communicate()


@pytest.fixture
def configure(github, monkeypatch):
    """Sets this process's environment to run the App against the local GitHub, with changes."""

    def set_variables(**changes):
        for name, value in (github.environment() | changes).items():
            monkeypatch.setenv(name, value)

    return set_variables
