import json
from pathlib import Path

import jsonschema
import pytest

from hazegrid.cli.schemas import schemas
from hazegrid.messages.topics import Topic
from hazegrid.tools.simulator.city import SimulatedCity

FOLDER = Path(__file__).parents[2] / "schemas"


def test_the_schemas_are_current():
    stored = {path.name: json.loads(path.read_bytes()) for path in FOLDER.glob("*.json")}
    assert stored == schemas(), "run: python -m hazegrid.cli.schemas schemas"


def test_the_batch_schema_tells_good_from_bad():
    schema, city = json.loads((FOLDER / "batch.json").read_bytes()), SimulatedCity()
    for batch in (*city.station_batches(), *city.batches(480_000)):
        jsonschema.validate(json.loads(batch), schema)
    for bad in ({"pm25": 3}, city.readings(480_000)[0] | {"pm25": 1e6}):
        with pytest.raises(jsonschema.ValidationError):
            jsonschema.validate({"region": "demo", "readings": [bad]}, schema)


def test_asyncapi_describes_every_public_topic_by_a_schema_that_exists():
    described = json.loads((FOLDER / "asyncapi.json").read_bytes())
    addresses = {channel["address"] for channel in described["channels"].values()}
    assert addresses == {"/v1/stream", *(topic for topic in Topic if ".private." not in topic)}
    for name, message in described["components"]["messages"].items():
        payload = json.loads((FOLDER / message["payload"]["$ref"]).read_bytes())
        assert payload["properties"]["type"]["const"] == name
