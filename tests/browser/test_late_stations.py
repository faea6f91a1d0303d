"""London's real stations on the map page, three hours behind, with one of them flagged."""

import pytest
from playwright.sync_api import expect

from hazegrid.cityfiles.city_file import read_region
from hazegrid.messages.topics import Topic
from hazegrid.storage.history import History
from tests.conftest import CITIES
from tests.support.cities import read_table
from tests.support.pipeline import Pipeline
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

DAY = "2018-04-10"


def test_one_flagged_station_leaves_the_city_current(new_site, open_site, tmp_path):
    if not (folder := CITIES / "london-2018").is_dir():
        pytest.skip(f"the London records are not at {CITIES}")
    region, rows = read_region(folder), read_table(folder / "readings.csv.gz")
    last = region.parse_hour(f"{DAY}T23:00Z")
    readings = [
        {"station_id": row["station_id"], "time": row["time"], "pm25": float(row["pm25"])}
        for row in rows
        if row["time"].startswith(DAY) and row["pm25"]
    ]
    flagged = [row for row in readings if row["station_id"] == "BL0"][-1]
    assert region.parse_hour(flagged["time"]) == last
    flagged["pm25"] = 999
    pipeline = Pipeline(tmp_path, region, region.start_of(last + 3))
    pipeline.send(stations=read_table(folder / "stations.csv"), readings=readings)
    pipeline.tick(region.start_of(last + 3))

    site = new_site(region)
    site.bus.publish(pipeline.log[Topic.INFERENCE])
    history = History(site.store, region.name)
    ages = eventually(lambda: history.read(region.start_of(last + 3))).columns["evidence_age_hours"]
    assert ages.min() == 3
    site.http = site.replica()
    page = open_site(site, "desktop", "/")
    expect(page.locator("#overview .shares li").first).to_be_visible()
    expect(page.locator("#overview")).not_to_contain_text("No current data")
    expect(page.locator("#notices")).not_to_contain_text("Hatched")
