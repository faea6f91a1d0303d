"""A city's own scale, from `city.toml` through a replay to the API."""

import csv
from contextlib import ExitStack

import pytest

from hazegrid.cityfiles.city import City
from hazegrid.cityfiles.city_file import read_region
from hazegrid.cityfiles.importing.settings import CityFile
from hazegrid.cli import wiring
from hazegrid.domain.errors import UserError
from hazegrid.pipeline.ingest.client import PipelineClient
from hazegrid.pipeline.ingest.replay import Replay
from hazegrid.storage.forecasts import has_forecast
from hazegrid.storage.regions import save_region
from tests.api.conftest import Site
from tests.support.cities import STATIONS, WEST, all_read, at, town, write_city
from tests.support.processes import eventually

PLACE = {"lat": WEST["lat"], "lon": WEST["lon"]}


def with_scale(folder, edges, more=""):
    write_city(folder, town(), STATIONS, [row for hour in range(4) for row in all_read(hour, 41.2)])
    settings = (folder / "city.toml").read_text().replace('scale = "cn-2012"', "[scale]")
    settings += 'title = "Our index"\n'
    for number, edge in enumerate(edges, 1):
        settings += f'[[scale.levels]]\nname = "Band {number}"\nadvice = "Advice {number}."\n'
        settings += f"up_to = {edge}\n" * bool(edge) + (more if number == 1 else "")
    (folder / "city.toml").write_text(settings)
    return read_region(folder)


def test_ten_levels_reach_every_answer_and_old_hours_outlive_a_change(tmp_path, stack):
    region = with_scale(tmp_path, [11, 23, 35, 41, 47.3, 53, 58, 64, 70, None])
    assert region.scale == "custom-11-23-35-41-47.3-53-58-64-70"
    bus, store = stack.enter_context(wiring.embedded(None))
    city = City(tmp_path, region)
    assert [*Replay(PipelineClient(bus, store), city, None, city.photos).play(city.hours)]
    eventually(lambda: has_forecast(store, region, at(3)))
    http = Site(stack, bus, region).replica()

    def answers():
        point = http.get("/v1/estimate", params=PLACE).json()
        export = http.get("/v1/export", params={"start": at(3).isoformat(), "format": "csv"})
        row = next(csv.DictReader(export.content.decode("utf-8-sig").splitlines()))
        chances = [value for name, value in row.items() if name.endswith("_probability")]
        return point, http.get("/v1/forecast", params=PLACE).json(), chances

    point, forecast, chances = answers()
    assert (point["level"], point["level_name"], point["sub_index"]) == (5, "Band 5", None)
    assert point["advice"] == {"everyone": "Advice 5.", "sensitive": "Advice 5."}
    for probabilities in (
        point["level_probabilities"],
        forecast["level_probabilities"][0],
        chances,
    ):
        assert (len(probabilities), sum(map(float, probabilities))) == (10, pytest.approx(1))
    *_, listed = http.get("/v1/scales").json()["scales"]
    assert (listed["title"], len({level["colour"] for level in listed["levels"]})) == (
        "Our index",
        10,
    )
    assert http.get("/v1/estimate", params=PLACE | {"scale": "custom-5"}).status_code == 422

    save_region(store, with_scale(tmp_path, [20, 50, None]))
    point, forecast, chances = answers()
    assert (point["level_name"], point["level_probabilities"], chances) == (
        "Band 2",
        None,
        [""] * 3,
    )
    assert len(forecast["level_probabilities"][0]) == 3
    assert len(http.get("/v1/grid").json()["level_probabilities"][0]) == 10


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.mark.parametrize(
    ("edges", "more", "cause"),
    [
        ([None], "", "at least two levels"),
        ([10, 20], "", "every level but the last"),
        ([10, None, None], "", "every level but the last"),
        ([20, 10, None], "", "from the cleanest"),
        ([12.25, None], "", "multiple of 0.1"),
        ([*range(1, 11), None], "", "at most 10"),
        ([10, None], 'colour = "#00ff00"\n', "for every level, or for none"),
        ([10, None], 'colour = "url(x)"\n', "colour"),
    ],
)
def test_a_faulty_scale_is_refused_with_its_cause(tmp_path, edges, more, cause):
    with pytest.raises(UserError, match=f"city.toml: scale: .*{cause}"):
        with_scale(tmp_path, edges, more)


def test_an_import_does_not_replace_the_scale(tmp_path):
    with_scale(tmp_path, [20, None])
    with pytest.raises(UserError, match="would replace the city's own scale"):
        CityFile(tmp_path, {"scale": "eu-2024"}, None)
