"""The pages, for a region that is no longer live."""

import pytest
from playwright.sync_api import expect

from tests.browser.village import REMOTE
from tests.support.browser import alter_answers

pytestmark = pytest.mark.browser


def with_the_village_retired(deployment):
    (village,) = (each for each in deployment["regions"] if each["name"] == "village")
    village["retired"] = village["latest"]


def test_its_last_map_does_not_pass_for_the_air_now(new_page):
    page = new_page("desktop", REMOTE)
    alter_answers(page, "/v1/regions", with_the_village_retired)
    page.goto("/?region=village")
    expect(page.locator("#state")).to_have_text("Retired")
    expect(page.locator("#notices")).to_contain_text("This map is retired")
    expect(page.locator("#region")).to_contain_text("Village (retired)")
    page.goto("/phone?region=village")
    page.locator("#locate").click()
    expect(page.locator("#air-problem")).to_contain_text("No map covers where you are")
