"""Mutes, retires and restores stations, on an operator's command or as their records say."""

from hazegrid.domain.errors import Refused
from hazegrid.domain.past import StatusSet
from hazegrid.domain.records import Station
from hazegrid.messages.grid import SetStatus
from hazegrid.messages.progress import OperatorReply
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.grid.past.requests import answering
from hazegrid.pipeline.grid.records.stations import MOST_PERIODS, UNDATED, Period
from hazegrid.pipeline.grid.state import GridState


def obey(state: GridState, request: SetStatus) -> OperatorReply:
    """All of the stations change, or none."""
    start = _oldest_current_hour(state) if request.start is None else request.start
    with answering(request) as answer:
        if start < state.oldest_hour:
            raise Refused(
                "too-late",
                f"a status reaches back {LATE_HOURS} hours at most, to "
                f"{state.region.start_of(state.oldest_hour):%FT%H:%MZ}; "
                "`hazegrid repair` withdraws older readings",
            )
        draft, periods = (
            state.stations.model_copy(deep=True),
            [Period(since=start, status=request.status)],
        )
        changed = [
            name
            for name in request.stations
            if draft.set_status(draft.find(name), periods, state.open_hour)
        ]
        state.stations.entries = draft.entries
        if changed:
            _touch(state, start)
        answer.status_set = StatusSet(since=state.region.start_of(start), changed=changed)
    return answer


def take_listed(state: GridState, station: Station, known: int) -> bool:
    """Applies a record's status, and returns whether that changed anything. Raises `Refused`.

    Only a status that differs from the one sent before counts, so a repeat undoes no command.
    Stations numbered from `known` came with this batch: theirs may reach back to any hour.
    """
    entry = state.stations.entries[state.stations.find(station.station_id)]
    dated = state.region.hour_of(station.since) if station.since else UNDATED
    if station.status is None or station.status == entry.listed.get(dated, ""):
        return False
    is_new = entry.number >= known
    start = dated if is_new or dated >= state.oldest_hour else _oldest_current_hour(state)
    periods = [Period(since=start, status=station.status or "active")]
    periods += [Period(since=h, status=s) for h, s in sorted(entry.listed.items()) if h > start]
    if state.stations.set_status(entry.number, periods, state.open_hour) and not is_new:
        _touch(state, start)
    listed = {hour: status for hour, status in entry.listed.items() if hour != dated}
    if station.status:
        listed[dated] = station.status
    entry.listed = dict([*listed.items()][-MOST_PERIODS:])
    return True


def retirements_first(stations: list[Station]) -> list[Station]:
    """So that a list which retires one station and adds another has room, in any order."""
    retiring = {each.station_id for each in stations if each.status == "retired"}
    return sorted(stations, key=lambda each: each.station_id not in retiring)


def _oldest_current_hour(state: GridState) -> int:
    return state.open_hour - state.region.stale_after_hours


def _touch(state: GridState, first: int) -> None:
    """Its readings from this hour on are to be reviewed again."""
    state.touched = sorted({*state.touched, *range(first, state.open_hour + 2)})
