"""Search, districts, stations' colours, means, the curve and the chart, on the map page."""

import csv
import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from hazegrid.domain.region import HOUR
from tests.api.maps import hour_map
from tests.browser.test_map import PIXEL
from tests.browser.two_cities import BEIJING, EASTERN, LONDON, NOW, PEAK, WESTERN
from tests.support.browser import fits_across, serious_faults
from tests.support.cities import BETWEEN, at, town
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

PEAK_TIME = "Sat 1 Mar, 00:00"


def colours_across(page):
    return {tuple(page.evaluate(PIXEL, [column, 5])) for column in range(BEIJING.cells.columns)}


def test_a_station_or_a_district_is_found_by_its_name(cities, open_site, size):
    page = open_site(cities, size, "/?region=beijing")
    search, options = page.get_by_role("combobox", name="Find"), page.locator("#results li")
    expect(page.locator(".pin-holder .station")).to_have_count(3)
    search.fill("park")
    expect(options).to_have_text([f"{name} Park Station" for name in ("East", "Middle", "West")])
    assert serious_faults(page) == []
    search.press("ArrowUp")
    search.press("Enter")
    expect(page.locator("#title")).to_have_text("By West Park")
    expect(page.locator("#facts")).to_contain_text(f"District: {WESTERN}.")
    expect(page.locator("#chart svg")).to_be_attached()
    assert serious_faults(page) == []

    values = []
    for typed, name in (("LAGIEW", WESTERN), ("朝阳", EASTERN)):
        search.fill(typed)
        options.get_by_text(name).click()
        expect(page.locator("#title")).to_have_text(f"Typical air in {name}")
        expect(page.locator("#worst")).to_contain_text(f"Worst hour in {name}")
        expect(page.locator(".district.chosen")).to_have_count(1)
        values.append(int(page.locator("#verdict .value").inner_text()))
    assert values == [169, 191]
    search.fill("nowhere")
    expect(options).to_have_text(["No station or district has that name."])


def test_stations_show_the_reading_of_the_hour_shown(cities, open_site):
    page = open_site(cities, "desktop", "/?region=beijing")
    west = page.locator(".pin-holder", has_text="West Park").locator(".pin")
    expect(west).to_have_css("background-color", "rgb(140, 40, 124)")
    expect(page.locator(".pin-holder .flagged")).to_have_count(0)
    page.get_by_role("slider").press("ArrowLeft")
    expect(west).to_have_css("background-color", "rgb(143, 208, 224)")
    expect(page.locator(".pin-holder .flagged")).to_have_count(1)
    west.hover(force=True)
    expect(page.get_by_role("tooltip")).to_contain_text("20 µg/m³ on Sun 2 Mar, 07:00")
    page.get_by_role("slider").press("ArrowLeft")
    expect(page.locator(".pin-holder .coloured")).to_have_count(0)


def test_means_show_differences_in_smog_and_lead_to_the_worst_hour(cities, open_site, size):
    page = open_site(cities, size, "/?region=beijing")
    expect(page.locator("#worst")).to_have_text(
        f"Worst hour in Beijing: a mean of 422 µg/m³ on {PEAK_TIME}"
    )
    page.get_by_role("button", name="Means").click()
    page.get_by_label("First day").fill("2025-02-27")
    page.get_by_label("Last day").fill("2025-03-01")
    page.wait_for_url("**from=2025-02-27&to=2025-03-01")
    period = {"region": "beijing", "start": "2025-02-27", "end": "2025-03-02"}
    means = cities.http.get("/v1/means", params=period).json()
    assert means["city"]["mean"] == pytest.approx(182 + 240 / 72, abs=0.1)
    expect(page.locator("#verdict .value")).to_have_text(f"{means['city']['mean']:.1f}")
    western, eastern = (f"{each['name']}{each['mean']:.1f}" for each in means["districts"])
    expect(page.locator(".ranking li")).to_have_text([eastern, western])
    assert len(colours_across(page)) >= 5  # all in one level
    assert fits_across(page)
    assert serious_faults(page) == []

    links = [link.get_attribute("href") for link in page.locator("#downloads a").all()]
    files = [cities.http.get(link) for link in links]
    assert [each.status_code for each in files] == [200] * 9
    rows = csv.DictReader(files[3].content.decode("utf-8-sig").splitlines())
    assert [f"{row['district']}{float(row['mean_ug_m3']):.1f}" for row in rows] == [
        western,
        eastern,
    ]

    page.reload()
    page.get_by_role("button", name=re.compile("^Worst hour")).click()
    expect(page.locator("#hour")).to_have_text("Sat 1 Mar 2025, 00:00–01:00")
    expect(page.locator("#verdict .level")).to_have_text("Severely polluted")


