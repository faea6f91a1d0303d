"""A region's hours, live and archived, and what is owed to those that an operator has changed."""

from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import chain, islice

from pydantic import BaseModel

from hazegrid.domain.errors import Refused
from hazegrid.domain.records import Reading
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.geostat.records import RECORD_HOURS
from hazegrid.messages.learner import HourWithoutEvidence
from hazegrid.messages.public import MOST_PAST_DAYS, Message
from hazegrid.pipeline.grid.issuing import reissue
from hazegrid.pipeline.grid.past.archive import DAY, Archive, Catalogue
from hazegrid.pipeline.grid.past.hours import Mean, Origin, are_alike, in_use_of, rows_of
from hazegrid.pipeline.grid.past.schedule import Schedule
from hazegrid.pipeline.grid.past.spans import Spans
from hazegrid.pipeline.grid.prior.lessons import RECENT_HOURS
from hazegrid.pipeline.grid.state import GridState
from hazegrid.storage.store import Store

STRETCH_HOURS = MOST_PAST_DAYS * DAY
LEANING_HOURS = RECENT_HOURS  # after a changed hour, so many have a prior that it helped to tune
REVIEWED_HOURS = RECORD_HOURS  # and so many may get other flags or corrections


class PastState(BaseModel):
    """Checkpointed beside the live state."""

    catalogue: Catalogue = Catalogue()
    withdrawn: dict[int, Spans] = {}  # by station
    former_stations: list[int] = []  # known only from a backfill
    schedule: Schedule = Schedule()
    to_withdraw: dict[int, Spans] = {}  # by station: withdrawn, but still in their hours
    # The rest is of the round of mending that is under way.
    changes: int = 0
    retrained: int = 0  # the forest has taken in so many of them
    issuing: bool = False  # the last step's map may not be in the history yet
    to_sample: Spans = Spans()  # all are reviewed, and those that are to be issued are sampled
    to_issue: Spans = Spans()
    unlearned: bool = False  # the live state's settled means have changed
    loading: GridState | None = None  # a backfill's last hours, which its next batch may continue
    scratch: GridState | None = None  # has been played every archived hour before its open one


