"""What photos do to the map's error, through `hazegrid replay`. Exits 1 on a miss.

python benchmarks/photo_gain.py real CITY     # one station, silenced on alternate photo days
python benchmarks/photo_gain.py simulated     # cameras in the demo's city
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from hazegrid.domain.sun import sun_degrees
from hazegrid.simulator.city import START, SimulatedCity
from hazegrid.simulator.photos import Camera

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
    """Eight stations, six with a camera; and eight cameras in random cells, which are scored."""
    world = SimulatedCity(stations=8)
    region, cells = world.region, world.region.cells
    first = region.hour_of(START)
    hours = range(first, first + 24 * DAYS)
    (city / "city.toml").write_text(
        f'name = "demo"\ntimezone = "UTC"\nbbox = {list(region.bbox)}\nscale = "us-2024"\n'
    )
    pd.DataFrame(world.stations()).to_csv(city / "stations.csv", index=False)
    for name in ("readings", "weather"):
        rows = [row for hour in hours for row in getattr(world, name)(hour)]
        pd.DataFrame(rows).to_csv(city / f"{name}.csv", index=False)

    away = [cells.centre(cell) for cell in np.random.default_rng(0).integers(cells.count, size=8)]
    pd.DataFrame(away, columns=["lat", "lon"]).to_csv(city / "points.csv", index_label="id")
    photos, truth = [], []
    for number, (lat, lon) in enumerate(
        away + [(s["lat"], s["lon"]) for s in world.stations()[:6]]
    ):
        camera = Camera(number)
        for hour in hours:
            if sun_degrees(time := region.start_of(hour), lat, lon) < 10:
                continue
            (pm25,), name = world.truth(hour, cells.km([lat], [lon])), f"{number}-{hour}.jpg"
            (city / name).write_bytes(camera.photo(pm25, world.weather(hour)[0]["humidity"], hour))
            photos.append({"file": name, "time": time, "lat": lat, "lon": lon, "device_id": number})
            if number < len(away) and hour >= first + 24 * WARM_UP_DAYS:
                truth.append({"id": number, "time": time, "truth": pm25})
    return compare(city, pd.DataFrame(photos), pd.DataFrame(truth), 0.9)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        run = {"real": real, "simulated": simulated}[sys.argv[1]]
        sys.exit(not run(Path(folder), *sys.argv[2:]))
