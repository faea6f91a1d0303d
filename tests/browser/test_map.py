"""The map page, in Chromium."""

import csv
import io
import re
from datetime import UTC, datetime, timedelta
from itertools import combinations
from urllib.parse import parse_qs, urlencode, urlsplit

import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.browser import village
from tests.browser.village import BETWEEN, FORMULA, MIDDLE, REGION, REMOTE, SCRIPT, WEST
from tests.support.browser import UNREACHED, alter_answers, fits_across
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

PIXEL = """([column, row]) => {
  const canvas = document.getElementById("raster");
  return [...canvas.getContext("2d").getImageData(column, canvas.height - 4 * row - 2, 1, 1).data];
}"""


def open_map(page, **query):
    page.goto(f"/?{urlencode({'region': 'village', **query})}")
    expect(page.locator("#verdict .value")).to_be_visible()
    expect(page.locator(".pin-holder .station").first).to_be_attached()
    return page


def colour_at(page, place):
    row, column = divmod(REGION.cells.at(**place), REGION.cells.columns)
    return page.evaluate(PIXEL, [column, row])


def in_address(page, name):
    return parse_qs(urlsplit(page.url).query).get(name, [None])[0]


def await_reading(page, server, pm25):
    """Posts it again if need be, as the hour may turn meanwhile."""

    def shown():
        server.post_reading(pm25)
        try:
            expect(page.locator("#verdict .value")).to_have_text(str(pm25), timeout=10_000)
        except AssertionError:
            return False
        return True

    eventually(shown, 180)


def test_a_reading_shows_at_once_and_again_after_a_reconnect(new_page, server, line, size):
    page = open_map(new_page(size), **WEST)
    low, high = {"desktop": (20, 130), "phone": (21, 131)}[size]  # a repeat would be dropped
    await_reading(page, server, low)
    expect(page.locator("#verdict")).to_contain_text("Excellent")
    expect(page.locator("#state")).to_have_text("Live")
    clean = colour_at(page, WEST)

    page.excused.append(UNREACHED)
    line.cut()
    expect(page.locator("#state")).to_have_text("Connection lost")
    server.post_reading(high)
    expect(page.locator("#verdict .value")).to_have_text(str(low))
    line.mend()
    await_reading(page, server, high)
    expect(page.locator("#state")).to_have_text("Live")
    expect(page.locator("#verdict")).to_contain_text("Moderately polluted")
    assert colour_at(page, WEST) != clean


def test_a_cell_explains_itself_and_the_slider_goes_back(new_page, server, size):
    page = open_map(new_page(size))
    expect(page.locator("#title")).to_have_text("Typical air in Village")
    page.locator("#map").click()
    expect(page.locator("#title")).to_contain_text("km from")
    expect(page.locator("#outlook")).to_contain_text(re.compile(r"90% likely between \d+ and \d+"))
    expect(page.locator("#outlook")).to_contain_text("Unvalidated")
    expect(page.locator("#sources")).to_contain_text("Nearby stations")
    expect(page.locator("#chart svg > .band")).to_be_visible()
    assert page.locator("#chart svg > .line").get_attribute("d").count("L") >= village.HOURS
    assert fits_across(page)

    page.get_by_role("combobox", name="Find").fill(FORMULA)
    page.keyboard.press("Enter")
    page.get_by_role("slider").fill("3")
    expect(page.locator("#state")).to_have_text("Past hour")
    (region,) = [
        r for r in server.http.get("/v1/regions").json()["regions"] if r["name"] == "village"
    ]
    time = datetime.fromisoformat(region["earliest"]) + timedelta(hours=3)
    expect(page.locator("#hour")).to_contain_text(f"{time.astimezone(REGION.zone):%Y, %H:00}–")
    expect(page.locator("#verdict .value")).to_have_text(str(village.reading_at(time)))
    expect(page.locator("#verdict .advice")).to_contain_text("Go outside as usual")

    page.get_by_role("button", name="Now").click()
    expect(page.locator("#state")).to_have_text("Live")


