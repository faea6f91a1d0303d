"""Measures how far each service has read, and how long its unread messages have waited."""

import time
from collections import defaultdict, deque
from typing import NamedTuple

from hazegrid.runtime.bus import Lag

# The most end offsets that are remembered for a partition. Later messages share the last one's
# time, so their wait is overstated.
MAX_SAMPLES = 1000


class PartitionOffsets(NamedTuple):
    """The offsets of one partition, as one consumer group sees it."""

    first: int  # of the oldest message that is still kept
    committed: int | None
    end: int  # one past the newest message

    @property
    def resume_at(self) -> int:
        """The offset from which the consumer would go on after a restart."""
        return self.first if self.committed is None else max(self.first, self.committed)


class LagTracker:
    """Times how long messages wait, without reading them or trusting their time stamps.

    A message is taken to have waited since its partition's end offset was first seen to be past it.
    """

    def __init__(self) -> None:
        self._ends: dict[tuple[str, int], deque[tuple[int, float]]] = defaultdict(deque)

    def lag(self, service: str, partition: int, span: PartitionOffsets | None) -> Lag:
        """Records a partition's offsets, and returns its lag. `span` is None if nothing waits."""
        if not span:
            self._ends.pop((service, partition), None)
            return Lag(service, partition, messages=0, seconds=0)
        ends, now = self._ends[service, partition], time.monotonic()
        if not ends or ends[-1][0] < span.end:
            ends.append((span.end, ends.pop()[1] if len(ends) == MAX_SAMPLES else now))
        while ends and ends[0][0] <= span.resume_at:
            ends.popleft()
        expired = 0 if span.committed is None else span.resume_at - span.committed
        seconds = now - ends[0][1] if ends else 0
        return Lag(service, partition, max(span.end - span.resume_at, 0), seconds, expired)
