"""How soon the demo shows a map, and how much memory a served replay takes.

    python benchmarks/footprint.py demo
    python benchmarks/footprint.py replay CITY

Each figure stands beside a peer from the same run. Exits 1 past a limit. Needs Linux or macOS.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from urllib.request import urlopen

HAZEGRID = [sys.executable, "-m", "hazegrid"]


@contextmanager
def started(*arguments, **env):
    """Yields the process, and its address once it has printed one."""
    command = [*HAZEGRID, *arguments, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | env) as run:
        try:
            line = next(line for line in run.stderr if "http://" in line)
            yield run, next(word for word in line.split() if "http://" in word).rstrip(".")
        finally:
            run.terminate()


def method_of_map(url):
    try:
        with urlopen(f"{url}/v1/grid") as answer:
            return json.load(answer)["method"]
    except OSError:
        return None


def demo():
    begun = time.monotonic()
    subprocess.run([sys.executable, "-c", "import fastapi, numba, pyarrow.parquet"], check=True)
    peer, met = time.monotonic() - begun, True
    with tempfile.TemporaryDirectory() as cache:
        for start, limit in (("first", 60), ("later", 15)):
            begun = time.monotonic()
            with started("demo", NUMBA_CACHE_DIR=cache) as (_, url):
                while not method_of_map(url):
                    time.sleep(0.1)
                filled = time.monotonic() - begun
                while method_of_map(url) != "forest":
                    time.sleep(0.1)
                print(
                    f"{start} start: a map in {filled:.1f} s (limit {limit}), {filled / peer:.1f} "
                    f"× importing its libraries; a forest in {time.monotonic() - begun:.1f} s"
                )
            met &= filled <= limit
    return met


def peak_megabytes(process):
    usage = os.wait4(process.pid, 0)[2]
    return usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e6 / 1024)


def replay(city):
    load = "import sys, glob, pandas; [*map(pandas.read_csv, glob.glob(sys.argv[1] + '/*.csv*'))]"
    peer = peak_megabytes(subprocess.Popen([sys.executable, "-c", load, city]))
    with started("replay", city, "--serve") as (run, _):
        next(line for line in run.stderr if "replay is over" in line)
        run.terminate()
        peak = peak_megabytes(run)
    print(f"{peak:.0f} MB at its peak (limit 1500), {peak / peer:.1f} × pandas holding the tables")
    return peak <= 1500


if __name__ == "__main__":
    sys.exit(not {"demo": demo, "replay": replay}[sys.argv[1]](*sys.argv[2:]))
