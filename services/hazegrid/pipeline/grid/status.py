"""How each station is doing, with those that most need a visit first."""

from collections.abc import Collection
from typing import Literal, NamedTuple

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.status import CAUSES, FLAGS, Flag, FlaggedHours, StationStatus
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.records.stations import Entry
from hazegrid.pipeline.grid.state import GridState
from hazegrid.pipeline.grid.visits import need_of


class Tally(NamedTuple):
    """Of the last `HOURS_KEPT`, by station number."""

    start: int  # the first of those hours, or the region's first with a reading
    hours: Array  # [station, flag]: those with a reading; the first column is for no flag
    first: Array  # the first hour with a reading, or the open hour


def station_statuses(state: GridState, former: Collection[int] = ()) -> list[StationStatus]:
    """Ranked. `former` stations are known only from a backfill, and are listed while current."""
    tally, summaries, needs = _tally(state), state.sensor_summaries(), []
    for station_id, number in state.stations.numbers.items():
        entry, heard = state.stations.entries[number], state.readings.last_heard.get(number)
        is_silent = state.newest_hour - (heard or 0) > state.region.stale_after_hours
        if is_silent and number in former:
            continue
        place, counts = entry.place_at(state.open_hour), tally.hours[number].tolist()
        flagged = sorted(zip(counts[1:], FLAGS, strict=True), key=lambda each: -each[0])
        station = StationStatus(
            station_id=station_id,
            name=entry.name,
            kind="reference" if entry.reference else "low-cost",
            lat=place.lat,
            lon=place.lon,
            time=None if heard is None else state.region.start_of(heard),
            pm25=state.readings.last_mean(number),
            flag=_flag(state, entry, is_silent),
            status=entry.status_at(state.open_hour),
            hours=sum(counts),
            uptime=_uptime(state, entry, tally),
            flagged_hours=[FlaggedHours(flag=f, hours=n, cause=CAUSES[f]) for n, f in flagged if n],
            **{
                name: round(value, 3) if isinstance(value, float) else value
                for name, value in summaries.get(number, ())
            },
        )
        need = need_of(station, None if heard is None else state.newest_hour - heard)
        station.visit = need.reason
        needs.append((need.urgency, station))
    needs.sort(key=lambda each: (-each[0], each[1].station_id))
    for rank, (_, station) in enumerate(needs, 1):
        station.rank = rank
    return [station for _, station in needs]


def _flag(
    state: GridState, entry: Entry, is_silent: bool
) -> Flag | Literal["silent", "retired"] | None:
    status = entry.status_at(state.open_hour)
    if status == "retired":
        return status
    if is_silent:
        return "silent"
    if status == "muted":
        return status
    flag = state.readings.last_flag(entry.number)
    return None if flag == "muted" else flag  # it has been restored since its last reading


def _tally(state: GridState) -> Tally:
    means, count, kinds = state.readings.means, len(state.stations.entries), len(FLAGS) + 1
    start = max(state.newest_hour + 1 - HOURS_KEPT, min(means, default=state.open_hour))
    hours, first = np.zeros((count, kinds), int), np.full(count, state.open_hour)
    for hour in range(state.newest_hour, start - 1, -1):
        if found := means.get(hour):
            hours[found.stations, found.flags] += 1
            first[found.stations] = hour
    return Tally(start, hours, first)


def _uptime(state: GridState, entry: Entry, tally: Tally) -> float | None:
    """Hours before it was added or while it was retired are not due, nor those still on the way."""
    start = max(tally.start, min(entry.added, int(tally.first[entry.number])))
    heard = min(state.readings.last_heard.get(entry.number, 0), state.newest_hour)
    hours = range(start, max(heard, state.newest_hour - state.region.stale_after_hours) + 1)
    due = sum(entry.status_at(h) != "retired" for h in hours) if entry.periods else len(hours)
    return round(min(int(tally.hours[entry.number].sum()) / due, 1), 3) if due else None
