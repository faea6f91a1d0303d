"""Runs quality control, and lists the stations that matter to an hour's map.

Used stations have a usable reading. Silent stations had one in the last four weeks, but have none
now. Doubted stations have a latest reading that is in doubt, and may also be used or silent.
"""

from collections.abc import Callable

import numpy as np

from hazegrid.domain.arrays import Array, from_log, to_log
from hazegrid.domain.records import POLLUTANTS
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.geostat.evidence import DoubtedStations, SilentStations, UsedStations
from hazegrid.geostat.nanstats import last_known, median_change
from hazegrid.pipeline.grid.quality.sensors import held_out_groups
from hazegrid.pipeline.grid.records.qc_result import QcResult
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT, HourMeans
from hazegrid.pipeline.grid.state import GridState

CARRIED_HOURS = STALE_AFTER_HOURS  # a reading this far behind the newest one is still used


def used_stations(state: GridState, hour: int) -> UsedStations | None:
    """Returns the stations for an hour's map, each with its latest usable reading.

    A station is included if it has a usable reading in the newest hour that has any, or up to
    `CARRIED_HOURS` before that. Returns None if no hour up to `hour` has a usable reading.
    """
    readings, stations, cells = state.readings, state.stations, state.region.cells
    if (newest := readings.newest(hour)) is None:
        return None
    backwards, count = range(newest, newest - CARRIED_HOURS - 2, -1), len(stations.entries)
    used, out_of_use = readings.used(backwards, count), stations.out_of_use(hour)
    if (np.isfinite(used[: CARRIED_HOURS + 1]) & ~out_of_use).any():
        used[:, out_of_use] = np.nan  # so that their earlier readings are not carried forward
    logs = to_log(used)
    reported = np.isfinite(logs[: CARRIED_HOURS + 1])
    numbers = np.flatnonzero(reported.any(axis=0))
    behind = reported.argmax(axis=0)[numbers]

    # An older reading is adjusted by the other stations' median change since its hour.
    shifts = np.array([median_change(logs[0] - row, int(np.count_nonzero(behind))) for row in logs])
    moved = logs + shifts[:, None]
    pm25 = np.where(behind, from_log(moved)[behind, numbers], np.maximum(used[0, numbers], 0))
    previous = last_known(from_log(moved - shifts[1])[:0:-1])[numbers]

    def column(of: Callable[[HourMeans, QcResult], Array], *shape: int) -> Array:
        """Returns a row for each station, from the hour of the reading that is used."""
        hours = backwards[: behind.max() + 1]
        return np.asarray(readings.table(hours, (count, *shape), of)[behind, numbers])

    weight, means = column(lambda _, qc: qc.weight), readings.means[newest]
    assert means.qc
    held_out = np.column_stack([pm25, weight])[:, None].repeat(means.qc.held_out.shape[1], 1)
    rows = np.searchsorted(means.stations, numbers[behind == 0])
    held_out[behind == 0] = means.qc.held_out[rows].clip(0)

    reading_hours, reference = np.full(count, newest), stations.reference
    reading_hours[numbers] -= behind
    lat, lon = stations.degrees(reading_hours)[numbers].T
    in_use = np.flatnonzero(reference & ~out_of_use).tolist()
    no_references = not any(readings.is_working(number, newest) for number in in_use)
    return UsedStations(
        numbers=numbers,
        km=cells.km(lat, lon),
        cells=cells.at_each(lat, lon),
        reference=reference[numbers],
        trusted=reference[numbers] | no_references,
        calibrated=reference[numbers] | (means.qc.calibrated and not no_references),
        pollutants=column(lambda means, _: means.values[:, : len(POLLUTANTS)], len(POLLUTANTS)),
        pm25=pm25,
        previous=np.where(behind, np.nan, previous),
        age=hour - newest + behind,
        weight=weight,
        support=column(lambda _, qc: qc.support),
        reliability=column(lambda _, qc: qc.reliability),
        fog=column(lambda _, qc: qc.fog, 2),
        group=held_out_groups(reference)[numbers],
        held_out=held_out,
    )


def doubted_stations(state: GridState, hour: int) -> DoubtedStations:
    """Returns the stations whose latest reading, if it is within `CARRIED_HOURS`, is in doubt."""

    def details(_: HourMeans, qc: QcResult) -> Array:
        columns = np.column_stack([qc.doubted, qc.pm25, qc.expected])
        return np.where(np.isnan(qc.pm25)[:, None], np.nan, columns)

    hours, shape = range(hour - CARRIED_HOURS, hour + 1), (len(state.stations.entries), 3)
    table = state.readings.table(hours, shape, details).reshape(len(hours), -1)
    doubted, pm25, expected = last_known(table).reshape(shape).T
    numbers = np.flatnonzero((doubted > 0) & ~state.stations.out_of_use(hour))
    km = state.stations.km(hour, state.region.cells)[numbers]
    return DoubtedStations(numbers, km, pm25[numbers].clip(0), expected[numbers])


def silent_stations(state: GridState, hour: int, used: UsedStations) -> SilentStations:
    """Returns the active stations that are not `used`, but had a reading accepted in four weeks."""
    history = state.readings.qc_state(hour)[1].history
    ages = hour - history.accepted_hour
    numbers = np.flatnonzero((ages > 0) & (ages < HOURS_KEPT))
    others = state.stations.mask(used.numbers) | state.stations.out_of_use(hour)
    numbers = numbers[~others[numbers]]
    km = state.stations.km(hour, state.region.cells)[numbers]
    return SilentStations(numbers, km, ages[numbers], from_log(history.accepted[numbers]))
