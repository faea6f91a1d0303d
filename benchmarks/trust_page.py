"""Whether the trust page's error is that of `hazegrid evaluate map`, for the same days.

Arguments: [CITY]

The page holds each reference out as the map runs. The evaluation deletes it and replays the city.
"""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.commands import hazegrid
from benchmarks.held_out import last_days
from benchmarks.targets import between, real_city, report
from hazegrid.storage.status import find_track_record
from hazegrid.storage.store import FolderStore
from hazegrid.tools.evaluation.map.results import Evaluation

DAYS = 45


def both_by_day(city, folder):
    stations, readings, weather = last_days(city, DAYS)
    shutil.copyfile(city / "city.toml", folder / "city.toml")
    tables = {"stations": stations, "readings": readings.drop(columns="day"), "weather": weather}
    tables["points"] = stations[:1].rename(columns={"station_id": "id"})[["id", "lat", "lon"]]
    for name, rows in tables.items():
        if len(rows):
            rows.to_csv(folder / f"{name}.csv", index=False)
    points, out, data = (folder / name for name in ("points.csv", "out.csv", "data"))
    hazegrid("replay", folder, "--at", points, "--out", out, "--data", data)
    hazegrid("evaluate", "map", folder, "--no-rivals", "--out", folder / "report.html")
    found = Evaluation.model_validate_json((folder / "report.json").read_bytes())
    return find_track_record(FolderStore(data), found.city).days, found.by_day


def pooled(by_day, days, name):
    rows = [by_day[day] for day in days]
    return np.average(
        [getattr(each, name) for each in rows], weights=[each.readings for each in rows]
    )


def main(city=None):
    with tempfile.TemporaryDirectory() as folder:
        both = both_by_day(Path(city or real_city("krakow-2017")), Path(folder))
    shared = sorted(both[0].keys() & both[1].keys())
    for days in (shared[-7:], shared):
        page, evaluated = (pooled(each, days, "error") for each in both)
        inside = " and ".join(f"{pooled(each, days, 'inside'):.0%}" for each in both)
        note = f"{page:.2f} against {evaluated:.2f} µg/m³, with {inside} inside the interval"
        what = f"The page's error over the evaluation's, for {len(days)} days"
        yield between(what, page / evaluated, 0.9, 1.1, "×", note)


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
