"""Tiles and the whole map's PNG, checked against the GeoTIFF export as GDAL warps it."""

import io
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import numpy as np
import pytest
import rasterio
from PIL import Image, ImageColor
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform, transform_bounds

from hazegrid.domain.region import HOUR
from hazegrid.pipeline.api.images import routes
from hazegrid.runtime.holding import STOPPED
from hazegrid.storage.history import History
from hazegrid.storage.regions import region_key, save_region
from tests.api.maps import hour_map, stored
from tests.api.test_forecast_export import forecast
from tests.forecast.worlds import put_forecast
from tests.support.cities import NOON, at, town

MERCATOR, HALF_WORLD = "EPSG:3857", 20037508.342789244
HATCHING = {(228, 231, 234, 255), (195, 201, 207, 255)}
INK, WHITE = (22, 34, 46, 255), (255, 255, 255, 255)
pytestmark = pytest.mark.filterwarnings("ignore::PendingDeprecationWarning:rasterio")

TOWN = town()
WITHIN = "/v1/tiles/13/6744/3104.png"  # wholly on the town's map
XYZ = """<GDAL_WMS><Service name="TMS"><ServerUrl>{url}</ServerUrl></Service>
<DataWindow><UpperLeftX>-{half}</UpperLeftX><UpperLeftY>{half}</UpperLeftY>
<LowerRightX>{half}</LowerRightX><LowerRightY>-{half}</LowerRightY><TileLevel>{zoom}</TileLevel>
<TileCountX>1</TileCountX><TileCountY>1</TileCountY><YOrigin>top</YOrigin></DataWindow>
<Projection>EPSG:3857</Projection><BlockSizeX>256</BlockSizeX><BlockSizeY>256</BlockSizeY>
<BandsCount>4</BandsCount></GDAL_WMS>"""


def with_boundary(region):
    runs = (5, 40, 7, 3, 30)
    return region.model_copy(update={"mapped_runs": (*runs, region.cells.count - sum(runs))})


CITIES = [
    with_boundary(town("beijing")),
    town("quito", bbox=(-78.7, -0.3, -78.3, 0.2), scale="us-2024"),
    town("greenwich", bbox=(-0.2, 51.4, 0.2, 51.6), cell_km=0.3, scale="eu-2024"),
    with_boundary(town("ushuaia", bbox=(-69, -56, -67, -53), cell_km=7)),
    town("svalbard", bbox=(10, 76, 25, 79.9), cell_km=5, scale="in-naqi"),
]


def patchy(region, hours=0, **more):
    """A map on which neighbouring cells are mostly in different levels."""
    pm25 = np.random.default_rng(0).lognormal(4, 1.1, len(region.mapped))
    return hour_map(region, hours, pm25, cells=region.mapped, **more)


@pytest.fixture(scope="module")
def site(shared_site_of):
    site = shared_site_of(CITIES[0])
    for region in CITIES:
        stored(site.store, region, [patchy(region)])
    return site


@pytest.fixture(scope="module")
def client(site):
    return site.replica()


@pytest.fixture
def region(request):
    """A town of the test's own."""
    return town(request.node.originalname[5:60])


def pixels_of(response):
    assert response.headers["Content-Type"] == "image/png", response.text
    pixels = np.array(Image.open(io.BytesIO(response.content)).convert("RGBA"))
    return pixels * (pixels[..., 3:] > 0)


def colours_of(response):
    return {*map(tuple, np.unique(pixels_of(response).reshape(-1, 4), axis=0).tolist())}


def colour(region, pm25, scale=None):
    scale = region.scale_details(scale)
    return ImageColor.getcolor(scale.colours[scale.level(pm25) - 1], "RGBA")


