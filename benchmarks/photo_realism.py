"""How telling a simulated city's photos are, measured as real ones were. Exits 1 if too telling.

python benchmarks/photo_realism.py FOLDER     # from `hazegrid simulate city`, with no liars
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from hazegrid.crowd.album import Snap
from hazegrid.crowd.comparison import LEAST_OF_A_VIEW, Table
from hazegrid.domain.arrays import to_log
from hazegrid.domain.sun import sun_degrees
from hazegrid.features.photo import examine
from hazegrid.ingest.city import read_region

MOST_RANK_CORRELATION = 0.8
FOLDS = 5
PENALTIES = (1e-4, 1e-3, 1e-2, 0.05, 0.3)


class Realism(NamedTuple):
    photos: int
    accepted: float
    rank_correlation: float
    shared_variance: float
    errors: list[float]  # on the log scale, in each third of the air from clean to thick


def photos_at_points(folder):
    """The honest photos in a point's cell, with the truth there and the nearest humidity."""
    region = read_region(folder)

    def table(name):
        rows = pd.read_csv(folder / f"{name}.csv", dtype={"id": str})
        if "time" in rows:
            rows["time"] = pd.to_datetime(rows["time"], utc=True)
            rows["hour"] = [region.hour_of(time) for time in rows["time"]]
        if "lat" in rows:
            rows["cell"] = [*map(region.cells.at, rows["lat"], rows["lon"])]
        return rows

    truth = table("truth").merge(table("points"), on="id")[["id", "cell", "hour", "pm25"]]
    photos = table("photos").merge(table("devices")).merge(truth, on=["cell", "hour"])
    photos = photos[photos["role"] == "honest"]
    weather = table("weather").dropna(subset="humidity")[["hour", "lat", "lon", "humidity"]]
    near = photos.merge(weather, "left", on="hour", suffixes=("", "_site"))
    near["away"] = np.hypot(near["lat"] - near["lat_site"], near["lon"] - near["lon_site"])
    near["day"] = [time.astimezone(region.zone).toordinal() for time in near["time"]]
    return near.sort_values("away").drop_duplicates("file").sort_values(["time", "file"])


def held_out_guesses(change, target, days, penalty):
    """A ridge, with whole runs of days held out."""
    x, guesses = change / np.maximum(change.std(axis=0), 1e-6), np.zeros(len(target))
    folds = days * FOLDS // (days.max() + 1)
    for fold in range(FOLDS):
        seen = x[folds != fold]
        ridge = seen.T @ seen + penalty * len(seen) * np.eye(x.shape[1])
        weights = np.linalg.solve(ridge, seen.T @ target[folds != fold])
        guesses[folds == fold] = x[folds == fold] @ weights
    return guesses


def measure(folder):
    photos = photos_at_points(folder)
    examined = [examine((folder / file).read_bytes()) for file in photos["file"]]
    table = Table(
        [
            Snap(
                hour=row.hour,
                day=row.day,
                device=row.device_id,
                view=row.cell,
                km=(0, 0),
                features=np.array(list(seen.features.values())),
                sun_degrees=sun_degrees(row.time.to_pydatetime(), row.lat, row.lon),
                humidity=row.humidity,
                air=float(to_log(row.pm25)),
            )
            for row, seen in zip(photos.itertuples(), examined, strict=True)
        ]
    )
    change, usual, compared = table.by_view()
    rows = compared >= LEAST_OF_A_VIEW
    photos, air, usual = photos[rows], table.air[rows], usual[rows]

    def rank_correlation(guesses):
        return np.corrcoef(pd.Series(usual + guesses).rank(), pd.Series(air).rank())[0, 1]

    tries = (held_out_guesses(change[rows], air - usual, table.days[rows], p) for p in PENALTIES)
    best = max(tries, key=rank_correlation)
    slope, offset = np.polyfit(air - usual, best, 1)
    error = pd.Series((best - offset) / slope - (air - usual), photos.index)
    together = error.groupby([photos["cell"], photos["hour"]])
    # The mean product of the errors of two photos of one cell and hour.
    products = (together.sum() ** 2).sum() - (error**2).sum()
    pairs = (together.size() * (together.size() - 1)).sum()
    return Realism(
        photos=len(examined),
        accepted=np.mean([seen.refusal is None for seen in examined]),
        rank_correlation=rank_correlation(best),
        shared_variance=products / pairs / error.var(),
        errors=error.groupby(pd.qcut(air, 3, labels=False)).std().round(2).tolist(),
    )


def show(realism):
    """Returns whether the photos are no more telling than real ones."""
    print(
        f"{realism.photos:,} simulated photos at the points, {realism.accepted:.1%} accepted: "
        f"rank correlation {realism.rank_correlation:.3f} (bar {MOST_RANK_CORRELATION}); "
        f"a cell-hour shares {realism.shared_variance:.2f} of the error variance; "
        f"log error from clean air to thick {realism.errors}"
    )
    return realism.rank_correlation <= MOST_RANK_CORRELATION


if __name__ == "__main__":
    sys.exit(not show(measure(Path(sys.argv[1]))))
