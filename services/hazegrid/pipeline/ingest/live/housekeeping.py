"""Deletes what has expired from the store."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from hazegrid.domain.region import Region
from hazegrid.runtime import parking
from hazegrid.storage.photos import PHOTO_RETENTION, delete_old_photos
from hazegrid.storage.status import newest_reading
from hazegrid.storage.store import Store

SWEEP_SECONDS = 3600


def sweep(store: Store, regions: Sequence[Region], history_days: int | None) -> None:
    """Deletes expired photo records and contributors' parked messages, and old history.

    History is deleted only if `history_days` is set. The days are counted back from each region's
    newest reading, so that a wall clock that is a year ahead cannot delete it all. That time is
    read from the station statuses that `grid` writes to the store.
    """
    now = datetime.now(UTC)
    delete_old_photos(store, before=now - PHOTO_RETENTION)
    parking.delete_old_personal(store, before=now - PHOTO_RETENTION)
    if history_days:
        from hazegrid.storage.history import History

        for region in regions:
            if newest := newest_reading(store, region.name):
                before = min(now, newest) - timedelta(days=history_days)
                History(store, region.name).forget_before(before)
