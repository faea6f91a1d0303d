"""Plays recorded hours through the services, one at a time, so that the result is repeatable."""

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol

from hazegrid.domain.errors import UserError
from hazegrid.domain.region import Region
from hazegrid.messages.progress import MAX_REFUSALS_QUOTED, CaughtUp
from hazegrid.messages.public import Refusal
from hazegrid.pipeline.ingest.client import PhotoSource, PipelineClient
from hazegrid.storage.regions import find_region, replay_key
from hazegrid.storage.store import Conflict, Store


class ReplaySource(Protocol):
    """A region's records, as JSON batches that are grouped by hour."""

    @property
    def region(self) -> Region:
        """The region that the records belong to."""

    def station_batches(self) -> Iterable[bytes]:
        """Returns the batches that belong to no hour, such as the stations. They are sent first."""

    def batches(self, hour: int) -> Iterable[bytes]:
        """Returns one hour's batches. Hours are numbered as by `Region.hour_of`."""


class Replay:
    """Sends a recording to the pipeline hour by hour, and counts what became of its records.

    `cells` limits the estimates to those cells, and `photos` gives each hour's photos. A
    `repeatable` replay waits for each rebuild of the forest to end before it plays the next hour.
    Without `waits_each_hour`, it waits for `learner` only at the last hour. That is repeatable only
    on a bus that handles messages in a fixed order.
    """

    def __init__(
        self,
        client: PipelineClient,
        recording: ReplaySource,
        cells: list[int] | None,
        photos: Callable[[int], Iterable[PhotoSource]] = lambda hour: (),
        repeatable: bool = True,
        waits_each_hour: bool = True,
    ) -> None:
        self._photos, self._repeatable = photos, repeatable
        self._waits_each_hour = waits_each_hour
        self.verdicts: Counter[str] = Counter()
        self._client, self._recording, self._cells = client, recording, cells
        self.estimated = False  # whether the region has a map yet
        self.counts: Counter[str] = Counter()
        self.refusals: list[Refusal] = []  # the first few

    def open(self, hour: int = 0) -> CaughtUp:
        """Opens the region, and sends its stations.

        The region's clock moves to `hour`, unless it is already later. By default it is unchanged.
        """
        region = self._recording.region
        status = self._client.open(region, region.start_of(hour), self._cells, self._repeatable)
        self.estimated = status.estimated
        self.send(self._recording.station_batches())
        return status

    def play(self, hours: range, revise: int = 0) -> Iterator[int]:
        """Opens the region and plays `hours`, yielding each hour once it has been played.

        Hours that an earlier run finished are not yielded. The records of the last `revise` such
        hours are sent again, and the earlier ones are skipped.
        """
        region, status = self._recording.region, self.open(hours.start)
        for hour in range(max(hours.start, status.hour - revise), min(status.hour, hours.stop)):
            self.send_hour(hour)
        next_hour = status.hour
        while (hour := next_hour) < hours.stop:
            self.send_hour(hour)
            time, next_hour = region.start_of(hour + 1), hour + 1
            if self._waits_each_hour or next_hour == hours.stop:
                status = self._client.advance(region, time, self._cells, self._repeatable)
                # Another replica may be playing these hours too.
                self.estimated, next_hour = status.estimated, status.hour
            else:
                self._client.advance_without_waiting(region, time, self._cells)
            yield hour

    def send_hour(self, hour: int) -> None:
        """Sends one hour's batches and photos, without moving the region's clock."""
        self.send(self._recording.batches(hour))
        verdicts = self._client.send_photos(self._recording.region.name, self._photos(hour))
        self.verdicts.update(verdict.code or "used" for verdict in verdicts)

    def send(self, batches: Iterable[bytes]) -> None:
        for batch in batches:
            name, batch_id = self._recording.region.name, json.loads(batch)["id"]
            receipt = self._client.send(name, batch_id, batch, None)
            self.counts.update(
                used=receipt.used, repeated=receipt.duplicate, refused=receipt.refused
            )
            self.counts["dropped"] += sum(r.code == "value-dropped" for r in receipt.refusals)
            self.refusals = [*self.refusals, *receipt.refusals][:MAX_REFUSALS_QUOTED]


def reserve_region(store: Store, region: Region, fingerprint: str) -> None:
    """Reserves a region in the store for the replay whose inputs have this fingerprint.

    A replay may resume itself, but must not mix its hours with another run's. Raises `UserError` if
    the stored region came from anything else.
    """
    key, marker = replay_key(region.name), fingerprint.encode()
    try:
        if store.get(key) not in (marker, marker.partition(b" ")[0]):
            if find_region(store, region.name):
                raise Conflict
            store.swap(key, marker, None)
    except Conflict:
        raise UserError(
            f"the stored map of {region.name} came from other records, settings or points; "
            "replay into an empty data folder"
        ) from None
