"""Points of interest, from positions to counts."""

import json
from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.poi_counts import counts_by_cell
from hazegrid.domain.records import Poi
from tests.support.cities import STATIONS, at, town, write_city
from tests.support.pipeline import Pipeline

POIS = st.builds(
    Poi,
    lat=st.floats(39.84, 39.96) | st.just(39.95),
    lon=st.floats(116.29, 116.51) | st.just(116.5),
    category=st.sampled_from(["park", "factory"]),
    count=st.integers(0, 3),
)


@given(st.lists(POIS, max_size=20), st.sampled_from([0.3, 1, 5, 50]))
def test_each_cell_keeps_its_count_at_one_position_inside_the_box(pois, cell_km):
    cells = town(cell_km=cell_km).cells
    expected = Counter()
    for poi in pois:
        if (cell := cells.at(poi.lat, poi.lon)) is not None:
            expected[cell, poi.category] += poi.count
    counted = counts_by_cell(pois, cells)
    assert len(counted) == len(expected)
    assert {(cells.at(p.lat, p.lon), p.category): p.count for p in counted} == dict(expected)


def test_a_folder_sends_them_with_its_stations(tmp_path):
    write_city(tmp_path, town(), STATIONS, [])
    (tmp_path / "pois.csv").write_text(
        "lat,lon,category,count\n39.95,116.5,Park,\n39.95,116.5,park,2\n39.9,116.4,mill,\n41,116,x,\n"
    )
    city, pipeline = City(tmp_path, town()), Pipeline(tmp_path / "data", town(), at(0))
    _, batch = map(json.loads, city.station_batches())
    assert [(poi["category"], poi["count"]) for poi in batch["pois"]] == [("park", 3), ("mill", 1)]
    assert pipeline.send(**batch).used == 2
    assert [(each.record, "outside" in each.reason) for each in city.refusals] == [
        ("pois.csv line 5", True)
    ]
