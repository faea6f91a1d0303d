"""What simulated phones' photos do to the map's error, through `hazegrid replay`."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import hazegrid, replayed
from benchmarks.photo_realism import photos_at_points, realism
from benchmarks.targets import at_most, between, report

DAYS, WARM_UP_DAYS = 16, 6


def scored(city, photos, truth):
    """Error at `truth`'s points and hours, and the share of them inside the interval."""
    (city / "photos.csv").unlink(missing_ok=True)
    if photos is not None:
        photos.to_csv(city / "photos.csv", index=False)
    return replayed(city, truth[["id", "time", "pm25"]])[["error", "held"]].mean()


def compare(city, photos, truth, target):
    shuffled = photos.assign(
        file=photos.groupby("device_id")["file"].transform(np.random.default_rng(0).permutation)
    )
    none, held = scored(city, None, truth)
    print(f"no photos: MAE {none:.2f} over {len(truth)} point-hours; the interval holds {held:.2f}")
    for name, table, bar in (("photos", photos, target), ("shuffled photos", shuffled, 1.01)):
        error, held = scored(city, table, truth)
        yield at_most(f"Error with {name}, over that", error / none, bar)
        yield between(f"With {name}, the interval holds", held, 0.85, 0.95)


def main():
    """Eight stations, and the crowd's photos without its reports. Scored where photos are taken."""
    with tempfile.TemporaryDirectory() as folder:
        city, size = Path(folder), ["--stations", 8, "--participants", 64, "--days", DAYS]
        hazegrid("simulate", "city", "--out", city, *size)
        (city / "reports.csv").unlink()
        truth = photos_at_points(city).drop_duplicates(["id", "hour"])
        truth["time"] = truth["time"].dt.floor("h")
        truth = truth[truth["day"] >= truth["day"].min() + WARM_UP_DAYS]
        print("The simulated city")
        yield realism(city)
        yield from compare(city, pd.read_csv(city / "photos.csv"), truth, 0.9)


if __name__ == "__main__":
    report(main())
