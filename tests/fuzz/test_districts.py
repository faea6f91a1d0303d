"""Any body is exported or refused with a cause, and a district has the right cells."""

import json

import numpy as np
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st

from hazegrid.cityfiles.districts import read_districts
from hazegrid.domain.errors import UserError
from tests.api.conftest import shared_site_of  # noqa: F401
from tests.api.maps import hour_map, stored
from tests.support.cities import town

TOWN = town()
ODD_NUMBERS = [0, -0.0, 5e-324, 1e308, 10**400, 180, -180, 90, float("nan"), float("inf"), True]
TEXT = st.text(st.characters(), max_size=8) | st.sampled_from(["name", "\ud800", "\0", "=1"])
ANY = st.recursive(
    st.none() | st.sampled_from(ODD_NUMBERS) | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)
NEAR = st.tuples(st.floats(116.25, 116.55), st.floats(39.8, 40.0))
CORNERS = st.tuples(st.sampled_from([116.3, 116.4, 116.5]), st.sampled_from([39.85, 39.9, 39.95]))
FAR = st.tuples(st.floats(-180, 180), st.floats(-90, 90))
RINGS = st.lists(st.lists(NEAR | CORNERS | FAR, min_size=4, max_size=7), min_size=1, max_size=3)
NO_AREA = [(116.3, 39.9), (116.4, 39.9), (116.4, 39.85), (116.4, 39.9)]
GEOMETRIES = st.fixed_dictionaries(
    {"type": st.just("Polygon"), "coordinates": RINGS}
) | st.fixed_dictionaries(
    {"type": st.just("MultiPolygon"), "coordinates": st.lists(RINGS, min_size=1, max_size=2)}
)


def collection(*geometries, name="a"):
    features = [{"geometry": each, "properties": {"name": name}} for each in geometries]
    return {"type": "FeatureCollection", "features": features}


@st.composite
def damaged(draw, node):
    """With one member, at any depth, replaced."""
    if not (node and isinstance(node, dict | list | tuple)) or not draw(st.integers(0, 7)):
        return draw(ANY)
    node = dict(node) if isinstance(node, dict) else list(node)
    key = draw(st.sampled_from([*node] if isinstance(node, dict) else range(len(node))))
    node[key] = draw(damaged(node[key]))
    return node


@st.composite
def bodies(draw):
    whole = collection(*draw(st.lists(GEOMETRIES, min_size=1, max_size=2)), name=draw(TEXT | ANY))
    body = json.dumps(draw(st.just(whole) | damaged(whole))).encode()
    if draw(st.integers(0, 4)):
        return body
    at = draw(st.integers(0, len(body)))
    return body[:at] + draw(st.binary(max_size=3)) + body[at + draw(st.integers(0, 3)) :]


@pytest.fixture(scope="module")
def client(shared_site_of):  # noqa: F811
    stored((site := shared_site_of(TOWN)).store, TOWN, [hour_map(TOWN, 0)])
    return site.replica()


@given(bodies(), st.sampled_from(["csv", "parquet", "geojson"]))
@example(b"[" * 100_000, "csv")
@example(b"", "csv")
@example(b"1" * 10_000, "csv")
def test_any_body_is_exported_or_refused(client, body, format):
    answer = client.post("/v1/export", params={"format": format}, content=body)
    assert answer.status_code in (200, 422), answer.text
    if answer.status_code == 422:
        assert "district" in answer.json()["detail"]
    elif format == "geojson":
        assert answer.json()["features"]


@given(GEOMETRIES)
@example({"type": "Polygon", "coordinates": [NO_AREA]})
def test_a_district_has_the_centres_that_an_odd_number_of_its_rings_hold(geometry):
    parts = geometry["coordinates"] if "Multi" in geometry["type"] else [geometry["coordinates"]]
    # The repeated vertex stops GEOS from mistaking a ring like `NO_AREA` for a rectangle.
    rings = [shapely.LinearRing([ring[0], *ring]) for part in parts for ring in part]
    lat, lon = TOWN.cells.centres(np.arange(TOWN.cells.count))
    inside = sum(shapely.contains_xy(shapely.Polygon(ring), lon, lat) for ring in rings) % 2 == 1
    # Where they can be told from the edges.
    clear = shapely.distance(shapely.points(lon, lat), shapely.MultiLineString(rings)) > 1e-9
    try:
        cells = read_districts(json.dumps(collection(geometry)).encode(), TOWN.cells, "name")[
            0
        ].cells
    except UserError:
        cells = np.zeros(0, int)
    if (inside & clear).any():
        assert cells[clear[cells]].tolist() == np.flatnonzero(inside & clear).tolist()
    else:
        assert clear[cells].sum() <= 1  # the cell that it lies in
