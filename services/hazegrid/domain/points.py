"""What a contributor is told about the checks of their contributions, and about their points."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from hazegrid.domain.records import ReportType

ContributionType = Literal["photo"] | ReportType
CheckCode = Literal[
    "waiting", "agreed", "teaches", "disagreed", "unconfirmed", "no-estimate", "outdone", "paused",
    "late", "unchecked",
]  # fmt: skip
PauseCode = Literal["photos-disagreed", "copy-or-travel", "blocked", "low-trust"]

CHECK_REASONS: dict[CheckCode, str] = {
    "waiting": "It will be checked about three hours after its hour, once the stations report.",
    "agreed": "It agreed with the stations or with trusted devices nearby.",
    "teaches": "A station nearby measured that hour, so it can teach the photo model.",
    "disagreed": "It did not agree with the stations.",
    "unconfirmed": "Neither the stations nor trusted devices confirmed it. It may still be true.",
    "no-estimate": "The model could not read it, and no station nearby measured that hour.",
    "outdone": "It passed the check, but only the best contribution of an hour earns points.",
    "paused": "It passed the check, but this device's points were paused.",
    "late": "It came too late to earn points.",
    "unchecked": "It could not be checked: that hour had no readings, or too many contributions.",
}
PAUSE_REASONS: dict[PauseCode, str] = {
    "photos-disagreed": "Points are paused, as this device's photos disagreed with the stations.",
    "copy-or-travel": "Points are paused, as this device sent another's picture or moved too fast.",
    "blocked": "Points are paused, as an operator blocked this device.",
    "low-trust": "Points are paused, as this device's trust is low.",
}


class Check(BaseModel):
    """What the check made of a device's photos, or its reports of one type, in one hour."""

    time: datetime = Field(description="The start of the hour in which they were made.")
    type: ContributionType
    code: CheckCode
    reason: str = Field(description="The result in words, to show to the contributor.")
    points: int


class Pause(BaseModel):
    """Why a device earns no points in a region, and when that ends."""

    region: str
    code: PauseCode
    reason: str = Field(description="The cause in words, to show to the contributor.")
    until: datetime | None = Field(
        description="When it ends by itself; null while the device is blocked. Contributions that "
        "agree with the stations end it sooner, and photos that disagree prolong it."
    )
