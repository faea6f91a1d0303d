"""Forecasts on the three pages, in Chromium."""

import csv
import re
from datetime import UTC, date, datetime, timedelta
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect

from hazegrid.domain.arrays import to_log
from hazegrid.domain.forecasts import EpisodeScore, ForecastRecord, LeadScore
from hazegrid.messages.public import ForecastMetadata
from hazegrid.pipeline.forecast.alerts import ChanceWatcher
from hazegrid.storage.alerts import AlertLog
from hazegrid.storage.forecasts import (
    IssuedForecast,
    forecast_key,
    save_forecast_record,
)
from tests.api.conftest import shared_site_of, site_of  # noqa: F401
from tests.api.maps import hour_map
from tests.browser import village
from tests.browser.test_map import PIXEL
from tests.forecast.worlds import forecasts_of, put_forecast
from tests.support.browser import UNREACHED, fits_across
from tests.support.cities import BETWEEN, EAST, MIDDLE, at, town

pytestmark = pytest.mark.browser

SCHOOL = {"name": village.SCHOOL, "above": 75, **BETWEEN}
TOWN = town(alerts=[SCHOOL, SCHOOL | {"chance": 0.5}])
NOW = 12  # 08:00 on Sunday 2 March, in the town
STALE, DISPUTED = EAST, MIDDLE
# By hours from now. The best are from 14:00 today, and from 10:00 tomorrow.
CHANGING = {0: 500, 6: 20, 7: 20, 13: 200, 26: 130, 27: 130}


def forecast(by_hour=CHANGING, usual=160, now=NOW, revision=1, stale=STALE, disputed=DISPUTED):
    """The same air in every cell. One cell is stale, and one is disputed."""
    cells, flags = np.arange(TOWN.cells.count), {"with_weather": True, "simulated": False}
    levels = to_log([by_hour.get(hour, usual) for hour in range(-1, 48)])
    return IssuedForecast(
        metadata=ForecastMetadata(
            origin=at(now - 1), revision=revision, validated=False, scale=TOWN.scale, **flags
        ),
        cells=cells,
        age=1 + 9.0 * (cells == TOWN.cells.at(stale["lat"], stale["lon"])),
        disputed=cells == TOWN.cells.at(disputed["lat"], disputed["lon"]),
        forecasts=forecasts_of(levels, 0.3, len(cells)),
    )


def replayed(site):
    site.publish(*(hour_map(TOWN, hour, 90) for hour in range(NOW - 3, NOW + 1)))
    site.http = site.replica()
    site.issue = lambda issued: put_forecast(site.store, issued)
    return site


@pytest.fixture(scope="module")
def shared_site(shared_site_of):  # noqa: F811
    return replayed(shared_site_of(TOWN))


@pytest.fixture
def site(shared_site):
    shared_site.issue(forecast())
    return shared_site


@pytest.fixture
def open_page(open_site):
    return lambda site, size, path: open_site(site, size, path, BETWEEN)


def map_at(ahead, place=BETWEEN):
    query = {"time": at(NOW + ahead).isoformat(), "lat": place["lat"], "lon": place["lon"]}
    return f"/?{urlencode(query)}"


def colour_at(page, place):
    row, column = divmod(TOWN.cells.at(place["lat"], place["lon"]), TOWN.cells.columns)
    return page.evaluate(PIXEL, [column, row])


def test_a_link_opens_a_forecast_hour_which_is_labelled_everywhere(site, open_page):
    page = open_page(site, "phone", map_at(6))
    point = site.http.get("/v1/forecast", params=BETWEEN).json()
    expect(page.locator("#state")).to_have_text("Replay · Forecast")
    expect(page.locator("#hour")).to_have_text("Sun 2 Mar 2025, 14:00–15:00")
    expect(page.locator("#age")).to_contain_text("6 h ahead")
    expect(page.locator("#verdict .value")).to_have_text("20")
    expect(page.locator("#verdict .tag")).to_have_text("Replay forecast")
    expect(page.locator("#forecast-badge")).to_be_visible()
    expect(page.locator("#key-name")).to_contain_text("Forecast PM2.5")
    outlook = page.locator("#outlook")
    low, high = np.floor(point["low"][6]), np.ceil(point["high"][6])
    expect(outlook).to_contain_text(f"between {low:.0f} and {high:.0f} µg/m³ Unvalidated")
    expect(outlook).to_contain_text(f"Excellent{point['level_probabilities'][6][0]:.0%}")
    expect(outlook).to_contain_text("issued on Sun 2 Mar, 08:00, with a weather forecast")
    expect(page.locator("#chart .forecast .band")).to_be_visible()
    # The current hour's forecast of 500 gives way to its map.
    peak = f"forecast: {point['pm25'][13]:.0f} µg/m³ on Sun 2 Mar, 21:00"
    expect(page.locator("#chart")).to_contain_text(peak)
    assert page.locator("#chart .forecast path.line").get_attribute("d").count("L") == 47
    expect(page.locator("[name=events]")).to_be_disabled()
    assert not re.search("live|measured", page.locator("main").inner_text(), re.I)
    assert fits_across(page)

    page.get_by_label("Scale").select_option("us-2024")
    expect(outlook.locator(".shares")).to_contain_text("Moderate")
    download = page.request.get(page.get_by_role("link", name="CSV").get_attribute("href"))
    rows = [*csv.DictReader(download.body().decode("utf-8-sig").splitlines())]
    assert [round(float(row["pm25_ug_m3"])) for row in rows] == [20] * TOWN.cells.count


