"""Recomputes the hours whose readings changed, in steps so small that live data never waits long.

First they and the days after them are reviewed, and training rows are made again for those that
have changed. Then, once the learner has retrained, their maps are.
An archived hour is played through a scratch state, as a replay would, after the weeks before it.
"""

import math
from collections.abc import Iterator

from hazegrid.domain.past import Remaining
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.messages.grid import RepairRequest
from hazegrid.messages.learner import CellFeatures, HourWithoutEvidence, RepairStepDone
from hazegrid.messages.progress import Issued, OperatorReply, RepairDue
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.issuing import samples_for
from hazegrid.pipeline.grid.past.archive import DAY
from hazegrid.pipeline.grid.past.hours import are_alike, in_use_of
from hazegrid.pipeline.grid.past.schedule import Failure
from hazegrid.pipeline.grid.past.timeline import PastState, Timeline, estimates_of
from hazegrid.pipeline.grid.past.withdrawing import withdraw_more
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.state import GridState, Issue

STATION_HOURS_A_STEP = 1000


def mend_when_due(timeline: Timeline) -> Iterator[RepairDue]:
    """Call it at each tick. It says so at every one, so mending resumes after any interruption."""
    live, schedule = timeline.live, timeline.past.schedule
    if not live.tick.live:
        return
    if schedule.failure and schedule.failure.hour != live.open_hour:
        schedule.failure = None
    if schedule.is_due(live.tick.time, busy=_has_work(timeline.past)):
        if schedule.waiting and schedule.waiting.is_quiet(live.tick.time):
            timeline.past.loading = None
        timeline.start_round()
    yield from _call_for_steps(timeline)


def mend(timeline: Timeline, request: RepairRequest) -> Iterator[Message]:
    past, schedule = timeline.past, timeline.past.schedule
    if request.action == "step":
        yield from _step(timeline, request)
        return
    if request.action == "start":
        schedule.failure = past.loading = None
        timeline.start_round()
    elif request.failure:
        schedule.failure = Failure(cause=request.failure, hour=timeline.live.open_hour)
    yield from _call_for_steps(timeline)
    to_sample, to_issue = _hours_left(past)
    remaining = Remaining(
        to_sample=to_sample,
        retraining=bool(to_issue and not to_sample) and past.retrained != past.changes,
        to_issue=to_issue,
        failure=schedule.failure.cause if schedule.failure else None,
        waiting=len(schedule.waiting.hours) if schedule.waiting else 0,
    )
    yield OperatorReply(region=request.region, request=request.id, remaining=remaining)


def _call_for_steps(timeline: Timeline) -> Iterator[RepairDue]:
    if _has_work(timeline.past) and not timeline.past.schedule.failure:
        yield RepairDue(region=timeline.live.region.name)


def _has_work(past: PastState) -> bool:
    return any(_hours_left(past))


def _hours_left(past: PastState) -> tuple[int, int]:
    """To sample, and to issue."""
    return len(past.to_sample) + _is_withdrawing(past), len(past.to_issue) + past.issuing


def _is_withdrawing(past: PastState) -> bool:
    """Until its round starts, a long withdrawal is left to its caller, who counts the readings."""
    waiting = past.schedule.waiting
    return bool(past.to_withdraw) and not (waiting and waiting.urgent)


def _step(timeline: Timeline, request: RepairRequest) -> Iterator[Message]:
    past, messages, emptied = timeline.past, list[Message](), list[int]()
    past.retrained = request.retrained or past.retrained
    if _is_withdrawing(past):
        messages += withdraw_more(timeline)
        timeline.start_round()
    else:
        _recompute(timeline, request.retrained, messages, emptied)
    yield from messages
    start_of = timeline.live.region.start_of
    maps = [each for each in messages if isinstance(each, CellFeatures | HourWithoutEvidence)]
    past.issuing = bool(maps)
    to_sample, to_issue = _hours_left(past)
    yield RepairStepDone(
        region=request.region,
        request=request.id,
        changes=past.changes,
        to_sample=to_sample,
        to_issue=to_issue,
        emptied=emptied,
        issued=Issued(time=start_of(maps[-1].hour), revision=maps[-1].revision) if maps else None,
    )


