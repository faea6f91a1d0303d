"""Parses the settings that list the operator's addresses for notices, and what each one gets.

No error quotes its input, because a mistyped entry may be a secret URL.
"""

import re
from typing import Literal, NamedTuple, cast, get_args

from hazegrid.domain.region import is_region_name

NAME = re.compile(r"[A-Za-z0-9_-]{1,40}")
EVERY_CITY = "*"

Subject = Literal["air", "faults"]  # alerts on the air are for the public, and faults are not


class Route(NamedTuple):
    """One subject in one city, whose notices an address gets."""

    city: str = EVERY_CITY
    subject: Subject = "air"


def parse_urls(text: str) -> dict[str, str]:
    """Reads pairs such as `council=mailtos://…`, which white space separates."""
    if re.search(rf"[,;]{NAME.pattern}=\w+://", text):
        raise ValueError("put white space between the addresses")
    return _pairs(text, "council=mailtos://…")


def parse_routes(text: str) -> dict[str, tuple[Route, ...]]:
    """Reads pairs of an address's name and its routes, which white space separates.

    >>> parse_routes("crew=krakow,*/faults")
    {'crew': (Route(city='krakow', subject='air'), Route(city='*', subject='faults'))}
    """
    pairs = _pairs(text, "council=krakow/air")
    return {name: (*map(_route, routes.lower().split(",")),) for name, routes in pairs.items()}


def _route(text: str) -> Route:
    city, subject = text.split("/", 1) if "/" in text else (text, "air")
    if not (city == EVERY_CITY or is_region_name(city)) or subject not in get_args(Subject):
        raise ValueError("a route is CITY/air or CITY/faults, with * for every city")
    return Route(city, cast(Subject, subject))


def _pairs(text: str, example: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for number, entry in enumerate(text.split(), 1):
        name, _, value = entry.partition("=")
        if not (NAME.fullmatch(name) and value):
            raise ValueError(f"entry {number} should start with a name, as in {example}")
        if name in pairs:
            raise ValueError(f"entry {number} has the name of an earlier one")
        pairs[name] = value
    return pairs
