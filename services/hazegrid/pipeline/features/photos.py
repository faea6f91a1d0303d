"""Turns an uploaded photo into features, a time and a blurred position, and deletes its file."""

import logging
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from typing import TypeVar

import numpy as np

from hazegrid.domain.devices import device_code, erased_refusal
from hazegrid.domain.errors import Refused
from hazegrid.domain.photos import MAX_PHOTO_BYTES
from hazegrid.domain.region import Region, locate
from hazegrid.domain.sun import MIN_SUN_DEGREES, sun_degrees
from hazegrid.messages.base import decoder
from hazegrid.messages.crowd import CameraFrame, PhotoFeatures
from hazegrid.messages.photos import Photo, Verdict, photo_key
from hazegrid.messages.public import Message, Rejected
from hazegrid.photo.camera.tiling import tiles_of
from hazegrid.photo.examination import examine
from hazegrid.pipeline.features.network import NETWORK
from hazegrid.storage import blocks
from hazegrid.storage.erasures import is_erased
from hazegrid.storage.photos import EXAMINED, save_verdict
from hazegrid.storage.regions import RegionListing, cached_regions, find_region
from hazegrid.storage.store import Store

Measures = TypeVar("Measures")
Examined = PhotoFeatures | CameraFrame | Verdict
decode_examined: Callable[[bytes], Examined] = decoder(Examined)

logger = logging.getLogger(__name__)


def handle_photo(store: Store, photo: Photo, photo_id: str) -> Iterator[Message]:
    """Yields a photo's features, or else a verdict that says why it was refused.

    The uploaded file is deleted only once the result is stored, so a redelivery without the file
    gets that result. A refused photo that comes again with its file is examined again. Nothing is
    stored for a photo that is refused because its device was erased.
    """
    key = photo_key(photo.device_id, photo_id)
    erased = is_erased(store, device_code(photo.device_id), photo.time)
    result = _verdict(key, erased_refusal()) if erased else _result(store, photo, key, photo_id)
    if photo.stored_at:
        store.delete(photo.stored_at)
    if not erased and isinstance(result, Verdict) and result.code and result.reason:
        save_verdict(store, result)
        yield Rejected(region="", batch=photo_id, code=result.code, reason=result.reason)
    yield result


def _result(store: Store, photo: Photo, key: str, photo_id: str) -> Examined:
    """Examines a photo and stores the result, or returns the result of an earlier delivery.

    A photo that was refused is examined anew if it comes again with its file.
    """
    result = decode_examined(stored) if (stored := store.get(f"{EXAMINED}/{key}")) else None
    has_file = not photo.stored_at or store.size(photo.stored_at) is not None
    if result is None or (isinstance(result, Verdict) and has_file):
        try:
            result = (_frame_of if photo.camera else _features_of)(store, photo, key, photo_id)
        except Refused as refused:
            result = _verdict(key, refused)
        store.put(f"{EXAMINED}/{key}", result.encode())
    return result


def _verdict(key: str, refused: Refused) -> Verdict:
    return Verdict(region="", photo=key, code=refused.code, reason=refused.reason)


def _features_of(store: Store, photo: Photo, key: str, photo_id: str) -> PhotoFeatures:
    """Makes the message that `crowd` gets for a photo. Raises `Refused` if it is unusable."""
    if blocks.is_blocked(store, device := device_code(photo.device_id)):
        raise blocks.refusal()
    examined = _measure(store, photo, lambda data: examine(data, NETWORK.get()))
    if not (position := photo.position or examined.position):
        raise Refused(
            "no-position",
            "The photo does not say where it was taken, and no position came with it.",
        )
    region, cell = _locate(store, photo, position)
    time = _time(photo.time or examined.taken, region)
    lat, lon = region.blurred(*position)
    sun = _sun_degrees(time, lat, lon)
    if examined.refusal:
        raise examined.refusal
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
        feature_names=tuple(examined.features),
        features=np.array(list(examined.features.values()), np.float32),
        fingerprint=examined.fingerprint,
        thumbnail=np.frombuffer(examined.likeness, np.uint8),
        view=np.frombuffer(examined.view, np.int8),
        learned=examined.learned,
        extractor=examined.extractor,
    )


def _frame_of(store: Store, photo: Photo, key: str, photo_id: str) -> CameraFrame:
    """Does the same for a fixed camera, whose frames `crowd` judges against its usual view."""
    assert photo.position
    (lat, lon), (region, cell) = photo.position, _locate(store, photo, photo.position)
    _sun_degrees(time := _time(photo.time, region), lat, lon)
    tiles = None
    with suppress(Refused):  # `crowd` is told even so, as the camera's record must show it
        tiles = _measure(store, photo, tiles_of)
    return CameraFrame(
        region=region.name,
        photo=key,
        id=photo_id,
        camera=photo.device_id,
        time=time,
        lat=lat,
        lon=lon,
        cell=cell,
        tiles=tiles,
    )


def _locate(store: Store, photo: Photo, position: tuple[float, float]) -> tuple[Region, int]:
    """Returns the region and the cell of a photo's position, or raises `Refused`."""
    if photo.region:
        regions = RegionListing([*filter(None, [find_region(store, photo.region)])], [])
    else:
        regions = cached_regions(store, lambda each: each.cells.at(*position) is not None)
    try:
        return locate(regions.readable, *position)
    except Refused:
        regions.require_none_damaged()
        raise


def _sun_degrees(time: datetime, lat: float, lon: float) -> float:
    """Returns the sun's elevation. Raises `Refused` if it is below the horizon."""
    if (sun := sun_degrees(time, lat, lon)) < MIN_SUN_DEGREES:
        raise Refused("night", "The sun was down when it was taken. Take one in daylight.")
    return sun


def _measure(store: Store, photo: Photo, measure: Callable[[bytes], Measures]) -> Measures:
    """Measures a photo's inline or stored file. Raises `Refused` if it is missing or unreadable."""
    data = photo.data
    if photo.stored_at:
        if (store.size(photo.stored_at) or 0) > MAX_PHOTO_BYTES:
            raise Refused("too-large", f"The file is over {MAX_PHOTO_BYTES // 10**6} MB.")
        data = store.get(photo.stored_at)
    if data is None:
        raise Refused("unreadable", "The file is not in the store. Send it again.")
    try:
        return measure(data)
    except Refused:
        raise
    except Exception:
        # An uncaught error would park the message, and so keep the picture in the store.
        logger.exception("a photo could not be examined")
        raise Refused("unreadable", "The photo could not be read. Try another.") from None


def _time(time: datetime | None, region: Region) -> datetime:
    """Converts a photo's time to UTC. Raises `Refused` if it has none, or if it is ambiguous."""
    if not time:
        raise Refused(
            "no-time", "The photo does not say when it was taken, and no time came with it."
        )
    try:
        return region.instant(time)
    except (ValueError, OverflowError):
        raise Refused("no-time", "The photo's time is unclear. Send it with its offset.") from None
