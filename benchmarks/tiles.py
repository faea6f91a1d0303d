"""Times XYZ tiles over HTTP, against rasterio's warp of the same hours' GeoTIFFs.

A visitor steps through hours that the server has never drawn, and loads one screen of up to 40
tiles for each, at one of three zooms. So every screen's first tile has to read its hour. The cities
are simulated. The peer runs in the same kind of web server, and keeps its GeoTIFF open.
"""

import io
import math
import tempfile
import time
from contextlib import closing
from functools import lru_cache
from http.client import HTTPConnection
from itertools import product
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import numpy as np
import rasterio
from fastapi import APIRouter, Response
from PIL import Image, ImageColor
from rasterio.transform import from_bounds
from rasterio.vrt import WarpedVRT
from scipy.ndimage import gaussian_filter

from benchmarks.api_setup import in_a_process, server
from benchmarks.targets import at_least, at_most, parts, report
from hazegrid.domain.scales import SCALES
from hazegrid.http.server import serving, web_app
from hazegrid.pipeline.api.images.frames import Frame
from hazegrid.storage.store import FolderStore
from tests.api.maps import hour_map, stored
from tests.support.cities import at, town

SMALL = town("small", bbox=(19.79, 49.96, 20.22, 50.13))  # as large as Kraków
LARGE = town("large", bbox=(115.85, 39.45, 117.25, 40.60))  # as large as Beijing
LARGEST = town("largest", bbox=(116, 39.5, 117.16, 40.4), cell_km=0.2)
SCALE = SCALES[SMALL.scale]
PALETTE = [0, 0, 0, *(each for colour in SCALE.colours for each in ImageColor.getrgb(colour))]
# The history packs a finished day's hours together, which makes one of them slower to read.
RECENT, PACKED = range(36, 48), range(12, 36)
SCREEN = 8, 5  # in tiles


def smoggy(region, hour):
    """Plumes that cross several levels, with some cells stale and some disputed."""
    random, grid = np.random.default_rng(hour), region.cells
    fields = gaussian_filter(random.normal(size=(2, grid.rows, grid.columns)), (0, 6, 6))
    air, trouble = (each.ravel() / each.std() for each in fields)
    pm25 = np.exp(4.3 + 0.6 * air + random.normal(0, 0.02, grid.count))
    made = hour_map(region, hour, pm25, age=9 * (trouble > 2), dispute=trouble < -2)
    made.columns["sources"][:] = 0  # random ones would not compress as real ones do
    return made


def screen(region, closer):
    """The tiles' paths, `closer` zooms in from the whole city. Those off the map are left out."""
    west, south, east, north = region.cells.bounds

    def tile(lon, lat, zoom):
        down = 0.5 - math.asinh(math.tan(math.radians(lat))) / (2 * math.pi)
        return np.array([(lon + 180) / 360 * 2**zoom, down * 2**zoom], int)

    zoom = int(math.log2(SCREEN[1] * 360 / (east - west))) + closer
    corner = tile((west + east) / 2, (south + north) / 2, zoom) - np.array(SCREEN) // 2
    for x, y in np.add(corner, [*product(*map(range, SCREEN))]):
        if all(tile(west, north, zoom) <= (x, y)) and all(tile(east, south, zoom) >= (x, y)):
            yield f"/v1/tiles/{zoom}/{x}/{y}.png"


def _serve_peer(folder, pipe):
    router = APIRouter()
    opened = lru_cache(4)(lambda hour: rasterio.open(folder / f"{hour}.tif"))

    @router.get("/v1/tiles/{z}/{x}/{y}.png")
    def get_tile(z: int, x: int, y: int, hour: int):
        grid = {"transform": from_bounds(*Frame.of_tile(z, x, y)), "width": 256, "height": 256}
        with WarpedVRT(opened(hour), crs="EPSG:3857", **grid) as warped:
            pm25 = warped.read(1)
        image = Image.fromarray(np.where(np.isnan(pm25), 0, SCALE.level(pm25)).astype(np.uint8))
        image.putpalette(PALETTE)
        image.save(file := io.BytesIO(), "PNG", transparency=0, compress_level=3)
        return Response(file.getvalue(), media_type="image/png")

    with serving(web_app([router], lambda: None, lambda: True), "127.0.0.1", 0, "") as url:
        pipe.send(url)
        pipe.recv()


def fetch(connection, path, **query):
    """The body, and the milliseconds taken. httpx would add more time than a tile takes."""
    start = time.perf_counter()
    connection.request("GET", f"{path}?{urlencode(query)}")
    body = (response := connection.getresponse()).read()
    assert response.status == 200, body
    return body, 1000 * (time.perf_counter() - start)


def visit(region, hour, ours, peer, folder):
    """The times of one screen's tiles, as [tile, 2]: ours and the peer's, taken in turns."""
    tiff, _ = fetch(ours, "/v1/export", start=at(hour), end=at(hour + 1), format="geotiff")
    (folder / f"{hour}.tif").write_bytes(tiff)
    peer.close()  # it may have timed out during the export
    peer.connect()
    asked = (ours, {"region": region.name, "time": at(hour)}), (peer, {"hour": hour})
    paths = screen(region, hour % 3)
    return np.array([[fetch(to, path, **query)[1] for to, query in asked] for path in paths])


def figures(what, visits):
    ours, peer = np.concatenate(visits).T
    first = np.median([each[0, 0] for each in visits])
    rest = np.percentile(np.concatenate([each[1:, 0] for each in visits]), 99)
    note = (
        f"median {np.median(ours):.1f} ms; an hour's first tile {first:.1f} ms at the median, "
        f"and the others {rest:.1f} ms at the 99th percentile"
    )
    yield at_most(f"{what}, 99th percentile", np.percentile(ours, 99), 20, "ms", note)
    note = f"mean {ours.mean():.1f} ms against {peer.mean():.1f} ms"
    yield at_least(f"{what}, speed over rasterio's", peer.mean() / ours.mean(), 2, note=note)


def measure(region):
    with tempfile.TemporaryDirectory() as scratch:
        folder, hours = Path(scratch), range(PACKED.start - 1, RECENT.stop)
        stored(FolderStore(folder / "data"), region, (smoggy(region, hour) for hour in hours))
        with (
            server(folder / "data") as (our_url, _),
            in_a_process(_serve_peer, folder) as (peer_url, _),
            closing(HTTPConnection(urlsplit(our_url).netloc)) as ours,
            closing(HTTPConnection(urlsplit(peer_url).netloc)) as peer,
        ):
            visit(region, hours[0], ours, peer, folder)  # each server loads its code
            for kind, some in (("today", RECENT), ("an earlier day", PACKED)):
                visits = [visit(region, hour, ours, peer, folder) for hour in some]
                yield from figures(f"A tile of {kind}, {region.cells.count:,} cells", visits)


def small():
    yield from measure(SMALL)


def large():
    yield from measure(LARGE)


def largest():
    yield from measure(LARGEST)


if __name__ == "__main__":
    report(parts(small, large, largest))
