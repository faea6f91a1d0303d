"""The map page through restarts, hangs and revisions that it was not told of."""

import re

import pytest
from playwright.sync_api import expect

from hazegrid.storage.history import History
from hazegrid.storage.status import save_stations
from tests.api.maps import hour_map
from tests.browser.two_cities import EASTERN, LONDON, NOW, station
from tests.support.browser import NOT_FOUND, UNREACHED, set_hidden
from tests.support.cities import WEST, at, town
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

TOWN = town()


def started(site_of, region, *maps):
    (site := site_of(region)).publish(*maps)
    site.http = site.replica()
    return site


def test_a_restart_on_other_data_shows_the_new_values(new_site, open_site):
    before = started(new_site, TOWN, hour_map(TOWN, NOW, 90, revision=7))
    page = open_site(before, "desktop", "/")
    page.excused += [UNREACHED, NOT_FOUND]
    expect(page.locator("#verdict .value")).to_have_text("90")
    # The same hour at a lower revision, then an earlier hour, and then another city.
    for region, hour, pm25 in ((TOWN, NOW, 20), (TOWN, NOW - 1, 30), (LONDON, NOW, 40)):
        page.line.divert(started(new_site, region, hour_map(region, hour, pm25)).http.base_url.port)
        expect(page.locator("#verdict .value")).to_have_text(str(pm25))
    expect(page.locator("#title")).to_have_text("Typical air in Greater London")


def test_a_past_hour_follows_its_revisions(new_site, open_site):
    site = started(new_site, TOWN, hour_map(TOWN, NOW - 1, 50), hour_map(TOWN, NOW, 90))
    page = open_site(site, "desktop", "about:blank")
    page.clock.install()
    page.goto(f"/?time={at(NOW - 1):%FT%H:%MZ}&lat={WEST['lat']}&lon={WEST['lon']}")
    value = page.locator("#verdict .value")
    expect(value).to_have_text("50")

    set_hidden(page, True)
    site.publish(hour_map(TOWN, NOW - 1, 61, revision=2))
    set_hidden(page, False)
    expect(value).to_have_text("61")

    page.excused.append(UNREACHED)
    page.line.cut()
    expect(page.locator("#state")).to_have_text("Replay · Past hour · Connection lost")
    site.publish(hour_map(TOWN, NOW - 1, 72, revision=3))
    page.line.mend()
    expect(value).to_have_text("72")

    # A repair of old hours is on no stream.
    History(site.store, TOWN.name).write(hour_map(TOWN, NOW - 1, 183, revision=4))
    page.clock.fast_forward("01:00")
    expect(value).to_have_text("183")
    expect(page.locator("#chart")).to_contain_text("Highest: 183")


def test_open_means_follow_revisions_and_leave_out_hours_still_to_come(new_site, open_site):
    site = started(new_site, TOWN, *(hour_map(TOWN, NOW - ago, 48) for ago in (2, 1, 0)))
    page = open_site(site, "desktop", "about:blank")
    page.clock.install()
    page.goto("/?from=2025-03-02&to=2025-03-02")
    expect(page.locator("#verdict")).to_contain_text("50.0")
    expect(page.locator("#verdict")).to_contain_text("from 100% of the hours")
    History(site.store, TOWN.name).write(hour_map(TOWN, NOW - 1, 348, revision=2))
    page.clock.fast_forward("01:00")
    expect(page.locator("#verdict .value")).to_have_text("150.0")
    expect(page.locator("#worst")).to_contain_text("350")


def test_a_request_that_fails_or_hangs_is_not_taken_for_an_answer(cities, open_site):
    page = open_site(cities, "desktop", "about:blank")
    page.excused.append("status of 503")
    lists = re.compile("/v1/(alerts|districts|stations)")
    page.route(lists, lambda route: route.fulfill(status=503))
    page.route("**/v1/means?*", lambda route: None)
    page.clock.install()
    for path in (
        "/phone?region=beijing&lat=39.9&lon=116.4",
        f"/?region=beijing&district={EASTERN}",
    ):
        page.goto(path)
        expect(page.locator("#alerts")).to_contain_text("The alerts could not be loaded")
    page.unroute(lists)
    page.clock.run_for(5000)
    expect(page.locator("#title")).to_contain_text(EASTERN)
    expect(page.locator("#alerts li")).to_have_text([re.compile("Alert: School")])

    with page.expect_request("**/v1/means?*"):
        page.get_by_role("button", name="Means").click()
    page.get_by_role("button", name="One hour").click()
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator("#hour")).to_contain_text("07:00–08:00")


def test_a_server_that_hangs_is_soon_not_called_live(new_page, line):
    page = new_page("desktop")
    page.clock.install()
    with page.expect_response("**/v1/stream?*"):
        page.goto("/?region=village")
    expect(page.locator("#state")).to_have_text("Live")
    page.excused.append(UNREACHED)
    line.hang()
    page.wait_for_timeout(300)  # for what was already on its way
    page.clock.fast_forward(12_000)
    assert page.locator("#state").inner_text() == "Connection lost"
    line.cut()
    line.mend()
    expect(page.locator("#state")).to_have_text("Live")


def test_a_flag_goes_when_its_station_is_back(new_site, open_site):
    site = started(new_site, TOWN, hour_map(TOWN, NOW, 90))
    save_stations(site.store, TOWN.name, [station(WEST, flag="silent", time=at(0))])
    page = open_site(site, "desktop", "about:blank")
    page.clock.install()
    page.goto("/")
    expect(page.locator(".pin-holder .flagged")).to_have_count(1)
    # As in the pipeline, the map comes first, and the stations' states at the next checkpoint.
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 5)
    site.publish(hour_map(TOWN, NOW, 91, revision=2))

    def after_a_moment(selector):
        page.clock.run_for(50)
        return page.locator(selector).all_inner_texts()

    eventually(lambda: after_a_moment("#verdict .value") == ["91"])
    page.clock.run_for(3000)
    save_stations(site.store, TOWN.name, [station(WEST)])
    before = page.evaluate("Date.now()")
    eventually(lambda: not after_a_moment(".pin-holder .flagged"))
    assert page.evaluate("Date.now()") - before < 30_000  # sooner than the poll of each minute
