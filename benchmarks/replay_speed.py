"""A replay of Salt Lake's 276 sensors with --at, against release 0.1.0's, by the wall clock.

Each has first replayed a few days, off the clock, so that its kernels are compiled.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.released import released
from benchmarks.targets import at_least, real_city, report
from tests.support.cities import read_table, write_excerpt, write_table
from tests.support.processes import HAZEGRID


def seconds(city, points, env):
    command = [*HAZEGRID, "replay", city, "--at", points, "--out", points.with_name("out.csv")]
    begun = time.monotonic()
    subprocess.run(command, env=env, check=True, capture_output=True)
    return time.monotonic() - begun


def main():
    city = real_city("salt-lake-2026")
    stations, times = read_table(city / "stations.csv")[::4], read_table(city / "readings.csv.gz")
    first, *_, third = (days := sorted({row["time"][:10] for row in times}))[:4]
    with tempfile.TemporaryDirectory() as name, released() as (_, released_env):
        points = [{"id": s["station_id"], "lat": s["lat"], "lon": s["lon"]} for s in stations]
        points = write_table(Path(name, "at.csv"), points)
        short = write_excerpt(city, Path(name, "short"), first, third)
        for env in (os.environ, released_env):
            seconds(short, points, env)
        ours, theirs = (seconds(city, points, env) for env in (os.environ, released_env))
    note = f"{ours:.1f} s against {theirs:.1f}, for {len(days)} dates"
    yield at_least("Speed over 0.1.0's", theirs / ours, 3, note=note)


if __name__ == "__main__":
    report(main())
