"""Requests a new forest each day, and swaps it in unless it is damaged or clearly worse."""

import logging
import re
from statistics import median_low

import numpy as np

from hazegrid import metrics
from hazegrid.domain.status import LastRebuild
from hazegrid.domain.training_set import SAMPLES
from hazegrid.forest import Forest
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.learner import RebuildRequest, Rebuilt, TickProcessed
from hazegrid.pipeline.learner.predictor import TrainingRange
from hazegrid.pipeline.learner.state import LearnerState, PendingRebuild
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

REBUILD_HOURS = 24
# Annealing more than doubles a rebuild's cost. It is tried once in this many rebuilds, and also
# whenever it improved the current forest.
ANNEAL_EVERY = 7
MIN_ROWS = 150  # to train a forest
CLEARLY_WORSE = 1.25  # times the current forest's error on the last day
FILE_NAME = re.compile(r"(\d{6,12})\.(samples|forest)")

logger = logging.getLogger(__name__)


def daily_request(state: LearnerState, store: Store, tick: TickProcessed) -> list[RebuildRequest]:
    """Returns a list of one rebuild request if one is due and there are enough training rows.

    Otherwise the list is empty. A new request replaces any earlier one that has had no reply.
    """
    if state.next_rebuild is None:
        state.next_rebuild = tick.hour + REBUILD_HOURS
    if tick.hour < state.next_rebuild:
        return []
    state.buffer.forget_old()
    return [request_rebuild(state, store, tick)] if state.buffer.row_count >= MIN_ROWS else []


def request_rebuild(state: LearnerState, store: Store, tick: TickProcessed) -> RebuildRequest:
    """Stores the buffer's rows, and returns the request to train a forest on them."""
    awaited = state.repairs.untrained or state.repair_waits
    if state.repairs.untrained:
        state.buffer.relabel()
    state.repairs.untrained = False
    state.next_rebuild = tick.hour + REBUILD_HOURS
    state.requests += 1
    stem = region_key(tick.region, "rebuilds", f"{state.requests:06}")
    request = RebuildRequest(
        region=tick.region,
        model_version=state.requests,
        samples=f"{stem}.samples",
        snapshot=f"{stem}.forest",
        anneal=state.annealed or state.requests % ANNEAL_EVERY == 1,
    )
    store.put(request.samples, SAMPLES.seal(state.buffer.training_set()))
    hours, rows = state.buffer.hours.values(), state.buffer.row_count
    span = TrainingRange(
        prior=max(each.max_prior for each in hours),
        km=max(each.max_km for each in hours),
        stations=median_low(len(each.seen_stations) for each in hours),
    )
    state.pending = PendingRebuild(request=request, training_range=span, rows=rows, awaited=awaited)
    return request


def delete_old_files(store: Store, region: str, requests: int) -> None:
    """Deletes the stored training rows and forest of every rebuild request before the latest."""
    folder = region_key(region, "rebuilds")
    for name in filter(None, map(FILE_NAME.fullmatch, store.names(folder))):
        if int(name[1]) < requests:
            store.delete(f"{folder}/{name[0]}")


def swap(
    state: LearnerState, store: Store, current: Forest | None, reply: Rebuilt
) -> Forest | None:
    """Handles the `rebuild` service's reply, and returns the forest to use from now on.

    That is the rebuilt forest, once it has learned the labels that arrived meanwhile. It is
    `current` if the reply is to an older request, or if the rebuilt forest is refused.
    """
    pending, repairs = state.pending, state.repairs
    if not pending or not state.clock or pending.request.model_version != reply.model_version:
        return current
    state.pending, failure = None, reply.failure
    if not failure:
        try:
            rebuilt = Forest.restore(store.get(pending.request.snapshot) or b"")
        except FromNewerRelease:
            raise
        except Unreadable as error:
            failure = f"{pending.request.snapshot}: {error}"
        else:
            for labels in pending.labels_since:
                rebuilt.learn(labels.rows)
            failure = _reason_to_refuse(rebuilt, current, state)
    state.last_rebuild = LastRebuild(time=state.clock.time, rows=pending.rows, refused=failure)
    if failure:
        metrics.FORESTS_REFUSED.inc()
        logger.warning("%s: forest %d refused: %s", reply.region, reply.model_version, failure)
        if pending.awaited and repairs.tainted:
            repairs.untrained, repairs.failure = True, failure
        return current
    repairs.tainted &= repairs.untrained  # more rows may have been replaced meanwhile
    state.model_version, state.training_range = reply.model_version, pending.training_range
    state.annealed, state.in_use_since = reply.annealed, state.clock.time
    return rebuilt


def _reason_to_refuse(rebuilt: Forest, current: Forest | None, state: LearnerState) -> str | None:
    """Returns why a rebuilt forest must not replace the current one, or None if it may."""
    if not state.buffer.hours:
        return "all its rows have been withdrawn"
    rows = state.buffer.latest(REBUILD_HOURS).rows
    if not np.isfinite(rebuilt.predict(rows.x)).all():
        return "it has learned nothing"
    if state.repairs.tainted:  # the current forest has to go, however it scores
        return None
    new, old = (each and each.out_of_bag_error(rows) for each in (rebuilt, current))
    if new and old and new > CLEARLY_WORSE * old:
        return f"its error is {new:.3f}, and the current forest's is {old:.3f}"
    return None
