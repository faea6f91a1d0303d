"""The HTTP server that each long-running process runs, on a thread beside its main work."""

import logging
import socket
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import version
from typing import Any

import uvicorn
from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import JSONResponse
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel, Field
from pydantic.warnings import UnsupportedFieldAttributeWarning

from hazegrid.domain.errors import UserError, describe_error
from hazegrid.formats.envelope import Unreadable
from hazegrid.http.connections import Connection, LimitedListener
from hazegrid.http.file_limits import socket_limits
from hazegrid.http.middleware import MAX_PAST_HEAD_BYTES, UsageMiddleware
from hazegrid.metrics import TURNED_AWAY

DRAIN_SECONDS = 20  # for requests under way at shutdown
MAX_ERRORS_QUOTED = 10
# The event loop gives up the GIL at every socket call, and then waits this long for each busy
# thread. Python's default of 5 ms lets a few heavy requests delay all others by a second.
SWITCH_SECONDS = 0.0005

logger = logging.getLogger(__name__)


class Fault(BaseModel):
    """The body of an error response."""

    detail: str = Field(description="What went wrong, in words.")


def web_app(
    routers: Sequence[APIRouter], check: Callable[[], None], ready: Callable[[], bool]
) -> FastAPI:
    """Builds an app with the given routes, error handlers, `/healthz`, `/readyz` and `/metrics`.

    `check` answers the liveness probe, and must raise if the process is broken. `ready` answers the
    readiness probe. Both run on the event loop, so neither may block.
    """
    # FastAPI hides this warning with `catch_warnings`, which another thread's use can undo.
    warnings.filterwarnings("ignore", category=UnsupportedFieldAttributeWarning)
    # The interactive docs would load scripts from a CDN.
    app = FastAPI(
        title="Hazegrid",
        version=version("hazegrid"),
        docs_url=None,
        redoc_url=None,
        responses={422: {"model": Fault, "description": "The request is not valid."}},
    )
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(UsageMiddleware)  # outside gzip, so that it counts compressed bytes

    @app.get("/healthz", include_in_schema=False)
    async def healthz() -> Response:
        try:
            check()
        except Exception as error:
            logger.error("%s", error)
            return Response("stalled or stopped; see the log\n", 503)
        return Response("ok\n")

    @app.get("/readyz", include_in_schema=False)
    async def readyz() -> Response:
        return Response("ok\n") if ready() else Response("not ready; see the log\n", 503)

    @app.get("/metrics", include_in_schema=False)
    async def metrics() -> Response:
        return Response(generate_latest(), media_type=CONTENT_TYPE_LATEST)

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> Response:
        quoted = error.errors()[:MAX_ERRORS_QUOTED]
        causes = (describe_error(each | {"loc": each["loc"][1:]}) for each in quoted)
        return JSONResponse({"detail": "; ".join(causes)}, 422)

    @app.exception_handler(OSError)
    async def unavailable(_: Request, error: OSError) -> Response:
        logger.error("%r", error)
        TURNED_AWAY.labels("storage").inc()
        return JSONResponse({"detail": "storage is unavailable"}, 503, {"Retry-After": "5"})

    @app.exception_handler(Unreadable)
    async def unreadable(_: Request, error: Unreadable) -> Response:
        logger.error("%s", error)
        TURNED_AWAY.labels("damaged").inc()
        return JSONResponse({"detail": "a stored file is damaged, or from a newer release"}, 503)

    for router in routers:
        app.include_router(router)
    return app


@contextmanager
def serving(app: FastAPI, host: str, port: int, proxies: str, streams: int = 0) -> Iterator[str]:
    """Serves an app on a background thread until the block ends, and yields its URL.

    Port 0 takes any free port. `X-Forwarded-For` is trusted only from the networks in `proxies`.
    `streams` is the number of event streams to allow connections for.
    """
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        bound = socket.create_server((host, port), family=family)
    except OSError as error:
        raise UserError(f"cannot listen on port {port}: {error.strerror}; set --port") from None
    listener = LimitedListener(bound, socket_limits(streams).connections)
    protocol: Any = partial(Connection, listener)
    config = uvicorn.Config(
        app,
        loop="asyncio",  # uvloop would not call the listener's `accept`
        http=protocol,
        ws="none",
        h11_max_incomplete_event_size=MAX_PAST_HEAD_BYTES,
        log_config=None,
        access_log=False,
        forwarded_allow_ips=proxies,
        timeout_graceful_shutdown=DRAIN_SECONDS,
    )
    sys.setswitchinterval(SWITCH_SECONDS)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=[[listener]], name="web", daemon=True)
    thread.start()
    try:
        yield f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join()
