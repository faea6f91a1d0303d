"""Withdraws the readings that an operator knows to be wrong, a page of hours at a time."""

from collections.abc import Collection, Generator, Iterator

from hazegrid.domain.errors import Refused
from hazegrid.domain.past import Withdrawn
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.past.hour_set import HourSet
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.storage.readings.hours import MeanOrigin

MAX_PERIODS = 1000  # withdrawn from one station

Withdrawing = Generator[Message, None, Withdrawn]  # yields any new maps, and returns the outcome


def withdraw(timeline: Timeline, stations: set[int], start: int, stop: int) -> Withdrawing:
    """Withdraws these stations' readings for a period, which then accepts only replacements.

    The first page of hours is done at once. A repair does the rest, unless the caller asks for the
    next page first. Raises `Refused` if a station has too many withdrawn periods.
    """
    live, past = timeline.live, timeline.past
    if any(len(past.withdrawn.get(n, HourSet()).spans) >= MAX_PERIODS for n in stations):
        raise Refused("limit", f"a station may have {MAX_PERIODS:,} separate periods withdrawn")
    stop = min(stop, live.open_hour + 1)  # what is yet to be measured may be valid
    for number in sorted(stations):
        for periods in (past.withdrawn, past.to_withdraw):
            periods.setdefault(number, HourSet()).add(start, stop)
    past.backfill = None
    outcome = yield from _withdraw_page(timeline, stations, start, stop)
    if outcome.withdrawn or outcome.next:
        past.schedule.note_change(live.tick.time).urgent = True
    return outcome


def continue_withdrawal(timeline: Timeline) -> Iterator[Message]:
    """Carries out the next page of the withdrawals that are unfinished."""
    periods = timeline.past.to_withdraw
    start = min(hours.first for hours in periods.values())
    stop = max(hours.spans[-1][1] for hours in periods.values())
    return _withdraw_page(timeline, {*periods}, start, stop)


def finish_withdrawal_of(timeline: Timeline, hour: int) -> int:
    """Carries out any unfinished withdrawal of one hour, and returns how many means it removed.

    Call it before the hour takes replacements, or those would later be withdrawn too.
    """
    stations = {*timeline.past.to_withdraw}
    count = _withdraw_hour(timeline, stations, hour) if stations else 0
    _mark_done(timeline, stations, hour, hour + 1)
    return count


def _withdraw_page(timeline: Timeline, stations: set[int], start: int, stop: int) -> Withdrawing:
    hours, rest = timeline.first_page(start, stop)
    counts = {hour: _withdraw_hour(timeline, stations, hour) for hour in hours}
    _mark_done(timeline, stations, start, timeline.live.region.hour_of(rest) if rest else stop)
    yield from timeline.apply_live_changes([h for h in hours if counts[h] and timeline.is_live(h)])
    return Withdrawn(withdrawn=sum(counts.values()), next=rest)


def _withdraw_hour(timeline: Timeline, stations: Collection[int], hour: int) -> int:
    """Withdraws one hour's means, and returns how many were withdrawn.

    Only those of `stations` that have an unfinished withdrawal for that hour are affected.
    """
    stations = {number for number in stations if hour in timeline.past.to_withdraw[number]}
    gone = {
        number: mean._replace(origin=MeanOrigin.WITHDRAWN)
        for number, mean in timeline.means(hour, stations).items()
        if mean.origin != MeanOrigin.WITHDRAWN
    }
    timeline.live.readings.log.remove(hour, stations)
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
