"""Lists stations, and lists or withdraws a period's readings, a stretch at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

from hazegrid.domain.errors import Refused
from hazegrid.domain.past import HeldReading, Listing, StationPage, Withdrawn
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.status import FLAGS
from hazegrid.messages.grid import ListReadings, ListStations, OperatorRequest, WithdrawReadings
from hazegrid.messages.progress import OperatorReply
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.past.hours import InUse, Mean, Origin, in_use_of
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.pipeline.grid.past.withdrawing import withdraw
from hazegrid.pipeline.grid.status import station_statuses

STRETCH_READINGS = 1000  # and the rest of their last hour
PAGE_STATIONS = 250  # which fit in a message, whatever their names


@contextmanager
def answering(request: OperatorRequest) -> Iterator[OperatorReply]:
    """A refusal that is raised in the block becomes the answer."""
    answer = OperatorReply(region=request.region, request=request.id)
    try:
        yield answer
    except Refused as refused:
        answer.refusal = refused.reason.removesuffix("; send its position first")


def answer_to(
    timeline: Timeline, request: ListReadings | ListStations | WithdrawReadings
) -> Iterator[Message]:
    with answering(request) as answer:
        if isinstance(request, ListReadings):
            answer.listing = listing_of(timeline, request)
        elif isinstance(request, ListStations):
            answer.stations = _station_page(timeline, request.after)
        else:
            stations = {timeline.live.stations.find(name) for name in request.stations}
            answer.withdrawn = Withdrawn()
            yield from withdraw(timeline, stations, request.start, request.stop, answer.withdrawn)
    yield answer


def _station_page(timeline: Timeline, after: str) -> StationPage:
    stations = station_statuses(timeline.live, timeline.past.former_stations)
    rest = sorted((s for s in stations if s.station_id > after), key=lambda s: s.station_id)
    page = rest[:PAGE_STATIONS]
    return StationPage(stations=page, next=page[-1].station_id if len(rest) > len(page) else None)


def listing_of(timeline: Timeline, request: ListReadings) -> Listing:
    """Changes nothing. Raises `Refused`."""
    stations = {timeline.live.stations.find(name) for name in request.stations}
    hours, rest = timeline.stretch(request.start, request.stop)
    names = {number: name for name, number in timeline.live.stations.numbers.items()}
    readings: list[HeldReading] = []
    for hour in hours:
        time = timeline.live.region.start_of(hour)
        if len(readings) >= STRETCH_READINGS:
            return Listing(readings=readings, next=time)
        in_use = _in_use(timeline, hour)
        for number, mean in sorted(timeline.means(hour).items()):
            if (not stations or number in stations) and (_flag(mean) or not request.flagged):
                values = dict(zip(READING_COLUMNS, mean.values, strict=True))
                values["corrected"] = None if _flag(mean) == "withdrawn" else in_use.get(number)
                readings.append(
                    HeldReading(station_id=names[number], time=time, flag=_flag(mean), **values)
                )
    return Listing(readings=readings, next=rest)


def _in_use(timeline: Timeline, hour: int) -> InUse:
    if hour < timeline.oldest:
        return timeline.archive.get(hour).in_use
    return in_use_of(timeline.live.readings.means.get(hour))


def _flag(mean: Mean) -> str | None:
    if mean.origin == Origin.WITHDRAWN:
        return "withdrawn"
    return FLAGS[mean.flag - 1] if mean.flag else None if mean.complete else "incomplete"
