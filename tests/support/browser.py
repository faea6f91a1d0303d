"""A real Chromium, and a line to the server that a test can cut."""

import re
import shutil
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import eventually

PATIENCE_MS = 90_000
PLAIN_HOST = "plain.test"  # it is loopback, but a browser does not take it for a secure origin
UNREACHED = "net::ERR_"  # in the console, for each request that finds no server
NOT_FOUND, REFUSED = "status of 404", "status of 422"
FLAGS = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--no-proxy-server", "--disable-gpu", "--disable-software-rasterizer"),
    # Each window would load its address bar's pop-ups, at more cost than a test. This replaces
    # Playwright's own list, from which the last four come.
    "--disable-features=WebUIOmniboxPopup,WebUIOmniboxAimPopup,SpareRendererForSitePerProcess,"
    "HttpsUpgrades,MediaRouter,OptimizationHints,Translate",
    f"--host-resolver-rules=MAP {PLAIN_HOST} 127.0.0.1, MAP localhost 127.0.0.1, "
    "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
SIZES = {
    "desktop": {"viewport": {"width": 1280, "height": 800}},
    "phone": {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True},
}


@contextmanager
def chromium(*flags):
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*FLAGS, *flags])
        try:
            yield browser
        finally:
            browser.close()


@contextmanager
def visit(browser, size, **options):
    """A new visitor's page. An error in its console fails the test, unless in `page.excused`."""
    with browser.new_context(**SIZES[size], **options) as context:
        context.set_default_timeout(PATIENCE_MS)
        page, faults = context.new_page(), []
        page.excused = []
        page.on("console", lambda said: _is_fault(said) and faults.append(_words(said)))
        page.on("pageerror", lambda error: faults.append(error.stack or error.message))
        yield page
        faults = [each for each in faults if not any(word in each for word in page.excused)]
        assert not faults, faults


def _words(said):
    return f"{said.text} at {said.location['url']}"


def _is_fault(said):
    """Chromium logs every 404, but that is how the server says that it lacks a forecast or hour."""
    is_question = re.search(r"/v1/(forecast\?|grid\?.*&limit=1$)", said.location["url"])
    return said.type == "error" and not (is_question and NOT_FOUND in said.text)


class Line:
    """Relays a port of its own to the server's, except while it is cut or hangs."""

    def __init__(self, port):
        self._port, self._ends, self._is_cut = port, [], False
        self._lock, self._flowing = threading.Lock(), threading.Event()
        self._flowing.set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        with self._lock:
            self._is_cut = True
            while self._ends:
                _hang_up(self._ends.pop())

    def hang(self):
        """Connections stay open, and new ones are accepted, but nothing gets through."""
        self._flowing.clear()

    def mend(self):
        self._is_cut = False
        self._flowing.set()

    def divert(self, port):
        """As if the server had restarted as the one at `port`."""
        self.cut()
        self._port = port
        self.mend()

    def close(self):
        _hang_up(self._listener)
        self.cut()
        self._flowing.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                with self._lock:
                    if self._is_cut:
                        _hang_up(near)
                        continue
                    far = socket.create_connection(("127.0.0.1", self._port))
                    self._ends += [near, far]
                    for end in (near, far):  # before a cut can close them
                        end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for ends in (near, far), (far, near):
                    threading.Thread(
                        target=_relay, args=(*ends, self._flowing), daemon=True
                    ).start()


def _relay(source, sink, flowing):
    with suppress(OSError):
        while data := source.recv(65536):
            flowing.wait()
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def _hang_up(end):
    with end, suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)


def alter_answers(page, path, change):
    """Has `change` edit the server's JSON on its way to the page."""

    def answer(route):
        change(body := httpx.get(route.request.url, timeout=90, trust_env=False).json())
        route.fulfill(json=body)

    page.context.route(re.compile(rf"{path}(\?|$)"), answer)


def watch_requests(page):
    """Returns a function that waits until the page has no request unanswered, but its stream."""
    open_requests = set()
    page.on("request", lambda each: "/v1/stream" in each.url or open_requests.add(each))
    for event in ("requestfinished", "requestfailed"):
        page.on(event, lambda each: open_requests.discard(each))

    def is_settled():
        page.wait_for_timeout(100)  # Playwright delivers events only while it is being called
        return not open_requests

    return lambda: eventually(is_settled)


def fits_across(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def serious_faults(page):
    """What axe-core finds that would keep someone from using the page as it now is."""
    return serious_among(Axe().run(page).response["violations"])


def serious_among(violations):
    return [
        (fault["id"], [node["html"][:200] for node in fault["nodes"]])
        for fault in violations
        if fault["impact"] in ("serious", "critical")
    ]


@contextmanager
def other_origin(markup):
    """Serves a page as another site would, and yields its address."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(f"<!doctype html><title>City hall</title>{markup}".encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def set_hidden(page, is_hidden):
    """A headless browser's tabs are always visible."""
    page.evaluate(
        """(value) => {
          Object.defineProperty(document, "hidden", { value, configurable: true });
          document.dispatchEvent(new Event("visibilitychange"));
        }""",
        is_hidden,
    )
