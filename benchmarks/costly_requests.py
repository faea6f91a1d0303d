"""Each route's costliest requests that are allowed, or that are refused only after some work."""

import json
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from benchmarks.largest_city import DAY, NOW, REGION, STATIONS, readings
from hazegrid.cityfiles.districts import MAX_CROSSINGS, MAX_DISTRICTS, MAX_MEMBERS
from hazegrid.domain.past import MAX_NAMED_STATIONS
from hazegrid.domain.photos import MAX_PHOTO_BYTES
from hazegrid.domain.region import HOUR, MAX_CELLS
from hazegrid.messages.public import MAX_BATCH_BYTES
from hazegrid.pipeline.api.export.choices import Format
from hazegrid.pipeline.api.export.routes import (
    ESTIMATE_ROW_BYTES,
    MAX_BRACKETS,
    MAX_BYTES,
    MAX_CELL_HOURS,
    MAX_DISTRICT_BYTES,
)
from hazegrid.pipeline.api.images.routes import MAX_SIZE
from hazegrid.pipeline.api.routes import means
from hazegrid.pipeline.api.stream.position import StreamPosition, TileVersion

HERE = {"lat": 2.2, "lon": 12.2}
NOWHERE = "10,0,10.001,0.001"  # a box that leaves every item out, so all are looked through
FORM = {"Content-Type": "multipart/form-data; boundary=boundary"}


class Case(NamedTuple):
    route: str  # its method and path, as in the OpenAPI document
    what: str = ""
    query: dict = {}
    body: Callable[[], bytes] | None = None
    headers: dict = {}
    token: str | None = None  # "operator" or "device"
    status: int = 200
    reads: bool = True  # or else it takes the headers, and then nothing


def last(hours):
    end = NOW - DAY
    return {"start": (end - hours * HOUR).isoformat(), "end": end.isoformat()}


def last_map(days):
    return {"time": (NOW - days * DAY).isoformat()}


