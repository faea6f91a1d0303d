"""Turns the rows of `photos.csv` into photo messages, each with the path of its picture."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from hazegrid.domain.cameras import CameraSettings
from hazegrid.domain.errors import Refused, explain
from hazegrid.domain.photos import MAX_PHOTO_BYTES
from hazegrid.domain.region import Region, slug
from hazegrid.messages.photos import INBOX, Photo, photo_key

MAX_DEVICE_ID_LENGTH = 128


class PhotoFile(NamedTuple):
    """A photo that a city folder lists. `ref` names its row, and the picture stays on disk."""

    ref: str
    photo: Photo
    path: Path

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            # Read one byte past the limit, so that `features` can refuse an oversized photo.
            return file.read(MAX_PHOTO_BYTES + 1)


def photo_file(
    row: dict[str, Any], folder: Path, region: Region, cameras: Mapping[str, CameraSettings]
) -> tuple[int, PhotoFile]:
    """Validates a row of `photos.csv`, and returns the hour of its photo and a `PhotoFile`.

    The position is rounded for privacy. Raises `Refused` if the row is invalid, the file is
    unreadable, or the photo was taken off the region's grid. A row whose device is one of
    `cameras` is that camera's frame, and has its position.
    """
    cells = {name: str(value) for name, value in row.items() if name != "ref"}
    # With no device named, each place is taken for one device.
    place = " ".join(cells.get(name, "") for name in ("lat", "lon"))
    device = cells.setdefault("device_id", f"folder {place}"[:MAX_DEVICE_ID_LENGTH])
    if camera := cameras.get(slug(device)):
        device = camera.name
        cells |= {"device_id": device, "lat": str(camera.lat), "lon": str(camera.lon)}
    name = cells.pop("file", "")
    path = folder / name.replace("\\", "/")
    # The id depends on the row's content, since its line number may change between two starts.
    photo_id = photo_key(region.name, f"{name} {sorted(cells.items())}")
    stored_at = f"{INBOX}/{photo_key(device, photo_id)}"
    fields = {"type": "photo", "id": photo_id, "region": region.name, "stored_at": stored_at}
    try:
        photo = Photo.model_validate(cells | fields | {"camera": bool(camera)}, context=region)
    except ValidationError as error:
        raise Refused("invalid", explain(error)) from None
    if not photo.time:
        raise Refused("no-time", "time is missing")
    if "\0" in name or not (os.access(path, os.R_OK) and path.is_file()):
        raise Refused("unreadable", f"cannot read the file {name[:200]}")
    if not camera and (position := photo.position):
        if region.cells.at(*position) is None:
            raise Refused("outside-region", f"it was taken outside the box of {region.name}")
        photo.lat, photo.lon = region.blurred(*position)
    return region.hour_of(photo.time), PhotoFile(row["ref"], photo, path)
