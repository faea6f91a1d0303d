"""Devices, as Hazegrid knows them."""

import hashlib
from datetime import datetime

from pydantic import BaseModel, Field

CODE_PATTERN = r"^[0-9a-f]{16}$"
MOST_LISTED = 1000


def device_code(device_id: str) -> str:
    return hashlib.sha256(device_id.encode()).hexdigest()[:16]


class Standing(BaseModel):
    """A device's record in one region."""

    device: str = Field(description="Its code.")
    region: str
    trust: float = Field(description="The chance that it is honest, by its record.")
    points: int
    photos: int
    reports: int
    first_seen: datetime
    last_seen: datetime
    last_cell: int
