"""What faulty stations cost the map of Beijing, and how many sound readings are flagged.

Arguments: [SEED]

Nine stations are hidden and scored. From the fifth day, one of the others is stuck at 999, one at
0, and one reads three times too high. The peer is the same replay with no fault.
"""

import sys
import time

import numpy as np

from benchmarks.held_out import last_days, scored
from benchmarks.targets import at_most, real_city, report
from hazegrid.cityfiles.city_file import read_region
from hazegrid.domain.records import POLLUTANTS, Reading, Station
from hazegrid.geostat.calibration import Regressions, SensorCalibration
from hazegrid.geostat.history import StationHistory
from hazegrid.geostat.readings import HourReadings
from hazegrid.geostat.screening import screen
from hazegrid.messages.grid import Tick, ValidReading
from hazegrid.pipeline.grid.quality.control import run_quality_control
from hazegrid.pipeline.grid.state import GridState

DAYS, FAILS = 28, 4


def flagged_share(city):
    """Of the whole year, as it was published."""
    stations, readings, _ = last_days(city, 365)
    region, flagged = read_region(city), 0
    tick = Tick(region="", id="", time=readings["time"].min(), settings=region, live=False)
    state = GridState(tick=tick)
    for station in stations.to_dict("records"):
        state.record_logger(None)(Station(**station))
    columns = readings[["station_id", "time", *POLLUTANTS]].astype(object)
    for start, rows in columns.where(columns.notna(), None).groupby(readings["time"]):
        tick.time = region.start_of((hour := region.hour_of(start)) + 1)
        for row in rows.to_dict("records"):
            state.record_logger(None)(ValidReading.of(Reading.model_construct(**row)))
        state.readings.average(hour)
        run_quality_control(state, hour)
        flagged += np.count_nonzero(state.readings.means[hour].flags)
        state.dirty_hours = []
        state.forget_old()
    return flagged / len(readings)


def seconds_an_hour(count):
    """Of CPU time, to correct and screen so many simulated sensors, one to a square kilometre."""
    random = np.random.default_rng(0)
    km, reference = random.uniform(0, count**0.5, (count, 2)), np.arange(count) % 100 == 0
    history, regressions, humidity, times = (
        StationHistory(),
        Regressions(),
        np.full(count, 70.0),
        [],
    )
    for hour in range(24):
        raw, started = random.lognormal(3, 0.2, count), time.process_time()
        readings = HourReadings(hour, km, reference, raw, humidity, humidity)
        calibration = SensorCalibration(regressions, readings)
        result, history = screen(history, readings, calibration.corrected())
        regressions = calibration.update(result.ordinary)
        times.append(time.process_time() - started)
    return min(times)


def main(seed=0):
    stations, readings, weather = last_days(city := real_city(), DAYS)
    shuffled = np.random.default_rng(seed).permutation(stations["station_id"])
    stations["kind"] = np.where(stations["station_id"].isin(shuffled[:9]), "hidden", "reference")
    faulty = readings.copy()
    for station, (gain, offset) in zip(shuffled[9:12], [(0, 999), (0, 0), (3, 0)], strict=True):
        theirs = (readings["station_id"] == station) & (readings["day"] >= FAILS)
        faulty.loc[theirs, "pm25"] = gain * readings["pm25"] + offset
    clean, spoiled = (
        scored(city, stations, each, weather).query("day >= @FAILS")["error"].mean()
        for each in (readings, faulty)
    )
    note = f"{spoiled:.2f} against {clean:.2f} µg/m³"
    yield at_most("Error with three faults, over that with none", spoiled / clean, 1.05, note=note)
    yield at_most("Flagged in the year's own readings", 100 * flagged_share(city), 1, "%")
    few, many = map(seconds_an_hour, (1000, 10_000))
    note = f"{1000 * many:.0f} ms an hour against {1000 * few:.0f}"
    yield at_most("Judging 10,000 sensors, over judging 1,000", many / few, 12, note=note)


if __name__ == "__main__":
    report(main(*map(int, sys.argv[1:])))
