"""Which city and place the phone page shows, and whether what it shows is still so."""

from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from itertools import count
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import expect

from hazegrid.messages.public import Alert
from hazegrid.storage.alerts import AlertLog, StandingAlerts
from tests.api.conftest import shared_site_of, site_of  # noqa: F401
from tests.api.maps import hour_map
from tests.browser.phone_page import open_phone, report
from tests.browser.village import BETWEEN, WEST
from tests.support.browser import (
    UNREACHED,
    Line,
    fits_across,
    serious_faults,
    visit,
    watch_requests,
)
from tests.support.cities import NOON, at, town
from tests.support.processes import wait_out_the_hours_last_minute

pytestmark = pytest.mark.browser

BEIJING = town("beijing")
LONDON = town("london", timezone="Europe/London", bbox=(-0.2, 51.45, 0, 51.55), scale="eu-2024")
IN_BEIJING, IN_LONDON = {"lat": 39.87, "lon": 116.4}, {"lat": 51.5, "lon": -0.1}
# In the order of their ids. The page lists them by threshold, and then the one on the forecast.
ALERTS = {"Park": 35, "Hospital": 115, "Zoo": 150, "School": 75, "Mill": 50, "Market": 100}
REVISIONS = count(1)


def publish(site, pm25):
    now = (datetime.now(UTC) - NOON) // timedelta(hours=1)
    site.publish(hour_map(site.region, now, pm25, revision=next(REVISIONS)))


def set_alerts(site, thresholds):
    shared = {"state": "raised", "cell": 0, "time": at(0), "live": True, "simulated": False}
    air = {"region": site.region.name, "pm25": 115.2, "low": 90, "high": 200, **IN_BEIJING}
    alerts = [
        Alert(id=str(number), place=place, above=above, **shared, **air)
        for number, (place, above) in enumerate(thresholds.items())
    ]
    for alert in alerts:
        if alert.place == "Zoo":
            alert.chance, alert.peak_time = 0.8, at(5)
    standing = StandingAlerts.of(alerts, at(0), next(REVISIONS))
    AlertLog(site.store, site.region.name).save_standing(standing)


@pytest.fixture(scope="module")
def two_cities(shared_site_of):  # noqa: F811
    beijing, london = map(shared_site_of, (BEIJING, LONDON))
    port = beijing.replica(live=True).base_url.port
    return SimpleNamespace(beijing=beijing, london=london, port=port)


@pytest.fixture
def cities(two_cities):
    wait_out_the_hours_last_minute()
    publish(two_cities.beijing, 115.2)
    publish(two_cities.london, 12)
    set_alerts(two_cities.beijing, ALERTS)
    return two_cities


@pytest.fixture
def city_line(cities):
    with closing(Line(cities.port)) as line:
        yield line


@pytest.fixture
def visitor(browser, city_line):
    with ExitStack() as stack:

        def visitor(place=None, metres=10, service_workers="block"):
            options = {"base_url": city_line.url, "service_workers": service_workers}
            page = stack.enter_context(visit(browser, "phone", **options))
            page.excused.append("404")  # this server has no routes for devices
            if place:
                page.context.grant_permissions(["geolocation"])
                move(page, place, metres)
            return page

        yield visitor


def move(page, place, metres=10):
    there = {"latitude": place["lat"], "longitude": place["lon"], "accuracy": metres}
    page.context.set_geolocation(there)


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def regions_linked_to(page):
    links = page.locator("a[href]:not([href^='#'])").evaluate_all("all => all.map(a => a.href)")
    return {query_of(link).get("region") for link in links}


def expect_no_air(page, city):
    expect(page.locator("#air-place")).to_have_text(city)
    expect(page.locator("#air")).to_be_hidden()
    assert regions_linked_to(page) == {city.lower()}


