"""The rows of `photos.csv`."""

import os
from pathlib import Path
from typing import NamedTuple

from pydantic import ValidationError

from hazegrid.cityfiles.tables import Row
from hazegrid.domain.errors import Refused, explain
from hazegrid.domain.photos import MOST_PHOTO_BYTES
from hazegrid.domain.region import Region
from hazegrid.messages.photos import INBOX, Photo, photo_key


class PhotoFile(NamedTuple):
    ref: str
    photo: Photo
    path: Path

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(MOST_PHOTO_BYTES + 1)  # enough for `features` to refuse it


def photo_file(row: Row, folder: Path, region: Region) -> tuple[int, PhotoFile]:
    """The row's hour, and its photo. Raises `Refused`."""
    cells = dict(row.cells)
    # With no device named, each place is taken for a fixed camera.
    place = " ".join(cells.get(name, "") for name in ("lat", "lon"))
    device = cells.setdefault("device_id", f"folder {place}"[:128])
    name = cells.pop("file", "")
    path = folder / name.replace("\\", "/")
    # By what the row says, not by its line: rows may be added above it between two starts.
    photo_id = photo_key(region.name, f"{name} {sorted(cells.items())}")
    stored_at = f"{INBOX}/{photo_key(device, photo_id)}"
    fields = {"type": "photo", "id": photo_id, "region": region.name, "stored_at": stored_at}
    try:
        photo = Photo.model_validate(cells | fields, context=region)
    except ValidationError as error:
        raise Refused("invalid", explain(error)) from None
    if not photo.time:
        raise Refused("no-time", "time is missing")
    if "\0" in name or not (os.access(path, os.R_OK) and path.is_file()):
        raise Refused("unreadable", f"cannot read the file {name[:200]}")
    if position := photo.position:
        if region.cells.at(*position) is None:
            raise Refused("outside-region", f"it was taken outside the box of {region.name}")
        photo.lat, photo.lon = region.blurred(*position)
    return region.hour_of(photo.time), PhotoFile(row.ref, photo, path)
