"""Loads the records of a backfill, or the readings that replace withdrawn ones."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime

from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Station
from hazegrid.messages.grid import ValidReading, ValidRecords
from hazegrid.messages.public import MAX_PAST_DAYS, Message
from hazegrid.pipeline.grid.muting import apply_record_status, retirements_first
from hazegrid.pipeline.grid.past.hours import mean_rows, with_weather_and_traffic
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.pipeline.grid.past.withdrawal import finish_withdrawal_of
from hazegrid.pipeline.grid.records.readings import INTERVAL_HOURS, PM25
from hazegrid.pipeline.grid.state import GridState, TimedRecord
from hazegrid.storage.readings.archive import DAY
from hazegrid.storage.readings.hours import ArchivedMean, MeanOrigin
from hazegrid.storage.readings.stations import Stations

ROUNDING = 0.05  # µg/m³; two means that differ by no more than this are the same


class PastLoader:
    """Loads one part of a batch whose mode is "backfill" or "replacement".

    Records of live hours go into the live state, and older ones go straight into the archive.
    """

    def __init__(self, timeline: Timeline, part: ValidRecords, arrived: datetime | None) -> None:
        self._timeline, self._part, self._arrived = timeline, part, arrived
        self._live, self._past = timeline.live, timeline.past
        self._refusals: list[Message] = []

    def run(self) -> Iterator[Message]:
        """Yields the refusals, then any recent maps that change, and last the batch's receipt."""
        live, part, changed = self._live, self._part, []
        self._add_stations()
        for hour, records in sorted(self._by_hour().items()):
            withdrawn = finish_withdrawal_of(self._timeline, hour)
            if not self._timeline.is_live(hour):
                self._archive(hour, records)
                continue
            taken = self._add(live, records)
            self._count(used := sum(is_new for _, is_new in taken), len(taken))
            changed += [hour] if used or withdrawn else []
        live.dirty_hours = [hour for hour in live.dirty_hours if hour not in changed]
        yield from self._refusals
        yield from self._timeline.apply_live_changes(changed)
        if part.mode == "replacement" and part.receipt.used:
            self._past.schedule.note_change(live.tick.time).urgent = True
        if receipt := live.merge_receipt(part.receipt, part.last_part):
            yield receipt

    def _add_stations(self) -> None:
        by_id = defaultdict[str, list[Station]](list)
        for station in retirements_first(self._part.stations):
            by_id[station.station_id].append(station)
        for station_id, records in by_id.items():
            try:
                used = self._add_station(station_id, records)
            except Refused as refused:
                self._refuse(refused, *records)
                continue
            self._count(used, len(records))
            if used:
                self._past.scratch = None

    def _add_station(self, station_id: str, records: list[Station]) -> int:
        """Adds one station's records, and returns how many of them changed anything.

        The records may add former positions to a station that is on the live map. Raises `Refused`
        if they would change its present position or kind.
        """
        stations, region, now = self._live.stations, self._live.region, self._live.open_hour
        number, first_new, used = stations.numbers.get(station_id), len(stations.entries), 0
        before = None if number is None else stations.entries[number].model_copy()
        for each in records:
            since = region.hour_of(each.since) if each.since else None
            used += stations.add(each, since, now, backfill=True) is not None
            if not before:
                apply_record_status(self._live, each, first_new)
        if not before:
            self._past.former_stations.append(first_new)
        if not before or before.number in self._past.former_stations:
            return used
        after = stations.entries[before.number]
        was, place = before.place_at(now), after.place_at(now)
        if (before.reference, was.lat, was.lon) != (after.reference, place.lat, place.lon):
            stations.put(before)
            raise Refused(
                "invalid",
                f"{station_id} has another place or kind on the live map, which its "
                "readings will take; if it has moved, list both places, each with its since",
            )
        after.name = before.name or after.name
        return used if after != before else 0

    def _by_hour(self) -> dict[int, list[TimedRecord]]:
        """Groups the records by hour, and refuses those beyond the limit of days in one batch."""
        part, hours, days = self._part, defaultdict[int, list[TimedRecord]](list), set[int]()
        records: list[TimedRecord] = [*part.readings, *part.weather, *part.traffic]
        for record in records:
            hour = self._live.region.hour_of(record.time)
            if hour // DAY in days or len(days) < MAX_PAST_DAYS:
                days.add(hour // DAY)
                hours[hour].append(record)
            else:
                reason = f"a batch may reach into {MAX_PAST_DAYS} days; split it"
                self._refuse(Refused("limit", reason), record)
        return hours

    def _add(self, state: GridState, records: list[TimedRecord]) -> list[tuple[TimedRecord, bool]]:
        """Adds records to `state`. Returns each accepted one, with whether it changed anything."""
        add, taken = state.record_logger(self._arrived), []
        for record in records:
            try:
                if isinstance(record, ValidReading) and self._part.mode != "replacement":
                    self._timeline.check_not_withdrawn(record)
                taken.append((record, add(record)))
            except Refused as refused:
                self._refuse(refused, record)
        return taken

    def _archive(self, hour: int, records: list[TimedRecord]) -> None:
        """Averages one old hour's records, and merges them into the archived hour."""
        state = self._state_for(hour)
        state.stations = self._live.stations  # borrowed, so as not to be checkpointed twice
        taken = [record for record, _ in self._add(state, records)]
        state.stations, state.dirty_hours = Stations(), []
        state.readings.average(hour)
        loaded = mean_rows(state.readings.means.pop(hour, None), MeanOrigin.LOADED)

        before = self._timeline.archive.get(hour)
        after, held = with_weather_and_traffic(before, state, hour), before.means.rows()
        others_changed = (after.weather, after.traffic) != (before.weather, before.traffic)
        others = sum(not isinstance(record, ValidReading) for record in taken)
        self._count(others * others_changed, others)
        readings = defaultdict[int, list[ValidReading]](list)
        for reading in (record for record in taken if isinstance(record, ValidReading)):
            readings[self._live.stations.find(reading.station_id)].append(reading)
        new = {
            n: loaded[n]
            for n, own in readings.items()
            if self._accept(own, loaded.get(n), held.get(n))
        }
        if new or others_changed:
            self._timeline.archive.put(hour, after.with_means(new))
            self._timeline.note_change(hour)

    def _state_for(self, hour: int) -> GridState:
        """Returns the temporary state in which a backfill's records for `hour` are averaged.

        Its clock is set to the end of `hour`. It keeps the records of the last few backfilled
        hours, from which each station's reporting interval is judged.
        """
        tick = self._live.tick.model_copy(update={"time": self._live.region.start_of(hour + 1)})
        if not (state := self._past.backfill) or state.open_hour > hour + 1:
            state = self._past.backfill = GridState(tick=tick)
        state.tick = tick
        for log in state.hourly_logs:
            log.forget_before(hour + 1 - INTERVAL_HOURS)
        return state

    def _accept(
        self, readings: list[ValidReading], mean: ArchivedMean | None, held: ArchivedMean | None
    ) -> bool:
        """Returns whether a station's new hourly `mean` should replace the archived one, `held`.

        The `readings` behind the new mean are counted in the batch's receipt. A complete mean that
        came live may have been corrected, so only a batch in "replacement" mode replaces it. In
        "backfill" mode, readings that differ from it are refused.
        """
        came_live = held and held.origin == MeanOrigin.LIVE and held.complete
        if mean and held and came_live and self._part.mode != "replacement":
            if abs((value := held.values[PM25] or 0) - (mean.values[PM25] or 0)) > ROUNDING:
                reason = f"{readings[0].station_id} already has {value:g} for that hour; "
                reason += "`hazegrid repair --replace` changes it"
                self._refuse(Refused("too-late", reason), *readings)
                return False
            mean = None
        is_new = mean is not None and (not held or held._replace(flag=mean.flag) != mean)
        self._count(len(readings) * is_new, len(readings))
        return is_new

    def _count(self, used: int, taken: int) -> None:
        """Adds `taken` records to the receipt, of which all but `used` were duplicates."""
        self._part.receipt.used += used
        self._part.receipt.duplicate += taken - used

    def _refuse(self, refused: Refused, *records: Station | TimedRecord) -> None:
        self._refusals += [self._part.receipt.refuse(record.ref, refused) for record in records]
