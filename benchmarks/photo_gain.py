"""What photos do to the map's error, through `hazegrid replay`. Exits 1 on a miss.

python benchmarks/photo_gain.py real CITY     # one station, silenced on alternate photo days
python benchmarks/photo_gain.py simulated     # the crowd of the demo's city
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from photo_realism import measure, photos_at_points, show

DAYS, WARM_UP_DAYS = 16, 6


def replayed(city, photos, truth):
    """Error at `truth`'s points and hours, and the share of them inside the interval."""
    (city / "photos.csv").unlink(missing_ok=True)
    if photos is not None:
        photos.to_csv(city / "photos.csv", index=False)
    options = ["--at", city / "points.csv", "--out", city / "out.csv"]
    subprocess.run([sys.executable, "-m", "hazegrid", "replay", city, *options], check=True)
    found = pd.read_csv(city / "out.csv", parse_dates=["time"]).merge(truth, on=["id", "time"])
    error = (found["pm25"] - found["truth"]).abs().mean()
    return error, found["truth"].between(found["low"], found["high"]).mean()


def compare(city, photos, truth, target):
    shuffled = photos.assign(
        file=photos.groupby("device_id")["file"].transform(np.random.default_rng(0).permutation)
    )
    none, held = replayed(city, None, truth)
    print(f"no photos: MAE {none:.2f} over {len(truth)} point-hours; the interval holds {held:.2f}")
    met = True
    for name, table, bar in (("photos", photos, target), ("shuffled photos", shuffled, 1.01)):
        error, held = replayed(city, table, truth)
        print(f"{name}: {error / none:.3f} × that (bar {bar}); the interval holds {held:.2f}")
        met &= error / none <= bar
    return met


def real(city, source, first_silent="1"):
    shutil.copytree(source, city, dirs_exist_ok=True, copy_function=shutil.copyfile)
    photos, (path,) = pd.read_csv(city / "photos.csv"), city.glob("readings.csv*")
    readings = pd.read_csv(path)
    days = sorted(set(photos["time"].str[:10]))[int(first_silent) :: 2]
    silent = readings["time"].str[:10].isin(days)
    readings[~silent].to_csv(path, index=False)
    stations = pd.read_csv(city / "stations.csv").rename(columns={"station_id": "id"})
    stations[["id", "lat", "lon"]].to_csv(city / "points.csv", index=False)
    truth = readings[silent].rename(columns={"station_id": "id", "pm25": "truth"}).dropna()
    return compare(city, photos, truth.assign(time=pd.to_datetime(truth["time"], utc=True)), 1.0)


def simulated(city):
    """Eight stations, and the crowd's photos without its reports. Scored where photos are taken."""
    options = ["--out", city, "--stations", "8", "--participants", "64", "--days", str(DAYS)]
    subprocess.run([sys.executable, "-m", "hazegrid", "simulate", "city", *options], check=True)
    (city / "reports.csv").unlink()
    truth = photos_at_points(city).drop_duplicates(["id", "hour"])
    truth = truth.assign(time=truth["time"].dt.floor("h"), truth=truth["pm25"])
    scored = truth[truth["day"] >= truth["day"].min() + WARM_UP_DAYS][["id", "time", "truth"]]
    realistic = show(measure(city))
    return compare(city, pd.read_csv(city / "photos.csv"), scored, 0.9) and realistic


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run = {"real": real, "simulated": simulated}[sys.argv[1]]
        sys.exit(not run(Path(folder), *sys.argv[2:]))
