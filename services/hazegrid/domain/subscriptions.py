"""A resident's request for a Web Push message when the air in one cell passes a threshold."""

import base64
from datetime import datetime, time
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, field_validator, model_validator

from hazegrid.domain.scales import Scale

MINUTES_A_DAY = 24 * 60
MAX_ENDPOINT_LENGTH = 2048
AUTH_BYTES, PUBLIC_KEY_BYTES = 16, 65  # as RFC 8291 sets them
TENTH = 0.1  # µg/m³, to which the map is rounded

ClockTime = Annotated[str, Field(pattern=r"^([01][0-9]|2[0-3]):[0-5][0-9]$", examples=["22:00"])]
Base64Url = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+={0,2}$", max_length=100)]
Change = Literal["raised", "cleared", "withdrawn"]


class QuietHours(BaseModel, frozen=True, extra="forbid"):
    """The part of each day in which nothing is sent, on the city's clocks. It may span midnight."""

    start: ClockTime
    end: ClockTime

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.start == self.end:
            raise ValueError("quiet hours cannot start and end at the same time")
        return self

    @property
    def minutes(self) -> tuple[int, int]:
        """The minute of the day at which the quiet hours start, and their length in minutes."""
        start, end = (minute_of_day(time.fromisoformat(each)) for each in (self.start, self.end))
        return start, (end - start) % MINUTES_A_DAY


def minute_of_day(moment: time | datetime) -> int:
    return moment.hour * 60 + moment.minute


class PushKeys(BaseModel, frozen=True):
    """The keys with which a push is encrypted, so that only the browser can read it."""

    p256dh: Base64Url
    auth: Base64Url

    @field_validator("auth")
    @classmethod
    def _is_a_secret(cls, text: str) -> str:
        if len(from_base64url(text)) != AUTH_BYTES:
            raise ValueError(f"it should hold {AUTH_BYTES} bytes")
        return text


def from_base64url(text: str) -> bytes:
    return base64.urlsafe_b64decode(f"{text}==")


class PushAddress(BaseModel, frozen=True):
    """What a browser's `PushSubscription.toJSON()` returns. Other fields are ignored."""

    endpoint: str = Field(max_length=MAX_ENDPOINT_LENGTH)
    keys: PushKeys


class Push(BaseModel, frozen=True):
    """A change in a subscriber's air. It is stored before it is sent, so a repeat has its id."""

    id: str
    change: Change
    time: datetime  # the start of the hour that the values are for
    pm25: float
    low: float
    high: float
    dispute: int = 0  # a code from `domain.disputes`
    expires: datetime  # after this the values are stale, and are not sent


class Subscription(BaseModel):
    """One device's subscription, with the last push that was made for it.

    It holds a concentration and not a level, so a change of the city's scale does not move it.
    """

    region: str
    cell: int
    above: float  # µg/m³
    quiet: QuietHours | None = None
    language: str
    address: PushAddress
    last: Push | None = None
    delivered: bool = False  # whether the push service has accepted `last`

    @property
    def pending(self) -> Push | None:
        return None if self.delivered else self.last

    def continues(self, earlier: "Subscription") -> bool:
        """Whether it watches the same air for the same browser, and so need not warn anew."""
        names = ("region", "cell", "above", "address")
        return all(getattr(self, name) == getattr(earlier, name) for name in names)


def threshold_of(scale: Scale, level: int) -> float:
    """Returns the highest concentration on the map, in µg/m³, that is still below a level.

    >>> from hazegrid.domain.scales import SCALES
    >>> [threshold_of(SCALES[name], 3) for name in ("cn-2012", "cn-2026", "us-2024")]
    [75.0, 60.4, 35.4]
    """
    top = round(float(scale.level_tops[level - 2]), 1)
    return top if scale.level(top) < level else round(top - TENTH, 1)


def level_above(scale: Scale, above: float) -> int:
    """Returns the level of the cleanest air that is over a threshold."""
    return int(scale.level(round(above + TENTH, 1)))