def test_the_chart_shows_its_whole_period_from_an_early_hour(cities, open_site):
    early = f"time={at(PEAK - 200):%FT%H:%MZ}&lat={BETWEEN['lat']}&lon={BETWEEN['lon']}"
    page = open_site(cities, "desktop", f"/?region=beijing&{early}")
    expect(page.locator("#hour")).to_contain_text("Thu 20 Feb")
    page.get_by_label("The chart’s period").select_option("30 days")
    caption = page.locator("#chart figcaption")
    expect(caption).to_contain_text(f"Highest: 419 µg/m³ on {PEAK_TIME}")

    page.get_by_label("The chart’s period").press("Tab")
    for key, time in {
        "ArrowRight": "Thu 20 Feb, 17:00",
        "PageUp": "Fri 21 Feb, 17:00",
        "End": "Sun 2 Mar, 08:00",
        "Home": "Wed 19 Feb, 20:00",
        "h": PEAK_TIME,
    }.items():
        page.keyboard.press(key)
        expect(caption).to_contain_text(f"{time}: ")
    page.keyboard.press("Enter")
    expect(page.locator("#verdict .value")).to_have_text("419")
    expect(page.locator("#chart svg")).to_be_focused()


def test_a_number_lies_in_the_level_that_the_legend_gives_it(new_site, open_site):
    site = new_site(region := town())
    site.publish(hour_map(region, NOW, 115.2))
    site.http = site.replica()
    page = open_site(site, "desktop", f"/?lat={BETWEEN['lat']}&lon={BETWEEN['lon']}")
    expect(page.locator("#verdict .reading")).to_contain_text("115.2Moderately polluted")
    misplaced = """async () => {
      const { amount, bounds } = await import("/page/common/format.js");
      const { levelOf } = await import("/page/common/levels.js");
      const { scales } = await (await fetch("/v1/scales")).json();
      const values = Array.from({ length: 9000 }, (_, i) => i / 25);
      return scales.flatMap((scale) =>
        values.filter((value) =>
          [amount(value, scale), ...Object.values(bounds({ low: value, high: value }, scale))].some(
            (shown) => levelOf(scale, Number(shown)) !== levelOf(scale, value))));
    }"""
    assert page.evaluate(misplaced) == []


def test_a_day_is_picked_and_an_hour_named_across_a_change_of_the_clocks(new_site, open_site):
    site, change = new_site(LONDON), (datetime(2025, 10, 26, tzinfo=UTC) - at(0)) // HOUR
    site.publish(*(hour_map(LONDON, change + shift, 20) for shift in (-25, 0, 24, 30)))
    site.http = site.replica()
    page = open_site(site, "desktop", "/?time=2025-10-25T00:00")
    expect(page.locator("#hour")).to_contain_text("Sat 25 Oct")
    page.get_by_label("Go to a day").fill("2025-10-27")
    expect(page.locator("#hour")).to_have_text("Mon 27 Oct 2025, 00:00–01:00")
    page.goto("/?time=2025-10-26T00:00Z")
    expect(page.locator("#hour")).to_contain_text("01:00 GMT+1–01:00 GMT")


def test_what_is_typed_while_the_page_loads_is_searched_for(cities, open_site):
    page, held = open_site(cities, "desktop", "about:blank"), []
    page.route("**/v1/regions", lambda route: held.append(route), times=1)
    page.goto("/?region=beijing")
    eventually(lambda: page.wait_for_timeout(50) or held)
    page.locator("#search").fill("lagiew")
    held[0].continue_()
    expect(page.locator("#results li")).to_have_text([f"{WESTERN} District"])
