"""Answers an operator's requests to list stations or readings, withdraw readings, or mute."""

from collections.abc import Iterator

from hazegrid.domain.errors import Refused
from hazegrid.domain.past import HeldReading, Listing, StationPage
from hazegrid.domain.records import READING_COLUMNS
from hazegrid.domain.status import FLAGS
from hazegrid.messages.grid import ListReadings, ListStations, SetStatus, WithdrawReadings
from hazegrid.messages.progress import OperatorReply
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.muting import apply_status_command
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.pipeline.grid.past.withdrawal import withdraw
from hazegrid.pipeline.grid.publishing import publish_dirty
from hazegrid.pipeline.grid.status import station_statuses
from hazegrid.runtime.host import MAX_MESSAGE_BYTES
from hazegrid.storage.readings.hours import ArchivedMean, MeanOrigin
from hazegrid.storage.status import save_large_reply
from hazegrid.storage.store import Store

PAGE_READINGS = 1000  # a page ends with the hour in which it reaches this many
PAGE_STATIONS = 10_000  # large, because every page has to rank all the stations


def handle_request(
    timeline: Timeline, request: ListReadings | ListStations | WithdrawReadings | SetStatus
) -> Iterator[Message]:
    """Yields any maps that a request changes, and then the reply, which may be a refusal."""
    reply = OperatorReply(region=request.region, request=request.id)
    try:
        if isinstance(request, ListReadings):
            reply.listing = readings_page(timeline, request)
        elif isinstance(request, ListStations):
            reply.stations = _station_page(timeline, request.after)
        elif isinstance(request, SetStatus):
            reply.status_set = apply_status_command(timeline.live, request)
        else:
            stations = {timeline.live.stations.find(name) for name in request.stations}
            reply.withdrawn = yield from withdraw(timeline, stations, request.start, request.stop)
    except Refused as refused:
        reply.refusal = refused.reason.removesuffix("; send its position first")
    if isinstance(request, SetStatus):
        yield from publish_dirty(timeline.live, may_retract=True)
    yield _fit_in_message(timeline.store, reply)


def _fit_in_message(store: Store, reply: OperatorReply) -> OperatorReply:
    """Returns the reply if it fits in a message. Otherwise stores it, and returns an empty one.

    This is the claim-check pattern. A page of readings holds whole hours, so it cannot be cut.
    """
    if len(reply.encode()) <= MAX_MESSAGE_BYTES:
        return reply
    save_large_reply(store, reply)
    return OperatorReply(region=reply.region, request=reply.request)


def _station_page(timeline: Timeline, after: str) -> StationPage:
    stations = station_statuses(timeline.live, timeline.past.former_stations)
    rest = sorted((s for s in stations if s.station_id > after), key=lambda s: s.station_id)
    page = rest[:PAGE_STATIONS]
    return StationPage(stations=page, next=page[-1].station_id if len(rest) > len(page) else None)


def readings_page(timeline: Timeline, request: ListReadings) -> Listing:
    """Returns the first page of the hourly means that a request asks for, and changes nothing.

    Raises `Refused` if the request names an unknown station.
    """
    live, readings = timeline.live, list[HeldReading]()
    stations = [live.stations.find(name) for name in request.stations]
    names = {number: name for name, number in live.stations.numbers.items()}
    hours, rest = timeline.first_page(request.start, request.stop)
    for hour in hours:
        time = live.region.start_of(hour)
        if len(readings) >= PAGE_READINGS:
            return Listing(readings=readings, next=time)
        means, in_use = timeline.means(hour, stations or None), timeline.in_use(hour)
        for number, mean in sorted(means.items()):
            if (flag := _flag(mean)) or not request.flagged:
                values = dict(zip(READING_COLUMNS, mean.values, strict=True))
                values["corrected"] = None if flag == "withdrawn" else in_use.get(number)
                readings.append(
                    HeldReading(station_id=names[number], time=time, flag=flag, **values)
                )
    return Listing(readings=readings, next=rest)


def _flag(mean: ArchivedMean) -> str | None:
    """Returns "withdrawn", or else a mean's quality control flag, or else "incomplete", or None.

    The map leaves out any mean that has one of these, except an incomplete one of the open hour.
    """
    if mean.origin == MeanOrigin.WITHDRAWN:
        return "withdrawn"
    return FLAGS[mean.flag - 1] if mean.flag else None if mean.complete else "incomplete"