class Timeline:
    def __init__(self, store: Store, live: GridState, past: PastState) -> None:
        self.live, self.past = live, past
        self.archive = Archive(store, live.region.name, past.catalogue)
        # A lost or restored checkpoint must not give archived stations' numbers to others.
        if len(live.stations.entries) < len(self.archive.indexed_stations.entries):
            live.stations = self.archive.indexed_stations

    @property
    def oldest(self) -> int:
        """The first live hour. The archive has those before it."""
        return self.live.oldest_hour

    def retire(self, since: int) -> None:
        """Archive the hours that were live, before the live state forgets them."""
        live = self.live
        held = {*live.issues, *live.readings.ledger.hours, *live.weather.ledger.hours}
        for hour in sorted(h for h in held | {*live.traffic.hours} if since <= h < self.oldest):
            if hour in live.touched:  # by a batch whose last part is still to come
                live.readings.average(hour)
                live.touched.remove(hour)
            if (means := live.readings.means.get(hour)) and not means.review:
                live.evidence(hour)  # which screens it
            kept = self.archive.get(hour, strict=False).with_surroundings(live, hour)
            kept = kept.with_means(rows_of(means, Origin.LIVE))
            kept.in_use = in_use_of(means)
            kept.revision = live.issues[hour].revision if hour in live.issues else 0
            self.archive.put(hour, kept)

    def means(self, hour: int) -> dict[int, Mean]:
        """With the withdrawn ones, which the archive keeps for live hours too."""
        live = self.live.readings.means.get(hour) if hour >= self.oldest else None
        return self.archive.get(hour).means.rows() | rows_of(live, Origin.LIVE)

    def held(self, start: int, stop: int) -> Iterator[int]:
        """The hours of a period, without the days that hold nothing."""
        days = (range(d * DAY, (d + 1) * DAY) for d in self.archive.days() if d >= start // DAY)
        archived = (hour for hour in chain(*days) if start <= hour < min(stop, self.oldest))
        return chain(archived, range(max(start, self.oldest), min(stop, self.live.open_hour + 1)))

    def stretch(self, start: int, stop: int) -> tuple[list[int], datetime | None]:
        """The first of those, and where the rest begin."""
        hours = [*islice(self.held(start, stop), STRETCH_HOURS + 1)]
        return hours, self.live.region.start_of(hours.pop()) if hours[STRETCH_HOURS:] else None

    def check_wanted(self, reading: Reading) -> None:
        """Raises `Refused`."""
        spans = self.past.withdrawn.get(self.live.stations.find(reading.station_id))
        if spans and self.live.region.hour_of(reading.time) in spans:
            raise Refused(
                "withdrawn",
                f"the readings of {reading.station_id} for {reading.time:%FT%H:%MZ} were "
                "withdrawn; `hazegrid repair --replace` takes new ones",
            )

    def note_change(self, hour: int) -> None:
        """Its evidence has changed. A round that is under way is not disturbed."""
        self.past.schedule.note_change(self.live.tick.time).hours.add(hour, hour + 1)

    def start_round(self) -> None:
        """Of mending. The changes that have been waiting join any that are left of the last."""
        past, schedule = self.past, self.past.schedule
        if not (waiting := schedule.waiting):
            return
        schedule.waiting, schedule.last_round = None, self.live.tick.time
        for start, stop in waiting.hours.spans:
            for hour in range(start, stop):
                self.owe_maps(hour)
            past.to_sample.add(start, min(stop + REVIEWED_HOURS, self.live.newest_hour + 1))
            past.changes += 1
            if past.scratch and start < past.scratch.open_hour:
                past.scratch = None

    def owe_maps(self, hour: int) -> None:
        """Other values are in use for it."""
        for owed in (self.past.to_sample, self.past.to_issue):
            owed.add(hour, min(hour + LEANING_HOURS, self.live.newest_hour) + 1)

    def settle(self, changed: Collection[int]) -> Iterator[Message]:
        """Take in live hours whose ledgers have changed. Only the last few are issued at once."""
        if not changed:
            return
        live = self.live
        with self._reviewing_from(min(changed), self.note_change):
            for hour in sorted(changed):
                live.readings.average(hour)
                self.note_change(hour)
            self.hear_again(changed)
        recent = max(min(changed), live.open_hour - STALE_AFTER_HOURS)
        for hour in range(recent, live.newest_hour + 1):
            yield from estimates_of(live, hour)

    def relearn(self) -> None:
        """Once the live state has taken in archived hours, which its own were judged by."""
        if self.past.unlearned:
            with self._reviewing_from(self.oldest, self.owe_maps):
                self.past.unlearned = False

    @contextmanager
    def _reviewing_from(self, first: int, on_change: Callable[[int], None]) -> Iterator[None]:
        """After the block, live hours are reviewed afresh, and some may come out otherwise."""
        live, means = self.live, self.live.readings.means
        before = {hour: in_use_of(means.get(hour)) for hour in range(first, live.newest_hour + 1)}
        yield
        live.relearn()
        for hour in before.keys() & means.keys():
            means[hour].review = None
        live.evidence(live.newest_hour)
        for hour, was in before.items():
            if not are_alike(was, in_use_of(means.get(hour))):
                on_change(hour)

    def hear_again(self, changed: Collection[int]) -> None:
        """A station's last reading may have been taken away."""
        readings = self.live.readings
        heard = {n: hour for n, hour in readings.last_heard.items() if hour not in changed}
        for hour in sorted(readings.means):
            heard |= dict.fromkeys(readings.means[hour].stations.tolist(), hour)
        readings.last_heard = heard


def estimates_of(state: GridState, hour: int) -> Iterator[Message]:
    """As `reissue`; but a map that has lost all its evidence is replaced by one that says so."""
    if state.evidence(hour):
        yield from reissue(state, hour, hour)
    elif issue := state.issues.get(hour):
        issue.revision, issue.evidence = issue.revision + 1, ""
        yield HourWithoutEvidence(
            region=state.region.name,
            settings=state.region,
            hour=hour,
            revision=issue.revision,
            provisional=hour == state.open_hour,
            cells=state.tick.cells,
        )
