"""What one real camera does to the map while the only station is silent, by `hazegrid replay`.

Arguments: [RUN...] [--city FOLDER]

The station is silenced on the odd days that have frames, and then on the even ones. Its hidden
readings of both halves are the truth. The runs are `camera`, `shuffled`, and `phone`, in which the
camera is not listed and its frames count as a contributor's photos.
"""

import argparse
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import replayed
from benchmarks.targets import at_most, between, real_city, report
from hazegrid.domain.sun import sun_degrees

# The most that each run's error may be, over that with no pictures.
BARS = {"camera": 0.8, "shuffled": 1.01, "phone": 1.0}


def half(source, run, first_silent):
    """The estimates at the station on its silent days, with their errors."""
    with tempfile.TemporaryDirectory() as folder:
        city = Path(folder)
        shutil.copytree(source, city, dirs_exist_ok=True, copy_function=shutil.copyfile)
        photos, (path,) = pd.read_csv(city / "photos.csv"), city.glob("readings.csv*")
        readings = pd.read_csv(path, dtype={"station_id": str})
        silent = readings["time"].str[:10].isin(sorted({*photos["time"].str[:10]})[first_silent::2])
        # A replay ends with its last reading, so that one is kept.
        readings[~silent | (readings.index == readings.index[-1])].to_csv(path, index=False)
        stations = pd.read_csv(city / "stations.csv", dtype=str)
        stations.assign(id=stations["station_id"])[["id", "lat", "lon"]].to_csv(
            city / "points.csv", index=False
        )
        name, lat, lon = photos.loc[0, ["device_id", "lat", "lon"]]
        if run in ("camera", "shuffled"):
            with (city / "city.toml").open("a") as settings:
                settings.write(f'\n[[cameras]]\nname = "{name}"\nlat = {lat}\nlon = {lon}\n')
        if run == "shuffled":
            photos["file"] = np.random.default_rng(0).permutation(photos["file"])
        photos[: 0 if run == "none" else None].to_csv(city / "photos.csv", index=False)
        truth = readings[silent].rename(columns={"station_id": "id"}).dropna()
        truth["time"] = pd.to_datetime(truth["time"], utc=True)
        found = replayed(city, truth[["id", "time", "pm25"]])
    middles = found["time"] + pd.Timedelta(minutes=30)
    found["daylight"] = [sun_degrees(time.to_pydatetime(), lat, lon) > 0 for time in middles]
    found["frame"] = found["time"].isin(pd.to_datetime(photos["time"], utc=True).dt.floor("h"))
    return found


def both_halves(source, run):
    with ThreadPoolExecutor() as pool:
        return pd.concat(pool.map(partial(half, source, run), (0, 1)), keys=(0, 1))


def main(source, runs):
    none = both_halves(source, "none")
    scopes = {"hours with a frame": none["frame"], "all daylight hours": none["daylight"]}
    for scope, hours in scopes.items():
        error, held = none.loc[hours, ["error", "held"]].mean()
        print(f"no pictures, {hours.sum()} {scope}: MAE {error:.2f}; the interval holds {held:.2f}")
    for run in runs:
        found = both_halves(source, run)
        for scope, hours in scopes.items():
            ratios = [
                found.loc[hours, "error"].loc[part].sum() / none.loc[hours, "error"].loc[part].sum()
                for part in (slice(None), 0, 1)
            ]
            error, held, stale = found.loc[hours, ["error", "held", "stale"]].mean()
            note = (
                f"MAE {error:.2f}; by half {ratios[1]:.3f} and {ratios[2]:.3f}; {stale:.0%} stale"
            )
            note += f"; the interval holds {held:.2f}"
            yield at_most(f"{run}, {scope}: error over none's", ratios[0], BARS[run], note=note)
            if run == "camera":
                yield between(f"{run}, {scope}: the interval holds", held, 0.85, 0.95)
        if run == "camera":
            show_limits(none, found)


def show_limits(none, found):
    """Splits the daylight error by what the camera could know."""
    moved = (found["pm25"] != none["pm25"])[none["daylight"]]
    parts = {
        "with a frame that was used": moved & none["frame"],
        "with a frame, while the camera was still learning": ~moved & none["frame"],
        "without a frame, but within six hours after one": moved & ~none["frame"],
        "with no frame to go by": ~moved & ~none["frame"],
    }
    for name, hours in parts.items():
        before, after = (each.loc[hours[hours].index, "error"].sum() for each in (none, found))
        share = before / none.loc[none["daylight"], "error"].sum()
        print(
            f"  {hours.sum()} hours {name}: {share:.0%} of the error, then × {after / before:.2f}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="*", help=f"of {', '.join(BARS)}; by default, all")
    parser.add_argument("--city", type=Path, help="by default, Milan")
    options = parser.parse_args()
    if unknown := set(options.runs) - set(BARS):
        parser.error(f"{min(unknown)} is not one of {', '.join(BARS)}")
    report(main(options.city or real_city("milan-2025"), options.runs or BARS))
