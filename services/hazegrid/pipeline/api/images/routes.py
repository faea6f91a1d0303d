"""The routes that give the map as XYZ tiles, and as one image."""

import hashlib
import math
from collections.abc import Callable
from html import escape
from importlib.metadata import version
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, Depends, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hazegrid.domain.region import Region
from hazegrid.domain.scales import ScaleName
from hazegrid.http.usage import RequestUsage
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.cache import SharedResults
from hazegrid.pipeline.api.costs import QueryQueues, image_bytes, layer_bytes
from hazegrid.pipeline.api.credits import attribution, credits_of
from hazegrid.pipeline.api.images.drawing import draw
from hazegrid.pipeline.api.images.frames import Frame
from hazegrid.pipeline.api.images.layers import Layer, LayerSource, find_forecast, find_map
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.pages import is_unchanged

PATHS = "/v1/tiles", "/v1/map.png"  # every route's path starts with one of these
MAX_ZOOM = 24
USUAL_SIZE, MAX_SIZE = 1024, 4096
MAX_CACHED_BYTES = 20_000_000  # 80 hours of the largest map
RELEASE = version("hazegrid")  # which may draw differently from another
TIME_HEADER = "X-Map-Time"
PNG: dict[int | str, dict[str, Any]] = {
    200: {"description": "The image.", "content": {"image/png": {}}},
    304: {"description": "The image still has the ETag in `If-None-Match`."},
}

Zoom = Annotated[int, Path(ge=0, le=MAX_ZOOM, description="The zoom level.")]
Size = Annotated[int, Query(ge=16, le=MAX_SIZE, description="The longer side, in pixels.")]


class Choice(NamedTuple):
    """The parameters that say which map to draw."""

    region: str | None
    time: str | None
    scale: ScaleName | None
    forecast: bool


async def _choice(
    region: params.RegionName = None,
    time: params.Time = None,
    scale: params.Scale = None,
    forecast: Annotated[bool, Query(description="The forecast, in place of the map.")] = False,
) -> Choice:
    return Choice(region, time, scale, forecast)


Chosen = Annotated[Choice, Depends(_choice)]


class TileJson(BaseModel):
    """A description of the tiles, in TileJSON 3.0."""

    tilejson: str = "3.0.0"
    name: str
    tiles: list[str]
    attribution: str = Field(description="The data credits, as HTML.")
    bounds: list[float] = Field(
        description="West, south, east, north. These are also the edges of `/v1/map.png`."
    )
    center: list[int | float] = Field(description="Longitude, latitude and zoom.")
    minzoom: int = 0
    maxzoom: int = MAX_ZOOM