def largest_file(format):
    """As many hours of the whole map as the limit on size allows."""
    rows = MAX_BYTES // ESTIMATE_ROW_BYTES[format]
    return {"format": format.value, **last(rows // MAX_CELLS)}


def districts(rings):
    features = [
        {"geometry": {"type": "Polygon", "coordinates": [ring]}, "properties": {"name": number}}
        for number, ring in enumerate(rings)
    ]
    whole = {"type": "FeatureCollection", "features": features}
    return json.dumps(whole, separators=(",", ":")).encode()


def combs():
    """Each covers the map; together they have the most cells, crossings and positions."""
    count = MAX_MEMBERS // MAX_CELLS
    edges = MAX_CROSSINGS // count // REGION.cells.rows - 2
    lons = np.linspace(10, 14.49, edges).round(4).tolist()
    teeth = [[lon, 5 if number % 2 else -1] for number, lon in enumerate(lons)]
    back = [[15, -2]] * (MAX_BRACKETS // count - edges - 20)
    return districts([[*teeth, *back, [9, -2]]] * count)


def scattered():
    """The most districts, of a cell each, so that every stored block must be read."""
    lats, lons = REGION.cells.centres(np.arange(MAX_DISTRICTS) * (MAX_CELLS // MAX_DISTRICTS))
    corners = [(-1e-4, -1e-4), (1e-4, -1e-4), (1e-4, 1e-4), (-1e-4, 1e-4)]
    return districts(
        [[lon + x, lat + y] for x, y in corners] for lat, lon in zip(lats, lons, strict=True)
    )


def malformed():
    return districts([[["a"] * 2] * (MAX_BRACKETS - 20)]).ljust(MAX_DISTRICT_BYTES)


def batch(readings):
    return json.dumps({"region": REGION.name, "readings": readings}).encode()


def full_batch(time=NOW - HOUR):
    """As many of an hour's readings as fit, spread over the whole map."""
    hour = readings(time)
    return batch(hour[: len(hour) * MAX_BATCH_BYTES // len(batch(hour)) - 10])


def unknown_fields():
    fields = (f'"{number:x}":0' for number in range(MAX_BATCH_BYTES // 10))
    return f"{{{','.join(fields)}}}".encode()


def photo(filler):
    def form():
        head = b'--boundary\r\nContent-Disposition: form-data; name="photo"; filename="a"\r\n\r\n'
        return head + filler * (MAX_PHOTO_BYTES // len(filler)) + b"\r\n--boundary--\r\n"

    return form


def report():
    return json.dumps({"type": "smoke", **HERE}).encode().ljust(2000)


A_DAY_BEHIND = str(StreamPosition({0: TileVersion.of(NOW - DAY, 1)}))
PLAIN = {"Accept-Encoding": "identity"}
GRID = Case("GET /v1/grid", "the whole map", last_map(2))
HISTORY = Case("GET /v1/history", "a year", HERE | {"start": (NOW - 366 * DAY).isoformat()})
PARQUET = Case("GET /v1/export", "the largest Parquet", largest_file(Format.PARQUET))
COMBS = Case("POST /v1/export", "combs", last(MAX_CELL_HOURS // MAX_MEMBERS), combs)
RESUMING = Case("GET /v1/stream", "a day behind", {"after": A_DAY_BEHIND})
UNREAD = GRID._replace(what="the whole map, never read", headers=PLAIN, reads=False)
QUERIES = [
    Case("GET /"),
    Case("GET /page/leaflet/leaflet.js"),
    Case("GET /metrics"),
    *(
        Case(f"GET /v1/{name}")
        for name in ("regions", "scales", "trust", "fuser", "photo-model", "cameras")
    ),
    *(
        Case(f"GET /v1/{name}")
        for name in ("messages", "districts", "tiles.json", "map.png.aux.xml")
    ),
    Case("GET /v1/readings", "of all stations", GRID.query),
    Case("GET /v1/area", "the whole map", last_map(3)),
    Case("GET /v1/tiles/{z}/{x}/{y}.png", "of a packed hour", last_map(4)),
    Case("GET /v1/map.png", "the largest", last_map(5) | {"size": MAX_SIZE}),
    *(
        Case(f"GET /v1/{name}", "the most cell-hours", last(means.MAX_CELL_HOURS // MAX_CELLS))
        for name in ("means", "curve")
    ),
    Case("GET /v1/estimate", "with a day's mean", HERE | {"scale": "in-naqi"}),
    Case("GET /v1/stations", "all", {"order": "rank"}),
    Case("GET /v1/stations/series", "", {"station": STATIONS[0]["station_id"]}),
    Case("GET /v1/photos/{photo}", token="device", status=404),
    Case("GET /v1/alerts", "all", {"start": "1971-01-02", "bbox": NOWHERE}),
    Case("GET /v1/events", "a month", {"start": (NOW - 30 * DAY).isoformat(), "bbox": NOWHERE}),
    Case("GET /v1/wanted", "50 cells of all", {"limit": 50}),
    Case("GET /v1/forecast", "the whole map"),
    Case("GET /v1/forecast", "of a place", HERE | {"above": 75}),
    HISTORY,
    GRID,
    GRID._replace(what="one column", query=GRID.query | {"bbox": "12,0,12.001,4.52"}),
    UNREAD,
    RESUMING,
    Case("GET /v1/stream", "a month of alerts behind", {"after": "@0", "bbox": "10,0,14.4,4.4"}),
    *(
        Case("GET /v1/export", f"the largest {format}", largest_file(format))
        for format in (Format.CSV, Format.GEOJSON, Format.GEOTIFF, Format.NETCDF)
    ),
    PARQUET,
    Case("GET /v1/export", "the whole forecast", {"forecast": True, "format": "parquet"}),
    Case(
        "GET /v1/export",
        "the most cell-hours",
        {"per": "period", "above": 75, **last(MAX_CELL_HOURS // MAX_CELLS)},
    ),
    Case("POST /v1/export", "malformed", body=malformed, status=422),
    Case("POST /v1/export", "the most districts", {"format": "geojson", **last(48)}, scattered),
    COMBS,
]
TOGETHER = [HISTORY, GRID, UNREAD, RESUMING, PARQUET, COMBS]

MOST_STATIONS = {"station": [each["station_id"] for each in STATIONS[:MAX_NAMED_STATIONS]]}
OPERATORS = [
    Case("GET /v1/past"),
    Case("GET /v1/past/{region}/readings", "of the most stations", MOST_STATIONS),
    Case("GET /v1/past/{region}/readings", "of all stations"),
    Case("GET /v1/past/{region}/stations"),
    Case("GET /v1/devices"),
    Case("PUT /v1/devices/{device}/block", status=204),
    Case("DELETE /v1/devices/{device}/block", status=204),
    Case("DELETE /v1/devices/{device}", status=204),
    Case(
        "POST /v1/past/{region}/statuses",
        "of the most stations",
        MOST_STATIONS | {"status": "active"},
    ),
    Case("POST /v1/past/{region}/mending"),
    Case("GET /v1/past/{region}/mending"),
    Case("POST /v1/past/{region}/withdrawals", "of the most stations", MOST_STATIONS | last(24)),
]
BATCHES = [
    Case("POST /v1/batches", "malformed", body=unknown_fields, status=422),
    Case("POST /v1/batches", "the largest", body=full_batch),
]
PHONES = [
    Case("GET /v1/devices/privacy"),
    Case("POST /v1/devices", status=201),
    Case("GET /v1/devices/me"),
    Case("POST /v1/photos", "the largest", {}, photo(b"photo"), FORM, status=202),
    Case("POST /v1/photos", "nearly boundaries", {}, photo(b"\r\n--boundar"), FORM, status=202),
    Case("POST /v1/reports", body=report),
    Case("GET /v1/push"),
    Case("PUT /v1/subscription", "malformed", body=report, status=422),
    Case("GET /v1/subscription", status=404),
    Case("DELETE /v1/subscription", status=204),
    Case("DELETE /v1/devices/me", status=204),
]
BY_SERVICE = {
    "api": QUERIES,
    "ingest": [
        *(each._replace(token="operator") for each in OPERATORS),
        *(each._replace(token="device") for each in PHONES),
        # Last, as they keep the other services busy with maps.
        *(each._replace(token="operator") for each in BATCHES),
    ],
}
