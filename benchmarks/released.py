"""Release 0.1.0, taken from the git history, as a peer. It runs on the same libraries."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.targets import SHARED, cannot_run

RELEASE = "0b456d6"
ROOT = Path(__file__).parents[1]


@contextmanager
def released():
    """Yields the release's folder, and the environment in which Python imports from it."""
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name, "release")).mkdir()
        Path(name, "shared").symlink_to(SHARED)
        archive = ["git", "archive", "-o", folder / "code.tar", RELEASE]
        if subprocess.run(archive, cwd=ROOT, capture_output=True).returncode:
            cannot_run(f"the git history lacks commit {RELEASE}")
        subprocess.run(["tar", "-xf", "code.tar"], cwd=folder, check=True)
        (ROOT / "build").mkdir(exist_ok=True)
        (folder / "build").symlink_to(ROOT / "build")  # which has Kafka's jars
        yield folder, os.environ | {"PYTHONPATH": str(folder / "services")}


def released_benchmark(name, *arguments):
    """Runs one of the release's own benchmarks, and returns what it printed."""
    with released() as (folder, env):
        command = [sys.executable, "-m", f"benchmarks.{name}", *map(str, arguments)]
        return subprocess.run(
            command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True
        ).stdout
