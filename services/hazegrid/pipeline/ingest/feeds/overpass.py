"""Overpass: OpenStreetMap's points of interest, counted by cell and category."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel, FiniteFloat

from hazegrid.cityfiles.poi_counts import counts_by_cell
from hazegrid.domain.records import Poi
from hazegrid.domain.region import EPOCH, HOUR
from hazegrid.pipeline.ingest.feeds.allowance import DAY, Policy
from hazegrid.pipeline.ingest.feeds.caller import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor, Values
from hazegrid.pipeline.ingest.feeds.feed import Feed, Row

PART_KM = 20  # the side of what one query covers
REFRESH = timedelta(days=30)
PARTS_A_POLL = 3  # so that one large box leaves other regions some of the day's queries
PARTS_AT_A_START = 16
QUERY_SECONDS = 90
CANNOT_ALL_GO = 20  # an empty reply for a part that had this many is a fault
HEADER = "@lat\t@lon\t@count"

# The values of each tag; none means any. The first category that fits is taken.
CATEGORIES: dict[str, dict[str, tuple[str, ...]]] = {
    "factory": {
        "man_made": ("works", "chimney", "kiln"),
        "landuse": ("industrial", "quarry", "landfill"),
    },
    "construction": {"landuse": ("construction",)},
    "fuel": {"amenity": ("fuel",)},
    "transport": {
        "amenity": ("bus_station", "ferry_terminal"),
        "railway": ("station",),
        "highway": ("bus_stop", "motorway_junction"),
        "aeroway": ("aerodrome",),
    },
    "restaurant": {"amenity": ("restaurant", "fast_food", "food_court")},
    "school": {"amenity": ("school", "college", "university")},
    "park": {"leisure": ("park", "nature_reserve"), "landuse": ("forest",)},
    "shop": {"shop": ()},
    "office": {"office": ()},
    "housing": {"landuse": ("residential",)},
}


class Position(BaseModel):
    lat: FiniteFloat
    lon: FiniteFloat


class Overpass(Feed):
    name = "overpass"
    # The public instance allows a regular user under 100 queries and 10 MB a day, one at a time.
    # Over half of the bytes are set aside for each query while it runs, so two never run at once.
    policy = Policy(
        {60: 10, DAY: 99},
        bytes_a_day=9_500_000,
        bytes_a_reply=5_000_000,
        attempts=1,
        pauses_on=(406, 429),
        least_pause_seconds=30,
        bans_on=(403,),
    )
    is_timed = False
    period = HOUR
    backfill_seconds = 120

    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        return self._refresh(cursor, now, PARTS_A_POLL)

    def backfill(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        return self._refresh(cursor, now, PARTS_AT_A_START)

    def _refresh(self, cursor: Cursor, now: datetime, most: int) -> Iterator[list[Row]]:
        """Part by part. One that fails keeps its counts, and goes last in the next poll."""
        parts = self._parts()
        due = [part for part in parts if now - cursor.answered.get(part, EPOCH) >= REFRESH]
        for part in sorted(due, key=lambda part: cursor.asked.get(part, EPOCH))[:most]:
            before = cursor.sent.get(part, {})
            try:
                counts = self._counts(*parts[part])
            except FeedFailed as failure:
                if failure.reason not in ("slow", "rate", "banned"):  # no fault of this part's
                    cursor.asked[part] = now
                if failure.reason == "too-large":  # a retry would spend the day's bytes again
                    cursor.answered[part] = now
                raise
            cursor.asked[part] = now
            if not counts and sum(before.values()) >= CANNOT_ALL_GO:
                raise FeedFailed("empty", "it gave nothing for a part that had many places")
            changed = cursor.changed(part, dict.fromkeys(before, 0.0) | counts)
            cursor.answered[part], cursor.sent[part] = now, counts
            yield [_poi(key, count) for key, count in changed.items()]
        if len(due) <= most and not any(cursor.sent.values()):
            raise self.nothing("it has no place in the box")

    def _parts(self) -> dict[str, tuple[int, int]]:
        """The row and column of each, from the middle of the box outwards."""
        cells = self.region.cells
        rows, columns = (math.ceil(count / self._side) for count in (cells.rows, cells.columns))
        parts = [(row, column) for row in range(rows) for column in range(columns)]
        parts.sort(key=lambda part: math.dist(part, ((rows - 1) / 2, (columns - 1) / 2)))
        return {f"{row},{column}": (row, column) for row, column in parts}

    @property
    def _side(self) -> int:
        return max(int(PART_KM / self.region.cell_km), 1)

    def _counts(self, row: int, column: int) -> Values:
        cells, side = self.region.cells, self._side
        across, up = (side * step for step in cells.step_degrees)
        south, west = cells.south + row * up, cells.west + column * across
        box = south, west, min(south + up, cells.north), min(west + across, cells.east)
        url, params = f"{self.access.url}/api/interpreter", {"data": _query(box)}
        found = self.caller.get(url, _by_category, params, seconds=QUERY_SECONDS + 30)
        pois, seen = [], set[tuple[float, float]]()
        for category, rows in found.items():
            places = [(each.lat, each.lon) for each in self.sound(Position, rows)]
            for lat, lon in (place for place in places if place not in seen):
                # What reaches into several parts counts in the one that holds its centre.
                if (cell := cells.at(lat, lon)) is None:
                    self.leave_out("outside")
                elif [n // side for n in divmod(cell, cells.columns)] == [row, column]:
                    pois.append(Poi(lat=lat, lon=lon, category=category))
            seen.update(places)
        return {f"{p.category} {p.lat} {p.lon}": p.count for p in counts_by_cell(pois, cells)}


def _query(box: tuple[float, ...]) -> str:
    """For positions alone, as CSV: about 23 bytes a place. A count ends each category."""
    bbox = ",".join(f"{degrees:.7f}" for degrees in box)
    query = f"[out:csv(::lat,::lon,::count)][timeout:{QUERY_SECONDS}][bbox:{bbox}];"
    for wanted in CATEGORIES.values():
        choices = "".join(
            f'nwr["{tag}"="{value}"];' if value else f'nwr["{tag}"];'
            for tag, values in wanted.items()
            for value in values or ("",)
        )
        query += f"({choices});out center qt;out count;"
    return query


def _by_category(body: bytes) -> dict[str, list[dict[str, str]]]:
    """A query that fails midway still answers 200, and in CSV only its missing counts show it."""
    header, *lines = body.decode().splitlines() or [""]
    if header != HEADER:
        raise ValueError("it is not the table that was asked for")
    ended, rows = [], list[dict[str, str]]()
    for line in lines:
        lat, lon, count = [*line.split("\t"), "", ""][:3]
        if count:
            ended.append(rows)
            rows = []
        else:
            rows.append({"lat": lat, "lon": lon})
    if len(ended) != len(CATEGORIES):
        raise ValueError("the query was cut short, as when the server is busy")
    return dict(zip(CATEGORIES, ended, strict=True))


def _poi(key: str, count: float) -> Row:
    category, lat, lon = key.split()
    return "pois", {"category": category, "lat": float(lat), "lon": float(lon), "count": int(count)}
