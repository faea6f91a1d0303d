"""What `ingest` clears out of the store."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from hazegrid.domain.region import Region
from hazegrid.runtime import parking
from hazegrid.storage.photos import KEPT, forget_photos
from hazegrid.storage.status import find_stations
from hazegrid.storage.store import Store

SWEEP_SECONDS = 3600


def sweep(store: Store, regions: Sequence[Region], history_days: int | None) -> None:
    now = datetime.now(UTC)
    forget_photos(store, before=now - KEPT)
    parking.forget_personal(store, before=now - KEPT)
    if history_days:
        from hazegrid.storage.history import History

        for region in regions:
            # Counted from the newest reading, or a clock that is a year ahead would delete it all.
            if heard := [each.time for each in find_stations(store, region.name) if each.time]:
                before = min(now, max(heard)) - timedelta(days=history_days)
                History(store, region.name).forget_before(before)
