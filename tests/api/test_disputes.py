"""A disputed estimate is marked in every answer and export, and never passes for clean air."""

import io
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
import rasterio

from hazegrid.domain.disputes import DISPUTES, REASONS
from hazegrid.domain.scales import SCALES
from hazegrid.domain.wording import disputed_advice
from hazegrid.i18n.translator import Translator
from tests.api.maps import hour_map, stored
from tests.api.test_export import CELL, HERE, districts, export, rows_of
from tests.support.cities import MIDDLE, at, town

TOWN = town(scale="us-2024")
ONLY_HERE = np.arange(TOWN.cells.count) == CELL
# Hours 4 to 27 are one day. In the last eight, one cell reads 2 and is disputed.
DISPUTED = range(20, 28)
MAPS = [
    *(hour_map(TOWN, hours, 100) for hours in range(4, DISPUTED.start)),
    *(hour_map(TOWN, hours, 100 - 98 * ONLY_HERE, dispute=2 * ONLY_HERE) for hours in DISPUTED),
]


@pytest.fixture(scope="module")
def site(shared_site_of):
    site = shared_site_of(TOWN)
    stored(site.store, TOWN, MAPS)
    site.client = site.replica()
    return site


def get(site, path, **params):
    return site.client.get(f"/v1/{path}", params=params).raise_for_status().json()


def test_the_stored_and_public_codes_keep_their_meanings(site):
    listed = get(site, "regions")["disputes"]
    assert [(each["code"], each["cause"]) for each in listed[:3]] == [
        (1, "high-reading"),
        (2, "low-reading"),
        (3, "fog"),
    ]
    assert [each["reason"] for each in listed] == [REASONS[cause] for cause in DISPUTES]


@pytest.mark.parametrize("scale", SCALES)
def test_a_point_says_why_and_gives_no_plain_advice_or_index(site, scale):
    air = get(site, "estimate", scale=scale, **MIDDLE)
    assert (air["disputed"], air["dispute"], air["dispute_cause"]) == (True, 2, "low-reading")
    assert air["dispute_reason"] == REASONS["low-reading"]
    assert (air["sub_index"], air["sub_index_level"]) == (None, None)
    assert all(words.startswith("This estimate is in doubt.") for words in air["advice"].values())

    sure = get(site, "estimate", scale=scale, time=at(19).isoformat(), **MIDDLE)
    assert (sure["disputed"], sure["dispute_cause"], sure["dispute_reason"]) == (False, None, None)
    assert sure["advice"] == dict(SCALES[scale].advice[sure["level"] - 1])


def test_advice_covers_the_top_of_the_interval():
    assert disputed_advice(SCALES["us-2024"], 1, 6, Translator()).everyone == (
        "This estimate is in doubt. If it is right: Go outside as usual. "
        "If the air is “Hazardous”: Avoid all physical activity outside."
    )


def test_disputed_hours_do_not_lower_a_later_index(site_of):
    site = site_of(TOWN)
    stored(site.store, TOWN, [*MAPS, hour_map(TOWN, 28, 100), hour_map(TOWN, 29, 100)])
    air = site.replica().get("/v1/estimate", params=MIDDLE).json()
    assert air["sub_index"] == SCALES["us-2024"].sub_index(100)


def test_a_series_a_grid_and_the_stream_carry_it(site):
    series = get(site, "history", **MIDDLE)
    assert (series["disputed"], series["dispute"]) == (
        [False] * 16 + [True] * 8,
        [0] * 16 + [2] * 8,
    )
    grid = get(site, "grid")
    assert grid["disputed"] == ONLY_HERE.tolist()
    assert grid["dispute"] == (2 * ONLY_HERE).tolist()
    with site.listening(site.client, **HERE) as events:
        tile = next(events)
    assert (tile["cells"], tile["disputed"], tile["dispute"]) == ([CELL], [True], [2])


def test_hourly_tables_have_the_flag_and_the_cause(site):
    rows = rows_of(export(site.client, **HERE))
    assert ",simulated,scale,disputed,dispute_cause," in ",".join(rows[0])
    assert [(row["disputed"], row["dispute_cause"]) for row in rows] == (
        [("false", "")] * 16 + [("true", "low-reading")] * 8
    )
    table = pq.read_table(io.BytesIO(export(site.client, format="parquet", **HERE)))
    features = json.loads(export(site.client, format="geojson", **HERE))["features"]
    for rows in (table.to_pylist(), [each["properties"] for each in features]):
        assert [(row["disputed"], row["dispute_cause"]) for row in rows] == (
            [(False, None)] * 16 + [(True, "low-reading")] * 8
        )


@pytest.mark.parametrize("per", ["day", "period"])
def test_means_and_exceedances_leave_disputed_hours_out_and_count_them(site, per):
    (row,) = rows_of(export(site.client, per=per, above=75, **HERE))
    assert [*row][-2:] == ["threshold_ug_m3", "hours_disputed"]
    assert (row["mean_ug_m3"], row["hours"], row["hours_disputed"]) == ("102", "16", "8")
    assert (row["completeness"], row["complete_days"], row["days_above"]) == ("0.667", "0", "")


def test_a_district_counts_an_hour_in_which_any_of_its_cells_is_disputed(site):
    areas = districts(
        cell=(116.4, 39.93, 116.4001, 39.9301),
        town=(116.3, 39.85, 116.5, 40.0),
        corner=(116.3, 39.85, 116.32, 39.86),
    )
    rows = rows_of(export(site.client, areas, per="day"))
    assert [(row["mean_ug_m3"], row["hours"], row["hours_disputed"]) for row in rows] == [
        ("102", "16", "8"),
        ("102", "24", "8"),
        ("102", "24", "0"),
    ]
    last = rows_of(export(site.client, areas))[-3]
    assert (last["mean_ug_m3"], last["hours_disputed"]) == ("", "1")


def bands(site, **query):
    content = export(site.client, format="geotiff", **HERE, **query)
    with rasterio.MemoryFile(content) as file, file.open() as tif:
        return [each.split()[0] for each in tif.descriptions], tif.read().ravel()


def test_a_geotiff_blanks_the_value_keeps_the_interval_and_ends_with_the_disputes(site):
    names, values = bands(site)
    assert names == ["pm25_ug_m3", "low_ug_m3", "high_ug_m3", "mean_ug_m3"] * 24 + ["disputed"] * 24
    assert values[60:68] == pytest.approx([100, 60, 155, 102, np.nan, 1.2, 8, np.nan], nan_ok=True)
    assert values[96:].tolist() == [0] * 16 + [1] * 8
    names, values = bands(site, per="day")
    assert (names[-1], values[-1]) == ("hours_disputed", 8)
