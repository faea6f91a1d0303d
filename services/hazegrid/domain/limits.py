"""The guideline and the legal limits for PM2.5, in µg/m³."""

from typing import NamedTuple

from hazegrid.domain.errors import UserError
from hazegrid.domain.scales import ScaleName

CHOSEN = "chosen limit"


class Limits(NamedTuple):
    title: str
    source: str
    daily: float
    annual: float
    is_annual_chosen: bool = False
    is_daily_chosen: bool = False

    @property
    def name(self) -> str:
        """What the daily limit is called."""
        return CHOSEN if self.is_daily_chosen else self.title

    @property
    def annual_name(self) -> str:
        return CHOSEN if self.is_annual_chosen else self.title

    def replaced(self, daily: float | None, annual: float | None) -> "Limits":
        """Returns these limits, with any that the user gave in their place."""
        limits = self if daily is None else self._replace(daily=daily, is_daily_chosen=True)
        return limits if annual is None else limits._replace(annual=annual, is_annual_chosen=True)


WHO = Limits("WHO guideline", "WHO global air quality guidelines, 2021", 15, 5)
NATIONAL: dict[ScaleName, Limits] = {
    "cn-2012": Limits("national limit", "GB 3095-2012, grade II", 75, 35),
    "cn-2026": Limits("national limit", "GB 3095-2026, grade II until 2030", 60, 30),
    "us-2024": Limits("national limit", "US National Ambient Air Quality Standards, 2024", 35, 9),
    "in-naqi": Limits(
        "national limit", "India's National Ambient Air Quality Standards, 2009", 60, 40
    ),
    "eu-2024": Limits("2030 EU limit", "Directive (EU) 2024/2881", 25, 10),
}


def limits_for(scale: ScaleName, daily: float | None, annual: float | None) -> Limits:
    """Returns the limits of a scale's country, with any that the user gave in their place."""
    if scale not in NATIONAL and None in (daily, annual):
        raise UserError(
            "a city's own scale names no country; give --daily-limit and --annual-limit"
        )
    return NATIONAL.get(scale, WHO).replaced(daily, annual)
