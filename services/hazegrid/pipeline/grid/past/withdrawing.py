"""Takes withdrawn readings out of their hours, a stretch at a time."""

from collections.abc import Collection, Iterator

from hazegrid.domain.errors import Refused
from hazegrid.domain.past import Withdrawn
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.past.hours import Origin
from hazegrid.pipeline.grid.past.spans import Spans
from hazegrid.pipeline.grid.past.timeline import Timeline

MOST_PERIODS = 1000  # withdrawn from one station


def withdraw(
    timeline: Timeline, stations: set[int], start: int, stop: int, outcome: Withdrawn
) -> Iterator[Message]:
    """The first stretch is done now. Mending does the rest, unless the caller asks for it first."""
    live, past = timeline.live, timeline.past
    if any(len(past.withdrawn.get(n, Spans()).spans) >= MOST_PERIODS for n in stations):
        raise Refused("limit", f"a station may have {MOST_PERIODS:,} separate periods withdrawn")
    stop = min(stop, live.open_hour + 1)  # what is yet to be measured may be sound
    for number in sorted(stations):
        for periods in (past.withdrawn, past.to_withdraw):
            periods.setdefault(number, Spans()).add(start, stop)
    past.loading = None
    yield from _withdraw_stretch(timeline, stations, start, stop, outcome)
    if outcome.withdrawn or outcome.next:
        past.schedule.note_change(live.tick.time).urgent = True


def withdraw_more(timeline: Timeline) -> Iterator[Message]:
    """The next stretch of the periods that were left unfinished."""
    periods = timeline.past.to_withdraw
    start = min(spans.first for spans in periods.values())
    stop = max(spans.spans[-1][1] for spans in periods.values())
    yield from _withdraw_stretch(timeline, {*periods}, start, stop, Withdrawn())


def withdraw_hour(timeline: Timeline, hour: int) -> int:
    """Call it before an hour takes replacements, or they would be withdrawn in their turn."""
    stations = {*timeline.past.to_withdraw}
    count = _take_out(timeline, stations, hour) if stations else 0
    _mark_done(timeline, stations, hour, hour + 1)
    return count


def _withdraw_stretch(
    timeline: Timeline, stations: set[int], start: int, stop: int, outcome: Withdrawn
) -> Iterator[Message]:
    hours, outcome.next = timeline.stretch(start, stop)
    counts = {hour: _take_out(timeline, stations, hour) for hour in hours}
    outcome.withdrawn = sum(counts.values())
    reached = timeline.live.region.hour_of(outcome.next) if outcome.next else stop
    _mark_done(timeline, stations, start, reached)
    yield from timeline.settle([h for h, count in counts.items() if count and h >= timeline.oldest])


def _take_out(timeline: Timeline, stations: Collection[int], hour: int) -> int:
    """Returns how many means were in use until now."""
    stations = {number for number in stations if hour in timeline.past.to_withdraw[number]}
    gone = {
        number: mean._replace(origin=Origin.WITHDRAWN)
        for number, mean in timeline.means(hour).items()
        if number in stations and mean.origin != Origin.WITHDRAWN
    }
    for number in stations:
        timeline.live.readings.ledger.hours.get(hour, {}).pop(str(number), None)
    if gone:
        timeline.archive.put(hour, timeline.archive.get(hour).with_means(gone))
        timeline.note_change(hour)
    return len(gone)


def _mark_done(timeline: Timeline, stations: Collection[int], start: int, stop: int) -> None:
    periods = timeline.past.to_withdraw
    for number in stations:
        periods[number].remove(start, stop)
        if not periods[number]:
            del periods[number]
