"""The anonymous codes of contributors' devices, and the record that is kept of each device."""

import hashlib
from datetime import datetime

from pydantic import BaseModel, Field

from hazegrid.domain.errors import Refused
from hazegrid.domain.points import Check, Pause

CODE_PATTERN = r"^[0-9a-f]{16}$"
HASH_DIGITS = 32  # the length of the keyed hash that replaces an erased device's code
CODE_OR_HASH_PATTERN = r"^([0-9a-f]{16}|[0-9a-f]{32})$"
MAX_LISTED_DEVICES = 1000


def device_code(device_id: str) -> str:
    """Returns the hash, of 16 hexadecimal digits, that stands in for a device's id."""
    return hashlib.sha256(device_id.encode()).hexdigest()[:16]


def is_keyed_hash(name: str) -> bool:
    return len(name) == HASH_DIGITS


def erased_refusal() -> Refused:
    """Returns the refusal for a contribution that is older than its device's erasure."""
    return Refused("erased", "This dates from before the device's data were erased.")


class Standing(BaseModel):
    """A device's contributions and reputation in one region."""

    device: str = Field(description="The device's anonymous code.")
    region: str
    trust: float = Field(description="The probability that the device is honest.")
    points: int
    photos: int
    reports: int
    first_seen: datetime
    last_seen: datetime
    last_cell: int
    pause: Pause | None = Field(None, description="Set while the device earns no points.")
    reports_ignored: bool = Field(False, description="Its trust is too low to count in events.")
    checks: list[Check] = Field([], description="Newest first. Empty in a list of many devices.")
