"""A boundary limits the map, and whatever is asked of it."""

import csv
import io
import json

import numpy as np
import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from shapely import Point, Polygon, box
from shapely.geometry import mapping

from hazegrid.cityfiles.city_file import read_region, region_of
from hazegrid.cityfiles.points import read_points
from hazegrid.domain.errors import UserError
from hazegrid.domain.region import locate
from hazegrid.pipeline.api.wanted import best_cells
from tests.api.maps import hour_map, stored
from tests.support.cities import EAST, MIDDLE, STATIONS, WEST, at, reading, town
from tests.support.imports import TOWN, run_import
from tests.support.photos import CAMERAS, post
from tests.support.pipeline import Pipeline

HOLE = box(116.33, 39.86, 116.37, 39.89)
WEDGE = Polygon([(116.3, 39.85), (116.45, 39.85), (116.3, 39.95)]).difference(HOLE)
OUTSIDE = {"lat": MIDDLE["lat"], "lon": MIDDLE["lon"]}


def geojson(*shapes):
    features = [{"geometry": mapping(each), "properties": {"name": "x"}} for each in shapes]
    return json.dumps({"type": "FeatureCollection", "features": features})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bounded") / "town"
    folder.with_name("wedge.json").write_text(geojson(WEDGE, Point(116.4, 39.93)))
    run_import(folder, *TOWN, "--boundary", folder.with_name("wedge.json"))
    return folder


@pytest.fixture(scope="module")
def region(folder):
    return read_region(folder)


@pytest.fixture(scope="module")
def client(shared_site_of, region):
    site = shared_site_of(region)
    stored(site.store, region, [hour_map(region, 4, region.mapped / 10, cells=region.mapped)])
    return site.replica()


@given(st.floats(39.85, 39.95), st.floats(116.3, 116.5))
def test_all_that_is_inside_is_mapped_and_little_else(region, lat, lon):
    cell, degrees = region.cells.at(lat, lon), WEDGE.distance(Point(lon, lat))
    assert region.maps(cell) == (cell in region.mapped)
    assert degrees < 0.015 if region.maps(cell) else degrees > 0


def test_beijings_outline_gives_its_box_and_travels_lightly(beijing):
    settings = {"name": "b", "timezone": "Asia/Shanghai", "scale": "cn-2012"}
    outline = {"boundary": "feeds/beijing-outline.geojson"}
    region = region_of(settings | outline, beijing.parents[1])
    assert 16_400 < len(region.mapped) < 17_500  # km² of the municipality, and its edge
    assert len(region.model_dump_json()) < 3000


def test_a_station_outside_informs_the_map_but_a_phone_there_is_refused(tmp_path, region):
    pipeline = Pipeline(tmp_path, region, at(0))
    pipeline.send(stations=STATIONS, readings=[reading("east", -1, 80)])
    assert (pipeline.estimate(at(-1), WEST).pm25, pipeline.estimate(at(-1), EAST)) == (80, None)
    verdict = post(pipeline, CAMERAS[0].photo(40, 50, 0), time=at(-8), **OUTSIDE)
    assert (verdict.code, "boundary of town" in verdict.reason) == ("outside-region", True)


def test_a_place_outside_goes_to_a_neighbour_that_covers_it(region):
    assert locate([region, town("wider", cell_km=2)], **OUTSIDE)[0].name == "wider"


def test_queries(client, region):
    assert client.get("/v1/estimate", params={"lat": 39.9, "lon": 116.32}).is_success
    for path in ("/v1/estimate", "/v1/history"):
        answer = client.get(path, params=OUTSIDE)
        assert (answer.status_code, "outside the boundary of town" in answer.text) == (404, True)
    (listed,) = client.get("/v1/regions").json()["regions"]
    assert sum(listed["mapped_runs"][1::2]) == len(region.mapped)


def test_exports(client, region):
    def rows(answer):
        return [*csv.DictReader(io.StringIO(answer.text))]

    cells = [int(row["cell"]) for row in rows(client.get("/v1/export?per=period"))]
    assert cells == region.mapped.tolist()
    with rasterio.open(io.BytesIO(client.get("/v1/export?format=geotiff").content)) as raster:
        band, inside, hole = (
            raster.read(1),
            raster.index(116.32, 39.9),
            raster.index(116.35, 39.875),
        )
    assert band[inside] == pytest.approx(region.cells.at(39.9, 116.32) / 10)
    assert (np.isnan(band[hole]), np.isfinite(band).sum()) == (True, len(cells))
    (whole,) = rows(client.post("/v1/export", content=geojson(box(116, 39, 117, 41))))
    assert (int(whole["cells"]), whole["hours"]) == (len(cells), "1")
    beyond = client.post("/v1/export", content=geojson(box(116.47, 39.93, 116.5, 39.95)))
    assert "outside the boundary" in beyond.text


def test_no_photo_is_wanted_outside(region):
    hour, anywhere = hour_map(region, 0, cells=region.mapped), np.ones(region.cells.count, bool)
    assert {cell for cell, _ in best_cells(hour, region.cells, 0.3, anywhere)} == {*region.mapped}


def test_points_and_alerts_outside_are_refused(tmp_path, folder, region):
    (tmp_path / "points.csv").write_text("id,lat,lon\na,39.93,116.4\n")
    with pytest.raises(UserError, match="line 2: a is outside the boundary"):
        read_points(tmp_path / "points.csv", region)
    alerts = [OUTSIDE | {"name": "School", "above": 75}]
    with pytest.raises(UserError, match=r"alert for School.*outside the boundary"):
        region_of(dict(town()) | {"boundary": "boundary.geojson", "alerts": alerts}, folder)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("<kml/>", "is not GeoJSON"),
        (geojson(Point(116.4, 39.9)), "holds no Polygon"),
        (geojson(box(39.85, 116.3, 39.95, 116.5)), "longitude and then latitude"),
        (geojson(box(10, 10, 11, 11)), "lies outside the bbox"),
    ],
)
def test_a_bad_boundary_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "b.geojson").write_text(text)
    with pytest.raises(UserError, match=cause):
        region_of(dict(town()) | {"boundary": "b.geojson"}, tmp_path)
