"""Reads the fixed cameras that `city.toml` lists."""

from pathlib import Path
from typing import Annotated

from pydantic import Field, RootModel

from hazegrid.cityfiles.city_file import has_section, read_section
from hazegrid.domain.cameras import MAX_CAMERAS, CameraSettings
from hazegrid.domain.errors import Refused, UserError
from hazegrid.domain.region import Region, locate

CameraList = RootModel[Annotated[list[CameraSettings], Field(max_length=MAX_CAMERAS)]]


def read_cameras(folder: Path, region: Region) -> dict[str, CameraSettings]:
    """Returns the cameras by name. Raises `UserError` if one is listed twice or is off the map."""
    listed = (
        read_section(folder, "cameras", CameraList).root if has_section(folder, "cameras") else []
    )
    cameras: dict[str, CameraSettings] = {}
    for camera in listed:
        where = f"{folder / 'city.toml'}: the camera {camera.name}"
        if camera.name in cameras:
            raise UserError(f"{where} is listed twice")
        try:
            locate([region], camera.lat, camera.lon, or_retired=True)
        except Refused as refused:
            raise UserError(f"{where}: {refused.reason}") from None
        cameras[camera.name] = camera
    return cameras
