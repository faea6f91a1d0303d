"""Recomputes the hours whose readings changed, in small steps that let live data through.

A round of repair has three phases:

1. Any unfinished withdrawals are carried out.
2. The changed hours, and the days after them, go through quality control again. Each hour whose
   records or calibrated values changed gets new training rows, as do the next `RECENT_HOURS`.
3. Once the learner has been retrained on those rows, the same hours get new maps.

An archived hour is recomputed in a scratch state, after the weeks before it are replayed there.
"""

import math
from collections.abc import Iterator

from hazegrid.domain.past import Remaining
from hazegrid.domain.region import STALE_AFTER_HOURS
from hazegrid.messages.grid import RepairRequest
from hazegrid.messages.learner import CellFeatures, HourWithoutEvidence, RepairStepDone
from hazegrid.messages.progress import MapRevision, OperatorReply, RepairDue
from hazegrid.messages.public import Message
from hazegrid.pipeline.grid.past.hours import are_alike, restore_into, values_in_use, with_qc
from hazegrid.pipeline.grid.past.schedule import RepairFailure
from hazegrid.pipeline.grid.past.timeline import PastState, Timeline
from hazegrid.pipeline.grid.past.withdrawal import continue_withdrawal
from hazegrid.pipeline.grid.publishing import publish_or_retract, samples_for
from hazegrid.pipeline.grid.quality.control import run_quality_control
from hazegrid.pipeline.grid.records.readings import HOURS_KEPT
from hazegrid.pipeline.grid.state import GridState, Publication
from hazegrid.storage.readings.archive import DAY

STATION_HOURS_PER_STEP = 1000

MapMessage = CellFeatures | HourWithoutEvidence


def repair_when_due(timeline: Timeline) -> Iterator[RepairDue]:
    """Starts a round of repair in a live region if one is due. Call it at every tick.

    It yields `RepairDue` at each tick while work remains, so an interrupted repair resumes. A
    repair that was halted by a failure waits for the next hour.
    """
    live, schedule = timeline.live, timeline.past.schedule
    if not live.tick.live:
        return
    if schedule.failure and schedule.failure.hour != live.open_hour:
        schedule.failure = None
    if schedule.is_due(live.tick.time, busy=any(_hours_left(timeline.past))):
        if schedule.pending and schedule.pending.is_quiet(live.tick.time):
            timeline.past.backfill = None
        timeline.start_round()
    yield from _ask_for_steps(timeline)


def has_work(past: PastState) -> bool:
    """Returns whether a repair is under way, has failed, or is yet to start."""
    return bool(past.schedule.pending or past.schedule.failure or any(_hours_left(past)))


def handle_repair(timeline: Timeline, request: RepairRequest) -> Iterator[Message]:
    """Handles a request to start, halt, watch or advance a repair.

    A request for a step is answered with `RepairStepDone`. Any other request gets an
    `OperatorReply` that says how much work remains.
    """
    past, schedule = timeline.past, timeline.past.schedule
    if request.action == "step":
        yield from _step(timeline, request)
        return
    if request.action == "start":
        schedule.failure = past.backfill = None
        timeline.start_round()
    elif request.failure:
        schedule.failure = RepairFailure(cause=request.failure, hour=timeline.live.open_hour)
    yield from _ask_for_steps(timeline)
    to_sample, to_issue = _hours_left(past)
    remaining = Remaining(
        to_sample=to_sample,
        retraining=bool(to_issue and not to_sample) and past.retrained != past.changes,
        to_issue=to_issue,
        failure=schedule.failure.cause if schedule.failure else None,
        waiting=len(schedule.pending.hours) if schedule.pending else 0,
    )
    yield OperatorReply(region=request.region, request=request.id, remaining=remaining)


def _ask_for_steps(timeline: Timeline) -> Iterator[RepairDue]:
    if any(_hours_left(timeline.past)) and not timeline.past.schedule.failure:
        yield RepairDue(region=timeline.live.region.name)


def _hours_left(past: PastState) -> tuple[int, int]:
    """Returns how many hours still need training rows, and how many still need maps."""
    return len(past.to_sample) + _is_withdrawing(past), len(past.to_issue) + past.map_in_flight


def _is_withdrawing(past: PastState) -> bool:
    """Returns whether the repair has a withdrawal to finish.

    A withdrawal does not count until its round of repair starts. Until then, the operator's command
    carries it out page by page, and counts the readings that it removes.
    """
    pending = past.schedule.pending
    return bool(past.to_withdraw) and not (pending and pending.urgent)


def _step(timeline: Timeline, request: RepairRequest) -> Iterator[Message]:
    """Does one step of a repair, and then tells the learner how much work remains.

    A step withdraws a page of readings, remakes some hours' training rows, or remakes one map.
    """
    past, messages, emptied = timeline.past, list[Message](), list[int]()
    past.retrained = request.retrained or past.retrained
    size = min(DAY, math.ceil(STATION_HOURS_PER_STEP / (len(timeline.live.stations.entries) or 1)))
    if _is_withdrawing(past):
        messages += continue_withdrawal(timeline)
        timeline.start_round()
    else:
        if queue := past.to_sample:
            messages, emptied = _resample(timeline, size)
            if not queue:
                timeline.live.discard_regional_model()
        else:
            queue = past.to_issue
            messages = _next_map(timeline, size) if request.retrained == past.changes else []
        if not past.to_sample:
            timeline.refit_live()
        if not queue:
            past.scratch = None
    yield from messages
    maps, start_of = (
        [m for m in messages if isinstance(m, MapMessage)],
        timeline.live.region.start_of,
    )
    past.map_in_flight = bool(maps)
    to_sample, to_issue = _hours_left(past)
    yield RepairStepDone(
        region=request.region,
        request=request.id,
        changes=past.changes,
        to_sample=to_sample,
        to_issue=to_issue,
        emptied=emptied,
        issued=MapRevision(time=start_of(maps[-1].hour), revision=maps[-1].revision)
        if maps
        else None,
    )


