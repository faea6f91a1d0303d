"""What the pages say while a camera stands in for a silent station."""

import pytest
from playwright.sync_api import expect

from hazegrid.messages.topics import Topic
from hazegrid.storage.cameras import find_cameras, save_cameras
from hazegrid.storage.history import History
from tests.support.cameras import FAR, NOW, ROOF, TOWN, frame, send, taught
from tests.support.cities import at
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

NOTE = "This estimate is from a camera."


def test_the_pages_show_a_cameras_estimate_as_such(new_site, open_site, tmp_path):
    pipeline = taught(tmp_path)
    pipeline.log[Topic.INFERENCE].clear()
    send(pipeline, frame(120, 1000), NOW + 0.01)
    site = new_site(TOWN)
    save_cameras(site.store, "town", find_cameras(pipeline.store, "town"))
    site.bus.publish(pipeline.log[Topic.INFERENCE])
    eventually(lambda: History(site.store, "town").read(at(NOW)))
    site.http = site.replica()
    near, far = (f"?region=town&lat={each['lat']}&lon={each['lon']}" for each in (ROOF, FAR))
    page = open_site(site, "desktop", f"/{near}")
    expect(page.locator("#verdict")).to_contain_text(NOTE)
    expect(page.locator("#sources")).to_contain_text("Photos and cameras")
    origin = page.evaluate("location.origin")
    for path in ("phone", "widget"):
        for place, text in ((near, NOTE), (far, "No current data")):
            page.goto(f"{origin}/{path}{place}")
            expect(page.locator("#air")).to_contain_text(text)
    page.goto(f"{origin}/trust#cameras")
    expect(page.locator("#camera-list")).to_contain_text("Validated")
