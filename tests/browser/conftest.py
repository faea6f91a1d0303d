"""One live server with two regions, websites over stored maps, and one browser for all."""

from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from types import SimpleNamespace

import httpx
import pytest

from hazegrid.pipeline.api.service import HistoryWriter
from hazegrid.runtime.embedded.runner import EmbeddedRunner
from tests.api.conftest import Site
from tests.browser import two_cities
from tests.browser.village import write_village
from tests.support.browser import SIZES, Line, chromium, visit
from tests.support.photos import CAMERAS
from tests.support.processes import HAZEGRID, free_ports, running, wait_until_ready
from tests.support.push import PushService
from tests.support.sunlit import write_sunlit_city

TOKEN = "the-operators-token"


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    folder, (port,) = tmp_path_factory.mktemp("pages"), free_ports(1)
    camera = write_sunlit_city(folder / "town", size_degrees=0.45)
    write_village(folder / "village")
    command = [*HAZEGRID, "serve", "town", "village", "--port", port]
    url = f"http://127.0.0.1:{port}"
    push = PushService()
    variables = {"HAZEGRID_TOKEN": TOKEN, "HAZEGRID_PUSH_HOSTS": push.host}
    with (
        push,
        running(command, folder / "serve.log", variables, folder) as process,
        # The server closes an idle connection after five seconds, perhaps just as it is reused.
        httpx.Client(
            base_url=url,
            timeout=90,
            trust_env=False,
            limits=httpx.Limits(max_keepalive_connections=0),
        ) as http,
    ):
        wait_until_ready(process, f"{url}/readyz")

        def post_reading(pm25, station="west", hour=None):
            """By default, for the village's western station and the hour that is open."""
            hour = hour or datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
            readings = [{"station_id": station, "time": hour.isoformat(), "pm25": pm25}]
            headers = {"Authorization": f"Bearer {TOKEN}"}
            batch = {"region": "village", "readings": readings}
            http.post("/v1/batches", json=batch, headers=headers).raise_for_status()

        yield SimpleNamespace(
            port=port,
            http=http,
            camera=camera,
            village=folder / "village",
            push=push,
            post_reading=post_reading,
        )


@pytest.fixture(scope="package")
def browser(tmp_path_factory):
    """Its camera shows the view that the town's photo model was taught on."""
    film = tmp_path_factory.mktemp("camera") / "view.mjpeg"
    film.write_bytes(CAMERAS[0].photo(90, 50, 1000))
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-video-capture={film}"]
    with chromium(*flags) as browser:
        yield browser


@pytest.fixture
def line(server):
    with closing(Line(server.port)) as line:
        yield line


@pytest.fixture(params=SIZES)
def size(request):
    return request.param


def _visitor(place, options):
    options.setdefault("service_workers", "block")  # one would fetch the page again
    if place:
        options["permissions"] = ["geolocation", *options.get("permissions", [])]
        position = {"latitude": place["lat"], "longitude": place["lon"]}
        options["geolocation"] = position | {"accuracy": place.get("accuracy", 0)}
    return options


@pytest.fixture
def new_page(browser, line):
    """Makes a visitor's page. Given a place, they are there, and allow location."""
    with ExitStack() as stack:
        yield lambda size, place=None, **options: stack.enter_context(
            visit(browser, size, base_url=line.url, **_visitor(place, options))
        )


@contextmanager
def _websites(tmp_path_factory):
    """Yields a function that makes a `Site` with a store of its own."""
    with ExitStack() as stack:

        def new_site(region):
            runner = EmbeddedRunner(tmp_path_factory.mktemp("site"), [HistoryWriter])
            return Site(stack, stack.enter_context(runner), region)

        yield new_site


@pytest.fixture
def new_site(tmp_path_factory):
    with _websites(tmp_path_factory) as new_site:
        yield new_site


@pytest.fixture(scope="package")
def cities(tmp_path_factory):
    with _websites(tmp_path_factory) as new_site:
        yield two_cities.fill(new_site(two_cities.BEIJING))


@pytest.fixture
def open_site(browser):
    """Opens a page of a `Site`, as `new_page` does of the server. It goes through `page.line`."""
    with ExitStack() as stack:

        def open_site(site, size, path, place=None, **options):
            line = stack.enter_context(closing(Line(site.http.base_url.port)))
            options = _visitor(place, options)
            page = stack.enter_context(visit(browser, size, base_url=line.url, **options))
            page.line = line
            page.goto(path)
            return page

        yield open_site
