"""Compares live maps with residents' subscriptions, and has the pushes that are due sent.

A map is compared with arrays in memory. A shard of the store is read only if one of its
subscriptions is due a push, if it has changed, or every few minutes in case word of that was lost.
"""

import json
import logging
import math
import random
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from queue import SimpleQueue
from urllib.parse import urlencode

from hazegrid import metrics
from hazegrid.domain.region import HOUR, Region
from hazegrid.domain.subscriptions import Push, Subscription
from hazegrid.formats.envelope import Unreadable
from hazegrid.pipeline.notify.air import CHANGES, HOURS, RecentAir, Watches
from hazegrid.pipeline.notify.backoff import Backoff
from hazegrid.pipeline.notify.notices import wording_for
from hazegrid.pipeline.notify.push_client import Outcome, PushClient, Request
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Store
from hazegrid.storage.subscriptions import Shard, shard_names, update_shard

CHECK_SECONDS = 15  # between checks with no new map, which find the end of quiet hours
REFRESH_SECONDS = 300
# Outcomes are gathered for this long, so that storing them does not slow the pushes that follow.
RECORD_SECONDS = 5
RETRY_SECONDS = 5  # after an error of the store
THREADS = 8
MAX_PAYLOAD_BYTES = 3900  # a push service need take only 4,096 bytes, with the encryption's own

logger = logging.getLogger(__name__)


@dataclass
class ShardState:
    """What is kept in memory of one shard. Pushes are known here by their ids."""

    due_at: float = -math.inf  # when to read it next, on the monotonic clock
    watches: dict[str, Watches] = field(default_factory=dict)  # by region
    posting: dict[str, str] = field(default_factory=dict)  # the push under way, by device
    outcomes: dict[str, Outcome] = field(default_factory=dict)  # those not yet stored
    backoffs: dict[str, Backoff] = field(default_factory=dict)

    def read_by(self, moment: float) -> None:
        self.due_at = min(self.due_at, moment)


