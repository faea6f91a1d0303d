"""The Caddyfile of the docs, in a real Caddy on loopback, with a certificate of its own making."""

import shutil
import ssl
from contextlib import suppress
from pathlib import Path
from types import SimpleNamespace

import httpx
import psutil
import pytest
from fastapi import FastAPI, Request
from playwright.sync_api import expect

from hazegrid.http.server import serving
from hazegrid.runtime.settings import Settings
from tests.browser.village import BETWEEN
from tests.support.processes import eventually, free_ports, running

pytestmark = pytest.mark.browser

CADDYFILE = Path(__file__).parents[2] / "docs" / "Caddyfile"
PHONE_ADDRESS = "127.0.0.9"


@pytest.fixture(scope="module")
def ingest():
    """Stands in for that service, to say whom Hazegrid's web server takes the client for."""
    app = FastAPI()

    @app.post("/v1/{path}")
    def name_the_client(request: Request):
        return {"client": request.client.host}

    with serving(app, "127.0.0.1", 0, Settings().proxies) as url:
        yield url


@pytest.fixture(scope="module")
def site(server, ingest, tmp_path_factory):
    if not (caddy := shutil.which("caddy")):
        pytest.skip("Caddy is not on the PATH")
    folder, (plain, secure) = tmp_path_factory.mktemp("caddy"), free_ports(2)
    settings = {
        "SITE_NAME": "localhost",  # for which Caddy asks no authority
        "SITE_BIND": "127.0.0.1",
        "SITE_HTTP_PORT": str(plain),
        "SITE_HTTPS_PORT": str(secure),
        "SITE_API": f"127.0.0.1:{server.port}",
        "SITE_INGEST": ingest.removeprefix("http://"),
        **dict.fromkeys(("XDG_DATA_HOME", "XDG_CONFIG_HOME"), str(folder)),
    }
    url, root = f"https://localhost:{secure}", folder / "caddy/pki/authorities/local/root.crt"

    def connect():
        assert process.poll() is None, "Caddy ended"
        with suppress(OSError, httpx.TransportError):
            verify = ssl.create_default_context(cafile=root)
            transport = httpx.HTTPTransport(verify=verify, local_address=PHONE_ADDRESS)
            http = httpx.Client(base_url=url, transport=transport, timeout=90, trust_env=False)
            return http.get("/").is_success and http

    command = [caddy, "run", "--config", CADDYFILE]
    with running(command, folder / "caddy.log", settings) as process:
        http = eventually(connect)
        yield SimpleNamespace(url=url, http=http, plain=plain, process=process)
        http.close()


def test_the_pages_get_the_location_and_the_stream_at_once(site, new_page):
    page = new_page("phone", BETWEEN, ignore_https_errors=True)  # `site` has checked it
    page.goto(f"{site.url}/?region=village")
    expect(page.locator("#state")).to_have_text("Live")
    page.get_by_role("button", name="My location").click()
    expect(page.locator("#title")).to_contain_text("km from")

    # These few bytes would wait in any buffer, as the box has one cell.
    corner = {"region": "village", "bbox": "116.3,39.85,116.301,39.851"}
    with site.http.stream("GET", "/v1/stream", params=corner) as stream:
        assert "event: estimates" in stream.iter_lines()


def test_the_clients_own_address_is_passed_on(site):
    for path in ("devices", "photos", "reports", "batches"):
        answer = site.http.post(f"/v1/{path}", headers={"X-Forwarded-For": "127.0.0.77"})
        assert answer.json() == {"client": PHONE_ADDRESS}
    assert site.http.get("/v1/photos/some-id").status_code == 401  # from `api`


def test_metrics_are_private_and_plain_http_is_redirected(site, server):
    assert server.http.get("/metrics").is_success
    for path in ("/metrics", "/metrics/", "/%6detrics", "/readyz"):
        assert site.http.get(path).status_code == 404
    moved = httpx.get(f"http://localhost:{site.plain}/phone", trust_env=False)
    assert moved.headers["Location"].startswith("https://localhost")
    sockets = psutil.Process(site.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
