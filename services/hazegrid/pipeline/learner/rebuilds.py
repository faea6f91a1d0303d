"""Asks for a rebuilt forest, and swaps it in unless it is damaged or clearly worse."""

import logging
import re
from collections.abc import Iterator
from statistics import median_low

import numpy as np

from hazegrid import metrics
from hazegrid.domain.status import LastRebuild
from hazegrid.domain.training_set import SAMPLES
from hazegrid.forest import Forest
from hazegrid.formats.envelope import FromNewerRelease, Unreadable
from hazegrid.messages.learner import RebuildRequest, Rebuilt, TickProcessed
from hazegrid.pipeline.learner.predictor import Experience
from hazegrid.pipeline.learner.state import LearnerState, Pending
from hazegrid.storage.regions import region_key
from hazegrid.storage.store import Store

REBUILD_HOURS = 24
ANNEAL_EVERY = 7  # rebuilds, for as long as it is not kept: it more than doubles their cost
LEAST_ROWS = 150  # for a first forest
CLEARLY_WORSE = 1.25  # times the current forest's error on the last day
FILE_NAME = re.compile(r"(\d{6,12})\.(samples|forest)")

logger = logging.getLogger(__name__)


def ask_if_due(state: LearnerState, store: Store, clock: TickProcessed) -> Iterator[RebuildRequest]:
    """A request that is still unanswered after a day is given up."""
    if state.next_rebuild is None:
        state.next_rebuild = clock.hour + REBUILD_HOURS
    if clock.hour < state.next_rebuild:
        return
    state.book.forget_old()
    if state.book.row_count >= LEAST_ROWS:
        yield ask(state, store, clock)


def ask(state: LearnerState, store: Store, clock: TickProcessed) -> RebuildRequest:
    awaited = state.repairs.untrained or bool(state.pending and state.pending.awaited)
    if state.repairs.untrained:
        state.book.relabel()
    state.repairs.untrained = False
    state.next_rebuild = clock.hour + REBUILD_HOURS
    state.requests += 1
    stem = region_key(clock.region, "rebuilds", f"{state.requests:06}")
    request = RebuildRequest(
        region=clock.region,
        model_version=state.requests,
        samples=f"{stem}.samples",
        snapshot=f"{stem}.forest",
        anneal=state.annealed or state.requests % ANNEAL_EVERY == 1,
    )
    store.put(request.samples, SAMPLES.seal(state.book.training_set()))
    pages = state.book.pages.values()
    reach = Experience(
        prior=max(page.top_prior for page in pages),
        km=max(page.top_km for page in pages),
        stations=median_low(len(page.heard) for page in pages),
    )
    rows = state.book.row_count
    state.pending = Pending(request=request, experience=reach, rows=rows, awaited=awaited)
    return request


def delete_outgrown(store: Store, region: str, requests: int) -> None:
    """The files of every request but the last. Anything else in the folder is not ours."""
    folder = region_key(region, "rebuilds")
    for name in filter(None, map(FILE_NAME.fullmatch, store.names(folder))):
        if int(name[1]) < requests:
            store.delete(f"{folder}/{name[0]}")


def swap(
    state: LearnerState, store: Store, current: Forest | None, answer: Rebuilt
) -> Forest | None:
    """Returns the forest to use from now on."""
    pending, repairs = state.pending, state.repairs
    if not pending or not state.clock or pending.request.model_version != answer.model_version:
        return current
    state.pending, failure = None, answer.failure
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
            failure = _objection_to(rebuilt, current, state)
    state.last_rebuild = LastRebuild(time=state.clock.time, rows=pending.rows, refused=failure)
    if failure:
        metrics.FORESTS_REFUSED.inc()
        logger.warning("%s: forest %d refused: %s", answer.region, answer.model_version, failure)
        if pending.awaited and repairs.tainted:
            repairs.untrained, repairs.failure = True, failure
        return current
    repairs.tainted &= repairs.untrained  # pages may have been replaced meanwhile
    state.model_version, state.experience = answer.model_version, pending.experience
    state.annealed, state.in_use_since = answer.annealed, state.clock.time
    return rebuilt


def _objection_to(rebuilt: Forest, current: Forest | None, state: LearnerState) -> str | None:
    if not state.book.pages:
        return "all its rows have been withdrawn"
    rows = state.book.latest(REBUILD_HOURS).rows
    if not np.isfinite(rebuilt.predict(rows.x)).all():
        return "it has learned nothing"
    if state.repairs.tainted:  # the current forest has to go, however it scores
        return None
    new, old = (each and each.out_of_bag_error(rows) for each in (rebuilt, current))
    if new and old and new > CLEARLY_WORSE * old:
        return f"its error is {new:.3f}, and the current forest's is {old:.3f}"
    return None
