"""National air-quality scales, which turn PM2.5 into a level and an index.

A full index covers several pollutants. A number from PM2.5 alone is called a sub-index.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import StringConstraints

from hazegrid.domain.advice import CHINA, EUROPE, INDIA, UNITED_STATES, YOUNG_OLD_OR_ILL, Advice

MAX_LEVELS = 10
CUSTOM = "custom"
# The name of a city's own scale lists its thresholds, as in `custom-12-35.5`. A map's levels can
# thus be read without the city's settings, even after those have changed.
CUSTOM_NAME = rf"^{CUSTOM}(-[0-9]{{1,4}}(\.[0-9])?){{1,{MAX_LEVELS - 1}}}$"

NationalScale = Literal["cn-2012", "cn-2026", "us-2024", "in-naqi", "eu-2024"]
ScaleName = NationalScale | Annotated[str, StringConstraints(pattern=CUSTOM_NAME)]
Basis = Literal["hour", "nowcast", "24-hours"]

BASIS_HOURS: dict[Basis, int] = {"hour": 1, "nowcast": 12, "24-hours": 24}
MIN_HOURS_OF_24 = 16  # India's rule for a valid 24-hour mean
NOWCAST_MIN_WEIGHT = 0.5  # the US EPA's floor on the weight of each hour relative to the next
# Blue is clean; from yellow on, darker is worse. No two differ only by red against green.
COLOURS = ("#8fd0e0", "#f9e27a", "#f5a04a", "#cc4434", "#8c287c", "#401242")


@dataclass(frozen=True)
class Scale:
    """One air-quality scale: the names of its levels, and its breakpoints.

    >>> scale = SCALES["us-2024"]
    >>> scale.levels[scale.level(40.0) - 1], scale.sub_index(40.0)
    ('Unhealthy for sensitive groups', 112)
    """

    title: str
    levels: tuple[str, ...]
    edges: tuple[float, ...]  # µg/m³ at the top of each band
    indices: tuple[int, ...] = ()  # the index at each edge; none if the scale has only levels
    # How a concentration is read: as it is, rounded to a whole number, or truncated to a tenth.
    reads: Literal["exactly", "rounded", "truncated"] = "exactly"
    rounds_up: bool = False  # whether the index is rounded up, rather than to the nearest
    ceiling: int | None = None  # the highest index
    basis: Basis = "hour"  # the averaging period of the index
    advice: tuple[Advice, ...] = ()  # for each level
    sensitive_groups: str = YOUNG_OLD_OR_ILL
    colours: tuple[str, ...] = COLOURS

    @property
    def level_tops(self) -> NDArray[np.float64]:
        """The unrounded concentration in µg/m³ at which each level but the highest ends."""
        slack = {"exactly": 0.0, "rounded": 0.5, "truncated": 0.1}[self.reads]
        return np.asarray(np.array(self.thresholds) + slack)

    @property
    def thresholds(self) -> list[float]:
        """The published concentration in µg/m³ at the top of each level but the highest."""
        return [*map(float, self.edges[: len(self.levels) - 1])]

    def level(self, pm25: ArrayLike) -> NDArray[np.intp]:
        """Returns the level of each concentration in µg/m³. Levels count from 1."""
        side: Literal["left", "right"] = "left" if self.reads == "exactly" else "right"
        return np.asarray(np.searchsorted(self.level_tops.round(1), pm25, side) + 1)

    def shown(self, pm25: float) -> float:
        """Rounds a concentration for people to read, without moving it into another level.

        >>> [SCALES["cn-2012"].shown(each) for each in (114.6, 115.2, 7.26)]
        [115, 115.2, 7.3]
        """
        tenths, whole = round(pm25, 1), math.floor(pm25 + 0.5)
        return whole if tenths >= 10 and self.level(whole) == self.level(tenths) else tenths

    def concentration(self, hours: Sequence[float | None]) -> float | None:
        """Averages hourly values as the scale's index requires, or returns None if too few exist.

        `hours` is in µg/m³, newest first, with None for a missing hour.
        """
        recent = enumerate(hours[: BASIS_HOURS[self.basis]])
        present = {age: value for age, value in recent if value is not None}
        if self.basis == "hour":
            return present.get(0)
        if self.basis == "24-hours":
            if len(present) < MIN_HOURS_OF_24:
                return None
            weight = 1.0
        else:
            if len(present.keys() & {0, 1, 2}) < 2:  # NowCast needs two of the last three hours
                return None
            weight = max(NOWCAST_MIN_WEIGHT, min(present.values()) / (max(present.values()) or 1))
        mean = np.average([*present.values()], weights=[weight**age for age in present])
        return round(float(mean), 6)  # or 9.1 could come out as 9.0999, and be truncated

    def sub_index(self, pm25: float) -> int | None:
        """Returns the index for a concentration in µg/m³, or None if the scale has only levels.

        The index is linear between breakpoints. Fractions keep the rounding exact.
        """
        if not self.indices:
            return None
        value, step = Fraction(str(max(pm25, 0))), Fraction(0)
        if self.reads == "rounded":
            value = Fraction(math.floor(value + Fraction(1, 2)))
        elif self.reads == "truncated":
            value, step = Fraction(math.floor(value * 10), 10), Fraction(1, 10)
        edges = [Fraction(str(edge)) for edge in self.edges]
        band = min(sum(value > edge for edge in edges), len(edges) - 1)
        floor, base = Fraction(0), 0
        if band:
            floor, base = edges[band - 1] + step, self.indices[band - 1] + bool(step)
        index = base + (self.indices[band] - base) * (value - floor) / (edges[band] - floor)
        whole = math.ceil(index) if self.rounds_up else math.floor(index + Fraction(1, 2))
        return min(whole, self.ceiling or whole)


_CHINA_2012 = Scale(
    "China, HJ 633-2012",
    (
        *("Excellent", "Good", "Lightly polluted"),
        *("Moderately polluted", "Heavily polluted", "Severely polluted"),
    ),
    (35, 75, 115, 150, 250, 350, 500),
    (50, 100, 150, 200, 300, 400, 500),
    rounds_up=True,
    ceiling=500,
    advice=CHINA,
)

SCALES: dict[ScaleName, Scale] = {
    "cn-2012": _CHINA_2012,
    "cn-2026": replace(
        _CHINA_2012,
        title="China, HJ 633-2026",
        edges=(35, 60, 115, 150, 250, 350, 500),
        reads="rounded",
    ),
    "us-2024": Scale(
        "United States, EPA 2024",
        (
            *("Good", "Moderate", "Unhealthy for sensitive groups"),
            *("Unhealthy", "Very unhealthy", "Hazardous"),
        ),
        (9.0, 35.4, 55.4, 125.4, 225.4, 325.4),
        (50, 100, 150, 200, 300, 500),
        reads="truncated",
        basis="nowcast",
        advice=UNITED_STATES,
        sensitive_groups=f"{YOUNG_OLD_OR_ILL}; also teenagers, pregnant people and outdoor workers",
    ),
    "in-naqi": Scale(
        "India, NAQI",
        ("Good", "Satisfactory", "Moderate", "Poor", "Very poor", "Severe"),
        (30, 60, 90, 120, 250),  # the top band is open, so it continues the slope below it
        (50, 100, 200, 300, 400),
        ceiling=500,
        basis="24-hours",
        advice=INDIA,
    ),
    "eu-2024": Scale(
        "Europe, EEA 2024",
        ("Good", "Fair", "Moderate", "Poor", "Very poor", "Extremely poor"),
        (5, 15, 50, 90, 140),
        advice=EUROPE,
        sensitive_groups="Adults and children with breathing problems, and adults with heart "
        "disease",
    ),
}


def custom_name(thresholds: Sequence[float]) -> ScaleName:
    return "-".join([CUSTOM, *(f"{each:g}" for each in thresholds)])


@lru_cache(maxsize=1024)
def scale_named(name: ScaleName) -> Scale:
    """Returns a scale by its name alone. For a city's own, `Region.scale_details` knows more.

    >>> scale_named("custom-12-35.5").levels
    ('up to 12', 'up to 35.5', 'over 35.5')
    """
    if name in SCALES:
        return SCALES[name]
    tops = name.split("-")[1:]
    levels = (*(f"up to {top}" for top in tops), f"over {tops[-1]}")
    return Scale("the city's own", levels, (*map(float, tops),), colours=palette(len(levels)))


def rgb(colour: str) -> tuple[int, ...]:
    return (*bytes.fromhex(colour.removeprefix("#")),)


def palette(levels: int) -> tuple[str, ...]:
    """Returns a colour for each of so many levels, spread evenly over `COLOURS`."""
    places, channels = np.linspace(0, len(COLOURS) - 1, levels), np.array([*map(rgb, COLOURS)]).T
    mixed = np.array([np.interp(places, range(len(COLOURS)), each) for each in channels]).T
    return tuple(f"#{each.tobytes().hex()}" for each in mixed.round().astype(np.uint8))
