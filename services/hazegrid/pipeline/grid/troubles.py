"""Lists the stations that are silent or flagged, so that `forecast` can raise alerts on them."""

from collections.abc import Collection, Iterator

import numpy as np

from hazegrid.domain.status import FLAGS
from hazegrid.messages.forecast import RECORD_HOURS, StationTrouble, StationTroubles
from hazegrid.messages.learner import LearnerRelay
from hazegrid.pipeline.grid.state import GridState

TROUBLE_HOURS = 48  # how far back the readings are looked at
STATIONS_A_PART = 500  # which fit in a message whatever their names
FAULTS = (None, *FLAGS, "silent")  # by code
MUTED, SILENT = FAULTS.index("muted"), FAULTS.index("silent")


def station_troubles(state: GridState, former: Collection[int]) -> Iterator[LearnerRelay]:
    """Yields the list, in parts. The stations in `former` are known only from a backfill."""
    if not state.stations.entries:
        return
    troubles, region = [*_troubles(state, {*former})], state.region
    starts = range(0, len(troubles) or 1, STATIONS_A_PART)
    for part, start in enumerate(starts):
        message = StationTroubles(
            region=region.name,
            time=region.start_of(state.newest_hour),
            live=state.tick.live,
            part=part,
            last_part=start == starts[-1],
            stations=troubles[start : start + STATIONS_A_PART],
        )
        yield LearnerRelay(region=region.name, message=message)


def _troubles(state: GridState, former: set[int]) -> Iterator[StationTrouble]:
    now, entries = state.open_hour, state.stations.entries
    first, lateness = now - TROUBLE_HOURS, state.region.stale_after_hours
    codes = np.full((len(entries), TROUBLE_HOURS), SILENT)  # [station, closed hour]
    for column in range(TROUBLE_HOURS):
        if means := state.readings.means.get(first + column):
            codes[means.stations, column] = means.flags
    columns = np.arange(TROUBLE_HOURS)
    good_until = np.where(codes == 0, columns + 1, 0).max(axis=1)
    good_hours = ((codes == 0) & (columns >= good_until[:, None] - RECORD_HOURS)).sum(axis=1)
    good_hours[good_until < TROUBLE_HOURS - lateness] = 0
    is_well = (good_hours == RECORD_HOURS).tolist()

    for station_id, number in state.stations.numbers.items():
        entry, until = entries[number], int(good_until[number])
        is_active = entry.status_at(now) == "active"
        if (is_well[number] and is_active) or number in former:
            continue
        counts = np.bincount(codes[number, until:], minlength=len(FAULTS))
        counts[[0, MUTED]] = 0
        # A station that reports at all is not silent, however many hours it misses.
        fault = FAULTS[counts[:SILENT].argmax()] or "silent"
        heard = state.readings.last_hour.get(number, entry.added - 1) + 1
        # Its time starts anew when it is added, or put back into use.
        started = max((each.since for each in entry.periods if each.since <= now), default=0)
        since = max(first + until if until else min(first, heard), started, min(entry.added, heard))
        place = entry.place_at(now)
        yield StationTrouble(
            station_id=station_id,
            name=entry.name,
            lat=place.lat,
            lon=place.lon,
            fault=fault if is_active else "muted",
            since=since,
            failing_hours=now - since,
            good_hours=good_hours[number],
        )