def _recompute(
    timeline: Timeline, retrained: int | None, messages: list[Message], emptied: list[int]
) -> None:
    """A step's worth of hours. It adds to both lists."""
    past = timeline.past
    sampling = bool(past.to_sample)
    owed = past.to_sample if sampling else past.to_issue
    step = min(DAY, math.ceil(STATION_HOURS_A_STEP / (len(timeline.live.stations.entries) or 1)))
    for _ in range(step if sampling or retrained == past.changes else 0):
        if not owed or (messages and not sampling):
            break
        if not (state := _state_for(timeline, hour := owed.first)):
            continue
        if not sampling:
            owed.drop_first()
            messages += _issue(timeline, state, hour)
            continue
        if state is not timeline.live:
            _take_in(timeline, state, hour)
        elif past.unlearned:
            timeline.relearn()
            break  # that is work enough for a step
        owed.drop_first()
        if hour not in past.to_issue:
            continue
        if samples := samples_for(state, hour):
            messages.append(samples.model_copy(update={"past": True}))
        else:
            emptied.append(hour)
    if not past.to_sample:
        timeline.relearn()
    if not owed:
        past.scratch = None


def _state_for(timeline: Timeline, hour: int) -> GridState | None:
    """The state that holds the hour; or None, having played one more hour on the way to it."""
    if hour >= timeline.oldest:
        return timeline.live
    live, past, region = timeline.live, timeline.past, timeline.live.region
    days = [day for day in timeline.archive.days() if day <= hour // DAY]
    start = days[-HOURS_KEPT // DAY - 1 :][0] * DAY if days else hour
    if past.scratch and start <= past.scratch.open_hour <= hour:
        state, start = past.scratch, past.scratch.open_hour
    else:
        state = past.scratch = GridState(tick=live.tick)
    played = next(timeline.held(start, hour), hour)
    state.tick = live.tick.model_copy(update={"time": region.start_of(played + 1), "live": False})
    state.stations, state.pois = live.stations, live.pois  # some may have come since the last step
    timeline.archive.get(played).play_into(state, played)
    state.evidence(played)
    state.forget_old()
    return state if played == hour else None


def _take_in(timeline: Timeline, scratch: GridState, hour: int) -> None:
    """The archive gets the hour's flags, and the live state its means, if it remembers so far."""
    means, live = scratch.readings.means.get(hour), timeline.live
    kept = timeline.archive.get(hour)
    if not are_alike(kept.in_use, in_use_of(means)):
        timeline.owe_maps(hour)
    if (means or kept.in_use) and hour in timeline.past.to_issue:
        timeline.archive.put(hour, kept.with_screening(means))
    if hour in live.readings.means or (means and hour >= live.open_hour - HOURS_KEPT):
        live.readings.means.pop(hour, None)
        live.readings.means |= {hour: means.model_copy(deep=True)} if means else {}
        timeline.hear_again([hour])
        timeline.past.unlearned = True


def _issue(timeline: Timeline, state: GridState, hour: int) -> list[Message]:
    if _is_mapped_in_silence(timeline, hour + 1):  # it too rests on the last readings
        timeline.past.to_issue.add(hour + 1, hour + 2)
    if state is timeline.live:
        if issue := state.issues.get(hour):
            issue.evidence = ""  # the forest has changed, even if nothing else has
        return [*estimates_of(state, hour)]

    kept = timeline.archive.get(hour)
    if kept.revision:
        state.issues[hour] = Issue(revision=kept.revision)
    elif not any(hour - age in state.readings.means for age in range(STALE_AFTER_HOURS + 1)):
        return []  # a gap that never had a map gets no stale one
    maps = [
        each
        for each in estimates_of(state, hour)
        if isinstance(each, CellFeatures | HourWithoutEvidence)
    ]
    if maps:
        timeline.archive.put(hour, kept.model_copy(update={"revision": maps[0].revision}))
    return [each.model_copy(update={"past": True}) for each in maps]


def _is_mapped_in_silence(timeline: Timeline, hour: int) -> bool:
    if hour >= timeline.oldest:
        return hour in timeline.live.issues and hour not in timeline.live.readings.means
    kept = timeline.archive.get(hour)
    return bool(kept.revision) and not kept.has_readings