def _resample(timeline: Timeline, size: int) -> tuple[list[Message], list[int]]:
    """Redoes the quality control and training rows of up to `size` hours that await repair.

    Returns the new training rows, and the hours that no longer have any.
    """
    past, messages, emptied = timeline.past, list[Message](), list[int]()
    for _ in range(size):
        if not past.to_sample or not (state := _state_for(timeline, hour := past.to_sample.first)):
            continue
        if state is not timeline.live:
            _store_qc(timeline, state, hour)
        elif past.needs_refit:
            timeline.refit_live()
            break  # that is enough work for one step
        past.to_sample.remove(hour, hour + 1)
        if hour in past.to_issue and (samples := samples_for(state, hour)):
            messages.append(samples.model_copy(update={"past": True}))
        elif hour in past.to_issue:
            emptied.append(hour)
    return messages, emptied


def _next_map(timeline: Timeline, size: int) -> list[Message]:
    """Returns the messages of the next repaired map, or none if `size` attempts give no map.

    Each attempt takes one hour from the queue of maps, or replays one archived hour before it.
    """
    queue = timeline.past.to_issue
    for _ in range(size):
        if queue and (state := _state_for(timeline, hour := queue.first)):
            queue.remove(hour, hour + 1)
            if messages := _republish(timeline, state, hour):
                return messages
    return []


def _state_for(timeline: Timeline, hour: int) -> GridState | None:
    """Returns the state in which an hour can be recomputed, or None if that state is not ready.

    A live hour uses the live state. An archived hour uses the scratch state, into which the weeks
    before it must first be replayed. Each call replays one more hour.
    """
    live, past, region = timeline.live, timeline.past, timeline.live.region
    if timeline.is_live(hour):
        return live
    days = [day for day in timeline.archive.days() if day <= hour // DAY]
    start = days[-HOURS_KEPT // DAY - 1 :][0] * DAY if days else hour
    if past.scratch and start <= past.scratch.open_hour <= hour:
        state, start = past.scratch, past.scratch.open_hour
    else:
        state = past.scratch = GridState(tick=live.tick)
    replayed = next(timeline.hours(start, hour), hour)
    state.tick = live.tick.model_copy(update={"time": region.start_of(replayed + 1), "live": False})
    state.stations, state.pois = live.stations, live.pois  # some may have come since the last step
    restore_into(timeline.archive.get(replayed), state, replayed)
    run_quality_control(state, replayed)
    state.forget_old()
    return state if replayed == hour else None


def _store_qc(timeline: Timeline, scratch: GridState, hour: int) -> None:
    """Copies an archived hour's new QC result to the archive, and to the live state's means."""
    means, readings = scratch.readings.means.get(hour), timeline.live.readings
    archived = timeline.archive.get(hour)
    if not are_alike(archived.in_use, values_in_use(means)):
        timeline.queue_maps(hour)
    if (means or archived.in_use) and hour in timeline.past.to_issue:
        timeline.archive.put(hour, with_qc(archived, means))
    if hour in readings.means or (means and hour >= timeline.live.open_hour - HOURS_KEPT):
        readings.means.pop(hour, None)
        readings.means |= {hour: means.model_copy(deep=True)} if means else {}
        readings.recompute_last_hours({hour})
        timeline.past.needs_refit = True
    if hour not in readings.means:
        timeline.live.older_hours.put(hour, means.qc.summary if means and means.qc else None)


def _republish(timeline: Timeline, state: GridState, hour: int) -> list[Message]:
    """Returns the messages of an hour's next revision, computed in `state`."""
    if _has_map_without_readings(timeline, hour + 1):  # that map rests on this hour's readings too
        timeline.past.to_issue.add(hour + 1, hour + 2)
    if state is timeline.live:
        if last := state.published.get(hour):
            last.fingerprint = ""  # the forest has changed, even if nothing else has
        return [*publish_or_retract(state, hour)]

    if (archived := timeline.archive.get(hour)).revision:
        state.published[hour] = Publication(revision=archived.revision)
    elif not any(hour - age in state.readings.means for age in range(STALE_AFTER_HOURS + 1)):
        return []  # a gap that never had a map does not get a stale one
    if maps := [each for each in publish_or_retract(state, hour) if isinstance(each, MapMessage)]:
        timeline.archive.put(hour, archived.model_copy(update={"revision": maps[0].revision}))
    return [each.model_copy(update={"past": True}) for each in maps]


def _has_map_without_readings(timeline: Timeline, hour: int) -> bool:
    if timeline.is_live(hour):
        return hour in timeline.live.published and hour not in timeline.live.readings.means
    archived = timeline.archive.get(hour)
    return bool(archived.revision) and not archived.has_readings