def test_stale_and_disputed_forecasts_are_marked_and_uncertainty_shows(site, open_page):
    page = open_page(site, "desktop", map_at(6, STALE))
    expect(page.locator("#verdict")).to_contain_text("No current forecast")
    assert (colour_at(page, STALE)[3], colour_at(page, BETWEEN)[3]) == (0, 255)
    expect(page.locator("#chart .line")).to_have_count(1)  # only the past

    page.goto(map_at(6, DISPUTED))
    expect(page.locator("#verdict")).to_contain_text("Disputed. The forecast starts from")
    expect(page.locator(".stipple-edge")).to_be_visible()
    air = colour_at(page, BETWEEN)
    page.get_by_label("Uncertainty").check()
    expect(page.locator("#key-name")).to_have_text("Forecast uncertainty Unvalidated")
    assert colour_at(page, BETWEEN) != air

    page.goto(map_at(60))
    expect(page.locator("#site-notices")).to_contain_text("There is no map for")
    expect(page.locator("#verdict .value")).to_have_text("90")


def test_the_slider_and_play_run_on_and_a_map_replaces_its_forecast(site_of, open_page):  # noqa: F811
    site = replayed(site_of(TOWN))
    site.issue(forecast())
    page = open_page(site, "desktop", map_at(-1))
    slider, value = page.get_by_role("slider"), page.locator("#verdict .value")
    expect(slider).to_have_attribute("max", str(3 + 47))
    expect(page.locator("#future")).to_be_visible()
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#state")).to_have_text("Replay · Forecast")
    slider.press("End")
    expect(slider).to_have_attribute("aria-valuetext", "Forecast, Tue 4 Mar 2025, 07:00–08:00")
    slider.press("ArrowLeft")
    page.get_by_role("button", name="Play").click()
    expect(page.get_by_role("button", name="Play")).to_be_visible()
    expect(page.locator("#age")).to_contain_text("47 h ahead")

    slider.fill("4")
    expect(page.locator("#age")).to_have_text(re.compile("^1 h ahead"))
    site.issue(forecast({1: 45}, revision=2))
    site.publish(hour_map(TOWN, NOW, 90, revision=2))
    expect(value).to_have_text("45")
    site.publish(hour_map(TOWN, NOW + 1, 33))
    expect(value).to_have_text("33")
    expect(page.locator("#state")).to_have_text("Replay")
    expect(page.locator("#forecast-badge")).to_be_hidden()


def test_a_forecast_alert_gives_the_latest_chance_and_is_no_crossing(site, open_page):
    watcher, days_ago = ChanceWatcher(), forecast(now=NOW - 72)
    watcher.begin_check(days_ago.metadata.origin)
    raised = [*watcher.check(TOWN, days_ago, live=False)]
    AlertLog(site.store, TOWN.name, "forecast").save(raised, watcher.standing())
    site.issue(forecast({13: 80}, usual=20))
    chance = site.http.get("/v1/forecast", params={**BETWEEN, "above": 75}).json()["chance"]
    page = open_page(site, "desktop", "/")
    crossing = f"Alert: {village.SCHOOL}. It went over 75 µg/m³ on Sun 2 Mar, 05:00"
    warning = (
        f"Forecast for {village.SCHOOL}. The chance of passing 75 µg/m³ by 08:00 tomorrow is "
        f"{chance['next_day']:.0%}, worst about 21:00 today."
    )
    expect(page.locator("#alerts .forecast")).to_have_text(warning)
    expect(page.locator("#alerts .alarm")).to_contain_text(crossing)
    expect(page.locator(".pin-holder :is(.alert, .chance)")).to_have_count(2)
    page.get_by_role("slider").press("ArrowRight")
    expect(page.locator("#alerts li")).to_have_text([warning])

    page.goto("/phone")
    expect(page.locator("#alerts .forecast")).to_have_text(warning)

    site.store.delete(forecast_key(TOWN.name))
    page.goto("/")
    expect(page.locator("#alerts .forecast")).to_contain_text("within a day of Thu 27 Feb, 08:00")
    expect(page.locator("#future")).to_be_hidden()


