"""Reports how each station is doing, with those that most need a maintenance visit first."""

from collections.abc import Collection
from typing import Literal

import numpy as np

from hazegrid.domain.records import Status
from hazegrid.domain.status import FLAG_CAUSES, FLAGS, Flag, FlaggedHours, StationStatus
from hazegrid.domain.visits import visit_need
from hazegrid.pipeline.grid.quality.summaries import sensor_summaries
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT, PM25, HourMeans
from hazegrid.pipeline.grid.state import GridState
from hazegrid.storage.readings.stations import StationEntry


def station_statuses(state: GridState, former: Collection[int] = ()) -> list[StationStatus]:
    """Returns every station's status, with those that most need a maintenance visit first.

    The stations numbered in `former` are known only from a backfill, and are left out if silent.
    """
    (counts, first_due), summaries, ranked = _count_hours(state), sensor_summaries(state), []
    now, newest, former = state.open_hour, state.newest_hour, {*former}
    for station_id, number in state.stations.numbers.items():
        entry, last = state.stations.entries[number], state.readings.last_hour.get(number)
        is_silent = newest - (last or 0) > state.region.stale_after_hours
        if is_silent and number in former:
            continue
        place, means = entry.place_at(now), state.readings.means.get(last or -1)
        hours, by_flag = sum(counts[number]), counts[number][1:]
        flagged = sorted(zip(by_flag, FLAGS, strict=True), key=lambda each: -each[0])
        row, status = _row(means, number), entry.status_at(now)
        pm25 = round(float(means.values[row, PM25]), 1) if means and row is not None else None
        station = StationStatus(
            station_id=station_id,
            name=entry.name,
            kind="reference" if entry.reference else "low-cost",
            lat=place.lat,
            lon=place.lon,
            time=None if last is None else state.region.start_of(last),
            pm25=pm25,
            flag=_flag(state, number, status, is_silent),
            status=status,
            hours=hours,
            uptime=_uptime(state, entry, first_due[number], hours, newest),
            flagged_hours=[
                FlaggedHours(flag=f, hours=n, cause=FLAG_CAUSES[f]) for n, f in flagged if n
            ],
            **{n: round(v, 3) if isinstance(v, float) else v for n, v in summaries.get(number, ())},
        )
        urgency, station.visit, _ = visit_need(station, None if last is None else newest - last)
        ranked.append((-urgency, station_id, station))
    stations = [station for *_, station in sorted(ranked)]
    for rank, station in enumerate(stations, 1):
        station.rank = rank
    return stations


def _row(means: HourMeans | None, number: int) -> int | None:
    """Returns a station's row in an hour's means, or None if it has none."""
    if not means:
        return None
    row = int(means.stations.searchsorted(np.int32(number)))
    return row if row < len(means.stations) and means.stations[row] == number else None


def _flag(
    state: GridState, number: int, status: Status, is_silent: bool
) -> Flag | Literal["silent", "retired"] | None:
    """Returns why a station is out of use or silent, or else its latest checked reading's flag."""
    if status == "retired":
        return status
    if is_silent:
        return "silent"
    if status == "muted":
        return status
    last = state.readings.last_hour.get(number, -1)
    # In a replay, the newest hour has had no quality control yet.
    for means in filter(None, map(state.readings.means.get, (last, last - 1))):
        if means.qc:
            row = _row(means, number)
            flag = None if row is None else (None, *FLAGS)[means.flags[row]]
            return None if flag == "muted" else flag  # it has been restored since that reading
    return None


def _count_hours(state: GridState) -> tuple[list[list[int]], list[int]]:
    """Counts each station's hourly means in the last four weeks, as [station, flag code].

    Also returns the first of those hours in which each station was due to report.
    """
    means, entries = state.readings.means, state.stations.entries
    start = max(state.newest_hour + 1 - HOURS_KEPT, min(means, default=state.open_hour))
    counts, first = (
        np.zeros((len(entries), len(FLAGS) + 1), int),
        np.full(len(entries), state.open_hour),
    )
    for hour in range(state.newest_hour, start - 1, -1):
        if found := means.get(hour):
            counts[found.stations, found.flags] += 1
            first[found.stations] = hour
    return counts.tolist(), [
        max(start, min(entry.added, int(first[entry.number]))) for entry in entries
    ]


def _uptime(
    state: GridState, entry: StationEntry, first_due: int, reported: int, newest: int
) -> float | None:
    """Returns the share of the hours from `first_due` on in which a station reported.

    Hours in which it was retired do not count, nor do recent ones whose readings may still come.
    """
    last = min(state.readings.last_hour.get(entry.number, 0), newest)
    hours = range(first_due, max(last, newest - state.region.stale_after_hours) + 1)
    due = sum(entry.status_at(h) != "retired" for h in hours) if entry.periods else len(hours)
    return round(min(reported / due, 1), 3) if due else None
