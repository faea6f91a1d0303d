"""Whether made-up fires, laid over real networks of low-cost sensors, reach the map.

Arguments: [SEED [CITY...]]

In each city, 100 fires at random places and hours each add 100 to 600 µg/m³ to 3 to 6 neighbouring
sound sensors, for 2 to 8 hours. A fire is shown if, from its second hour to its last, the map at
its centre stands over half of that above the same replay with no fires.
"""

import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from benchmarks.held_out import last_days, scored
from benchmarks.targets import at_least, real_city, report
from hazegrid.cityfiles.city_file import read_region

CITIES, FIRES, DAYS = ("salt-lake-2026", "krakow-2017"), 100, 75
APART_KM, APART_HOURS = 20, 3  # so that no fire is credited with another's smoke


class Fire(NamedTuple):
    sensors: np.ndarray
    hours: range
    pm25: float


def sound_sensors(hourly, km):
    """In hindsight: within three times the median of their twelve nearest, in 99% of hours."""
    nearest = km.argsort(axis=1)[:, 1:13]
    usual = np.column_stack([hourly.iloc[:, each].median(axis=1) for each in nearest])
    wild = abs(np.log((hourly.clip(lower=0) + 10) / (usual.clip(0) + 10))) > np.log(3)
    return (wild.sum() <= 0.01 * hourly.notna().sum()).to_numpy()


def drawn(hourly, km, usable, random):
    fires = []
    while len(fires) < FIRES:
        length = random.integers(2, 9)
        hours = range(start := random.integers(len(hourly) - length), start + length)
        reporting = np.flatnonzero(usable & hourly.iloc[hours].notna().all().to_numpy())
        if len(reporting) < 6:
            continue
        sensors = reporting[km[random.choice(reporting), reporting].argsort()]
        fire = Fire(sensors[: random.integers(3, 7)], hours, random.uniform(100, 600))
        if not any(overlap(fire, other, km) for other in fires):
            fires.append(fire)
    return fires


def overlap(a, b, km):
    gap = max(a.hours.start - b.hours.stop, b.hours.start - a.hours.stop)
    return gap < APART_HOURS and km[np.ix_(a.sensors, b.sensors)].min() < APART_KM


def gains(city, seed):
    """[fire, place]: the least gain after its first hour, as a share of what it added.

    The places are the middle of its sensors, and the one that they were chosen around.
    """
    stations, readings, weather = last_days(city, DAYS)
    hourly = readings.pivot(index="time", columns="station_id", values="pm25").asfreq("h")
    hourly = hourly.reindex(columns=stations["station_id"])
    places = read_region(city).cells.km(stations["lat"], stations["lon"])
    km = cdist(places, places)
    usable = sound_sensors(hourly, km) & (stations["kind"] == "low-cost").to_numpy()
    fires = drawn(hourly, km, usable, np.random.default_rng(seed))

    burning, centres, asked = readings.copy(), [], []
    for number, fire in enumerate(fires):
        sensors, times = stations.iloc[fire.sensors], hourly.index[fire.hours]
        reached = readings["station_id"].isin(sensors["station_id"]) & readings["time"].isin(times)
        burning.loc[reached, "pm25"] += round(fire.pm25, 1)
        for place, at in (("middle", sensors), ("first", sensors[:1])):
            name = f"{place} {number}"
            centres.append({"station_id": name, "kind": "hidden", **at[["lat", "lon"]].mean()})
            asked += [
                {"station_id": name, "time": t, "day": 0, "pm25": fire.pm25} for t in times[1:]
            ]
    stations = pd.concat([stations, pd.DataFrame(centres)])
    calm, smoky = (
        scored(city, stations, pd.concat([each, pd.DataFrame(asked)]), weather)
        for each in (readings, burning)
    )
    shares = ((smoky["pm25"] - calm["pm25"]) / smoky["truth"]).groupby(smoky["id"]).min()
    return fires, shares[[each["station_id"] for each in centres]].to_numpy().reshape(-1, 2)


def main(seed=0, *cities):
    for city in map(Path, cities) if cities else map(real_city, CITIES):
        _, shares = gains(city, int(seed))
        middle, first = 100 * (shares > 0.5).mean(axis=0)
        note = f"the median fire keeps {np.median(shares[:, 0]):.0%} of its smoke there"
        yield at_least(f"Fires shown at their centre, {city.name}", middle, 95, "%", note)
        yield at_least("Shown at their first sensor", first, 95, "%")


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
