"""What `features` makes of records, however they arrived."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hazegrid.domain.records import Reading, Station, Weather
from hazegrid.messages.topics import Topic
from hazegrid.pipeline.features.service import validate
from hazegrid.runtime.bus import Envelope
from tests.support.cities import STATIONS, at, reading, town
from tests.support.pipeline import Pipeline

GOOD = {"station_id": "a", "time": "2015-03-01 08:00", "pm25": 35}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"pm25": "thick"}, "pm25 is 'thick'"),
        ({"pm25": True}, "should be a number"),
        ({"pm25": float("nan")}, "finite"),
        ({"pm25": 9999}, "less than or equal to 5000"),
        ({"pm25": -999}, "no measurement"),
        ({"time": 2015030108}, "ISO 8601"),
        ({"time": "2025-10-26 01:30"}, "happens twice in Europe/London"),
        ({"time": "2025-03-30 01:30"}, "never happens in Europe/London"),
        ({"pm2_5": 3}, "pm2_5 is not a known field"),
    ],
)
def test_a_bad_reading_is_refused_with_its_cause(change, cause):
    record, (refusal,) = validate(Reading, GOOD | change, "here", town(timezone="Europe/London"))
    assert (record, refusal.record) == (None, "here")
    assert cause in refusal.reason


def test_one_faulty_value_costs_only_itself():
    record, (refusal,) = validate(Reading, GOOD | {"o3": "err", "no2": 20}, "here", town())
    assert (record.pm25, record.no2, record.o3, refusal.code) == (35, 20, None, "value-dropped")


ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=3,
)
SOUND = {
    "stations": STATIONS[0],
    "readings": reading("west", -1, 30),
    "weather": {"time": at(-1).isoformat(), "lat": 39.9, "lon": 116.4, "humidity": 50},
}
FIELDS = [
    (name, field)
    for name, kind in (("stations", Station), ("readings", Reading), ("weather", Weather))
    for field in kind.model_fields
]


@given(st.lists(st.tuples(st.sampled_from(FIELDS), ANY_JSON), max_size=12))
def test_every_record_is_accounted_for(tmp_path_factory, changes):
    pipeline = Pipeline(tmp_path_factory.mktemp("any"), town(), at(0))
    records = {name: [sound] for name, sound in SOUND.items()}
    for (name, field), value in changes:
        records[name].append(SOUND[name] | {field: value})
    receipt = pipeline.send(**records)
    assert receipt.used + receipt.duplicate + receipt.refused == 3 + len(changes)
    assert receipt.used >= 3


@pytest.mark.parametrize(
    ("batch", "code", "cause"),
    [
        ({"region": "mars"}, "unknown", "no region named mars"),
        ({"region": "town", "version": 2}, "malformed", "version is 2"),
        ({"region": "town", "reading": []}, "malformed", "reading is not a known field"),
        ({"region": "town", "readings": [0] * 10_001}, "malformed", "at most 10000"),
        ({"region": "town", "id": "x" * 900_000}, "limit", "900,000 bytes"),
    ],
)
def test_a_bad_batch_is_refused_whole(tmp_path, batch, code, cause):
    pipeline = Pipeline(tmp_path, town(), at(0))
    pipeline.publish(Envelope(Topic.INGEST, "", json.dumps(batch).encode()))
    (rejected,) = (json.loads(envelope.value) for envelope in pipeline.log[Topic.REJECTED])
    assert rejected["code"] == code
    assert cause in rejected["reason"]
