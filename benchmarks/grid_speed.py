"""How soon a reading refreshes Beijing's grid, how that grows, and the pace of a replay.

A refresh runs from a new reading to its hour's encoded estimates, through every service but `api`,
with a forest built on 50,000 rows. It is the median of the CPU time on one thread. The replay is
timed by the wall clock, with its start-up and daily rebuilds.
"""

import resource
import tempfile
import time
from datetime import timedelta
from pathlib import Path

import numpy as np

from benchmarks.clock import in_turns
from benchmarks.commands import hazegrid
from benchmarks.targets import at_most, real_city, report
from benchmarks.trained import LAST_HOURS, beijing, play, readings_of, trained
from hazegrid.domain.region import Region
from hazegrid.messages.topics import Topic
from tests.support.cities import read_table, write_excerpt, write_table

WARM_UP_HOURS, ROUNDS = 48, 9
REPLAYED_DAYS = 60


def refresher(folder, city, region):
    """A function that sends the open hour's next reading."""
    pipeline, hours = trained(folder, city, region), city.hours[-LAST_HOURS:][:WARM_UP_HOURS]
    play(pipeline, city, hours)
    readings = readings_of(city, hours.stop)
    pipeline.send(readings=readings[ROUNDS:])
    pipeline.live, pipeline.cells = True, None
    pipeline.tick(now := region.start_of(hours.stop))
    waiting = iter(readings[:ROUNDS])

    def refresh():
        pipeline.log = {topic: [] for topic in Topic}
        pipeline.send(readings=[next(waiting)])

    def check():
        tiles = [*pipeline.tiles(now)]
        assert sum(len(tile.cells) for tile in tiles) == region.cells.count
        assert {tile.method for tile in tiles} == {"forest"}

    return refresh, check


def refreshes(scratch):
    city = beijing()
    whole = city.region
    fine = Region(**dict(whole) | {"cell_km": whole.cell_km / 10**0.5})
    works, checks = zip(
        *(refresher(scratch / str(each.cell_km), city, each) for each in (whole, fine)), strict=True
    )
    ms, fine_ms = 1000 * np.median(in_turns(ROUNDS, *works), axis=1)
    for check in checks:
        check()
    yield at_most(f"A refresh of {whole.cells.count:,} cells", ms, 150, "ms")
    note = f"{fine_ms:,.0f} ms for {fine.cells.count:,}"
    yield at_most("Ten times the cells", fine_ms / ms, 12, note=note)


def replay(scratch):
    """The year's last days, at a quarter of the stations' places. All of them report."""
    city = beijing()
    end = city.region.start_of(city.hours.stop).astimezone(city.region.zone)
    period = (f"{day:%FT%H}" for day in (end - timedelta(REPLAYED_DAYS), end))
    folder = write_excerpt(real_city(), scratch / "city", *period)
    stations = read_table(folder / "stations.csv")[::4]
    points = [{"id": s["station_id"], "lat": s["lat"], "lon": s["lon"]} for s in stations]
    at, out, begun = write_table(scratch / "at.csv", points), scratch / "out.csv", time.monotonic()
    hazegrid("replay", folder, "--at", at, "--out", out)
    seconds, cpu = time.monotonic() - begun, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    days = len(read_table(out)) / len(points) / 24
    note = f"{cpu / days:.2f} s of CPU a day, over {days:.0f} days"
    return at_most("A replay with --at", seconds / days, 1, "s a day", note)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        yield from refreshes(Path(scratch))
        yield replay(Path(scratch))


if __name__ == "__main__":
    report(main())
