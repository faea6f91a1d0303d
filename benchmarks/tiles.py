"""Times XYZ tiles over HTTP, against rasterio's warp of the same hours' GeoTIFFs.

A visitor looks at one hour after another, each of which the server has never drawn. For each hour
they load a screen of 40 tiles that shows the whole city, and two more as they zoom in. The cities
are simulated. The peer runs in the same web server, and keeps its GeoTIFF open.
"""

import io
import math
import tempfile
import time
from functools import lru_cache
from itertools import product
from pathlib import Path

import httpx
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


def screens(region):
    """The paths of one hour's tiles. Those off the map are left out, as they would be quick."""
    west, south, east, north = region.cells.bounds

    def tile(lon, lat, zoom):
        down = 0.5 - math.asinh(math.tan(math.radians(lat))) / (2 * math.pi)
        return np.array([(lon + 180) / 360 * 2**zoom, down * 2**zoom], int)

    whole = int(math.log2(SCREEN[1] * 360 / (east - west)))
    for zoom in (whole, whole + 1, whole + 2):
        corner = tile((west + east) / 2, (south + north) / 2, zoom) - np.array(SCREEN) // 2
        for x, y in corner + [*product(*map(range, SCREEN))]:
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


def milliseconds(client, path, query):
    start = time.perf_counter()
    client.get(path, params=query).raise_for_status()
    return 1000 * (time.perf_counter() - start)


def measure(region):
    name, paths = f"{region.cells.count:,} cells", [*screens(region)]
    with tempfile.TemporaryDirectory() as scratch:
        data, hours = Path(scratch, "data"), range(PACKED.start - 1, RECENT.stop)
        stored(FolderStore(data), region, (smoggy(region, hour) for hour in hours))
        with (
            server(data) as (our_url, _),
            in_a_process(_serve_peer, Path(scratch)) as (peer_url, _),
            httpx.Client(base_url=our_url, trust_env=False, timeout=60) as ours,
            httpx.Client(base_url=peer_url, trust_env=False, timeout=60) as peer,
        ):

            def visit(hour):
                """The times of its tiles, as [tile, 2]: ours and the peer's, in turns."""
                period = {"start": at(hour), "end": at(hour + 1), "format": "geotiff"}
                tiff = ours.get("/v1/export", params=period).raise_for_status()
                Path(scratch, f"{hour}.tif").write_bytes(tiff.content)
                asked = (ours, {"region": region.name, "time": at(hour)}), (peer, {"hour": hour})
                return [[milliseconds(to, path, query) for to, query in asked] for path in paths]

            visit(hours[0])  # each server loads its code
            for kind, some in (("today's hours", RECENT), ("an earlier day's hours", PACKED[::2])):
                times = np.array([*map(visit, some)])  # [hour, tile, 2]
                mine, theirs = times[..., 0], times[..., 1]
                note = (
                    f"median {np.median(mine):.1f} ms; the first of an hour's {len(paths)} tiles "
                    f"{np.median(mine[:, 0]):.1f} ms; the rest, at the 99th percentile, "
                    f"{np.percentile(mine[:, 1:], 99):.1f} ms"
                )
                what = f"A tile of {kind}, {name}"
                yield at_most(f"{what}, 99th percentile", np.percentile(mine, 99), 20, "ms", note)
                note = f"mean {mine.mean():.1f} ms against {theirs.mean():.1f} ms"
                speed = theirs.mean() / mine.mean()
                yield at_least(f"{what}, speed over rasterio's", speed, 2, note=note)


def small():
    yield from measure(SMALL)


def largest():
    yield from measure(LARGEST)


if __name__ == "__main__":
    report(parts(small, largest))