def warped(client, region, affine, shape, **query):
    """The exported GeoTIFF's medians in Web Mercator, in their levels' colours."""
    tiff = client.get("/v1/export", params={"region": region.name, "format": "geotiff", **query})
    grid = {"crs": MERCATOR, "transform": affine, "height": shape[0], "width": shape[1]}
    with (
        rasterio.open(io.BytesIO(tiff.content)) as source,
        WarpedVRT(source, tolerance=1e-9, **grid) as image,
    ):
        pm25 = image.read(1).astype(float).round(1)
    scale = region.scale_details()
    palette = np.array([(0,) * 4, *(ImageColor.getcolor(each, "RGBA") for each in scale.colours)])
    return palette[np.where(np.isnan(pm25), 0, scale.level(pm25))]


def tile_at(lon, lat, zoom):
    (east,), (north,) = transform("EPSG:4326", MERCATOR, [lon], [lat])
    side = 2 * HALF_WORLD / 2**zoom
    x, y = int((east + HALF_WORLD) // side), int((HALF_WORLD - north) // side)
    left, top = x * side - HALF_WORLD, HALF_WORLD - y * side
    return f"/v1/tiles/{zoom}/{x}/{y}.png", from_bounds(
        left, top - side, left + side, top, 256, 256
    )


@pytest.mark.parametrize("city", CITIES, ids=lambda city: city.name)
def test_tiles_line_up_with_the_geotiff_in_every_pixel(client, city):
    west, south, east, north = city.cells.bounds
    places = [(west, south), (east, north), ((west + east) / 2, (south + north) / 2)]
    seen = set()
    for zoom in (5, 8, 11, 17):
        for path, affine in (tile_at(*place, zoom) for place in places):
            tile = client.get(path, params={"region": city.name})
            assert np.array_equal(pixels_of(tile), warped(client, city, affine, (256, 256))), path
            seen |= {*np.unique(pixels_of(tile).view(np.uint32))}
    assert len(seen) == 7  # every level, and the transparent outside


def test_gdals_xyz_driver_opens_the_tiles_of_the_tilejson(client, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    city, about = CITIES[0], client.get("/v1/tiles.json?region=Beijing").json()
    url = about["tiles"][0].replace("{", "${")
    with rasterio.open(XYZ.format(url=url, half=HALF_WORLD, zoom=about["center"][2])) as tiles:
        window = tiles.window(*transform_bounds("EPSG:4326", MERCATOR, *about["bounds"]))
        window = window.round_offsets().round_lengths()
        pixels, affine = np.dstack(tiles.read(window=window)), tiles.window_transform(window)
    assert 256 <= pixels.shape[1] <= 512
    assert np.array_equal(pixels, warped(client, city, affine, pixels.shape))


@pytest.mark.parametrize("city", CITIES[3:], ids=lambda city: city.name)
def test_gdal_places_the_whole_image_on_its_documented_bounds(client, city, tmp_path):
    query = {"region": city.name, "size": 700}
    for name in ("map.png", "map.png.aux.xml"):
        (tmp_path / name).write_bytes(client.get(f"/v1/{name}", params=query).content)
    with rasterio.open(tmp_path / "map.png") as image:
        assert (image.crs, max(image.shape)) == (MERCATOR, 700)
        assert "in the hour from 2025-03-01T12:00Z" in image.tags()["Title"]
        bounds = transform_bounds(MERCATOR, "EPSG:4326", *image.bounds)
        expected = warped(client, city, image.transform, image.shape)
    assert bounds == pytest.approx(client.get("/v1/tiles.json", params=query).json()["bounds"])
    assert np.array_equal(pixels_of(client.get("/v1/map.png", params=query)), expected)


@pytest.mark.parametrize("tile", ["13/0/0", "0/0/-1", "3/6/8", "24/9/4000000000"])
def test_a_tile_off_the_map_is_transparent(client, tile):
    assert colours_of(client.get(f"/v1/tiles/{tile}.png?region=beijing")) == {(0, 0, 0, 0)}


@pytest.mark.parametrize(
    ("path", "status", "cause"),
    [
        (WITHIN, 422, "name a region"),
        (f"{WITHIN}?region=atlantis", 404, "name a region"),
        (f"{WITHIN}?region=quito&time=2020-01-01", 404, "no map for 2019-12-31T16:00Z"),
        (f"{WITHIN}?region=quito&time=noon", 422, "ISO 8601"),
        (f"{WITHIN}?region=quito&scale=custom-5", 422, "not a scale of quito"),
        (f"{WITHIN}?region=quito&forecast=true", 404, "no forecast"),
        ("/v1/tiles/25/0/0.png?region=quito", 422, "24"),
        ("/v1/map.png?region=quito&size=4097", 422, "4096"),
    ],
)
def test_a_bad_request_names_its_cause_to_any_origin(client, path, status, cause):
    answer = client.get(path)
    assert (answer.status_code, answer.headers["Access-Control-Allow-Origin"]) == (status, "*")
    assert cause in answer.json()["detail"]


def test_stale_is_hatched_disputed_is_dotted_and_a_missing_cell_is_no_gap(site, client, region):
    hours = [
        hour_map(region, 0, 5, age=9),
        hour_map(region, 1, 5, dispute=1),
        hour_map(region, 2, 5, age=9, dispute=1),
        hour_map(region, 3, 5, cells=[0]),
    ]
    stored(site.store, region, hours)
    tiles = [client.get(WITHIN, params={"region": region.name, "time": at(n)}) for n in range(4)]
    assert [*map(colours_of, tiles)] == [HATCHING, {colour(region, 5), INK, WHITE}, *[HATCHING] * 2]
    edge = pixels_of(tiles[1])[0]  # a dispute that goes on in the next tile has no outline here
    assert {*map(tuple, edge.tolist())} == {colour(region, 5)}


def test_a_dispute_too_small_for_a_dot_is_still_marked(site, client, region):
    stored(site.store, region, [hour_map(region, 0, 5, dispute=1, cells=[100])])
    tile = client.get(tile_at(116.4, 39.9, 8)[0], params={"region": region.name})
    assert colours_of(tile) == {(0, 0, 0, 0), INK, *HATCHING}


def test_a_simulated_map_says_so_on_itself(site, client, region):
    region = region.model_copy(update={"simulated": True})
    stored(site.store, region, [hour_map(region, 0, 5)])
    query = {"region": region.name}
    assert colours_of(client.get(WITHIN, params=query)) == {colour(region, 5), INK, WHITE}
    image = Image.open(io.BytesIO(client.get("/v1/map.png", params=query).content))
    assert image.info["Title"].startswith("Simulated")
    assert client.get("/v1/tiles.json", params=query).json()["name"].startswith("Simulated")


def test_no_revision_is_served_old_whether_it_is_loose_or_packed(site, client, region):
    history, tags = stored(site.store, region, [hour_map(region, 0, 5)]), {}

    def shown(**query):
        query["region"], key = region.name, bool(query)
        tile = client.get(WITHIN, params=query, headers={"If-None-Match": tags.get(key, "")})
        assert tile.headers["Cache-Control"] == "no-cache"
        tags[key] = tile.headers["ETag"]
        return tile.status_code == 304 or colours_of(tile)

    assert shown() == shown(time=NOON) == {colour(region, 5)}
    assert shown() is shown(time=NOON) is True
    history.write(hour_map(region, 0, 50, revision=2))
    assert shown() == shown(time=NOON) == {colour(region, 50)}
    history.write(hour_map(region, 48, 100))
    assert (shown(), shown(time=NOON)) == ({colour(region, 100)}, True)
    history.write(hour_map(region, 0, 200, revision=3))
    history.pack_days_before(at(48))  # so no loose file tells of the revision
    assert shown(time=NOON) == {colour(region, 200)}


def test_the_chosen_scale_and_a_citys_own_colours_are_used(site, client, region):
    stored(site.store, region, [hour_map(region, 0, 30)])
    query = {"region": region.name}
    assert colours_of(client.get(WITHIN, params=query)) == {colour(region, 30)}
    american = colours_of(client.get(WITHIN, params=query | {"scale": "us-2024"}))
    assert american == {colour(region, 30, "us-2024")} != {colour(region, 30)}
    levels = [
        {"name": "Fine", "up_to": 20, "colour": "#00ff00"},
        {"name": "Bad", "colour": "#ff0000"},
    ]
    own = {"title": "Ours", "levels": [each | {"advice": "Look out."} for each in levels]}
    save_region(site.store, town(region.name, scale="custom-20", own_scale=own))
    assert colours_of(client.get(WITHIN, params=query)) == {(255, 0, 0, 255)}


def test_the_last_map_of_a_stopped_pipeline_is_stale(site, region):
    live, now = site.replica(live=True), (datetime.now(UTC) - NOON) // HOUR
    history, query = (
        stored(site.store, region, [hour_map(region, now - 5, 5)]),
        {"region": region.name},
    )
    assert colours_of(live.get(WITHIN, params=query)) == HATCHING
    assert colours_of(live.get(WITHIN, params=query | {"time": at(now - 5)})) == {colour(region, 5)}
    history.write(hour_map(region, now, 5))
    assert colours_of(live.get(WITHIN, params=query)) == {colour(region, 5)}
    site.store.put(f"{STOPPED}/{region.name}.grid", b"")
    assert colours_of(live.get(WITHIN, params=query)) == HATCHING


def test_a_forecast_hour_agrees_with_its_geotiff(site, client):
    stored(site.store, TOWN, [patchy(TOWN)])
    put_forecast(site.store, forecast(at(0)))
    path, affine = tile_at(116.4, 39.93, 10)
    tile = client.get(path, params={"region": "town", "forecast": True, "time": at(30)})
    assert tile.headers["X-Map-Time"] == "2025-03-02T18:00:00Z"
    expected = warped(client, TOWN, affine, (256, 256), forecast=True, start=at(30), end=at(31))
    known = expected[..., 3] > 0
    assert known.any()
    assert np.array_equal(pixels_of(tile)[known], expected[known])
    assert colours_of(tile) > {INK, *HATCHING}
    past = client.get(path, params={"region": "town", "forecast": True, "time": at(-1)})
    assert "a forecast only from" in past.json()["detail"]


def test_the_tiles_of_one_view_read_the_hour_once(site, client, region, monkeypatch):
    stored(site.store, region, [hour_map(region, 0)])
    reads, days = [], History.days
    monkeypatch.setattr(History, "days", lambda *given: reads.append(1) or days(*given))
    monkeypatch.setattr(routes, "layer_bytes", lambda _: 10**9)
    paths = [f"/v1/tiles/13/{6740 + n}/3104.png?region={region.name}" for n in range(20)]
    with ThreadPoolExecutor(len(paths)) as pool:
        assert all(each.is_success for each in pool.map(client.get, paths))
    assert len(reads) == 1


def test_tiles_have_a_rate_of_their_own_and_ignore_the_listed_origins(site, monkeypatch):
    monkeypatch.setenv("HAZEGRID_QUERIES_A_MINUTE", "2")
    monkeypatch.setenv("HAZEGRID_CORS_ORIGINS", "https://city.example")
    client, headers = (
        site.replica(),
        {"X-Forwarded-For": "192.0.2.1", "Origin": "https://a.example"},
    )
    tiles = [client.get(f"{WITHIN}?region=beijing", headers=headers) for _ in range(11)]
    assert [each.status_code for each in tiles] == [200] * 10 + [429]
    assert {each.headers["Access-Control-Allow-Origin"] for each in tiles} == {"*"}
    other = client.get("/v1/scales", headers=headers)
    assert other.is_success
    assert "Access-Control-Allow-Origin" not in other.headers


def test_the_credits_travel_with_the_images(site, client, region):
    stored(site.store, region, [hour_map(region, 0)])
    site.store.put(region_key(region.name, "feeds", "openaq.json"), b"{}")
    query = {"region": region.name}
    image = Image.open(io.BytesIO(client.get("/v1/map.png", params=query).content))
    assert image.info["Copyright"] == "OpenAQ and its providers, https://openaq.org"
    assert "OpenAQ" in client.get("/v1/tiles.json", params=query).json()["attribution"]