def test_a_link_opens_its_hour_which_can_be_downloaded_and_played_on(new_page):
    time = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=3)
    page = open_map(new_page("desktop"), **MIDDLE, time=time.isoformat())
    expect(page.locator("#state")).to_have_text("Past hour")
    with page.expect_download() as download:
        page.get_by_role("link", name="CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert len(rows) == REGION.cells.count
    assert float(rows[REGION.cells.at(**MIDDLE)]["pm25_ug_m3"]) == village.reading_at(time)
    links = page.locator("#downloads a").all()
    assert [page.request.get(link.get_attribute("href")).status for link in links] == [200] * 5

    page.get_by_role("button", name="Play").click()
    expect(page.locator("#state")).to_have_text("Forecast")
    page.get_by_role("button", name="Pause").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()


def test_it_works_by_keyboard(new_page):
    page = open_map(new_page("desktop"))

    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("(each) => document.activeElement.matches(each)", selector):
                return
        pytest.fail(f"Tab never reaches {selector}")

    tab_to("#map")
    page.keyboard.press("Enter")
    expect(page.locator("#chart svg")).to_be_visible()
    page.wait_for_url("**lon=*")
    start = float(in_address(page, "lon"))
    page.keyboard.press("ArrowRight")
    page.wait_for_url(lambda url: f"lon={start}" not in url)
    assert float(in_address(page, "lon")) - start == pytest.approx(
        REGION.cells.step_degrees[0], 0.01
    )
    page.keyboard.press("Escape")
    expect(page.locator("#cell")).to_be_hidden()

    tab_to("[name=colouring]")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#symbols")).to_contain_text("Light does not mean clean")
    page.keyboard.press("ArrowDown")
    expect(page.locator("#legend")).to_contain_text("Least certain")
    expect(page.locator("#key")).to_contain_text("Unvalidated")
    tab_to("#slider")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#state")).to_have_text("Past hour")
    page.keyboard.press("ArrowRight")
    expect(page.locator("#state")).to_have_text("Live")


def test_names_stay_text_and_an_alert_arrives(new_page, server):
    page = open_map(new_page("desktop"), **WEST)
    expect(page.locator("#title")).to_have_text(f"By {SCRIPT}")
    page.get_by_role("combobox", name="Find").click()
    found = [f"{SCRIPT} Station", f"{FORMULA} Station", "Old mill Silent"]
    expect(page.locator("#results li")).to_have_text(found)
    expect(page.locator(".label", has_text=SCRIPT)).to_be_attached()
    page.locator(".pin-holder", has_text=SCRIPT).locator(".pin").hover(force=True)
    expect(page.get_by_role("tooltip")).to_contain_text(SCRIPT)

    await_reading(page, server, village.ALERT_ABOVE + 60)
    expect(page.locator("#alerts")).to_contain_text(f"Alert: {village.SCHOOL}. It went over 200")
    expect(page.locator("main script, main img")).to_have_count(0)


def test_with_the_server_gone_the_map_ages_and_goes_stale(new_page, line):
    page = new_page("phone")
    page.clock.install(time=datetime.now(UTC) - timedelta(days=2))  # the phone's clock is wrong
    open_map(page, **BETWEEN)
    expect(page.locator("#age")).to_have_text(re.compile(r"readings (from this hour|.* old)"))
    page.excused.append(UNREACHED)
    line.cut()
    expect(page.locator("#state")).to_have_text("Connection lost")

    page.clock.fast_forward("06:00:00")
    expect(page.locator("#state")).to_have_text("Out of date · Connection lost")
    expect(page.locator("#age")).to_have_text(re.compile(r"readings [5-8] h.* old · received 6 h"))
    expect(page.locator("#verdict")).to_contain_text("No current data")
    expect(page.locator("#verdict .advice")).to_have_count(0)
    assert colour_at(page, BETWEEN)[3] == 0  # the hatching shows through
    page.locator("#downloads").scroll_into_view_if_needed()
    expect(page.locator("#age")).to_be_in_viewport()


def test_remote_cells_fade_and_the_scale_is_remembered(new_page):
    time = datetime.now(UTC) - timedelta(hours=6)
    page = open_map(new_page("desktop"), **MIDDLE, time=time.isoformat())
    expect(page.locator("#state")).to_have_text("Past hour")
    near, far = (np.ptp(colour_at(page, place)[:3]) for place in (BETWEEN, REMOTE))
    assert far < 0.7 * near  # in the strength of their colour, as their air is the same

    expect(page.locator("#verdict .level")).to_have_text("Good")
    page.get_by_label("Scale").select_option("us-2024")
    expect(page.locator("#verdict .level")).to_contain_text("Unhealthy")
    page.reload()
    expect(page.locator("#legend")).to_contain_text("to 35.4")


def test_the_levels_differ_with_any_colour_blindness(new_page):
    page = open_map(new_page("desktop"))
    devtools, legend = page.context.new_cdp_session(page), page.locator("#legend")
    for kind in ("protanopia", "deuteranopia", "tritanopia"):
        devtools.send("Emulation.setEmulatedVisionDeficiency", {"type": kind})
        seen = np.asarray(Image.open(io.BytesIO(legend.screenshot())).convert("RGB"), np.float32)
        lab = cv2.cvtColor(seen / 255, cv2.COLOR_RGB2Lab)
        colours = [lab[3, int((level + 0.5) / 6 * lab.shape[1])] for level in range(6)]
        assert min(np.linalg.norm(a - b) for a, b in combinations(colours, 2)) > 15, kind


def test_feeds_are_credited_even_with_no_base_map(new_page):
    def credited(deployment):
        for region in deployment["regions"]:
            region["credits"] = [{"text": "<i>Weather</i>", "url": "https://weather.invalid/"}]

    alter_answers(page := new_page("desktop"), "/v1/regions", credited)
    open_map(page)
    link = page.get_by_role("link", name="<i>Weather</i>")
    expect(link).to_be_visible()
    expect(link).to_have_attribute("href", "https://weather.invalid/")


def test_the_base_map_and_the_crowds_layers(new_page, server):
    for _ in range(3):
        headers = {"Authorization": f"Bearer {server.http.post('/v1/devices').json()['token']}"}
        time = (datetime.now(UTC) - timedelta(minutes=5)).replace(minute=0, second=0).isoformat()
        server.http.post(
            "/v1/reports", json={"type": "jam", "time": time, **REMOTE}, headers=headers
        )
    eventually(lambda: server.http.get("/v1/events?region=village").json()["events"])
    page = new_page("desktop")
    base = {"tiles": "page/icon.svg?{z}/{x}/{y}", "tiles_credit": "© <i>Mappers</i>"}
    base["tiles_credit_url"] = "https://mappers.invalid/terms"
    alter_answers(page, "/v1/regions", lambda deployment: deployment.update(base))
    open_map(page)
    expect(page.locator(".leaflet-tile-loaded").first).to_be_attached()
    expect(page.locator(".leaflet-control-attribution")).to_have_text("© <i>Mappers</i>")
    credit = page.get_by_role("link", name="© <i>Mappers</i>")
    expect(credit).to_have_attribute("href", "https://mappers.invalid/terms")
    expect(page.locator("#overview")).to_contain_text("3 phones agree")
    expect(page.locator(".pin-holder .event")).to_have_text("T")

    page.get_by_label("Where a photo would help").check()
    expect(page.locator(".pin-holder .wanted")).to_have_count(2)  # by the two working stations
    page.get_by_label("Stations", exact=True).uncheck()
    expect(page.locator(".pin-holder .station")).to_have_count(0)
