"""Districts, period means and the hourly curve, checked against the exports."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import shapely
from typer.testing import CliRunner

from hazegrid.cityfiles.districts import read_districts
from hazegrid.cli.main import app
from hazegrid.pipeline.api import averages, costs
from hazegrid.pipeline.api.cache import ENTRY_BYTES, SizedCache
from hazegrid.pipeline.api.routes import means
from hazegrid.storage.districts import save_districts
from hazegrid.storage.store import FolderStore
from tests.api.maps import hour_map, stored
from tests.api.test_export import rows_of
from tests.support.cities import at, read_table, town

TOWN = town(timezone="Asia/Kolkata", hour_starts_at=0)  # its days start in the middle of an hour
SHAPES = {
    "West": shapely.box(116.3, 39.85, 116.4, 39.95),
    "Ring": shapely.box(116.4, 39.85, 116.5, 39.95) - shapely.box(116.42, 39.87, 116.48, 39.93),
    "Mostly off the map": shapely.box(116.48, 39.85, 117, 39.9),
}
HOURS, MISSING, STALE, DISPUTED = 80, 7, 20, 30


def with_districts(store, region):
    features = [
        {"geometry": shapely.geometry.mapping(shape), "properties": {"name": name}}
        for name, shape in SHAPES.items()
    ]
    geojson = json.dumps({"type": "FeatureCollection", "features": features}).encode()
    save_districts(store, region, read_districts(geojson, region.cells, "name"))


def troubled(hour):
    """Some cells are stale or disputed far more often than others. The last hour is open."""
    random, count = np.random.default_rng(hour), TOWN.cells.count
    stale, disputed = random.random((2, count)) < np.linspace(0, 0.22, count)
    if hour in (STALE, DISPUTED):
        stale, disputed = np.full(count, hour == STALE), np.full(count, hour == DISPUTED)
    pm25 = 700 if hour == DISPUTED else None
    return hour_map(TOWN, hour, pm25, age=9 * stale, dispute=disputed, provisional=hour == HOURS)


@pytest.fixture(scope="module")
def site(shared_site_of):
    site = shared_site_of(TOWN)
    stored(site.store, TOWN, [troubled(n) for n in range(HOURS + 1) if n != MISSING])
    with_districts(site.store, TOWN)
    return site


@pytest.fixture(scope="module")
def get(site):
    client = site.replica()
    return lambda route, **query: client.get(f"/v1/{route}", params={"region": "town"} | query)


def test_each_district_has_a_point_inside_it_and_on_the_map(get):
    features = get("districts").json()["features"]
    assert [each["properties"]["name"] for each in features] == [*SHAPES]
    for feature, shape in zip(features, SHAPES.values(), strict=True):
        about = feature["properties"]
        assert shapely.geometry.shape(feature["geometry"]).equals(shape)
        assert shape.contains(shapely.Point(about["lon"], about["lat"]))
        assert get("estimate", lat=about["lat"], lon=about["lon"]).is_success
    assert features[0]["properties"]["cells"] == 9 * 11
    assert features[0]["properties"]["cell_numbers"][8:10] == [8, TOWN.cells.columns]


@pytest.mark.parametrize(
    "period",
    [
        {"start": "2025-03-02", "end": "2025-03-04"},
        {"start": "2025-03-01T09:00Z", "end": "2025-03-05T08:00+08:00"},
        {"start": "2025-03-02T03:00", "end": "2025-03-02T07:00"},
    ],
)
def test_means_agree_with_the_export_to_the_digit_and_again_from_the_cache(get, period):
    def exported(**query):
        rows = rows_of(get("export", per="period", **period, **query).content)
        shares = [(row["mean_ug_m3"], float(row["completeness"])) for row in rows]
        return rows, [(float(mean) if share >= 0.75 else None, share) for mean, share in shares]

    found, (rows, cells) = get("means", **period).json(), exported()
    assert (found["start"], found["end"]) == (rows[0]["start"], rows[0]["end"])
    assert found["cells"] == [int(row["cell"]) for row in rows]
    assert [*zip(found["mean"], found["coverage"], strict=True)] == cells
    assert 0 < found["mean"].count(None) < len(cells)
    areas = [(each["mean"], each["coverage"]) for each in (found["city"], *found["districts"])]
    assert areas == exported(city=True)[1] + exported(districts=True)[1]
    assert get("means", **period).json() == found


@pytest.mark.parametrize("district", [None, "West"])
def test_the_curve_agrees_with_the_export_and_keeps_the_open_and_disputed_hours(get, district):
    curve = get("curve", **{"district": district} if district else {}).json()
    hours = {n: i for i, n in enumerate(n for n in range(HOURS + 1) if n != MISSING)}
    assert curve["time"] == [f"{at(n):%FT%TZ}" for n in hours]
    assert [n for n, i in hours.items() if curve["provisional"][i]] == [HOURS]
    assert curve["mean"][hours[HOURS]] > 0
    assert curve["mean"][hours[STALE]] is None
    assert (curve["mean"][hours[DISPUTED]], curve["disputed"][hours[DISPUTED]]) == (702, True)
    rows = rows_of(get("export", districts=bool(district), city=not district).content)
    rows = [row for row in rows if row["district"] == (district or "town") and row["mean_ug_m3"]]
    columns = zip(*map(curve.get, ("time", "mean", "provisional", "disputed")), strict=True)
    final = {time: mean for time, mean, *doubts in columns if mean and not any(doubts)}
    assert final == {row["start"]: float(row["mean_ug_m3"]) for row in rows}
    assert len(final) > HOURS / 2


def test_only_a_revised_day_is_read_again(site, get, monkeypatch):
    region = town("revised", timezone="UTC")
    history = stored(site.store, region, [hour_map(region, n, 8) for n in range(12, 84)])
    query, read, each_hour = (
        {"region": "revised", "start": at(12), "end": at(84)},
        [],
        averages.each_hour,
    )

    def city():
        return get("means", **query).json()["city"]["mean"], max(
            get("curve", **query).json()["mean"]
        )

    assert city() == (10, 10)
    monkeypatch.setattr(averages, "each_hour", lambda *a: read.append(a[1].hours) or each_hour(*a))
    history.write(hour_map(region, 40, 80, revision=2))
    assert city() == (11, 82)
    assert read == [range(region.hour_of(at(36)), region.hour_of(at(60)))] * 2
    assert get("districts", region="revised").json()["features"] == []
    assert "has no districts" in get("export", region="revised", districts=True).json()["detail"]


def test_a_period_past_the_limits_is_refused_and_one_without_maps_has_no_values(get, monkeypatch):
    assert "366 days" in get("means", start="2020-01-01").json()["detail"]
    assert get("curve", district="East").status_code == 404
    assert get("means", end="2025-01-01").status_code == 404
    assert get("curve", end="2025-01-01").json()["time"] == []
    assert get("curve", start="2030-01-01").json()["time"] == []
    monkeypatch.setattr(means, "MAX_CELL_HOURS", 48 * TOWN.cells.count)
    assert "at most 2 days" in get("curve").json()["detail"]
    assert get("means").json()["hours"] == 24


def test_a_long_average_keeps_no_large_query_waiting(get, monkeypatch):
    started, released = threading.Event(), threading.Event()
    monkeypatch.setattr(costs, "LONG_CELL_HOURS", 0)
    for name in ("AVERAGE_BYTES_A_CELL", "MAP_BYTES_A_CELL"):
        monkeypatch.setattr(costs, name, costs.LARGE_BYTES_AT_ONCE)

    def held(*_):
        started.set()
        released.wait(60)
        return []

    monkeypatch.setattr(averages.Averages, "curve", held)
    with ThreadPoolExecutor() as pool:
        curve = pool.submit(get, "curve")
        assert started.wait(60)
        grid = get("grid")
        released.set()
    assert (grid.status_code, curve.result().status_code) == (200, 200)


def test_the_command_exports_the_citys_own_districts(tmp_path):
    stored(store := FolderStore(tmp_path), TOWN, [hour_map(TOWN, 0, 8)])
    with_districts(store, TOWN)
    arguments = ["export", "--data", tmp_path, "--by-district", "--out", out := tmp_path / "a.csv"]
    assert CliRunner().invoke(app, [*map(str, arguments)]).exit_code == 0
    found = {row["district"]: float(row["mean_ug_m3"]) for row in read_table(out)}
    assert found == dict.fromkeys(SHAPES, 10)


def test_the_cache_drops_the_least_recently_used():
    cache = SizedCache(2 * (ENTRY_BYTES + 10))
    for key in "aba":
        cache.put(key, cache.get(key) or key.upper(), 10)
    cache.put("c", "C", 10)
    assert [*map(cache.get, "abc")] == ["A", None, "C"]


@pytest.mark.parametrize("district", [None, "west"])
def test_an_areas_air_is_the_curves_in_each_kind_of_hour(get, district):
    query = {"district": district} if district else {}
    curve = get("curve", **query).json()
    for hour in (3, STALE, DISPUTED, HOURS):
        air = get("area", **query | ({} if hour == HOURS else {"time": at(hour)})).json()
        index = curve["time"].index(air["time"])
        assert all(air[name] == curve[name][index] for name in ("mean", "provisional", "disputed"))
        assert (air["stale"], air["district"]) == (hour == STALE, district and "West")
        if hour == DISPUTED:
            assert (air["high"], air["highest"], air["dispute"]) == (1055, 700, 1)
    assert air["evidence_age_hours"] == 0
    assert 0 < air["disputed_cells"] < 50


def test_an_areas_typical_air_is_the_median_of_its_sure_cells(get):
    air, grid = (get(path, time=at(1)).json() for path in ("area", "grid"))
    is_sure = ~(np.array(grid["stale"]) | grid["disputed"])
    sure = np.sort(np.array(grid["pm25"])[is_sure])
    assert (air["typical"], air["highest"]) == (sure[len(sure) // 2], sure[-1])


def test_an_areas_air_goes_stale_when_the_pipeline_stops(site):
    air = site.replica(live=True).get("/v1/area?region=town").json()
    assert (air["stale"], air["mean"], air["highest"]) == (True, None, None)
