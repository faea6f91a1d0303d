"""The Overpass feed: OpenStreetMap's points of interest, counted by cell and category."""

import math
from collections.abc import Iterator
from datetime import datetime, timedelta

from pydantic import BaseModel, FiniteFloat

from hazegrid.cityfiles.poi_counts import counts_by_cell
from hazegrid.domain.records import Poi
from hazegrid.domain.region import EPOCH, HOUR
from hazegrid.pipeline.ingest.feeds.client import FeedFailed
from hazegrid.pipeline.ingest.feeds.cursor import Cursor, Values
from hazegrid.pipeline.ingest.feeds.feed import Feed, Row
from hazegrid.pipeline.ingest.feeds.quota import DAY, RatePolicy

PART_KM = 20  # the side of a part, which is the square that one query covers
REFRESH = timedelta(days=30)
PARTS_PER_POLL = 3  # so that one large box leaves other regions some of the day's queries
PARTS_PER_BACKFILL = 16
QUERY_SECONDS = 90  # the time that the server may spend on a query
REPLY_SECONDS = QUERY_SECONDS + 30
MIN_PLACES_TO_DOUBT_EMPTY = 20  # an empty reply is an error for a part that had this many places
HEADER = "@lat\t@lon\t@count"

# Each category's OpenStreetMap tags, with their values; an empty tuple matches any value. A place
# counts in the first category that it fits.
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


class PoiPosition(BaseModel):
    """The centre of one OpenStreetMap element, in WGS84 degrees."""

    lat: FiniteFloat
    lon: FiniteFloat


class Overpass(Feed):
    """Fetches points of interest for square parts of the region's box, each once a month."""

    name = "overpass"
    # The public instance allows a regular user under 100 queries and 10 MB a day, one at a time.
    # Over half of the bytes are set aside for each query while it runs, so two never run at once.
    policy = RatePolicy(
        {60: 10, DAY: 99},
        bytes_per_day=9_500_000,
        bytes_per_reply=5_000_000,
        attempts=1,
        pauses_on=(406, 429),
        min_pause_seconds=30,
        bans_on=(403,),
    )
    is_timed = False
    period = HOUR
    backfill_seconds = 120

    def fetch(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        return self._refresh(cursor, now, PARTS_PER_POLL)

    def backfill(self, cursor: Cursor, since: datetime, now: datetime) -> Iterator[list[Row]]:
        return self._refresh(cursor, now, PARTS_PER_BACKFILL)

    def _refresh(self, cursor: Cursor, now: datetime, max_parts: int) -> Iterator[list[Row]]:
        """Queries up to `max_parts` squares of the region, and yields each one's changed counts.

        Only squares ("parts") that have not been answered within `REFRESH` are queried. A part
        whose query fails keeps its old counts, and the failure ends the poll.
        """
        parts = self._parts()
        due = [part for part in parts if now - cursor.answered.get(part, EPOCH) >= REFRESH]
        for part in sorted(due, key=lambda part: cursor.asked.get(part, EPOCH))[:max_parts]:
            before = cursor.sent.get(part, {})
            try:
                counts = self._counts(*parts[part])
            except FeedFailed as failure:
                # These three failures say nothing about the part, so it keeps its turn.
                if failure.reason not in ("slow", "rate", "banned"):
                    cursor.asked[part] = now
                if failure.reason == "too-large":  # a retry would spend the day's bytes again
                    cursor.answered[part] = now
                raise
            cursor.asked[part] = now
            if not counts and sum(before.values()) >= MIN_PLACES_TO_DOUBT_EMPTY:
                raise FeedFailed("empty", "it gave nothing for a part that had many places")
            changed = cursor.changed(part, dict.fromkeys(before, 0.0) | counts)
            cursor.answered[part], cursor.sent[part] = now, counts
            yield [_poi(key, count) for key, count in changed.items()]
        if len(due) <= max_parts and not any(cursor.sent.values()):
            raise self.empty_failure("it has no place in the box")

    def _parts(self) -> dict[str, tuple[int, int]]:
        """Divides the region into squares ("parts"), and returns each one's row and column.

        The keys are "row,column", and are ordered from the middle of the region outwards.
        """
        cells = self.region.cells
        rows, columns = (math.ceil(count / self._side) for count in (cells.rows, cells.columns))
        parts = [(row, column) for row in range(rows) for column in range(columns)]
        parts.sort(key=lambda part: math.dist(part, ((rows - 1) / 2, (columns - 1) / 2)))
        return {f"{row},{column}": (row, column) for row, column in parts}

    @property
    def _side(self) -> int:
        """The side, in grid cells, of the square that one query covers."""
        return max(int(PART_KM / self.region.cell_km), 1)

    def _counts(self, row: int, column: int) -> Values:
        """Queries one square of the region, and counts its points of interest by cell and category.

        The counts are keyed by "category lat lon".
        """
        cells, side = self.region.cells, self._side
        across, up = (side * step for step in cells.step_degrees)
        south, west = cells.south + row * up, cells.west + column * across
        box = south, west, min(south + up, cells.north), min(west + across, cells.east)
        url, params = f"{self.endpoint.url}/api/interpreter", {"data": _query(box)}
        found = self.client.get(url, _by_category, params, seconds=REPLY_SECONDS)
        pois, seen = [], set[tuple[float, float]]()
        for category, rows in found.items():
            places = [(each.lat, each.lon) for each in self.parse_rows(PoiPosition, rows)]
            for lat, lon in (place for place in places if place not in seen):
                # A place that spans several parts is counted in the one that holds its centre.
                if (cell := cells.at(lat, lon)) is None:
                    self.leave_out("outside")
                elif [n // side for n in divmod(cell, cells.columns)] == [row, column]:
                    pois.append(Poi(lat=lat, lon=lon, category=category))
            seen.update(places)
        return {f"{p.category} {p.lat} {p.lon}": p.count for p in counts_by_cell(pois, cells)}


def _query(box: tuple[float, ...]) -> str:
    """Builds the Overpass QL query for a box of south, west, north and east.

    It asks for positions alone, as CSV, which takes about 23 bytes a place. A row with a count ends
    each category.
    """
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
    """Splits a CSV reply into each category's rows. Raises `ValueError` if it is incomplete.

    A query that fails midway still gets status 200, and only the missing counts show the failure.
    """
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
