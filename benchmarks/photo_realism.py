"""How telling a simulated city's photos are, measured as real ones were."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.targets import at_most
from hazegrid.cityfiles.city_file import read_region
from hazegrid.domain.arrays import to_log
from hazegrid.domain.sun import sun_degrees
from hazegrid.photo.examination import examine

MOST_RANK_CORRELATION = 0.8
LEAST_OF_A_VIEW = 3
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


def usual_for_its_view(table, photos):
    """Each column's mean over the view's other days, as `crowd` takes it.

    Worked out here, so that tuning the product cannot move the yardstick.
    """
    view = [photos["device_id"], photos["cell"]]
    every_day, this_day = table.groupby(view), table.groupby([*view, photos["day"]])
    sums, counts = (every_day.transform(how) - this_day.transform(how) for how in ("sum", "count"))
    return sums / counts.where(counts >= LEAST_OF_A_VIEW)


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
    places = zip(photos["time"], photos["lat"], photos["lon"], strict=True)
    sun = np.radians([sun_degrees(time.to_pydatetime(), lat, lon) for time, lat, lon in places])
    table = pd.DataFrame([seen.features for seen in examined], photos.index).assign(
        sun=np.sin(sun),
        low_sun=np.exp(-sun / 0.15),
        swelling=-np.log(1.1 - photos["humidity"] / 100),
        air=to_log(photos["pm25"]),
    )
    change = (table - usual_for_its_view(table, photos)).dropna(subset="air").fillna(0)
    photos, air = photos.loc[change.index], table.loc[change.index, "air"].to_numpy()
    usual, days = air - change.pop("air").to_numpy(), pd.factorize(photos["day"], sort=True)[0]

    def rank_correlation(guesses):
        return np.corrcoef(pd.Series(usual + guesses).rank(), pd.Series(air).rank())[0, 1]

    tries = (held_out_guesses(change.to_numpy(), air - usual, days, p) for p in PENALTIES)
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


def realism(folder):
    """They must be no more telling than real ones. The folder's crowd has no liars."""
    found = measure(folder)
    note = (
        f"{found.photos:,} at the points, {found.accepted:.1%} accepted; a cell-hour shares "
        f"{found.shared_variance:.2f} of the error variance; log error from clean air to thick "
        f"{found.errors}"
    )
    what = "The simulated photos' rank correlation"
    return at_most(what, found.rank_correlation, MOST_RANK_CORRELATION, "", note)
