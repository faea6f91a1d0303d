"""Alerts on the map page, as an operator edits them and corrects readings on a live server."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.test_map import open_map
from tests.browser.village import MIDDLE, REGION, reading_at
from tests.support.browser import serious_faults

pytestmark = pytest.mark.browser


@contextmanager
def watching(server, thresholds):
    """Adds alerts at the middle station to the village's settings, and then removes them."""
    before = (path := server.village / "city.toml").read_text()
    position = f"lat = {MIDDLE['lat']}\nlon = {MIDDLE['lon']}\n"
    tables = (f'[[alerts]]\nname = "Yard {n}"\nabove = {n}\n{position}' for n in thresholds)
    path.write_text(before + "".join(tables))
    try:
        yield
    finally:
        path.write_text(before)


def yards(page):
    return page.locator("#alerts .notice", has_text="Yard")


def test_added_alerts_show_at_once_the_worst_first_and_go_when_removed(new_page, server):
    pages = [open_map(new_page(size)) for size in ("desktop", "phone")]
    regions = {each["name"]: each for each in server.http.get("/v1/regions").json()["regions"]}
    since = datetime.fromisoformat(regions["village"]["earliest"]).astimezone(REGION.zone)
    with watching(server, [5, 15, 2, 10]):
        for page in pages:
            expect(yards(page)).to_have_text([re.compile(f"Yard {n}\\.") for n in (15, 10, 5, 2)])
            expect(yards(page).first).to_contain_text(
                f"on {since:%a} {since.day} {since:%b, %H}:00"
            )
            for folded in page.locator("#alerts summary").all():  # other tests' alerts may stand
                folded.click()
            for alert in yards(page).all():
                alert.scroll_into_view_if_needed()
                expect(alert).to_be_in_viewport(ratio=0.99)
        assert pages[0].locator("#alerts").evaluate("(all) => all.scrollHeight <= all.clientHeight")
        assert serious_faults(pages[0]) == []
    for page in pages:
        expect(yards(page)).to_have_count(0)


def test_an_alert_goes_when_its_reading_is_corrected(new_page, server):
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=1)
    page = open_map(new_page("desktop"))
    with watching(server, [1, 110]):
        expect(yards(page)).to_have_count(1)  # so the server has the new settings
        try:
            server.post_reading(120, "middle", hour)
            expect(yards(page)).to_have_count(2)
        finally:
            server.post_reading(reading_at(hour) + 0.2, "middle", hour)  # the old value is a repeat
        expect(yards(page)).to_have_count(1)
        *_, end = server.http.get("/v1/alerts?region=village").json()["alerts"]
        assert (end["place"], end["withdrawn"]) == ("Yard 110", "corrected")
    expect(yards(page)).to_have_count(0)
