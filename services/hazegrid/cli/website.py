"""Assembles the public website: the map's pages, its API and its event stream."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime

from fastapi import APIRouter, Depends, FastAPI
from fastapi.middleware.cors import CORSMiddleware

from hazegrid.http.file_limits import socket_limits
from hazegrid.http.guard import Guard
from hazegrid.http.server import serving, web_app
from hazegrid.http.settings import WebsiteSettings
from hazegrid.runtime.bus import Bus
from hazegrid.runtime.settings import Settings
from hazegrid.storage.store import Store

logger = logging.getLogger(__name__)


def website_app(
    settings: Settings,
    bus: Bus,
    store: Store,
    routers: Sequence[APIRouter],
    live: bool,
    ready: Callable[[], bool],
) -> tuple[FastAPI, Callable[[], None]]:
    """Builds the website's app, with any extra `routers`.

    Returns the app, and a function that ends its open event streams. If `live` is false, the maps
    are served without regard to the wall clock, as a replay needs.
    """
    from hazegrid.pipeline.api.costs import QueryQueues
    from hazegrid.pipeline.api.credits import base_map_credit
    from hazegrid.pipeline.api.export.routes import export_routes
    from hazegrid.pipeline.api.images.routes import ImagesForAnyOrigin, image_routes
    from hazegrid.pipeline.api.maps import MapReader
    from hazegrid.pipeline.api.pages import page_routes
    from hazegrid.pipeline.api.routes.air import map_routes
    from hazegrid.pipeline.api.routes.alerts import alert_routes
    from hazegrid.pipeline.api.routes.area import area_routes
    from hazegrid.pipeline.api.routes.crowd import crowd_routes
    from hazegrid.pipeline.api.routes.forecast import forecast_routes
    from hazegrid.pipeline.api.routes.languages import language_routes
    from hazegrid.pipeline.api.routes.means import mean_routes
    from hazegrid.pipeline.api.routes.photos import photo_routes
    from hazegrid.pipeline.api.routes.readings import reading_routes
    from hazegrid.pipeline.api.routes.stream import stream_routes
    from hazegrid.pipeline.api.routes.trust import trust_routes
    from hazegrid.pipeline.api.stream import Stream

    public = WebsiteSettings.load()
    maps = MapReader(store, (lambda: datetime.now(UTC)) if live else None)
    credit = base_map_credit(settings.tiles_credit, str(public.tiles_credit_url or ""))
    queries = QueryQueues()
    stream, queued = Stream(bus, maps, queries), APIRouter(dependencies=[Depends(queries.admit)])
    for router in (
        map_routes(maps, queries, settings.tiles, credit, public.read_only),
        forecast_routes(maps, queries),
        image_routes(maps, queries),
        area_routes(maps, queries),
        mean_routes(maps, queries),
        reading_routes(maps, queries, public.purpleair_consent),
        alert_routes(maps, queries),
        trust_routes(maps, public.purpleair_consent),
        photo_routes(maps),
        language_routes(maps),
        crowd_routes(maps, queries),
    ):
        queued.include_router(router)
    # Streams and exports last too long for the query queue, and have limits of their own.
    lasting = stream_routes(maps, stream), export_routes(maps, public.most_exports)
    routers = [*routers, queued, *lasting, page_routes()]
    app = guarded(web_app(routers, bus.check_progress, ready))
    app.add_middleware(ImagesForAnyOrigin)
    return app, stream.close


def guarded(app: FastAPI) -> FastAPI:
    """Adds the operator's request limits and CORS settings to an app, and returns the app.

    Every app that browsers can reach needs them.
    """
    public = WebsiteSettings.load()
    app.add_middleware(Guard, public)
    if public.origins:
        # Added last, so that the guard's refusals get CORS headers and a page can read them.
        app.add_middleware(
            CORSMiddleware,
            allow_origins=public.origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["Authorization", "Last-Event-ID"],
            expose_headers=["Retry-After", "Content-Disposition"],
        )
    return app


@contextmanager
def website(
    settings: Settings,
    bus: Bus,
    store: Store,
    *routers: APIRouter,
    live: bool,
    ready: Callable[[], bool] = lambda: True,
) -> Iterator[str]:
    """Serves `website_app` until the block ends, and yields its URL."""
    app, end_streams = website_app(settings, bus, store, routers, live, ready)
    streams = WebsiteSettings.load().most_streams
    if (allowed := socket_limits(streams).streams) < streams:
        logger.warning("the limit on open files allows only %d streams; raise it", allowed)
    with serving(app, settings.host, settings.port, settings.proxies, streams) as url:
        try:
            yield url
        finally:
            end_streams()
