from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.domain.boxes import Box
from hazegrid.domain.feeds import FeedStatus
from hazegrid.domain.region import HOUR
from hazegrid.domain.scales import SCALES
from hazegrid.domain.series import SeriesDay
from hazegrid.domain.status import StationStatus, TrackRecord
from hazegrid.i18n.translator import Translator
from hazegrid.messages.public import Event
from hazegrid.pipeline.api.paging import page_of
from hazegrid.pipeline.api.responses import ScaleInfo
from hazegrid.storage.events import save_events
from hazegrid.storage.feeds import save_feed
from hazegrid.storage.status import save_series_day, save_stations, save_track_record
from tests.api.maps import hour_map, stored
from tests.support.cities import BETWEEN, STATIONS, at, town

TOWN = town(scale="us-2024")
# Clean air, a stale hour, a missing one, and then smoke.
AIR = {**dict.fromkeys(range(30), 10), 30: 999, **dict.fromkeys(range(32, 35), 10), 35: 100}


@pytest.fixture(scope="module")
def site(shared_site_of):
    site = shared_site_of(TOWN)
    stored(
        site.store, TOWN, (hour_map(TOWN, h, pm25, age=4 * (h == 30)) for h, pm25 in AIR.items())
    )
    site.client = site.replica()
    return site


def get(site, path, **params):
    return site.client.get(f"/v1/{path}", params=params).raise_for_status().json()


def paged(site, path, field, **params):
    pages = [get(site, path, **params)]
    while pages[-1]["next"]:
        pages.append(get(site, path, **params, after=pages[-1]["next"]))
    assert len(pages) > 1
    return [each for page in pages for each in page[field]]


def test_the_stored_range_and_a_cells_hours_in_pages(site):
    (region,) = get(site, "regions")["regions"]
    assert [*map(datetime.fromisoformat, (region["earliest"], region["latest"]))] == [at(0), at(35)]
    assert paged(site, "history", "pm25", limit=7, **BETWEEN) == [*AIR.values()]
    some = get(site, "history", start=at(29).isoformat(), end=at(33).isoformat(), **BETWEEN)
    assert [*map(datetime.fromisoformat, some["time"])] == [at(29), at(30), at(32)]
    assert (some["stale"], some["level"]) == ([False, True, False], [2, 6, 2])
    assert get(site, "history", start="2030-01-01", **BETWEEN)["time"] == []


def test_a_stopped_map_is_stale_on_every_page(site):
    client = site.replica(live=True)
    first = client.get("/v1/grid", params={"limit": 3}).json()
    second = client.get("/v1/grid", params={"limit": 3, "after": first["next"]}).json()
    assert first["stale"] == second["stale"] == [True] * 3


@pytest.mark.parametrize("piece", [1, 7, TOWN.cells.count])
def test_a_map_that_is_encoded_in_pieces_is_the_same(site, monkeypatch, piece):
    whole = get(site, "grid")
    monkeypatch.setattr("hazegrid.pipeline.api.routes.air.PIECE_CELLS", piece)
    assert get(site, "grid") == whole
    assert len(whole["pm25"]) == len(whole["sources"]["prior"]) == TOWN.cells.count


def test_a_box_of_the_grid_in_pages(site):
    bbox = "116.39,39.86,116.41,39.88"
    cells = paged(site, "grid", "cells", bbox=bbox, limit=4)
    assert cells == Box.parse(bbox).overlapped(TOWN.cells).tolist()
    assert get(site, "grid", bbox="0,0,1,1")["cells"] == []


def test_the_us_index_is_nowcast_and_indias_a_days_mean(site):
    now = get(site, "estimate", **BETWEEN)
    weights = [0.5**age for age in range(12) if age not in (4, 5)]
    nowcast = 10 + 90 / sum(weights)
    assert (now["sub_index"], now["sub_index_basis"]) == (
        SCALES["us-2024"].sub_index(nowcast),
        "nowcast",
    )
    assert now["advice"] == get(site, "scales")["scales"][2]["levels"][3]["advice"]
    india = get(site, "estimate", scale="in-naqi", **BETWEEN)
    assert india["sub_index"] == SCALES["in-naqi"].sub_index(12 + 90 / 22)
    assert (india["level"], india["sub_index_level"], india["level_probabilities"]) == (4, 1, None)


