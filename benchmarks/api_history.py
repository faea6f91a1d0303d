"""Queries on a year of Beijing's grid, and the room that it takes.

Ours are timed over HTTP. The peer is pyarrow in this process, on a Parquet file a day that is
sorted by cell, with row groups of 256 cells. Needs 3 GB of scratch space.
"""

import tempfile
import time
from pathlib import Path

import httpx
import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from benchmarks.api_setup import real_maps, server, varied
from benchmarks.targets import at_most, report
from hazegrid.domain.region import HOUR
from hazegrid.storage.history import History
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import FolderStore

DAYS = 365
POINT_MS, YEAR_MS, HISTORY_MB = 20, 500, 1000
CHARTED = ["hour", "pm25", "low", "high", "mean", "evidence_age_hours", "measured", "stale"]


def write_plain_day(maps, first_hour, path):
    columns = {"hour": np.tile(np.arange(24) + first_hour, len(maps[0].columns["cells"]))}
    for name in maps[0].columns:
        values = np.stack([each.columns[name] for each in maps], axis=1)
        values = values.astype(np.float32) if values.dtype == float else values
        for number, column in enumerate(values.reshape(len(columns["hour"]), -1).T):
            columns[f"{name}{number or ''}"] = column
    pq.write_table(pa.table(columns), path, row_group_size=256 * 24, compression="zstd")


def write_year(region, maps, data, plain):
    save_region(store := FolderStore(data), region)
    history, seconds = History(store, region.name), np.zeros(2)
    plain.mkdir()
    for day in range(DAYS):
        hours = [varied(maps, 24 * day + hour) for hour in range(24)]
        start = time.perf_counter()
        for hour in hours:
            history.write(hour)
        middle = time.perf_counter()
        write_plain_day(hours, 24 * day, plain / f"{day:03}.parquet")
        seconds += middle - start, time.perf_counter() - middle
    return seconds


def p99_ms(query, count, region):
    random, times = np.random.default_rng(0), []
    for _ in range(count):
        cell, hour = int(random.integers(region.cells.count)), int(random.integers(24 * DAYS))
        start = time.perf_counter()
        query(cell, hour)
        times.append(time.perf_counter() - start)
    return 1000 * np.percentile(times, 99)


def megabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def time_queries(region, maps, client, plain):
    first = maps[0].metadata.time

    def ask(path, cell, **more):
        lat, lon = region.cells.centre(cell)
        place = {"lat": min(lat, region.cells.north), "lon": min(lon, region.cells.east)}
        return client.get(path, params=place | more).raise_for_status().json()

    def point(cell, hour, **more):
        return ask("/v1/estimate", cell, time=(first + hour * HOUR).isoformat(), **more)["pm25"]

    def year(cell, _):
        assert len(ask("/v1/history", cell, start=first.isoformat())["pm25"]) == 24 * DAYS

    def plain_point(cell, hour):
        wanted = (ds.field("cells") == cell) & (ds.field("hour") == hour)
        return ds.dataset(plain / f"{hour // 24:03}.parquet").to_table(filter=wanted)["pm25"][0]

    def plain_year(cell, _):
        assert len(ds.dataset(plain).to_table(CHARTED, ds.field("cells") == cell)) == 24 * DAYS

    assert np.isclose(point(7000, 5000), plain_point(7000, 5000).as_py())
    peer_point = p99_ms(plain_point, 1000, region)
    points = {
        "A point, any hour": point,
        "A point, now": lambda cell, _: ask("/v1/estimate", cell),
        "A point, now, with NowCast": lambda cell, _: ask("/v1/estimate", cell, scale="us-2024"),
    }
    for name, query in points.items():
        yield beside(f"{name}, p99", p99_ms(query, 1000, region), peer_point, POINT_MS, "ms")
    ours, peer = p99_ms(year, 200, region), p99_ms(plain_year, 20, region)
    yield beside("A cell's year, p99", ours, peer, YEAR_MS, "ms")


def beside(what, ours, peer, limit, unit):
    return at_most(what, ours, limit, unit, f"{ours / peer:.2f} × the peer's {peer:.1f}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        data, plain = Path(scratch, "data"), Path(scratch, "plain")
        region, maps = real_maps(Path(scratch))
        ours, peer = write_year(region, maps, data, plain) * 1000 / DAYS
        print(f"Writing a day: {ours:.0f} ms, {ours / peer:.2f} × the peer's {peer:.0f}")
        yield beside("History", megabytes(data), megabytes(plain), HISTORY_MB, "MB")
        with server(data) as (url, _), httpx.Client(base_url=url, trust_env=False) as client:
            yield from time_queries(region, maps, client, plain)


if __name__ == "__main__":
    report(main())
