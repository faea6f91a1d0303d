"""Copies an hour's records between the live state and the archive's form of them."""

from collections.abc import Collection

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.pipeline.grid.records.readings import HourMeans
from hazegrid.pipeline.grid.state import GridState
from hazegrid.storage.readings.hours import (
    ArchivedHour,
    ArchivedMean,
    InUse,
    MeanOrigin,
    MeansTable,
    as_lists,
    nan_to_none,
)

MIN_CHANGE = 0.05  # on the log scale; calibrated values that differ by less count as unchanged


def with_live_means(archived: ArchivedHour, means: HourMeans | None) -> ArchivedHour:
    """Returns a copy in which the live state's means of the hour are added or replaced."""
    if archived.means.stations.size or not means:
        return archived.with_means(mean_rows(means, MeanOrigin.LIVE))
    origins = np.full_like(means.flags, MeanOrigin.LIVE)
    table = MeansTable(
        stations=means.stations.astype(np.uint16),
        values=means.values,
        attributes=np.column_stack([means.complete, means.flags, origins]),
    )
    return archived.model_copy(update={"means": table})


def with_weather_and_traffic(archived: ArchivedHour, state: GridState, hour: int) -> ArchivedHour:
    """Returns a copy that also has the weather and traffic which `state` holds for `hour`."""
    traffic = archived.traffic | state.traffic.means(hour)
    update = {
        "weather": archived.weather | state.weather.means(hour),
        "roads": np.array([*traffic], np.int32),
        "congestion": np.array([*traffic.values()], np.float32),
    }
    return archived.model_copy(update=update)


def with_qc(archived: ArchivedHour, means: HourMeans | None) -> ArchivedHour:
    """Returns a copy with the flags and calibrated values that quality control gave `means`."""
    rows, checked = archived.means.rows(), mean_rows(means, MeanOrigin.LIVE)
    flagged = archived.with_means({n: rows[n]._replace(flag=m.flag) for n, m in checked.items()})
    return flagged.model_copy(update={"in_use": values_in_use(means)})


def restore_into(archived: ArchivedHour, state: GridState, hour: int) -> None:
    """Puts an archived hour's records into `state` as `hour`, without the withdrawn readings."""
    rows = {n: m for n, m in archived.means.rows().items() if m.origin != MeanOrigin.WITHDRAWN}
    values = {number: mean.values for number, mean in rows.items()}
    state.readings.log.restore(hour, len(READING_COLUMNS), values)
    state.readings.average(hour)
    if means := state.readings.means.get(hour):
        means.complete = np.array([rows[n].complete for n in means.stations.tolist()])
    state.weather.restore(hour, archived.weather)
    state.traffic.hours[hour] = {cell: {0: value} for cell, value in archived.traffic.items()}
    state.traffic.counts[hour] = len(archived.roads)


def mean_rows(
    means: HourMeans | None, origin: MeanOrigin, stations: Collection[int] | None = None
) -> dict[int, ArchivedMean]:
    """Converts the live state's means to the archive's form, as `MeansTable.rows` gives it."""
    if not means:
        return {}
    columns = as_lists(stations, means.stations, means.values, means.complete, means.flags)
    return {
        number: ArchivedMean(nan_to_none(values), complete, flag, origin)
        for number, values, complete, flag in zip(*columns, strict=True)
    }


def values_in_use(means: HourMeans | None) -> InUse:
    """Returns the calibrated PM2.5 of each reading that the map uses, to 0.1 µg/m³."""
    if not means:
        return {}
    known = np.isfinite(pm25 := means.used.astype(float).round(1))
    return dict(zip(means.stations[known].tolist(), pm25[known].tolist(), strict=True))


def are_alike(before: InUse, after: InUse) -> bool:
    """Returns whether both use the same stations, with values that differ by under `MIN_CHANGE`."""
    if before.keys() != after.keys():
        return False
    gaps = to_log([*before.values()]) - to_log([after[number] for number in before])
    return bool((abs(gaps) < MIN_CHANGE).all())
