from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from hazegrid.domain.cells import TILE_SIDE
from hazegrid.domain.region import locate
from tests.support.cities import town


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"bbox": (179.5, -17, -179.5, -16)}, "antimeridian"),
        ({"bbox": (179.5, -17, 180.5, -16)}, "antimeridian"),
        ({"bbox": (100, 20, 120, 40)}, "too large.*km a side"),
        ({"bbox": (115, 39, 118, 41), "cell_km": 0.1}, "too large.*cells"),
        ({"bbox": (39.4, 115.8, 40.6, 117.2)}, "west, south, east, north"),
        ({"bbox": (117, 39, 116, 40)}, "empty"),
        ({"bbox": (116, 39, float("nan"), 40)}, "finite"),
        ({"timezone": "Beijing"}, "not an IANA time zone"),
        ({"timezone": "Asia"}, "not an IANA time zone"),
        ({"name": "../elsewhere"}, "pattern"),
        ({"cel_km": 2}, "cel_km"),
    ],
)
def test_bad_settings_are_refused_with_the_cause(settings, cause):
    with pytest.raises(ValidationError, match=cause):
        town(**settings)


@given(st.floats(-179, 178), st.floats(-75, 75), st.floats(0, 1), st.floats(0, 1))
def test_any_position_lies_in_the_cell_that_claims_it(west, south, across, up):
    cells = town(bbox=(west, south, west + 0.5, south + 0.5)).cells
    lat, lon = south + up / 2, west + across / 2
    cell = cells.at(lat, lon)
    assert np.abs(cells.km(lat, lon) - cells.centres_km(np.array(cell))).max() <= 0.5 + 1e-6


@given(st.floats(-179, 178), st.floats(-75, 75), st.floats(0.01, 0.2))
def test_each_cell_holds_its_centre_even_past_the_box(west, south, side):
    cells = town(bbox=(west, south, west + side, south + side)).cells
    every = np.arange(cells.count)
    assert (cells.at_each(*cells.centres(every)) == every).all()
    assert cells.at(*cells.centre(every[-1])) == cells.at(cells.north, cells.east) == every[-1]
    *_, east, north = cells.bounds
    assert cells.at(north + 1e-6, east) is cells.at(north, east + 1e-6) is None


def test_a_position_past_the_box_stays_there_when_blurred_and_yields_to_a_neighbours_box():
    region, neighbour = town("a"), town("b", bbox=(116.5, 39.85, 116.7, 39.95))
    lat, lon = 39.9, region.cells.bounds[2] - 1e-4
    assert region.blurred(lat, lon) == pytest.approx((lat, lon), abs=0.002)
    assert locate([region], lat, lon)[0] == region
    assert locate([region, neighbour], lat, lon)[0] == neighbour


def test_no_position_is_given_past_the_antimeridian():
    region = town(bbox=(179.8, -16.9, 180, -16.7))
    lat, lon = region.cells.centre(last := region.cells.count - 1)
    assert (lon, region.cells.at(lat, lon)) == (180, last)


def test_a_cell_is_a_kilometre():
    # At 45°, a degree is 78.847 km eastward and 111.132 km northward on WGS84.
    cells = town(bbox=(9, 44.5, 10, 45.5)).cells
    assert cells.size_km == pytest.approx((78.847, 111.132), abs=0.002)
    assert (cells.columns, cells.rows) == (79, 112)


def test_tiles_share_out_every_cell():
    cells = town(bbox=(115.85, 39.45, 117.25, 40.6)).cells
    tiles = [tile for _, tile in cells.tiles(np.arange(cells.count))]
    assert sorted(np.concatenate(tiles)) == list(range(cells.count))
    assert max(map(len, tiles)) == TILE_SIDE**2


@pytest.mark.parametrize(
    ("zone", "minute"), [("Asia/Kolkata", 30), ("Asia/Kathmandu", 15), ("America/St_Johns", 30)]
)
def test_hours_follow_the_zones_clocks(zone, minute):
    region = town(timezone=zone)
    start = region.start_of(region.hour_of(datetime(2025, 7, 1, 12, tzinfo=UTC)))
    assert (start.hour, start.minute, start.astimezone(region.zone).minute) == (11, minute, 0)
