"""Keeps a region's clock, so that a tick from a wrong wall clock does no lasting harm.

Stations keep their own time, so their records are the evidence for or against a tick that jumps.
A jump that they do not confirm is held back, and one that proves to have been wrong is undone.
"""

from collections.abc import Iterator
from datetime import datetime
from statistics import median_high

from hazegrid.domain.region import HOUR
from hazegrid.messages.crowd import HourOpened
from hazegrid.messages.grid import Tick, ValidRecords
from hazegrid.messages.learner import TickProcessed
from hazegrid.messages.public import LATE_HOURS, Message
from hazegrid.pipeline.grid.forecasts import forecast_when_due, is_forecast_due
from hazegrid.pipeline.grid.past.hours import restore_into
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.pipeline.grid.publishing import due_samples, publish
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.state import ClockJump, GridState, Publication, TimedRecord
from hazegrid.pipeline.grid.troubles import station_troubles

LATE = LATE_HOURS * HOUR
MAX_HOLD = 3 * HOUR  # a jump forward is accepted after this long, if no record comes at all


def time_after_tick(state: GridState, tick: Tick) -> datetime:
    """Returns the time that the region's clock should show after a tick.

    A live tick that is far from the clock usually leaves it as it is. The tick's time is then kept
    in `state.jump`, until records confirm it or it has lasted for `MAX_HOLD`.
    """
    now = state.tick.time
    if not tick.live:
        return max(now, tick.time)  # a replay's ticks follow its records
    held, state.jump = state.jump, None
    if -HOUR <= tick.time - now <= LATE:
        return max(now, tick.time)

    if (last_hour := max(state.readings.last_hour.values(), default=None)) is None:
        return tick.time
    if tick.time < now and state.region.start_of(last_hour) <= tick.time + HOUR:
        return tick.time  # no reading ever confirmed the later time
    since = held.since if held and abs(tick.time - held.to) <= HOUR else tick.time
    if tick.time > now and tick.time - since >= MAX_HOLD:
        return tick.time
    state.jump = ClockJump(to=tick.time, since=since)
    return now


def only_passes_minutes(state: GridState, tick: Tick) -> bool:
    """Returns whether a tick would do nothing but move a live clock on within its hour."""
    last = state.tick
    is_alike = last.live and (tick.live, tick.settings, tick.cells) == (
        True,
        last.settings,
        last.cells,
    )
    is_waiting = state.jump or state.waiting_records or state.republish_from is not None
    if is_waiting or not is_alike or state.region.hour_of(tick.time) != state.open_hour:
        return False
    return not is_forecast_due(state, tick.time)


def time_after_batch(state: GridState, batch: ValidRecords) -> datetime:
    """Returns the time that the region's clock should show when a batch arrives.

    A batch moves the clock only while a tick that jumped far from it awaits confirmation, in
    `state.jump`. Records near that tick's time confirm the jump. Other records advance the clock to
    their own times, unless they are far ahead of both the clock and that tick.
    """
    now, jump = state.tick.time, state.jump
    records: list[TimedRecord] = [*batch.readings, *batch.weather, *batch.traffic]
    if not (jump and records):
        return now
    times = [each.time for each in records]
    if (typical := median_high(times)) > jump.to + HOUR:
        return max(now, typical) if typical <= now + LATE else now
    if (newest := max(time for time in times if time <= jump.to + HOUR)) >= jump.to - LATE:
        state.jump = None
        return jump.to
    jump.since = jump.to
    return max(now, newest)


def set_clock(timeline: Timeline, tick: Tick, new_hour: bool = False) -> Iterator[Message]:
    """Sets the region's clock to a tick's time, and publishes the maps that were waiting for it.

    When the hour changes, or if `new_hour` is set, it also sends the training rows that are due,
    archives old hours, and tells the other services.
    """
    state = timeline.live
    if tick.time < state.tick.time:
        _set_back(timeline, tick)
        new_hour = True
    was_open, was_live, state.tick = state.open_hour, state.tick.live, tick
    _restore_from_archive(timeline, was_open + 1)
    new_hour |= state.open_hour > was_open or tick.live != was_live
    oldest, first = state.oldest_hour, state.republish_from
    if new_hour:
        first = was_open if first is None else min(first, was_open)
    if first is not None:
        # After a long stop, close the hours that had data and skip those that had none.
        yield from publish(state, first, min(was_open + 1, oldest - 1))
        yield from publish(state, max(first, oldest))
        state.republish_from = None
    if new_hour:
        yield from due_samples(state)
        timeline.archive_hours(range(was_open - LATE_HOURS, oldest))
        state.forget_old()
    yield from forecast_when_due(state)
    if new_hour:
        yield from station_troubles(state, timeline.past.former_stations)
    if new_hour or not tick.live:  # no other service has a use for a live clock's minutes
        opened = state.region.start_of(state.open_hour)
        yield HourOpened(region=tick.region, settings=tick.settings, hour=state.open_hour)
        yield TickProcessed(region=tick.region, tick=tick.id, hour=state.open_hour, time=opened)


def _set_back(timeline: Timeline, tick: Tick) -> None:
    """Sets the region's clock back to a tick's time.

    Hours that now lie in the future move to the archive, and archived hours that are recent again
    return to the live state.

    The future hours' means are kept, because it may be the earlier time that is wrong.
    """
    live, hour_of = timeline.live, tick.settings.hour_of
    # Records may be an hour ahead of the clock, so the future starts two hours after it.
    first_future, end_of_data = hour_of(tick.time) + 2, hour_of(live.tick.time) + 2
    since = max(first_future, live.oldest_hour)
    live.tick, live.clock_set_at = tick, tick.time
    timeline.archive_hours(range(since, end_of_data))

    readings = live.readings
    removed = {hour for hour in readings.means if hour >= first_future}
    removed |= {hour for hour in readings.last_hour.values() if hour >= since}
    logs = (log.hours for log in live.hourly_logs)
    for by_hour in (*logs, readings.means, live.published, live.pending_samples):
        for hour in [hour for hour in by_hour if hour >= first_future]:
            del by_hour[hour]
    readings.recompute_last_hours(removed)
    for hour, means in readings.means.items():
        if hour >= live.open_hour:
            means.qc = None  # it was checked as a closed hour
    live.pending_samples = dict.fromkeys(live.pending_samples, live.open_hour)
    live.republish_from = live.oldest_hour
    live.discard_fits()
    _restore_from_archive(timeline, live.open_hour - HOURS_KEPT)


def _restore_from_archive(timeline: Timeline, first: int) -> None:
    """Restores the hours from `first` on that the archive has and the live state lacks.

    Such hours usually mean that the clock was once set back. If the clock has just ticked into the
    next hour, only that hour's revision is restored: its readings were stamped by a wrong clock.
    If the clock has moved by more than an hour, the readings are restored too.
    """
    live, with_readings = timeline.live, first < timeline.live.open_hour
    last = live.open_hour + 1 if with_readings else live.open_hour
    for hour in range(max(first, live.open_hour - HOURS_KEPT), last + 1):
        is_live = hour >= live.oldest_hour
        if hour in (live.published if is_live else live.readings.means):
            continue
        archived = timeline.archive.get(hour, strict=False)
        if is_live and archived.revision:
            live.published[hour] = Publication(revision=archived.revision)
        if with_readings and archived.has_readings and hour not in live.readings.log.hours:
            restore_into(archived, live, hour)
            for log in () if is_live else live.hourly_logs:
                del log.hours[hour]  # an older hour needs only its means
