"""The widget and the tiles, on another site's page."""

import re
import threading
from datetime import UTC, datetime
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from playwright.sync_api import expect

from hazegrid.domain.region import HOUR
from hazegrid.pipeline.api.pages import WEB
from tests.api.maps import hour_map, stored
from tests.browser.two_cities import BEIJING, EASTERN, IN_LONDON, NOW
from tests.support.browser import NOT_FOUND, UNREACHED, alter_answers, serious_faults
from tests.support.cities import BETWEEN, NOON, at, town

MANUAL = (Path(__file__).parents[2] / "docs" / "embedding.md").read_text(encoding="utf-8")
EXAMPLE_SERVER = "https://air.example.org"
(IFRAME,) = re.findall(r"^<iframe .*", MANUAL, re.M)
NARROWEST, BLANK = 240, "/healthz"
FITS = """() => {
  const { scrollWidth, scrollHeight } = document.documentElement;
  return scrollWidth <= innerWidth && scrollHeight <= innerHeight;
}"""


class QuietFiles(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def other_site(tmp_path_factory):
    """Publishes a page on another origin, and returns its address."""
    folder = tmp_path_factory.mktemp("other-site")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietFiles, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()

        def publish(body):
            head = '<!doctype html><meta charset="utf-8"><link rel="icon" href="data:,">'
            name = f"{len([*folder.iterdir()])}.html"
            (folder / name).write_text(head + body, encoding="utf-8")
            return f"http://localhost:{server.server_port}/{name}"

        (folder / "leaflet").symlink_to(WEB / "leaflet")
        yield publish
        server.shutdown()


@pytest.fixture
def page(open_site, cities):
    page = open_site(cities, "desktop", BLANK)
    page.excused.append("/favicon.ico")
    return page


@pytest.fixture
def embed(other_site):
    def embed(page, query, width=None):
        """Embeds the manual's own line, and returns the widget's frame once it has loaded."""
        line = re.sub(r"\?[^\"]*", f"?{query}", IFRAME.replace(EXAMPLE_SERVER, page.line.url))
        page.goto(other_site(re.sub(r'width="\d+"', f'width="{width}"', line) if width else line))
        expect(page.frame_locator("iframe").locator("#credits")).to_contain_text("Hazegrid")
        return page.frames[1]

    return embed


def test_it_shows_a_city_a_district_or_a_place_on_another_origin(page, embed):
    widget = embed(page, "region=beijing")
    expect(widget.locator("h1")).to_have_text("Beijing")
    expect(widget.locator(".value")).to_have_text("181")
    expect(widget.locator("#air")).to_contain_text(re.compile("Replay.*typical of the area"))
    expect(widget.locator("#age")).to_contain_text("2 Mar 2025, 08:00–09:00. This is not today’s")
    expect(widget.locator(".advice")).to_be_visible()
    assert widget.evaluate(FITS)

    widget = embed(page, f"region=Beijing&district={EASTERN}")
    expect(widget.locator("h1")).to_have_text(f"{EASTERN}, Beijing")
    expect(widget.locator(".value")).to_have_text("191")

    widget = embed(page, "lat={lat}&lon={lon}".format(**IN_LONDON))
    expect(widget.locator("h1")).to_have_text("Greater London at 51.500, -0.100")
    expect(widget.locator(".value")).to_have_text("12")
    link = widget.get_by_role("link", name="See it on the map")
    expect(link).to_have_attribute("href", "./?region=london&lat=51.5&lon=-0.1")


def test_a_wrong_address_gets_a_notice_and_never_other_air(page, embed):
    page.excused.append(NOT_FOUND)
    for query, cause in {
        "region=%3Cb%3EParis": "no map of “<b>Paris”",
        "language=en": "must name a city",
        "region=beijing&district=Soho": "no district “Soho”",
        "region=beijing&lat=51.5&lon=-0.1": "is not on the map of Beijing",
        "region=beijing&lat=north": "is not on the map of Beijing",
    }.items():
        widget = embed(page, query)
        expect(widget.locator(".notice")).to_contain_text(cause)
        expect(widget.locator("#air")).to_be_empty()


def test_it_neither_reads_nor_changes_what_the_main_pages_remember(page):
    page.evaluate("localStorage['hazegrid.region'] = '\"london\"'")
    page.goto("/widget?language=en")
    expect(page.locator(".notice")).to_contain_text("must name a city")
    page.goto("/widget?region=beijing&language=pl")
    expect(page.locator(".value")).to_have_text("181")
    page.goto(BLANK)
    assert page.evaluate("({ ...localStorage })") == {"hazegrid.region": '"london"'}


def with_every_warning(page):
    """A disputed hour, two alerts, and the credits of three feeds."""
    alert = BETWEEN | {"id": "1", "time": at(NOW).isoformat(), "pm25": 190, "hours": 1}
    standing = [
        alert | {"place": "School", "above": 75},
        alert | {"place": "Hospital", "above": 150},
    ]
    names = "OpenAQ and its providers", "Sensor.Community (ODbL)", "Powered by PurpleAir"
    credits = [{"text": name, "url": "https://example.org"} for name in names]
    dispute = {"disputed": True, "dispute": 1, "high": 400, "highest": 380}
    alter_answers(page, "/v1/alerts", lambda body: body.update(standing=standing))
    alter_answers(page, "/v1/area", lambda body: body.update(dispute))
    alter_answers(page, "/v1/regions", lambda body: body["regions"][0].update(credits=credits))


@pytest.mark.parametrize("language", ["en", "zh", "hi", "es", "pl"])
def test_every_warning_fits_the_narrowest_frame(page, embed, cities, language):
    with_every_warning(page)
    widget = embed(page, f"region=beijing&language={language}", NARROWEST)
    expect(widget.locator(".notice.alarm")).to_contain_text("Hospital")
    for part in (".dispute", ".tag", "#on-map", "#credits a >> nth=2"):
        expect(widget.locator(part)).to_be_in_viewport(ratio=1)
    messages = cities.http.get("/v1/messages", params={"language": language}).json()
    assert widget.locator("#translation-note").is_visible() == messages["model_made"]
    assert widget.evaluate(FITS)


def test_axe_finds_no_serious_fault(page):
    with_every_warning(page)
    page.set_viewport_size({"width": 320, "height": 360})
    page.goto("/widget?region=beijing")
    expect(page.locator(".dispute")).to_be_visible()
    assert serious_faults(page) == []


def test_it_refreshes_and_says_when_it_is_offline_and_then_stale(new_site, open_site):
    site, now = new_site(region := town()), (datetime.now(UTC) - NOON) // HOUR
    history = stored(site.store, region, [hour_map(region, now, 20)])
    site.http = site.replica(live=True)
    page = open_site(site, "desktop", BLANK)
    page.excused += [UNREACHED, "/favicon.ico"]
    page.clock.install()
    page.goto("/widget")
    expect(page.locator(".value")).to_have_text("20")
    history.write(hour_map(region, now, 80, revision=2))
    page.clock.fast_forward("01:00")
    expect(page.locator(".value")).to_have_text("80")
    page.line.cut()
    page.clock.fast_forward("01:00")
    expect(page.locator("main")).to_contain_text(re.compile("Last known.*Offline", re.S))
    page.clock.fast_forward("05:00:00")
    expect(page.locator("#air")).to_contain_text("No current data")
    expect(page.locator(".value, .advice")).to_have_count(0)
    page.line.mend()
    page.clock.fast_forward("01:00")
    expect(page.locator(".value")).to_have_text("80")
    expect(page.locator(".notice")).to_have_count(0)


def test_only_the_map_and_the_widget_may_be_framed(cities):
    paths = "/", "/widget", "/phone", "/trust"
    denied = [path for path in paths if "X-Frame-Options" in cities.http.get(path).headers]
    assert denied == ["/phone", "/trust"]


def test_the_manuals_leaflet_examples_draw_the_same_map_on_another_origin(page, other_site):
    examples = "\n".join(re.findall(r"```js\n(.*?)```", MANUAL, re.S))
    examples = examples.replace(EXAMPLE_SERVER, page.line.url).replace("krakow", BEIJING.name)
    page.goto(
        other_site(f"""
        <link rel="stylesheet" href="leaflet/leaflet.css"><script src="leaflet/leaflet.js"></script>
        <div id="map" style="width: 600px; height: 500px"></div>
        <script type="module">
          const map = L.map("map").setView([39.9, 116.4], 11);
          L.TileLayer.mergeOptions({{ crossOrigin: true }}); // so that the test may read pixels
          L.ImageOverlay.mergeOptions({{ crossOrigin: true }});
          {examples}
        </script>""")
    )
    expect(page.locator(".leaflet-image-layer")).to_be_visible()
    page.wait_for_function("[...document.images].every((each) => each.naturalWidth)")
    drawn = """(selector) => {
      const pen = new OffscreenCanvas(700, 600).getContext("2d");
      for (const image of document.querySelectorAll(selector)) {
        const { x, y, width, height } = image.getBoundingClientRect();
        pen.drawImage(image, x, y, width, height);
      }
      const { data } = pen.getImageData(0, 0, 700, 600);
      const shown = [...Array(700 * 600).keys()].filter((at) => data[4 * at + 3] > 127);
      const corners = [shown[0], shown.at(-1)].flatMap((at) => [at % 700, Math.floor(at / 700)]);
      return [...corners, ...pen.getImageData(300, 250, 1, 1).data];
    }"""
    tiles, whole = (
        page.evaluate(drawn, each) for each in (".leaflet-tile", ".leaflet-image-layer")
    )
    assert tiles[:4] == pytest.approx(whole[:4], abs=1)
    assert tiles[4:] == whole[4:] == [0x8C, 0x28, 0x7C, 255]
