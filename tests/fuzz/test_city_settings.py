"""Whatever `city.toml` and its boundary hold, they are read, or refused by a clear error."""

import tomllib
from datetime import date, time

import pytest
import tomlkit
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.cityfiles.city_file import read_region, read_section
from hazegrid.cityfiles.importing.run import ImportRequest, import_files
from hazegrid.domain.errors import UserError
from hazegrid.pipeline.ingest.live.feeds import FeedSwitches
from hazegrid.storage.regions import find_region, save_region
from tests.api.maps import Memory
from tests.fuzz.mutating import DEEP, VALUES, as_json, mutated_bytes, mutated_document, mutated_json
from tests.fuzz.test_tables import city_folder
from tests.support.imports import sent

SETTINGS = """
name = "town"
timezone = "Asia/Shanghai"
bbox = [116.3, 39.85, 116.5, 39.95]
scale = "cn-2012"
cell_km = 2
label_radius_km = 1.5
hour_starts_at = 0
fuser = true
boundary = "outline.geojson"
feeds = {openaq = false, open-meteo = true}
alerts = [{name = "School", lat = 39.9, lon = 116.4, above = 75, clear_below = 50}]

[sources.readings]
unit = "ug/m3"
units = {no2 = "mg/m3"}
hour_ending = true
utc_offset = "+08:00"
dates = "day-first"
decimal = "."
encoding = "utf-8"
columns = {no2 = "so2"}

[sources.stations]
coordinates = "gcj-02"
kind = "reference"
"""
RING = [[116.3, 39.85], [116.5, 39.85], [116.5, 39.95], [116.3, 39.95], [116.3, 39.85]]
OUTLINE = as_json({"features": [{"geometry": {"type": "Polygon", "coordinates": [RING]}}]})
WORDS = ["hex", "idna", "utf-16", "undefined", "unicode_escape", "Asia", "UTC", "time", "ignore"]
TOML_VALUES = [*(v for v in VALUES if v is not None), *WORDS, date(2025, 3, 1), time(12)]
NESTED = ["[" * 5000 + "]" * 5000, "{a=" * 5000 + "1" + "}" * 5000, "{" + "a." * 1500 + "a=1}"]
NESTED += ["{" + "a." * 100_000 + "a=1}"]


def mutated_settings(random):
    if random.randint(0, 7) == 7:
        return mutated_bytes(random, SETTINGS.encode())
    document = mutated_document(random, tomllib.loads(SETTINGS), TOML_VALUES)
    text = tomlkit.dumps(document)
    return text.replace(tomlkit.item(DEEP).as_string(), random.choice(NESTED)).encode()


def read_all(folder):
    region = read_region(folder)
    read_section(folder, "feeds", FeedSwitches)
    save_region(store := Memory(), region)
    assert find_region(store, region.name) == region
    return sent(folder, "readings")


def write(folder, settings, outline=OUTLINE):
    (folder / "city.toml").write_bytes(settings)
    (folder / "outline.geojson").write_bytes(outline)


def test_the_sample_is_valid():
    readings = None
    with city_folder() as folder:
        write(folder, SETTINGS.encode())
        readings = read_all(folder)
    assert readings


@settings(max_examples=150)
@given(st.randoms())
def test_settings(random):
    with city_folder() as folder:
        write(folder, mutated_settings(random))
        read_all(folder)


@given(st.randoms())
def test_settings_that_an_import_rewrites(random):
    with city_folder() as folder:
        write(folder, mutated_settings(random))
        import_files(ImportRequest(folder, settings=random.choice([{}, {"scale": "us-2024"}])))


@given(st.randoms())
def test_a_boundary(random):
    kept = random.choice([SETTINGS, SETTINGS.replace("bbox", "#")])
    with city_folder() as folder:
        write(folder, kept.encode(), mutated_json(random, OUTLINE))
        read_all(folder)


@pytest.mark.parametrize("nested", NESTED, ids=["lists", "tables", "keys", "long keys"])
@pytest.mark.parametrize("read", [read_region, lambda folder: import_files(ImportRequest(folder))])
def test_deep_nesting_is_refused(tmp_path, read, nested):
    write(tmp_path, SETTINGS.replace("fuser = true", f"fuser = {nested}").encode())
    with pytest.raises(UserError, match=r"city\.toml"):
        read(tmp_path)
