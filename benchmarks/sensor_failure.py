"""Every low-cost sensor turns to noise, and recovers, in a replay of a real city.

Arguments: [CITY [SEED]]

A quarter of the stations are hidden and scored, and a quarter stay references. The rest stand in
for low-cost sensors, whose readings are shuffled in time for a week. The peer is the same replay
with that week's noise deleted.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.held_out import last_days, scored
from benchmarks.targets import at_most, real_city, report

DAYS, FAILS, RECOVERS = 28, 12, 19
PERIODS = {
    "The three days before": range(FAILS - 3, FAILS),
    "The first day of noise": range(FAILS, FAILS + 1),
    "The other six": range(FAILS + 1, RECOVERS),
    "The three days after": range(RECOVERS, RECOVERS + 3),
    "The next six": range(RECOVERS + 3, DAYS),
}


def main(city=None, seed=0):
    stations, readings, weather = last_days(city := Path(city or real_city()), DAYS)
    random, readings = (
        np.random.default_rng(int(seed)),
        readings[["station_id", "time", "day", "pm25"]],
    )
    roles = np.resize(["hidden", "reference", "low-cost", "low-cost"], len(stations))
    stations["kind"] = random.permutation(roles)
    cheap = readings["station_id"].isin(stations.query("kind == 'low-cost'")["station_id"])
    failed = cheap & readings["day"].between(FAILS, RECOVERS - 1)
    sound, noisy = readings[~failed], readings.copy()
    noisy.loc[failed, "pm25"] = random.choice(readings["pm25"], failed.sum())

    found = [scored(city, stations, each, weather) for each in (noisy, sound)]
    for name, days in PERIODS.items():
        ours, deleted = (each.loc[each["day"].isin(days), "error"].mean() for each in found)
        note = f"{ours:.1f} against {deleted:.1f} µg/m³"
        bar = 1.25 if days.start == FAILS else 1.1
        yield at_most(
            f"{name}: error, over that with the noise deleted", ours / deleted, bar, note=note
        )


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