def image_routes(maps: MapReader, queries: QueryQueues) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)
    layers = SharedResults[Layer](queries, MAX_CACHED_BYTES, lambda layer: layer.codes.nbytes)

    def find(choice: Choice) -> tuple[Region, LayerSource]:
        params.check_scale(region := maps.region(choice.region), choice.scale)
        finder = find_forecast if choice.forecast else find_map
        return region, finder(maps, region, choice.time, choice.scale)

    @router.get("/tiles/{z}/{x}/{y}.png", response_class=Response, responses=PNG)
    async def get_tile(
        request: Request, usage: RequestUsage, z: Zoom, x: int, y: int, choice: Chosen
    ) -> Response:
        """Returns a tile of one hour's map, in Web Mercator. Off the map, it is transparent."""
        if max(abs(x), abs(y)) > 2**32:
            raise HTTPException(422, f"at zoom {z}, x and y go from 0 to {2**z - 1:,}")
        # Clients ask for copies of the world to its east and west, and for the space above it.
        frame = Frame.of_tile(z, x % 2**z, min(max(y, -1), 2**z))

        def answer(region: Region, layer: Layer) -> Response:
            return _image(request, layer, lambda: draw(layer, region.cells, frame))

        def answer_if_cached() -> tuple[Region, LayerSource, Response | None]:
            region, source = find(choice)
            layer = layers.cached(source.key)
            return region, source, answer(region, layer) if layer else None

        region, source, response = await run_in_threadpool(answer_if_cached)
        if response:
            return response
        layer = await layers.get(usage, source.key, layer_bytes(region), source.read)
        return await run_in_threadpool(answer, region, layer)

    @router.get("/map.png", response_class=Response, responses=PNG)
    async def get_map_image(
        request: Request, usage: RequestUsage, choice: Chosen, size: Size = USUAL_SIZE
    ) -> Response:
        """Returns one hour's whole map, in Web Mercator. `/v1/tiles.json` gives its bounds."""
        region, source = await run_in_threadpool(find, choice)
        layer = await layers.get(usage, source.key, layer_bytes(region), source.read)
        frame = Frame.of_grid(region.cells, size)

        def answer() -> Response:
            credits = attribution(credits_of(maps.store, region.name))
            text = {"Title": layer.description} | ({"Copyright": credits} if credits else {})
            return _image(request, layer, lambda: draw(layer, region.cells, frame, text), credits)

        return await queries.run(usage, image_bytes(frame.width * frame.height), answer)

    @router.get(
        "/map.png.aux.xml",
        response_class=Response,
        responses={200: {"description": "The file.", "content": {"application/xml": {}}}},
    )
    def get_map_georeference(region: params.RegionName = None, size: Size = USUAL_SIZE) -> Response:
        """Returns the file that places `/v1/map.png` in GDAL and QGIS, if it is saved beside it."""
        frame = Frame.of_grid(maps.region(region).cells, size)
        return Response(frame.georeference(), media_type="application/xml")

    @router.get("/tiles.json")
    def get_tile_json(request: Request, choice: Chosen) -> TileJson:
        """Describes the tiles that the same parameters give: their address, bounds and credits."""
        params.check_scale(region := maps.region(choice.region), choice.scale)
        if choice.time:
            params.parse_hour(region, choice.time)
        query = request.url.include_query_params(region=region.name).query
        credits = credits_of(maps.store, region.name)
        links = [f'<a href="{escape(each.url)}">{escape(each.text)}</a>' for each in credits]
        origin = ["Simulated"] if region.simulated else [] if maps.clock else ["Replay"]
        west, south, east, north = bounds = region.cells.bounds
        name = f"PM2.5{' forecast' * choice.forecast} in {region.shown_name}"
        return TileJson(
            name=": ".join([*origin, name]),
            tiles=[f"{request.base_url}v1/tiles/{{z}}/{{x}}/{{y}}.png?{query}"],
            attribution=", ".join([*origin, "Hazegrid", *links]),
            bounds=[*bounds],
            center=[(west + east) / 2, (south + north) / 2, _zoom_that_fits(east - west)],
        )

    return router


def _image(request: Request, layer: Layer, png: Callable[[], bytes], extra: str = "") -> Response:
    """Answers with an image, or with 304. `extra` is anything in the image besides the layer."""
    tag = hashlib.sha256(f"{RELEASE} {layer.digest} {extra}".encode()).hexdigest()[:20]
    # Even an old hour can be revised, so a cache must ask before it uses its copy.
    headers = {"ETag": f'"{tag}"', "Cache-Control": "no-cache", TIME_HEADER: f"{layer.time:%FT%TZ}"}
    if is_unchanged(request, tag):
        return Response(status_code=304, headers=headers)
    return Response(png(), headers=headers, media_type="image/png")


def _zoom_that_fits(degrees: float) -> int:
    """Returns the highest zoom at which so many degrees of longitude fit into two tiles."""
    return min(int(math.log2(2 * 360 / degrees)), MAX_ZOOM)


class ImagesForAnyOrigin:
    """ASGI middleware that lets any site's scripts read the images, and their errors.

    The header is sent even to a request with no `Origin`, so that one cached copy serves all.
    """

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers["Access-Control-Allow-Origin"] = "*"
                headers["Access-Control-Expose-Headers"] = f"ETag, Retry-After, {TIME_HEADER}"
            await send(message)

        is_image = scope["type"] == "http" and scope["path"].startswith(PATHS)
        await self._app(scope, receive, send_with_headers if is_image else send)
