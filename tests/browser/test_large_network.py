"""The map page with thousands of stations."""

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.browser.village import REGION
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

NEAREST = """async (points) => {
  const { nearestPoints } = await import("/page/map/nearest.js");
  return [...nearestPoints(points, 30, 20).which];
}"""


def test_pins_are_thinned_but_a_disputed_reading_keeps_its_own(new_page, server):
    (usual, *_) = eventually(
        lambda: server.http.get("/v1/stations?region=village").json()["stations"]
    )
    random, sound = np.random.default_rng(0), {"kind": "low-cost", "flag": None, "disputed": False}
    places = random.uniform(REGION.bbox[:2], REGION.bbox[2:], (3000, 2)).tolist()
    stations = [
        usual | sound | {"station_id": f"s{number}", "lat": lat, "lon": lon}
        for number, (lon, lat) in enumerate(places)
    ]
    stations[-1]["disputed"] = True
    page = new_page("desktop")
    page.route("**/v1/stations?*", lambda to: to.fulfill(json={"stations": stations, "next": None}))
    page.goto("/?region=village")
    expect(page.locator("#symbols")).to_contain_text("Zoom in to see every station")
    expect(page.locator(".pin-holder .doubted")).to_have_count(1)
    assert 50 < page.locator(".pin-holder .station").count() < 600
    page.get_by_role("combobox", name="Find").fill("s2998")  # it need not have a pin
    expect(page.locator("#results li")).to_have_count(1)

    points = random.uniform(-5, 35, (200, 2))
    cells = np.stack(np.meshgrid(np.arange(30), np.arange(20)), axis=-1).reshape(-1, 1, 2)
    assert (
        page.evaluate(NEAREST, points.tolist()) == ((cells - points) ** 2).sum(2).argmin(1).tolist()
    )
