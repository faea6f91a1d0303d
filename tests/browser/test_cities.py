"""Which city, hour and place the pages show, for what an address or a position asks."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.two_cities import IN_LONDON, LONDONS_AIR
from tests.support.browser import NOT_FOUND, REFUSED
from tests.support.cities import BETWEEN

pytestmark = pytest.mark.browser


def test_the_city_stays_from_page_to_page_and_each_names_it(cities, open_site, size):
    page = open_site(cities, size, "/?region=london")
    expect(page).to_have_title(re.compile("^Greater London · "))
    for link in ("Air here", "Map", "Trust", "Hazegrid"):
        page.locator("header").get_by_role("link", name=link).click()
        expect(page).to_have_title(re.compile("^Greater London · "))
        expect(page.locator("#region")).to_have_value("london")
        expect(page.locator("#region")).to_be_in_viewport(ratio=1)
    expect(page.locator("#title")).to_have_text("Typical air in Greater London")
    expect(page.locator("#verdict .value")).to_have_text(str(LONDONS_AIR))
    expect(page.locator("#alerts li")).to_have_count(0)
    page.goto("/")
    expect(page.locator("#title")).to_have_text("Typical air in Greater London")


def test_a_position_picks_its_city_and_a_scale_belongs_to_one(cities, open_site):
    page = open_site(cities, "phone", "/?region=beijing", IN_LONDON)
    page.get_by_label("Scale").select_option("us-2024")
    page.evaluate("scrollTo(0, 0)")
    expect(page.get_by_role("button", name="My location")).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="My location").click()
    page.wait_for_url("**region=london&lat=*")
    expect(page.locator("#verdict .level")).to_have_text("Fair")
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=1)

    page.get_by_label("Region").select_option("beijing")
    expect(page.locator("#legend")).to_contain_text("to 35.4")
    page.goto("/?lat=51.5&lon=-0.1")
    expect(page.locator("#facts")).to_contain_text("° W")


@pytest.mark.parametrize(
    ("metres", "says"), [(25_000, "25 km, which is too rough"), (3000, "3.0 km")]
)
def test_a_rough_position_is_said_to_be_so(cities, open_site, metres, says):
    page = open_site(cities, "phone", "/?region=beijing", BETWEEN | {"accuracy": metres})
    page.get_by_role("button", name="My location").click()
    expect(page.locator("#locate-problem")).to_contain_text(f"known only to {says}")
    expect(page.locator("#locate-problem")).to_be_in_viewport(ratio=1)
    expect(page.locator("#cell")).to_be_visible(visible=metres < 5000)


def test_an_address_means_what_it_does_to_the_api(cities, open_site):
    page = open_site(cities, "desktop", "/?region=London")
    expect(page.locator("#title")).to_have_text("Typical air in Greater London")
    for time in ("2025-03-01T15:30", "2025-03-01T15:00+08:00", "2025-03-01T07:00Z"):
        answer = cities.http.get(f"/v1/grid?region=beijing&time={time}").json()
        assert answer["time"] == "2025-03-01T07:00:00Z"
        page.goto(f"/?region=beijing&time={time}")
        expect(page.locator("#hour")).to_have_text("Sat 1 Mar 2025, 15:00–16:00")
        expect(page.locator("#site-notices li")).to_have_count(0)


def test_an_address_that_cannot_be_shown_gets_a_notice(cities, open_site):
    page = open_site(cities, "desktop", "about:blank")
    page.excused += [NOT_FOUND, REFUSED]
    for query, notice in {
        "region=<b>Paris": "There is no map of “<b>Paris” here. This is Beijing.",
        "time=2020-01-01T00:00Z": "There is no map for “2020-01-01T00:00Z”. This is the newest",
        "time=2030-01-01T00:00Z": "There is no map for “2030-01-01T00:00Z”",
        "time=01/03/2025": "“01/03/2025” is not a time",
        "region=beijing&lat=51.5&lon=-0.1": "“51.5, -0.1” is not on the map of Beijing",
        "district=Soho": "There is no district “Soho”",
        "from=2025-02-30&to=2025-03-01": "There are no means for “2025-02-30, 2025-03-01”",
    }.items():
        page.goto(f"/?{query}")
        expect(page.locator("#site-notices")).to_contain_text(notice)
        expect(page.locator("#hour")).to_have_text("Sun 2 Mar 2025, 08:00–09:00")