class PushSender:
    """Sends the pushes of the regions that this process `owns`. Call `step` often, on one thread.

    The methods whose names start with `on_` do not block, and any thread may call them.
    """

    def __init__(
        self,
        store: Store,
        client: PushClient,
        owns: Callable[[str], bool],
        now: Callable[[], datetime] = lambda: datetime.now(UTC),
    ) -> None:
        self._store, self._client, self._owns, self._now = store, client, owns, now
        self._shards: dict[str, ShardState] = defaultdict(ShardState)
        self._events: SimpleQueue[Callable[[], object]] = SimpleQueue()
        self._mapped: set[str] = set()  # the regions that have a new map
        self._owned: set[str] = set()
        self._subscribed: set[str] = set()  # the regions that have subscriptions
        self._air: dict[str, RecentAir | None] = {}
        self._payloads: dict[tuple[object, ...], dict[str, str]] = {}
        self._next_check = -math.inf

    def on_map(self, region: str) -> None:
        self._events.put(lambda: self._mapped.add(region))

    def on_subscribed(self, shard: str) -> None:
        self._events.put(lambda: self._shards[shard].read_by(-math.inf))

    def step(self) -> None:
        for _ in range(self._events.qsize()):
            self._events.get()()
        if time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + CHECK_SECONDS
            self._shards |= {name: self._shards[name] for name in shard_names(self._store)}
            self._mapped |= self._owned
        self._follow_ownership()
        mapped, self._mapped = self._mapped & self._owned, set()
        for region in mapped:
            self._check(region)
        if due := [name for name, each in self._shards.items() if each.due_at <= time.monotonic()]:
            self._payloads = {}
            with ThreadPoolExecutor(THREADS, "subscriptions") as pool:
                [*pool.map(self._visit, due)]
            self._subscribed = {name for each in self._shards.values() for name in each.watches}

    def _follow_ownership(self) -> None:
        owned = {*filter(self._owns, self._subscribed)}
        for region in owned - self._owned:
            self._mapped.add(region)
            for state in self._shards.values():
                if region in state.watches:
                    state.read_by(-math.inf)  # another replica may have changed it
        for region in self._owned - owned:
            self._air.pop(region, None)
            metrics.SUBSCRIPTIONS.remove(region)
        self._owned = owned

    def _check(self, name: str) -> None:
        """Reads a region's air, and marks the shards that hold a subscription which it affects."""
        now, self._air[name] = self._now(), None
        found = [
            (each, each.watches[name]) for each in self._shards.values() if name in each.watches
        ]
        metrics.SUBSCRIPTIONS.labels(name).set(sum(len(watches.cell) for _, watches in found))
        try:
            if (region := find_region(self._store, name)) and not region.retired:
                self._air[name] = RecentAir.read(self._store, region, now)
        except (OSError, Unreadable) as error:
            logger.error("the air of %s cannot be checked for pushes: %s", name, error)
        if air := self._air[name]:
            for state, watches in found:
                if air.changes(watches, now).any():
                    state.read_by(-math.inf)

    def _visit(self, name: str) -> None:
        """Stores a shard's outcomes and its new pushes in one write, and then posts what waits."""
        state = self._shards[name]
        # Spread out, so that the shards are not all read at the same moment.
        state.due_at = time.monotonic() + REFRESH_SECONDS * random.uniform(0.5, 1)
        try:
            shard = update_shard(self._store, name, partial(self._revise, state))
            state.outcomes, waiting = {}, {e.pending.id for e in shard.values() if e.pending}
            state.backoffs = {id: each for id, each in state.backoffs.items() if id in waiting}
            state.watches = {}
            for region, members in self._by_region(shard):
                state.watches[region.name] = watches = Watches.of(region, [*members.values()])
                if region.name in self._owned:
                    self._post_waiting(state, region, members, watches)
        except Exception as error:
            state.read_by(time.monotonic() + RETRY_SECONDS)
            # Any other error's message may quote a subscription.
            cause = error if isinstance(error, OSError | Unreadable) else type(error).__name__
            logger.error("some subscriptions cannot be checked: %s", cause)

    def _by_region(self, shard: Shard) -> Iterator[tuple[Region, Shard]]:
        """Groups subscriptions by region. One whose settings are damaged holds up no other."""
        groups: dict[str, Shard] = defaultdict(dict)
        for device, subscription in shard.items():
            groups[subscription.region][device] = subscription
        for name, members in groups.items():
            try:
                air = self._air.get(name)
                region = air.region if air else find_region(self._store, name)
            except Unreadable:
                continue
            if region:
                yield region, members

    def _revise(self, state: ShardState, shard: Shard) -> None:
        now = self._now()
        for device, each in [*shard.items()]:
            if not (push := each.pending):
                continue
            if (outcome := state.outcomes.get(push.id)) and outcome.kind == "gone":
                del shard[device]
            elif outcome:
                each.delivered = True
            elif now > push.expires and each.region in self._owned and device not in state.posting:
                each.last = None  # so that a warning that still holds is made anew
                metrics.PUSHES_EXPIRED.inc()
        for region, members in self._by_region(shard):
            if air := self._air.get(region.name):
                _add_pushes(air, [*members.values()], now)

    def _post_waiting(
        self, state: ShardState, region: Region, members: Shard, watches: Watches
    ) -> None:
        now = self._now()
        quiet = watches.are_quiet(now.astimezone(region.zone))
        for (device, each), is_quiet in zip(members.items(), quiet, strict=True):
            # A device's earlier push must end first, or the two could arrive in the wrong order.
            if not (push := each.pending) or device in state.posting:
                continue
            if is_quiet:
                state.read_by(time.monotonic() + CHECK_SECONDS)
            elif not (backoff := state.backoffs.get(push.id, Backoff())).is_over:
                state.read_by(backoff.retry_at)
            else:
                payload, urgent = self._payload(region, each, push), push.change == "raised"
                request = Request(each.address, payload, push.expires.timestamp(), urgent)
                state.posting[device] = push.id
                self._client.post(request, partial(self._on_outcome, state, device))

    def _on_outcome(self, state: ShardState, device: str, outcome: Outcome) -> None:
        def note() -> None:
            push_id = state.posting.pop(device)
            if outcome.kind == "failed":
                backoff = state.backoffs.get(push_id, Backoff())
                state.backoffs[push_id] = backoff = backoff.after_failure(outcome.retry_after)
                state.read_by(backoff.retry_at)
            elif outcome.kind != "postponed":
                state.outcomes[push_id] = outcome
            state.read_by(time.monotonic() + RECORD_SECONDS)

        self._events.put(note)

    def _payload(self, region: Region, subscription: Subscription, push: Push) -> bytes:
        """Returns a push's JSON. Neighbours get the same words, which are written only once."""
        language, above = subscription.language, subscription.above
        key = (region.name, language, above, *(v for name, v in push if name != "id"))
        if key not in self._payloads:
            wording = wording_for(self._store, region, language)
            title, body = wording.push(push, above)
            fields = {
                "title": title,
                "url": f"phone?{urlencode({'region': region.name})}",
                "language": wording.words.language,
                "time": f"{push.time:%Y-%m-%dT%H:%M:%SZ}",
            }
            # A city's own advice may be long. Whole lines are dropped, from the end.
            while len(_json(fields | {"id": push.id, "body": body})) > MAX_PAYLOAD_BYTES and body:
                body = body.rpartition("\n")[0]
            self._payloads[key] = fields | {"body": body}
        return _json({"id": push.id} | self._payloads[key])


def _add_pushes(air: RecentAir, subscriptions: list[Subscription], now: datetime) -> None:
    """Gives a new push to each subscription whose air has changed, in place of any that waits."""
    changes = air.changes(Watches.of(air.region, subscriptions), now)
    for each, code in zip(subscriptions, changes.tolist(), strict=True):
        if change := CHANGES[code]:
            hour, values = air.evidence(change, each.cell, each.above)
            expires = hour + HOURS * HOUR
            each.last = Push(
                id=secrets.token_hex(8), change=change, time=hour, expires=expires, **values
            )
            each.delivered = False


def _json(fields: dict[str, str]) -> bytes:
    return json.dumps(fields, ensure_ascii=False).encode()
