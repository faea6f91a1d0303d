"""No cursor, stream position or other parameter of a query makes the server fail."""

import base64
import gc
import json
import logging
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from hazegrid.domain.status import StationStatus
from hazegrid.messages.public import Alert, Event
from hazegrid.pipeline.api.routes import stream
from hazegrid.pipeline.api.stream.position import StreamPosition
from hazegrid.storage.alerts import AlertLog, StandingAlerts
from hazegrid.storage.events import save_events
from hazegrid.storage.status import save_stations
from tests.api.conftest import shared_site_of  # noqa: F401
from tests.api.maps import hour_map, stored
from tests.support.cities import MIDDLE, STATIONS, at, town

TOWN = town()
PATHS = json.loads((Path(__file__).parents[2] / "schemas/openapi.json").read_bytes())["paths"]
# Every query that needs no token, so a new route or parameter is fuzzed without a word here.
QUERIES = {
    path: [each for each in route["get"].get("parameters", []) if each["in"] == "query"]
    for path, route in PATHS.items()
    if "get" in route and "security" not in route["get"] and path != "/v1/stream"
}


def encoded(key):
    return base64.urlsafe_b64encode(key.encode(errors="surrogatepass")).decode().rstrip("=")


def joined(separator, *parts):
    return st.tuples(*parts).map(separator.join)


TEXT = st.text(st.characters(), max_size=12) | st.sampled_from(["\0", "..", "𠀀" * 64, "é" * 200])
WHOLE = (st.integers(-2, 300) | st.integers() | st.integers(483_560, 483_570)).map(str)
WHOLE |= st.sampled_from(["9" * 7, "9" * 8, "9" * 19, "9" * 5000, "٣", "1_0", " 1"])
NUMBERS = WHOLE | st.floats().map(str) | st.sampled_from(["1e999", "5e-324", "-0", "180", "90"])
CLOCKS = st.datetimes() | st.datetimes(at(-30).replace(tzinfo=None), at(9).replace(tzinfo=None))
TIMES = joined("", CLOCKS.map(lambda t: t.isoformat()), st.sampled_from(["", "Z", "+23:59", " 08"]))
TIMES |= st.dates().map(str) | st.sampled_from(
    ["1971-01-01", "2199-12-31T23:59-23:59", "0001-01-01T00:00+23:59", "9999-12-31", "2025-W09"]
)
LONS, LATS = st.floats(116.29, 116.51).map(str), st.floats(39.84, 39.96).map(str)
BOXES = joined(",", LONS, LATS, LONS, LATS) | st.lists(NUMBERS, max_size=5).map(",".join)
BOXES |= st.sampled_from(["-180,-90,180,90", "116.5,39.95,116.5,39.95", "0,0,0,0"])
CURSORS = (WHOLE | TIMES | TEXT | joined("/", TIMES | TEXT, WHOLE | TEXT)).map(encoded)
BY_NAME = {
    "after": CURSORS,
    "bbox": BOXES,
    "lat": LATS,
    "lon": LONS,
    "region": st.sampled_from(["town", "Town"]),
    "station": st.just("middle"),
} | dict.fromkeys(("time", "start", "end"), TIMES)
BY_NAME |= {
    "format": st.sampled_from(["csv", "parquet", "geojson", "geotiff"]),
    "per": st.sampled_from(["hour", "day", "period"]),
    "order": st.just("rank"),
    "scale": st.sampled_from(["us-2024", "in-naqi", "eu-2024"]),
}
MINUTES = st.integers(0, 10**9) | st.integers(29_010_000, 29_014_200) | st.just(10**8 - 1)
RUNS = st.builds("{}.{}x{},".format, MINUTES, st.integers(0, 10**10), st.integers(0, 400))
ALERT_IDS = st.sampled_from(["", "@", "@~", "@0", "@20250301T1200Z-000001-a", "@" + "a" * 65])
POSITIONS = joined("", st.lists(RUNS, max_size=3).map("".join), ALERT_IDS) | TEXT


