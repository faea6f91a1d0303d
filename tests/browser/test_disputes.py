"""Disputed cells on the map page and the phone page, in Chromium."""

from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from hazegrid.domain.disputes import REASONS
from tests.api.conftest import shared_site_of  # noqa: F401
from tests.api.maps import hour_map
from tests.support.browser import fits_across, visit
from tests.support.cities import town

pytestmark = pytest.mark.browser

SMOKE, FOG = {"lat": 39.93, "lon": 116.40}, {"lat": 39.88, "lon": 116.46}
SURE, SILENT = {"lat": 39.87, "lon": 116.36}, {"lat": 39.94, "lon": 116.31}
TOWN = town(scale="us-2024", cell_km=0.5, alerts=[{"name": "School", "above": 150, **FOG}])
LAST, FOGGY = 23, 10  # in that hour, every cell is disputed

IS_DOTTED = """({x, y}) => {
  const dots = document.querySelector(".stipple");
  return dots.isPointInFill(new DOMPoint(x, y).matrixTransform(dots.getScreenCTM().inverse()));
}"""


def within(km, place):
    cells = TOWN.cells
    centre = cells.centres_km(np.array(cells.at(**place)))
    return np.linalg.norm(cells.centres_km(np.arange(cells.count)) - centre, axis=1) < km


def air(hours):
    smoke, fog = (each & (hours > LAST - 3) for each in (within(2, SMOKE), within(1.5, FOG)))
    hour = hour_map(
        TOWN,
        hours,
        np.where(fog, 240, 8 + hours % 3 / 2),
        age=5 * within(2.5, SILENT),
        dispute=3 if hours == FOGGY else smoke + 3 * fog,
    )
    hour.columns["high"][smoke], hour.columns["low"][fog] = 520, 14
    return hour


@pytest.fixture(scope="module")
def url(shared_site_of):  # noqa: F811
    site = shared_site_of(TOWN)
    site.publish(*map(air, range(LAST + 1)))
    return str(site.replica().base_url)


def open_map(page, **query):
    page.goto(f"/?{urlencode(query)}")
    expect(page.locator("#legend li")).to_have_count(6)
    expect(page.locator(".stipple-edge")).to_be_visible()


def chosen_cell_is_dotted(page):
    box = page.locator(".outline").bounding_box()
    middle = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
    return page.evaluate(IS_DOTTED, middle)


def test_a_disputed_cell_is_dotted_and_its_panel_and_chart_say_why(browser, url, size):
    with visit(browser, size, base_url=url) as page:
        open_map(page, **SMOKE)
        verdict = page.locator("#verdict")
        expect(verdict).to_contain_text(f"Disputed. {REASONS['high-reading']}")
        expect(verdict).to_contain_text("It could be “Hazardous”")
        expect(verdict).not_to_contain_text("as usual")
        expect(page.locator("#chart circle.dispute")).to_have_count(4)
        expect(page.locator("#chart")).to_contain_text("Dots: 4 disputed hours")
        expect(page.locator("#chart")).to_contain_text(f"19:00: {REASONS['high-reading']}")
        expect(page.locator("#symbols")).to_contain_text("Disputed")
        expect(page.locator("#alerts")).to_contain_text("That estimate was disputed")
        assert chosen_cell_is_dotted(page)
        assert fits_across(page)


def test_sure_and_stale_cells_are_not_dotted_and_a_disputed_map_says_so(browser, url):
    with visit(browser, "desktop", base_url=url) as page:
        for place, words in ((SILENT, "No current data"), (SURE, "Go outside as usual")):
            open_map(page, **place)
            expect(page.locator("#verdict")).to_contain_text(words)
            assert not chosen_cell_is_dotted(page)
        page.get_by_role("button", name="Whole map").click()
        expect(page.locator(".shares")).to_contain_text("Disputed")
        expect(page.locator("#verdict")).not_to_contain_text("Disputed")
        page.get_by_role("slider").fill(str(FOGGY))
        expect(page.locator("#verdict")).to_contain_text(f"Disputed. {REASONS['fog']}")


def test_the_phone_page_says_why(browser, url):
    there = {"latitude": FOG["lat"], "longitude": FOG["lon"]}
    options = {"permissions": ["geolocation"], "geolocation": there, "service_workers": "block"}
    with visit(browser, "phone", base_url=url, **options) as page:
        page.goto("/phone")
        expect(page.locator("#air")).to_contain_text(f"Disputed. {REASONS['fog']}")
        expect(page.locator("#air .advice")).to_contain_text("If this value is right")
        expect(page.locator("#air-chart circle.dispute")).to_have_count(4)
        assert fits_across(page)
