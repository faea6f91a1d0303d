import json

import numpy as np
import pytest
import rasterio
from rasterio.warp import transform
from shapely.geometry import box, mapping

from hazegrid.cityfiles.districts import read_districts
from hazegrid.domain.errors import UserError
from hazegrid.tools.analysis.population import read_population
from tests.support.cities import town

TOWN = town()


@pytest.mark.parametrize(("crs", "step"), [("EPSG:4326", 1 / 1200), ("ESRI:54009", 100)])
def test_a_rasters_people_are_kept_and_land_in_their_cell(tmp_path, crs, step):
    (lat,), (lon,) = TOWN.cells.centres(np.array([cell := 100]))
    (x,), (y,) = transform("EPSG:4326", crs, [lon], [lat])
    people = np.full((61, 61), -99999, np.float32)
    people[30, 30], people[5, 30] = 700, 300
    corner = rasterio.Affine(step, 0, x - 30.5 * step, 0, -step, y + 30.5 * step)
    shape = {"width": 61, "height": 61, "count": 1, "dtype": "float32", "nodata": -99999}
    with rasterio.open(
        path := tmp_path / "people.tif", "w", crs=crs, transform=corner, **shape
    ) as f:
        f.write(people, 1)
    found = read_population(str(path), TOWN, [])
    assert (found[cell], found[cell + TOWN.cells.columns :].sum()) == pytest.approx(
        (700, 300), 1e-3
    )


def district(west=116.35, east=116.4, **properties):
    feature = {"properties": properties, "geometry": mapping(box(west, 39.87, east, 39.9))}
    body = {"type": "FeatureCollection", "features": [feature | {"type": "Feature"}]}
    return read_districts(json.dumps(body).encode(), TOWN.cells, "name")


@pytest.mark.parametrize("count", [5000, "5000", 5000.0])
def test_a_districts_people_are_spread_over_it(count):
    found = read_population("pop", TOWN, districts := district(name="a", POP=count))
    assert (found.sum(), found[districts[0].cells].sum()) == pytest.approx((5000, 5000))


@pytest.mark.parametrize("count", [None, "many", -1, "5,000"])
def test_a_count_that_is_no_plain_number_is_refused(count):
    with pytest.raises(UserError, match="a has no count of people under 'pop'"):
        read_population("pop", TOWN, district(name="a", pop=count))


def test_only_the_share_of_a_district_that_is_on_the_grid_counts():
    half_off = district(TOWN.cells.west - 0.05, TOWN.cells.west + 0.05, name="a", pop=5000)
    assert read_population("pop", TOWN, half_off).sum() == pytest.approx(2500)