def test_there_is_no_index_on_too_few_hours_and_no_advice_when_stale(site):
    first, stale, after = (
        get(site, "estimate", time=at(h).isoformat(), **BETWEEN) for h in (0, 30, 32)
    )
    assert (first["sub_index"], after["sub_index"], after["level"]) == (None, None, 2)
    assert (stale["sub_index"], stale["advice"]) == (None, None)


@pytest.mark.parametrize(
    ("hours", "nowcast"),
    [
        ([9.1] * 12, 9.1),
        ([0, 0], 0),
        ([30, None, 20], 26.923077),
        ([None, 8, 2], 6),
        ([5, None, None, 5], None),
    ],
)
def test_nowcast(hours, nowcast):
    assert SCALES["us-2024"].concentration(hours) == nowcast


@pytest.mark.parametrize("name", SCALES)
def test_a_page_can_tell_any_values_level_from_the_listed_scale(name):
    pm25 = np.arange(6000) / 10
    highest = [
        level.highest for level in ScaleInfo.of(name, SCALES[name], Translator()).levels[:-1]
    ]
    assert (1 + (pm25[:, None] > highest).sum(axis=1) == SCALES[name].level(pm25)).all()


def test_trust_gives_each_feeds_newest_reading(site):
    status = FeedStatus(name="openaq", newest=at(-72), succeeded=at(0), failure=None, left_out={})
    save_feed(site.store, "town", status)
    site.store.put("regions/town/feeds/openaq.json", b"{}")  # its cursor
    assert site.replica().get("/v1/trust").json()["feeds"] == [status.model_dump(mode="json")]


def test_stations_by_rank_and_a_week_of_one_stations_series(site):
    common = {"name": "", "kind": "low-cost", "time": at(0), "pm25": 9, "flag": None}
    stations = [StationStatus(**each, **common, rank=n) for n, each in enumerate(STATIONS, 9)]
    stations[2].status = stations[2].flag = "retired"
    save_stations(site.store, "town", stations)
    ranked = paged(site, "stations", "stations", limit=2, order="rank")
    assert [each["station_id"] for each in ranked] == ["west", "middle", "east"]
    trust = site.replica(live=True).get("/v1/trust").json()
    assert (trust["stations"], trust["silent_stations"]) == (2, 2)

    last = TOWN.hour_of(at(35)) // 24  # which is the last hour of its day
    for day in range(last - 7, last + 1):
        pm25, flags = np.full((1, 24), 20.0), np.zeros((1, 24), np.uint8)
        arrays = {"pm25": pm25, "corrected": pm25 / 2, "flags": flags}
        save_series_day(site.store, "town", SeriesDay(day=day, stations=["west"], **arrays))
    hours = get(site, "stations/series", station="west")["hours"]
    assert [datetime.fromisoformat(each["time"]) for each in hours] == [*map(at, range(-132, 36))]
    assert (hours[0]["pm25"], hours[0]["corrected"], hours[0]["flag"]) == (20, 10, None)
    assert get(site, "stations/series", station="east")["hours"] == []
    assert site.client.get("/v1/stations/series?station=nowhere").status_code == 404


def test_stations_fall_silent_by_the_wall_clock_only_when_live(site):
    now = datetime.now(UTC)
    stations = [
        StationStatus(**each, name="=1+1", kind="reference", time=time, pm25=9, flag=None)
        for each, time in zip(STATIONS, (now, now - 5 * HOUR, now), strict=True)
    ]
    save_stations(site.store, "town", stations)
    save_track_record(site.store, "town", TrackRecord(model_version=4))
    listed = paged(site, "stations", "stations", limit=2)
    assert [(s["station_id"], s["flag"]) for s in listed] == [
        ("east", None),
        ("middle", None),
        ("west", None),
    ]
    live = site.replica(live=True)
    (middle,) = live.get("/v1/stations?bbox=116.35,39,116.45,40").json()["stations"]
    assert (middle["name"], middle["flag"]) == ("=1+1", "silent")
    trust = live.get("/v1/trust").json()
    assert (trust["stations"], trust["silent_stations"], trust["record"]["model_version"]) == (
        3,
        1,
        4,
    )