def test_the_phone_page_says_when_to_go_outside_or_why_it_cannot(site, open_page):
    page = open_page(site, "phone", "/phone")
    outlook, (today, tomorrow) = (
        page.locator("#air-forecast"),
        (page.locator(".days li").nth(n) for n in range(2)),
    )
    expect(today).to_have_text(
        re.compile(r"^Today: best 14:00–16:00Excellent About 20 µg/m³, 90% likely \d+–\d+\.$")
    )
    expect(tomorrow).to_contain_text("best 10:00–12:00Moderately polluted About 130")
    expect(tomorrow).to_contain_text("Even the best hours are likely to be unhealthy.")
    expect(outlook.locator(".best")).to_have_count(2)
    expect(outlook.locator(".forecast .band")).to_be_visible()
    assert fits_across(page)

    def refreshed():
        page.get_by_role("button", name="Refresh").click()
        return expect(outlook)

    expect(outlook.locator(".notice")).to_have_count(0)
    site.issue(forecast({}, usual=20))
    refreshed().to_contain_text("Today: no hours stand out")
    expect(outlook).to_contain_text("The air now is worse than this forecast expected")
    site.issue(forecast({}, now=NOW + 14))
    refreshed().to_contain_text("Today: too late to choose")
    site.issue(forecast(disputed=BETWEEN))
    refreshed().to_contain_text("starts from a disputed estimate")
    site.issue(forecast(stale=BETWEEN))
    refreshed().to_have_text(re.compile("^The forecast is out of date"))
    site.store.delete(forecast_key(TOWN.name))
    refreshed().to_contain_text("There is no forecast")
    expect(page.locator("#air .value")).to_have_text("90")


def test_a_live_forecast_goes_stale_on_both_pages_with_the_server_gone(new_page, line):
    phone, desktop = new_page("phone", village.BETWEEN), new_page("desktop")
    later = (datetime.now(UTC) + timedelta(hours=20)).isoformat()
    for page, path in ((phone, "/phone"), (desktop, "/")):
        page.excused.append(UNREACHED)
        page.clock.install()
        with page.expect_request("**/v1/forecast?*lat=*") as request:
            page.goto(
                f"{path}?{urlencode({'region': 'village', 'time': later, **village.BETWEEN})}"
            )
        assert f"lat={village.BETWEEN['lat']}&" not in request.value.url  # but the cell's centre
    expect(phone.locator(".days li")).to_have_count(2)
    expect(desktop.locator("#state")).to_have_text("Forecast")
    line.cut()
    for page in (phone, desktop):
        page.clock.fast_forward("05:00:00")
    expect(phone.locator("#air-forecast")).to_contain_text("out of date")
    expect(desktop.locator("#state")).to_have_text("Forecast · Out of date · Connection lost")
    expect(desktop.locator("#verdict")).to_contain_text("No current forecast")


def test_the_trust_page_gives_the_track_record_once_there_is_one(site, open_page):
    page = open_page(site, "phone", map_at(6))
    page.get_by_role("link", name="See the track record").click()
    expect(page.locator("#forecasts")).to_contain_text("No forecast has been scored yet")
    expect(page.locator("#forecasts")).to_be_in_viewport()

    names = [*LeadScore.model_fields]
    scores = [(1, 3, 1200, 21, 20, 0.94), (13, 24, 4800, 45, 60, 0.88)]
    record = ForecastRecord(
        first_day=date(2025, 2, 20),
        last_day=date(2025, 2, 28),
        leads=[LeadScore(**dict(zip(names, each, strict=True))) for each in scores],
        episodes=[EpisodeScore(above=75, hits=7, misses=2, false_alarms=3)],
    )
    save_forecast_record(site.store, TOWN.name, record)
    page.reload()
    expect(page.locator("#forecasts .lead")).to_contain_text(
        "Forecasts made 13–24 hours ahead were off by 45.0 µg/m³ on average. "
        "Assuming no change was off by 60.0."
    )
    expect(page.locator("#forecasts .period")).to_contain_text("28 February 2025")
    page.locator("#forecasts summary").click()
    first_row = page.locator("#leads tr").nth(1).locator("td")
    expect(first_row).to_have_text(["1–3", "21.0", "20.0", "94%1,200 tests"])
    expect(page.locator("#episodes td")).to_have_text(["75", "7", "2", "3"])
    assert fits_across(page)
