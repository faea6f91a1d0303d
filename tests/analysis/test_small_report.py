"""A report of four days, from a replay that was made in two parts."""

import json
import shutil
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from shapely.geometry import box, mapping

from hazegrid.domain.districts import District
from hazegrid.domain.limits import WHO
from hazegrid.storage.districts import save_districts
from hazegrid.storage.history import History
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import FolderStore
from hazegrid.tools.analysis.readings import open_timeline
from hazegrid.tools.analysis.report.page import Report
from hazegrid.tools.analysis.report.periods import Period
from hazegrid.tools.analysis.report.summary import summarise
from hazegrid.tools.analysis.report.tables import HIGH, MEAN, area_means
from tests.analysis.conftest import downloads_of
from tests.support.cities import MIDDLE, NOON, STATIONS, all_read, at, town, write_city
from tests.support.processes import hazegrid


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, readings, weather = tmp_path_factory.mktemp("small"), [], []
    for hour in range(96):
        from_east = hour // 12 % 2
        readings += all_read(
            hour, *(n + hour % 3 + 60 * from_east for n in range(19, 19 + len(STATIONS)))
        )
        wind = {"wind_speed": 2 + 4 * (1 - from_east), "wind_direction": 92 if from_east else 355}
        wind = wind if hour % 12 else {"wind_speed": 0}
        weather.append({"time": at(hour), "lat": MIDDLE["lat"], "lon": MIDDLE["lon"], **wind})
    write_city(folder / "town", town(), STATIONS, readings, weather)
    for end in (["--end", (NOON + timedelta(days=2)).isoformat()], []):
        hazegrid("replay", folder / "town", "--data", folder / "data", *end)
    return folder / "data"


def test_the_wind_and_the_gaps_of_a_short_record(data, tmp_path):
    hazegrid("report", "2025-03", "--data", data, "--out", page := tmp_path / "r.html")
    saved, text = downloads_of(page), page.read_text("utf-8")
    wind = saved["wind.csv"].set_index(["Wind from", "Speed, m/s"])
    assert wind["Hours"].to_dict() == {
        ("Calm", "Under 0.5"): 8,
        ("N", "Over 5"): 44,
        ("E", "1.5 to 3"): 44,
    }
    assert [*wind["Mean"]] == pytest.approx([51, 22, 82], abs=2)
    assert "Only 13% of the hours" in text
    assert "Too few hours of February 2025" in text


@pytest.mark.parametrize(
    ("period", "cause"), [("2024-03", "has maps only from 2025-03-01"), ("March", "give a month")]
)
def test_a_period_with_no_maps_is_refused(data, tmp_path, period, cause):
    assert cause in hazegrid("report", period, "--data", data, "--out", tmp_path / "r", expect=1)
    assert not (tmp_path / "r").exists()


def test_a_name_that_the_plots_font_lacks_is_given_in_the_caption(data, tmp_path):
    area = {
        "type": "Feature",
        "properties": {"name": "朝阳区"},
        "geometry": mapping(box(*town().bbox)),
    }
    (path := tmp_path / "d.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": [area]})
    )
    page = tmp_path / "r.html"
    assert "Glyph" not in hazegrid(
        "report", "2025-03", "--data", data, "--districts", path, "--out", page
    )
    assert "No. 1 is 朝阳区." in page.read_text("utf-8")


def test_the_citys_own_districts_are_the_default(data, tmp_path):
    store = FolderStore(shutil.copytree(data, tmp_path / "data"))
    outline = json.dumps(mapping(box(*town().bbox)))
    save_districts(store, town(), [District("Old Town", outline, np.arange(50))])
    hazegrid("report", "2025-03", "--data", tmp_path / "data", "--out", page := tmp_path / "r.html")
    assert "Old Town" in page.read_text("utf-8")


def test_disputed_hours_are_told_of_and_widen_the_interval(data):
    region = find_region(store := FolderStore(data), "town")
    sources = History(store, "town"), open_timeline(store, region), region
    whole = summarise(*sources, Period.parse("2025-03"))
    smoky, hours = whole.area_hours.copy(), whole.area_hours.copy()
    smoky[50:54], hours[50:54] = [[300], [500], [400], [400]], np.nan
    summary = replace(whole, area_hours=hours, area_hours_with_disputed=smoky)
    assert area_means(summary)[HIGH][0] > np.nanmean(smoky) > area_means(summary)[MEAN][0] + 10
    page = Report(
        summary, None, WHO._replace(title="limit"), None, np.full((2, 744), np.nan), []
    ).html()
    assert "4 in all. In them the map showed 400 µg/m³ on average, and up to 500" in page
