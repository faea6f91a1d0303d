"""Takes the records of a backfill, or the readings that replace withdrawn ones."""

from collections import defaultdict
from collections.abc import Iterator

from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Reading, Station, Traffic, Weather
from hazegrid.messages.grid import ValidRecords
from hazegrid.messages.public import MOST_PAST_DAYS, Message
from hazegrid.pipeline.grid.muting import retirements_first, take_listed
from hazegrid.pipeline.grid.past.archive import DAY
from hazegrid.pipeline.grid.past.hours import Mean, Origin, rows_of
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.pipeline.grid.past.withdrawing import withdraw_hour
from hazegrid.pipeline.grid.records.stations import Stations
from hazegrid.pipeline.grid.state import GridState

Timed = Reading | Weather | Traffic
PACE_HOURS = 3  # an hour's completeness is judged by the pace of these


class Loading:
    """Of one part of a batch."""

    def __init__(self, timeline: Timeline, part: ValidRecords) -> None:
        self._timeline, self._part = timeline, part
        self._live, self._past = timeline.live, timeline.past
        self._refusals: list[Message] = []

    def run(self) -> Iterator[Message]:
        live, part, changed = self._live, self._part, []
        self._add_stations()
        for hour, records in sorted(self._by_hour().items()):
            withdrawn = withdraw_hour(self._timeline, hour)
            if hour < self._timeline.oldest:
                self._archive(hour, records)
                continue
            taken = self._add(live, records)
            self._count(used := sum(is_new for _, is_new in taken), len(taken))
            changed += [hour] if used or withdrawn else []
        live.touched = [hour for hour in live.touched if hour not in changed]
        yield from self._refusals
        yield from self._timeline.settle(changed)
        if part.mode == "replacement" and part.receipt.used:
            self._past.schedule.note_change(live.tick.time).urgent = True
        if receipt := live.whole_receipt(part.receipt, part.last_part):
            yield receipt

    def _add_stations(self) -> None:
        """They may bring former places, but must leave the present as it is."""
        live, listed = self._live, defaultdict[str, list[Station]](list)
        for station in retirements_first(self._part.stations):
            listed[station.station_id].append(station)
        for station_id, records in listed.items():
            is_new = station_id not in live.stations.numbers
            try:
                used = self._add_station(live.stations, records)
            except Refused as refused:
                self._refuse(refused, *records)
                continue
            self._count(used, len(records))
            self._past.former_stations += [live.stations.find(station_id)] if is_new else []
            if used:
                self._past.scratch = None

    def _add_station(self, stations: Stations, records: list[Station]) -> int:
        region, now = self._live.region, self._live.open_hour
        number = stations.numbers.get(records[0].station_id)
        before = None if number is None else stations.entries[number].model_copy()
        dated = ((each, region.hour_of(each.since) if each.since else None) for each in records)
        known, used = len(stations.entries), 0
        for each, since in dated:
            used += stations.add(each, since, now)
            if not before:
                take_listed(self._live, each, known)
        if not before or before.number in self._past.former_stations:
            return used
        after = stations.entries[before.number]
        was, is_now = (
            (e.reference, e.place_at(now).lat, e.place_at(now).lon) for e in (before, after)
        )
        if was != is_now:
            stations.entries[before.number] = before
            raise Refused(
                "invalid",
                f"{records[0].station_id} has another place or kind on the live map, which its "
                "readings will take; if it has moved, list both places, each with its since",
            )
        after.name = before.name or after.name
        return used if after != before else 0

    def _by_hour(self) -> dict[int, list[Timed]]:
        part, hours, days = self._part, defaultdict[int, list[Timed]](list), set[int]()
        records: list[Timed] = [*part.readings, *part.weather, *part.traffic]
        for record in records:
            hour = self._live.region.hour_of(record.time)
            if len(days) < MOST_PAST_DAYS:
                days.add(hour // DAY)
            if hour // DAY in days:
                hours[hour].append(record)
            else:
                reason = f"a batch may reach into {MOST_PAST_DAYS} days; split it"
                self._refuse(Refused("limit", reason), record)
        return hours

    def _add(self, state: GridState, records: list[Timed]) -> list[tuple[Timed, bool]]:
        """Those that are not refused, and whether each changed the state."""
        taken = []
        for record in records:
            try:
                if isinstance(record, Reading) and self._part.mode != "replacement":
                    self._timeline.check_wanted(record)
                taken.append((record, state.add(record, self._part.arrived)))
            except Refused as refused:
                self._refuse(refused, record)
        return taken

    def _archive(self, hour: int, records: list[Timed]) -> None:
        state = self._loading_at(hour)
        state.stations = self._live.stations
        taken = [record for record, _ in self._add(state, records)]
        state.stations, state.touched = Stations(), []
        state.readings.average(hour)
        loaded = rows_of(state.readings.means.pop(hour, None), Origin.LOADED)

        before = self._timeline.archive.get(hour)
        after, held = before.with_surroundings(state, hour), before.means.rows()
        moved = (after.weather, after.traffic) != (before.weather, before.traffic)
        others = sum(not isinstance(record, Reading) for record in taken)
        self._count(others * moved, others)
        readings = defaultdict[int, list[Reading]](list)
        for reading in (record for record in taken if isinstance(record, Reading)):
            readings[self._live.stations.find(reading.station_id)].append(reading)
        fresh = {
            number: loaded[number]
            for number, own in readings.items()
            if self._is_news(own, loaded.get(number), held.get(number))
        }
        if fresh or moved:
            self._timeline.archive.put(hour, after.with_means(fresh))
            self._timeline.note_change(hour)

    def _loading_at(self, hour: int) -> GridState:
        """A state that would take this hour's records, and has those of the last few."""
        tick = self._live.tick.model_copy(update={"time": self._live.region.start_of(hour + 1)})
        state = self._past.loading
        if not state or state.open_hour > hour + 1:
            state = self._past.loading = GridState(tick=tick)
        state.tick = tick
        for log in (state.readings.ledger, state.weather.ledger, state.traffic):
            log.forget_before(hour - PACE_HOURS + 1)
        return state

    def _is_news(self, readings: list[Reading], mean: Mean | None, held: Mean | None) -> bool:
        """A whole hour that came live stands: it may have been corrected since."""
        stands = held and held.origin == Origin.LIVE and held.complete
        if mean and held and stands and self._part.mode != "replacement":
            if abs((value := held.values[0] or 0) - (mean.values[0] or 0)) > 0.05:
                reason = (
                    f"{readings[0].station_id} already has {value:g} for that hour; "
                    "`hazegrid repair --replace` changes it"
                )
                self._refuse(Refused("too-late", reason), *readings)
                return False
            mean = None
        is_news = mean is not None and (not held or held._replace(flag=mean.flag) != mean)
        self._count(len(readings) * is_news, len(readings))
        return is_news

    def _count(self, used: int, taken: int) -> None:
        self._part.receipt.used += used
        self._part.receipt.duplicate += taken - used

    def _refuse(self, refused: Refused, *records: Station | Timed) -> None:
        self._refusals += [self._part.receipt.refuse(record.ref, refused) for record in records]
