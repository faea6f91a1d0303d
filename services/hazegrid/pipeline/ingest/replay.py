"""Plays recorded hours through the services in lockstep, which makes the result repeatable."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.messages.progress import MOST_REFUSALS_QUOTED
from hazegrid.messages.public import Refusal
from hazegrid.pipeline.ingest.client import PhotoSource, PipelineClient
from hazegrid.storage.regions import find_region, replay_key
from hazegrid.storage.store import Conflict, Store


class Recording(Protocol):
    @property
    def region(self) -> Region: ...

    def station_batches(self) -> Iterable[bytes]: ...

    def batches(self, hour: int) -> Iterable[bytes]: ...


class Replay:
    def __init__(
        self,
        courier: PipelineClient,
        recording: Recording,
        cells: list[int] | None,
        photos: Callable[[int], Iterable[PhotoSource]] = lambda hour: (),
        repeatable: bool = True,  # by waiting for each rebuild
    ) -> None:
        self._photos, self._repeatable = photos, repeatable
        self.verdicts: Counter[str] = Counter()
        self._courier, self._recording, self._cells = courier, recording, cells
        self.estimated = False  # there is a map
        self.counts: Counter[str] = Counter()
        self.refusals: list[Refusal] = []  # the first few

    def play(self, hours: range, revise: int = 0) -> Iterator[int]:
        """Yields each hour once it is estimated.

        Hours that an earlier run finished are skipped, but the last `revise` are sent again.
        """
        region = self._recording.region
        status = self._courier.open(
            region, region.start_of(hours.start), self._cells, self._repeatable
        )
        self.estimated = status.estimated
        self.send(self._recording.station_batches())
        for hour in range(max(hours.start, status.hour - revise), min(status.hour, hours.stop)):
            self.send_hour(hour)
        while (hour := status.hour) < hours.stop:  # another replica may be playing them too
            self.send_hour(hour)
            status = self._courier.advance(
                region, region.start_of(hour + 1), self._cells, self._repeatable
            )
            self.estimated = status.estimated
            yield hour

    def send_hour(self, hour: int) -> None:
        self.send(self._recording.batches(hour))
        verdicts = self._courier.send_photos(self._recording.region.name, self._photos(hour))
        self.verdicts.update(verdict.code or "used" for verdict in verdicts)

    def send(self, batches: Iterable[bytes]) -> None:
        for batch in batches:
            name, batch_id = self._recording.region.name, json.loads(batch)["id"]
            receipt = self._courier.send(name, batch_id, batch, patience=None)
            self.counts.update(
                used=receipt.used, repeated=receipt.duplicate, refused=receipt.refused
            )
            self.counts["dropped"] += sum(r.code == "value-dropped" for r in receipt.refusals)
            self.refusals = [*self.refusals, *receipt.refusals][:MOST_REFUSALS_QUOTED]


def claim(store: Store, region: Region, fingerprint: str) -> None:
    """A replay may resume itself, but must not mix its hours with any other run's."""
    key, mark = replay_key(region.name), fingerprint.encode()
    try:
        if store.get(key) not in (mark, mark.partition(b" ")[0]):
            if find_region(store, region.name):
                raise Conflict
            store.swap(key, mark, None)
    except Conflict:
        raise UserError(
            f"the stored map of {region.name} came from other records, settings or points; "
            "replay into an empty data folder"
        ) from None