def test_events_by_period_and_box(site):
    for hours in (1, 4, 31, 34):
        when = {"start": at(hours), "end": at(hours + 3)}
        plain = {"region": "town", "reported": "smoke", "cell": 0, "devices": 3, "confidence": 1}
        events = [
            Event(
                id=f"{hours}/{s['station_id']}",
                lat=s["lat"],
                lon=s["lon"],
                simulated=False,
                **when,
                **plain,
            )
            for s in STATIONS
        ]
        save_events(site.store, TOWN, TOWN.hour_of(at(hours)), events)
    period = {"start": at(2).isoformat(), "end": at(32).isoformat(), "bbox": "116,39,116.45,40"}
    ids = [each["id"] for each in paged(site, "events", "events", limit=4, **period)]
    assert ids == [f"{hours}/{name}" for hours in (1, 4, 31) for name in ("middle", "west")]
    assert {each["id"][:2] for each in get(site, "events")["events"]} == {"31", "34"}


def test_an_event_is_listed_in_each_hour_that_it_spans_though_filed_by_its_start(site):
    where = {"region": "town", "cell": 0, "lat": 39.9, "lon": 116.4, "simulated": False}
    crowd = {"reported": "smoke", "devices": 3, "confidence": 1}
    event = Event(id="late in its bin", start=at(12), end=at(16), **where, **crowd)
    save_events(site.store, TOWN, TOWN.hour_of(at(12)), [event])
    listed = [h for h in range(9, 19) if get(site, "events", time=at(h).isoformat())["events"]]
    assert listed == [12, 13, 14, 15]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("grid?bbox=1,2,3", "west,south,east,north"),
        ("grid?bbox=39.8,116.3,39.9,116.5", "out of order or range"),
        ("grid?after=abc", "not the `next`"),
        ("history?lat=39.9&lon=116.4&limit=9000", "8784"),
        ("history?lat=39.9&lon=116.4&start=2025-03-02&end=2025-03-01", "end must be"),
        ("estimate?lat=39.9&lon=116.4&scale=aqi", "cn-2012"),
        ("events?start=2024-01-01", "at most 31 days"),
    ],
)
def test_a_faulty_query(site, query, cause):
    answer = site.client.get(f"/v1/{query}")
    assert answer.status_code == 422
    assert cause in answer.json()["detail"]


@given(
    st.lists(st.sets(st.text(min_size=1, max_size=3)), min_size=1, max_size=5), st.integers(1, 4)
)
def test_items_that_arrive_between_pages_repeat_and_hide_none(arrivals, limit):
    first = items = arrivals.pop()
    seen, after = page_of(items, str, None, limit)
    while after:
        items = items | (arrivals.pop() if arrivals else set())
        page, after = page_of(items, str, after, limit)
        seen += page
    assert seen == sorted(set(seen))
    assert first <= set(seen)


@given(
    st.lists(st.floats(116.2, 116.6), min_size=3, max_size=3),
    st.lists(st.floats(39.8, 40), min_size=3, max_size=3),
)
def test_a_box_touches_the_cell_of_any_point_inside_it(lons, lats):
    (west, lon, east), (south, lat, north) = sorted(lons), sorted(lats)
    assert TOWN.cells.at(lat, lon) in [None, *Box(west, south, east, north).overlapped(TOWN.cells)]


def test_a_cell_is_found_at_the_centre_that_the_api_gives_for_it(site):
    *_, east, north = TOWN.bbox
    corner = get(site, "estimate", lat=north, lon=east)
    assert TOWN.cells.km_outside(corner["lat"], corner["lon"]) > 0
    assert get(site, "estimate", lat=corner["lat"], lon=corner["lon"]) == corner
