"""The feed of a fixed camera, whose address gives its latest still picture."""

import threading
from collections.abc import Callable, Iterator
from datetime import datetime, timedelta

from hazegrid.domain.cameras import FEED_PREFIX, CameraSettings
from hazegrid.domain.photos import is_picture
from hazegrid.domain.region import Region
from hazegrid.domain.sun import MIN_SUN_DEGREES, sun_degrees
from hazegrid.messages.photos import INBOX, Photo, photo_key
from hazegrid.pipeline.ingest.feeds.cursor import Cursor
from hazegrid.pipeline.ingest.feeds.feed import Endpoint, Feed, Row
from hazegrid.pipeline.ingest.feeds.quota import RatePolicy
from hazegrid.pipeline.ingest.feeds.selector import StationSelector
from hazegrid.storage.store import Store

POLL_SECONDS = 60  # a frame is dated by its poll, so it must not come much later


class CameraFeed(Feed):
    """Fetches a picture at each poll in daylight, and passes it to `post` as a camera's frame."""

    policy = RatePolicy(
        {60: 60},
        bytes_per_reply=20_000_000,
        attempts=2,
        redirects=5,
        quotes_errors=False,
        max_age_seconds=3600,
    )
    is_timed = False  # or every night would look like an outage
    backfill_seconds = 0

    def __init__(
        self,
        camera: CameraSettings,
        url: str,
        post: Callable[[Photo, bytes], None],
        region: Region,
        store: Store,
        selector: StationSelector,
        stopping: threading.Event,
    ) -> None:
        self.name, self.period = FEED_PREFIX + camera.name, timedelta(minutes=camera.every_minutes)
        # A camera's address often holds a password, which is then kept out of errors.
        super().__init__(region, Endpoint(url, key=url), store, selector, stopping)
        self._camera, self._post = camera, post

    @property
    def key_variable(self) -> str:
        return "HAZEGRID_CAMERA_URLS"

    def begin(self, cursor: Cursor, now: datetime, seconds: float) -> None:
        super().begin(cursor, now, min(seconds, POLL_SECONDS))

    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        camera = self._camera
        if sun_degrees(now, camera.lat, camera.lon) >= MIN_SUN_DEGREES:
            data = self.client.get(self.endpoint.url, _picture)
            frame = f"{self.region.name}/{now.isoformat()}"
            photo = Photo(
                type="photo",
                camera=True,
                device_id=camera.name,
                id=frame,
                region=self.region.name,
                time=now,
                lat=camera.lat,
                lon=camera.lon,
                stored_at=f"{INBOX}/{photo_key(camera.name, frame)}",
            )
            self._post(photo, data)
            cursor.newest = now
        yield from ()


def _picture(body: bytes) -> bytes:
    """Checks that a reply is a picture, so that a login page shows as a failure of the feed."""
    if not is_picture(body):
        raise ValueError("it is not a JPEG, PNG, WebP, HEIC or BMP picture")
    return body