def test_a_position_picks_its_city_and_so_its_scale_and_links(visitor):
    page = open_phone(visitor(IN_BEIJING), "?region=beijing")
    page.get_by_label("Scale").select_option("us-2024")
    expect(page.locator("#air .level")).to_have_text("Unhealthy")

    move(page, IN_LONDON)
    steps = page.evaluate("history.length")
    page.reload(wait_until="commit")
    expect(page.locator("#air-place")).to_have_text("London, where you are")
    expect(page.locator("#air .reading")).to_contain_text("12Fair")
    expect(page.get_by_label("Scale")).to_have_value("eu-2024")
    expect(page.locator("#alerts")).to_be_hidden()
    expect(page).to_have_title("London · The air here · Hazegrid")
    assert regions_linked_to(page) == {"london"}
    assert page.evaluate("history.length") == steps  # or Back would lead here again

    # A city that is chosen by hand stays, although the position is known to be elsewhere.
    page.get_by_label("Region").select_option("beijing")
    expect(page.locator("#alerts-title")).to_have_text("Alerts in Beijing")
    expect_no_air(page, "Beijing")


def test_with_no_position_the_city_stays_and_never_shows_anothers_air(visitor, city_line):
    page = open_phone(visitor(IN_BEIJING, service_workers="allow"))
    expect(page.locator("#air .value")).to_be_visible()
    page.evaluate("navigator.serviceWorker.ready")
    page.context.clear_permissions()
    expect_no_air(open_phone(page, "?region=London"), "London")
    expect(page.locator("#site-notices")).to_be_empty()
    expect(page.locator("#alerts")).to_be_hidden()
    assert serious_faults(page) == []

    page.excused.append(UNREACHED)
    city_line.cut()
    expect_no_air(open_phone(page), "London")
    expect(page.locator("#air-problem")).to_contain_text("the server cannot be reached")
    expect(open_phone(page, "?region=beijing").locator("#air")).to_contain_text("115.2")
    expect(page.locator("#air .tag")).to_have_text("Last known")


def test_an_unknown_city_or_a_place_off_the_map_gets_a_notice(visitor):
    page = open_phone(visitor({"lat": -70, "lon": 0}), "?region=<i>Paris</i>")
    expect(page.locator("#site-notices")).to_have_text(
        "There is no map of “<i>Paris</i>” here. This is Beijing."
    )
    open_phone(page, "?region=london")
    expect(page.locator("#air-problem")).to_have_text("No map covers where you are.")
    expect_no_air(page, "London")
    for place in ("lat=1&lon=2", "lat=north&lon=-0.1", "lat=51.5"):
        open_phone(page, f"?region=london&{place}")
        expect(page.locator("#air-problem")).to_have_text("No map covers the chosen place.")


def test_a_rough_position_is_not_taken_for_a_cell(visitor):
    page, asked = visitor(IN_LONDON, metres=25_000), []
    page.on("request", lambda request: "lat=" in request.url and asked.append(request.url))
    open_phone(page, "?region=london")
    expect(page.locator("#air-problem")).to_contain_text("known only to 25 km, which is too rough")
    expect(page.get_by_role("link", name="Choose a place on the map")).to_be_in_viewport()
    expect_no_air(page, "London")
    assert asked == []

    move(page, IN_LONDON, 3000)
    expect(open_phone(page).locator("#air .value")).to_have_text("12")
    expect(page.locator("#air-problem")).to_contain_text("3.0 km, so the air where you are may")


def test_a_chosen_place_is_labelled_and_picks_its_city(visitor):
    page = open_phone(visitor(IN_BEIJING), f"?region=beijing&{urlencode(IN_LONDON)}")
    expect(page.locator("#air-place")).to_contain_text("London: a place that you chose, not your")
    expect(page.locator("#air .value")).to_have_text("12")

    lat, lon = LONDON.cells.centre(LONDON.cells.count - 1)
    assert LONDON.cells.km_outside(lat, lon) > 0  # the last cell's centre is past the box
    open_phone(page, f"?region=london&lat={lat}&lon={lon}")
    expect(page.locator("#air .value")).to_have_text("12")
    page.get_by_role("button", name="Use my location").click()
    expect(page.locator("#air-place")).to_have_text("Beijing, where you are")


