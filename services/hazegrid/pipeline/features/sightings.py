"""A photo becomes a sighting: numbers, an hour and a rough place. Then its bytes are deleted."""

import logging
from collections.abc import Callable, Iterator
from datetime import datetime

import numpy as np

from hazegrid.domain.devices import device_code, erased_refusal
from hazegrid.domain.errors import Refused
from hazegrid.domain.photos import MOST_PHOTO_BYTES
from hazegrid.domain.region import Region, locate
from hazegrid.domain.sun import LOWEST_SUN_DEGREES, sun_degrees
from hazegrid.messages.base import decoder
from hazegrid.messages.crowd import PhotoFeatures
from hazegrid.messages.photos import Photo, Verdict, photo_key
from hazegrid.messages.public import Message, Rejected
from hazegrid.photo import Examination, examine
from hazegrid.storage import blocks
from hazegrid.storage.erasures import is_erased
from hazegrid.storage.photos import EXAMINED, save_verdict
from hazegrid.storage.regions import all_regions, find_region, require_none_damaged
from hazegrid.storage.store import Store

decode_examined: Callable[[bytes], PhotoFeatures | Verdict] = decoder(PhotoFeatures | Verdict)

logger = logging.getLogger(__name__)


def handle_photo(store: Store, photo: Photo, photo_id: str) -> Iterator[Message]:
    key = photo_key(photo.device_id, photo_id)
    if is_erased(store, device_code(photo.device_id), photo.time):  # so nothing of it is stored
        if photo.stored_at:
            store.delete(photo.stored_at)
        refusal = erased_refusal()
        yield Verdict(region="", photo=key, code=refusal.code, reason=refusal.reason)
        return
    stored = store.get(f"{EXAMINED}/{key}")
    result = decode_examined(stored) if stored else None
    # A redelivery keeps its result. A refused photo that comes again with its file gets a new one.
    has_file = not photo.stored_at or store.size(photo.stored_at) is not None
    if result is None or (isinstance(result, Verdict) and has_file):
        try:
            result = _sight(store, photo, key, photo_id)
        except Refused as refused:
            result = Verdict(region="", photo=key, code=refused.code, reason=refused.reason)
        store.put(f"{EXAMINED}/{key}", result.encode())
    if photo.stored_at:
        store.delete(photo.stored_at)
    if isinstance(result, Verdict) and result.code and result.reason:
        save_verdict(store, result)
        yield Rejected(region="", batch=photo_id, code=result.code, reason=result.reason)
    yield result


def _sight(store: Store, photo: Photo, key: str, photo_id: str) -> PhotoFeatures:
    if blocks.is_blocked(store, device := device_code(photo.device_id)):
        raise blocks.refusal()
    seen = _examine(store, photo)
    if not (position := photo.position or seen.position):
        raise Refused("no-position", "The photo has no position. Allow location, and try again.")
    regions = [find_region(store, photo.region)] if photo.region else all_regions(store)
    try:
        region, cell = locate([each for each in regions if each], *position)
    except Refused:
        if not photo.region:
            require_none_damaged(store)
        raise
    time = _time(photo, seen, region)
    lat, lon = region.blurred(*position)
    if (sun := sun_degrees(time, lat, lon)) < LOWEST_SUN_DEGREES:
        raise Refused("night", "The sun was down when it was taken. Take one in daylight.")
    if seen.refusal:
        raise seen.refusal
    return PhotoFeatures(
        region=region.name,
        photo=key,
        id=photo_id,
        device=device,
        time=time,
        lat=lat,
        lon=lon,
        cell=cell,
        sun_degrees=round(sun, 1),
        feature_names=tuple(seen.features),
        features=np.array(list(seen.features.values()), np.float32),
        fingerprint=seen.fingerprint,
        likeness=np.frombuffer(seen.likeness, np.uint8),
        view=np.frombuffer(seen.view, np.int8),
    )


def _examine(store: Store, photo: Photo) -> Examination:
    data = photo.data
    if photo.stored_at:
        if (store.size(photo.stored_at) or 0) > MOST_PHOTO_BYTES:
            raise Refused("too-large", f"The file is over {MOST_PHOTO_BYTES // 10**6} MB.")
        data = store.get(photo.stored_at)
    if data is None:
        raise Refused("unreadable", "The file is not in the store. Send it again.")
    try:
        return examine(data)
    except Refused:
        raise
    except Exception:
        # Parking the message would keep the picture.
        logger.exception("a photo could not be examined")
        raise Refused("unreadable", "The photo could not be read. Try another.") from None


def _time(photo: Photo, seen: Examination, region: Region) -> datetime:
    if not (time := photo.time or seen.taken):
        raise Refused("no-time", "The photo does not say when it was taken. Send its time with it.")
    try:
        return region.instant(time)
    except (ValueError, OverflowError):
        raise Refused("no-time", "The photo's time is unclear. Send it with its offset.") from None
