"""Mutes, retires and restores stations, on an operator's command or by their `Station` records."""

from hazegrid.domain.errors import Refused
from hazegrid.domain.past import StatusSet
from hazegrid.domain.records import Station
from hazegrid.messages.grid import SetStatus
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.grid.state import GridState
from hazegrid.storage.readings.stations import MAX_PERIODS, UNDATED, StatusPeriod


def apply_status_command(state: GridState, request: SetStatus) -> StatusSet:
    """Gives all the request's stations their new status, or raises `Refused` and changes none."""
    start = _oldest_current_hour(state) if request.start is None else request.start
    if start < state.oldest_hour:
        raise Refused(
            "too-late",
            f"a status reaches back {LATE_HOURS} hours at most, to "
            f"{state.region.start_of(state.oldest_hour):%FT%H:%MZ}; "
            "`hazegrid repair` withdraws older readings",
        )
    draft, now = state.stations.model_copy(deep=True), state.open_hour
    periods = [StatusPeriod(since=start, status=request.status)]
    changed = [
        name for name in request.stations if draft.set_status(draft.find(name), periods, now)
    ]
    for name in changed:
        state.stations.put(draft.entries[draft.find(name)])
    if changed:
        _mark_dirty(state, start)
    return StatusSet(since=state.region.start_of(start), changed=changed)


def apply_record_status(state: GridState, station: Station, first_new: int) -> bool:
    """Applies the status in a station's record, and returns whether the status was new.

    A status that was sent before is ignored, so that sending a list again undoes no operator's
    command. The stations numbered from `first_new` came with this batch, and only their statuses
    may start before the oldest live hour. Raises `Refused`.
    """
    entry = state.stations.entries[state.stations.find(station.station_id)]
    dated, sent = (
        state.region.hour_of(station.since) if station.since else UNDATED,
        entry.sent_statuses,
    )
    if station.status is None or station.status == sent.get(dated, ""):
        return False
    is_new = entry.number >= first_new
    start = dated if is_new or dated >= state.oldest_hour else _oldest_current_hour(state)
    periods = [StatusPeriod(since=start, status=station.status or "active")]
    periods += [StatusPeriod(since=h, status=s) for h, s in sorted(sent.items()) if h > start]
    if state.stations.set_status(entry.number, periods, state.open_hour) and not is_new:
        _mark_dirty(state, start)
    sent = {hour: status for hour, status in sent.items() if hour != dated}
    if station.status:
        sent[dated] = station.status
    entry.sent_statuses = dict([*sent.items()][-MAX_PERIODS:])
    return True


def retirements_first(stations: list[Station]) -> list[Station]:
    """Puts the records of retiring stations first, so that they make room for new ones."""
    retiring = {each.station_id for each in stations if each.status == "retired"}
    return sorted(stations, key=lambda each: each.station_id not in retiring)


def _oldest_current_hour(state: GridState) -> int:
    """Returns the earliest hour whose readings are not yet stale."""
    return state.open_hour - state.region.stale_after_hours


def _mark_dirty(state: GridState, first: int) -> None:
    """Marks the hours from `first` on as changed, so that their quality control runs again."""
    state.dirty_hours = sorted({*state.dirty_hours, *range(first, state.open_hour + 2)})
