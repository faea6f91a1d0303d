"""Moves a region's clock by live ticks, without letting a wrong wall clock end the region.

Stations keep their own time, so their records are the evidence for a tick that jumps. A jump that
they do not bear out is held, and one that turns out to have been wrong is undone.
"""

from datetime import datetime
from statistics import median_high

from hazegrid.domain.records import Reading, Traffic, Weather
from hazegrid.domain.region import HOUR
from hazegrid.messages.grid import Tick, ValidRecords
from hazegrid.messages.public import LATE_HOURS
from hazegrid.pipeline.grid.past.timeline import Timeline
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.state import GridState, Issue, Jump

LATE = LATE_HOURS * HOUR
LONGEST_HOLD = 3 * HOUR  # of a jump forward, while no record comes at all


def time_after_tick(state: GridState, tick: Tick) -> datetime:
    """What the region's clock should show. It may note a jump that awaits confirmation."""
    now = state.tick.time
    if not tick.live:
        return max(now, tick.time)  # a replay's ticks follow its records
    held, state.jump = state.jump, None
    if -HOUR <= tick.time - now <= LATE:
        return max(now, tick.time)

    last_heard = max(state.readings.last_heard.values(), default=None)
    if last_heard is None:
        return tick.time
    if tick.time < now and state.region.start_of(last_heard) <= tick.time + HOUR:
        return tick.time  # no reading ever bore out the later time
    since = held.since if held and abs(tick.time - held.to) <= HOUR else tick.time
    if tick.time > now and tick.time - since >= LONGEST_HOLD:
        return tick.time
    state.jump = Jump(to=tick.time, since=since)
    return now


def time_after_batch(state: GridState, batch: ValidRecords) -> datetime:
    """Records near the time of a held jump confirm it. Otherwise they keep the clock going."""
    now, jump = state.tick.time, state.jump
    records: list[Reading | Weather | Traffic] = [*batch.readings, *batch.weather, *batch.traffic]
    if not (jump and records):
        return now
    times = [each.time for each in records]
    if (typical := median_high(times)) > jump.to + HOUR:
        return max(now, typical) if typical <= now + LATE else now
    reached = [time for time in times if time <= jump.to + HOUR]
    if (newest := max(reached)) >= jump.to - LATE:
        state.jump = None
        return jump.to
    jump.since = jump.to
    return max(now, newest)


def set_back(timeline: Timeline, tick: Tick) -> None:
    """Hours that now lie in the future go to the archive, and those that are live again leave it.

    Nothing is deleted, because it may be the earlier time that is wrong.
    """
    live, first_future = timeline.live, tick.settings.hour_of(tick.time) + 2
    since = max(first_future, live.oldest_hour)
    live.tick = tick.model_copy(update={"time": live.tick.time + LATE + 2 * HOUR})
    timeline.retire(since)
    live.tick, live.clock_set_at = tick, tick.time

    future = [hour for hour in live.readings.means if hour >= first_future]
    logs = (live.readings.ledger.hours, live.weather.ledger.hours, live.traffic.hours)
    for by_hour in (*logs, live.readings.means, live.issues, live.unsampled):
        for hour in [hour for hour in by_hour if hour >= first_future]:
            del by_hour[hour]
    timeline.hear_again({*future, *(h for h in live.readings.last_heard.values() if h >= since)})
    for hour, means in live.readings.means.items():
        if hour >= live.open_hour:
            means.review = None  # it was reviewed as a closed hour
    live.unsampled = dict.fromkeys(live.unsampled, live.open_hour)
    live.unsettled_from = live.oldest_hour
    live.relearn()
    take_up_archived(timeline, live.open_hour - HOURS_KEPT)


def take_up_archived(timeline: Timeline, first: int) -> None:
    """From this hour on, whatever the archive has and the live state lacks.

    It has such hours only if the clock was once set back.
    """
    live = timeline.live
    is_jump = first < live.open_hour
    for hour in range(max(first, live.open_hour - HOURS_KEPT), live.open_hour + 1 + is_jump):
        is_live = hour >= live.oldest_hour
        if hour in (live.issues if is_live else live.readings.means):
            continue
        archived = timeline.archive.get(hour, strict=False)
        if is_live and archived.revision:
            live.issues[hour] = Issue(revision=archived.revision)
        # Readings for an hour that is only now beginning were stamped by a wrong clock.
        if is_jump and archived.has_readings and hour not in live.readings.ledger.hours:
            archived.play_into(live, hour)
            if not is_live:
                for log in (live.readings.ledger, live.weather.ledger, live.traffic):
                    del log.hours[hour]