def test_a_report_is_from_the_phones_position_and_not_the_chosen_place(new_page):
    page = open_phone(new_page("phone", BETWEEN), f"?region=village&{urlencode(WEST)}")
    expect(page.locator("#air-title")).to_have_text("Chosen place")
    with page.expect_request("**/v1/reports") as sent:
        report(page, "Traffic jam")
    assert sent.value.post_data_json.items() >= BETWEEN.items()
    expect(page.locator("#wanted")).to_be_empty()


def test_every_alert_can_be_read_below_air_whose_number_fits_its_level(visitor):
    page = open_phone(visitor(IN_BEIJING))
    expect(page.locator("#air .reading")).to_contain_text("115.2Moderately polluted")
    expect(page.locator("#air .verdict")).to_be_in_viewport(ratio=1)
    expect(page.locator("#alerts li").first).to_be_in_viewport(ratio=1)
    page.get_by_text("2 more alerts").click()
    places = ["Hospital", "Market", "School", "Mill", "Park"]
    expect(page.locator("#alerts li b:visible")).to_have_text(
        [*(f"Alert: {place}." for place in places), "Forecast for Zoo."]
    )
    assert fits_across(page)
    assert serious_faults(page) == []


def open_with_a_stopped_clock(page):
    """Only `page.clock` then moves the page's time, so each wait below is exact."""
    page.clock.install()
    settle = watch_requests(page)
    open_phone(page, "?region=beijing")
    expect(page.locator("#air .value")).to_have_text("115.2")
    expect(page.locator("#air-forecast")).to_contain_text("no forecast")
    expect(page.locator("#alerts")).to_be_visible()
    page.clock.pause_at(page.evaluate("Date.now() / 1000") + 5)
    settle()  # the page would skip a poll while an earlier one is unanswered
    return page


def test_a_revision_and_a_hang_show_within_15_seconds(visitor, cities):
    page, hung = open_with_a_stopped_clock(visitor(IN_BEIJING)), []
    publish(cities.beijing, 30)
    set_alerts(cities.beijing, {})
    page.clock.run_for(10_000)
    expect(page.locator("#air .value")).to_have_text("30")
    expect(page.locator("#air-chart")).to_contain_text("Highest: 30")
    expect(page.locator("#alerts")).to_be_hidden()
    expect(page.locator("#air .tag")).to_have_count(0)

    page.route("**/v1/**", lambda route: hung.append(route))
    page.clock.run_for(16_000)
    expect(page.locator("#air .tag")).to_have_text("Last known")
    expect(page.locator("#air-problem")).to_have_text("The server is not answering.")
    assert serious_faults_with_the_clock_going(page) == []
    page.unroute("**/v1/**")  # which lets the hung requests go on
    expect(page.locator("#air .tag")).to_have_count(0)
    expect(page.locator("#air-problem")).to_be_empty()


def serious_faults_with_the_clock_going(page):
    page.clock.resume()  # axe-core uses timers
    return serious_faults(page)


@pytest.mark.parametrize("has_beijing", [True, False])
def test_a_restart_on_other_data_shows_within_15_seconds(
    visitor,
    city_line,
    site_of,  # noqa: F811
    has_beijing,
):
    other = site_of(town("beijing", scale="us-2024") if has_beijing else LONDON)
    publish(other, 20)
    page = open_with_a_stopped_clock(visitor(IN_BEIJING))
    page.excused.append(UNREACHED)
    city_line.divert(other.replica(live=True).base_url.port)
    page.clock.run_for(10_000)
    if has_beijing:
        expect(page.locator("#air .reading")).to_contain_text("20Moderate")
    else:
        expect(page.locator("#site-notices")).to_contain_text("There is no map of “beijing”")
        expect_no_air(page, "London")
    expect(page.locator("#alerts")).to_be_hidden()