class Errors(logging.Handler):
    """A stream that has begun can no longer answer 500, but its failure is logged."""

    def __init__(self):
        super().__init__(logging.ERROR)
        self.logged = []

    def emit(self, record):
        self.logged.append(self.format(record))


@pytest.fixture(scope="module")
def ask(shared_site_of):  # noqa: F811
    site = shared_site_of(TOWN)
    stored(site.store, TOWN, [hour_map(TOWN, hours) for hours in range(3)])
    where = {"region": "town", "cell": 1, "lat": 39.9, "lon": 116.4, "simulated": False}
    air = {"place": "a", "above": 1, "pm25": 2, "low": 1, "high": 3, "live": True}
    alert = Alert(id="20250301T1200Z-000001-b", state="raised", time=at(0), **where, **air)
    (log := AlertLog(site.store, "town")).add([alert])
    log.save_standing(StandingAlerts(through="20250301T1400Z-000001-~", alerts=[alert]))
    crowd = {"reported": "smoke", "devices": 3, "confidence": 1}
    event = Event(id="a", start=at(-2), end=at(1), **where, **crowd)
    save_events(site.store, TOWN, TOWN.hour_of(at(0)), [event])
    save_stations(
        site.store, "town", [StationStatus(name="", kind="low-cost", **s) for s in STATIONS]
    )
    client, errors = site.replica(), Errors()

    def ask(path, query, headers=None):
        text = "&".join(f"{k}={quote(v, errors='surrogatepass')}" for k, v in query.items())
        errors.logged.clear()
        with client.stream("GET", f"{path}?{text}", headers=headers) as answer:
            assert answer.status_code < 500, answer.read()
            yield answer
        assert not errors.logged

    gc.collect()  # or an earlier test's abandoned task may be logged during these
    logging.getLogger().addHandler(errors)
    yield contextmanager(ask)
    logging.getLogger().removeHandler(errors)


@pytest.fixture(scope="module")
def quick_heartbeat():
    """The first comes once all that was missed has been sent."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stream, "COMMENT", stream.COMMENT._replace(seconds=0.005))
        yield


def queries(parameters):
    """Mostly of the right shape, or nearly all would be refused at the first check."""

    def values(name):
        likely = BY_NAME.get(name, NUMBERS)
        return st.integers(0, 5).flatmap(lambda dice: likely if dice < 5 else TEXT | NUMBERS)

    required, optional = (
        {each["name"]: values(each["name"]) for each in parameters if each["required"] == wanted}
        for wanted in (True, False)
    )
    return st.fixed_dictionaries(required, optional=optional)


@pytest.mark.parametrize("path", [path for path, parameters in QUERIES.items() if parameters])
@given(data=st.data())
def test_any_query_is_answered_or_refused_with_a_cause(ask, path, data):
    with ask(path, data.draw(queries(QUERIES[path]))) as answer:
        content = answer.read()
        assert answer.is_success or json.loads(content)["detail"]


@given(CURSORS | TEXT)
@example(encoded("9" * 30))
@example(encoded(f"2025-03-01T12:00Z/{'9' * 30}"))
def test_any_cursor_gives_a_page_or_is_refused(ask, after):
    where = {"lat": str(MIDDLE["lat"]), "lon": str(MIDDLE["lon"])}
    for path, parameters in QUERIES.items():
        if any(each["name"] == "after" for each in parameters):
            with ask(path, where | {"after": after}) as answer:
                assert {"next", "detail"} & {*json.loads(answer.read())}


@given(POSITIONS)
def test_any_position_is_read_as_one_that_survives_being_written(written):
    position = StreamPosition.parse(written)
    assert StreamPosition.parse(str(position)) == position


@given(POSITIONS, st.booleans(), st.just("") | BOXES)
def test_a_stream_from_any_position_catches_up_and_stays_open(
    ask, quick_heartbeat, written, in_a_header, box
):
    query, headers = {"bbox": box}, {}
    if in_a_header:
        headers["Last-Event-ID"] = quote(written, safe=",@", errors="surrogatepass")
    else:
        query["after"] = written
    with ask("/v1/stream", query, headers) as answer:
        if answer.is_success:
            assert any(line == ": still here" for line in answer.iter_lines())
