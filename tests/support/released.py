"""The released versions, from this repository's history, for the upgrade test and as the benchmarks' baseline."""

import subprocess
from pathlib import Path

FIRST_RELEASE, SECOND_RELEASE = "1c959c6", "c294319"  # with the schemas 0001 and 0004


def released_source(folder, commit=FIRST_RELEASE):
    """Unpacks its package, and returns the folder for PYTHONPATH; None in a checkout without that history."""
    archive = subprocess.run(["git", "archive", commit, "bot"], cwd=Path(__file__).parents[2], capture_output=True)
    if archive.returncode:
        return None
    target = Path(folder, "released")
    target.mkdir()
    subprocess.run(["tar", "-x", "-C", target], input=archive.stdout, check=True)
    return target
