"""Devices, as Hazegrid knows them."""

import hashlib
from datetime import datetime

from pydantic import BaseModel, Field

from hazegrid.domain.errors import Refused

CODE_PATTERN = r"^[0-9a-f]{16}$"
HASH_DIGITS = 32  # of the keyed hash that stands for an erased device's code
CODE_OR_HASH_PATTERN = r"^([0-9a-f]{16}|[0-9a-f]{32})$"
MOST_LISTED = 1000


def device_code(device_id: str) -> str:
    return hashlib.sha256(device_id.encode()).hexdigest()[:16]


def is_keyed_hash(name: str) -> bool:
    return len(name) == HASH_DIGITS


def erased_refusal() -> Refused:
    return Refused("erased", "This dates from before the device's data were erased.")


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
