"""The main uses of each page, in Firefox."""

import json
from contextlib import closing

import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from tests.api.maps import hour_map
from tests.browser.phone_page import PUSH_STUB
from tests.browser.test_connection import TOWN, started
from tests.browser.two_cities import NOW, PEAK, WESTERN
from tests.browser.village import WEST
from tests.support.browser import Line, other_origin
from tests.support.cities import BETWEEN, at
from tests.support.firefox import firefox as open_firefox
from tests.support.processes import eventually, wait_out_the_hours_last_minute

pytestmark = pytest.mark.browser


@pytest.fixture(scope="module")
def firefox():
    with open_firefox(WEST) as browser:
        yield browser


def test_the_city_the_hour_and_the_place_are_those_asked_for(firefox, cities):
    firefox.get(f"{cities.http.base_url}/?region=London")
    for link in ("nav [href*=trust]", ".brand"):
        firefox.expect("title", "Greater London")
        firefox.click(link)
    firefox.expect("#title", "Typical air in Greater London")
    firefox.click("#locate")
    firefox.expect("#title", "By West Park")
    firefox.click("nav [href*=phone]")
    firefox.expect("#air", "Heavily polluted")

    firefox.get(f"{cities.http.base_url}/?region=beijing&time=2025-03-01T15:00+08:00")
    firefox.expect("#hour", "1 Mar 2025, 15:00–16:00")
    firefox.get(f"{cities.http.base_url}/?region=paris")
    firefox.expect("#site-notices", "There is no map of “paris”")
    firefox.expect("#alerts", "Alert: School")


def test_search_means_and_the_chart(firefox, cities):
    early = f"time={at(PEAK - 200):%FT%H:%MZ}&lat={BETWEEN['lat']}&lon={BETWEEN['lon']}"
    firefox.get(f"{cities.http.base_url}/?region=beijing&{early}")
    Select(firefox.find("#period")).select_by_value("720")
    firefox.expect("#chart", "Highest: 419")
    firefox.find("#period").send_keys(Keys.TAB)
    firefox.switch_to.active_element.send_keys("h", Keys.ENTER)
    firefox.expect("#verdict", "419")
    assert firefox.serious_faults() == []

    firefox.find("#search").send_keys("lagiew")
    firefox.expect("#results", WESTERN)
    firefox.find("#search").send_keys(Keys.ENTER)
    firefox.click("#mode")
    firefox.expect("#worst", f"Worst hour in {WESTERN}: a mean of 411")
    firefox.expect(".ranking", WESTERN)


def test_the_map_follows_the_stream_and_a_restart(firefox, new_site):
    site = started(new_site, TOWN, hour_map(TOWN, NOW, 90))
    with closing(Line(site.http.base_url.port)) as line:
        firefox.get(line.url)
        firefox.expect("#verdict", "90")
        site.publish(hour_map(TOWN, NOW, 115.2, revision=2))
        firefox.expect("#verdict", "115.2")
        line.cut()
        firefox.expect("#state", "Connection lost")
        line.divert(started(new_site, TOWN, hour_map(TOWN, NOW, 33)).http.base_url.port)
        firefox.expect("#verdict", "33")


def test_a_resident_subscribes_and_is_warned(firefox, server, line):
    firefox.get(f"{line.url}/phone?region=village")
    firefox.execute_script(f"({PUSH_STUB})({json.dumps([offer := server.push.subscription()])})")
    Select(firefox.find("#warn-form [name=level]")).select_by_value("4")
    firefox.click("#warn-save")
    firefox.expect("#warn-news", "Saved.")
    wait_out_the_hours_last_minute()
    server.post_reading(142)
    try:
        (warning, *_) = eventually(lambda: server.push.received(offer))
        firefox.expect("#air", "142")
    finally:
        server.post_reading(42)
    assert "142" in warning["title"] + warning["body"]
    assert firefox.serious_faults() == []
    firefox.click("#warn-stop")
    eventually(
        lambda: firefox.execute_script("return !JSON.parse(localStorage['stub.push']).current")
    )


def test_the_widget_on_another_origin_and_each_language(firefox, cities):
    with other_origin(f'<iframe src="{cities.http.base_url}/widget?region=beijing">') as url:
        firefox.get(url)
        firefox.switch_to.frame(0)
        firefox.expect("body", "Heavily polluted")
        firefox.switch_to.default_content()
    firefox.get(f"{cities.http.base_url}/?region=beijing")
    for language in ("zh", "hi", "es", "pl", "en"):
        scales = cities.http.get("/v1/scales", params={"language": language}).json()["scales"]
        eventually(lambda: firefox.text_of("#legend"))
        Select(firefox.find_element("id", "language")).select_by_value(language)
        firefox.expect("#verdict", scales[0]["levels"][4]["advice"]["everyone"])
