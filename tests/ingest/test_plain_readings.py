"""The quick way of accepting a reading never differs from full validation."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hazegrid.domain.records import READING_COLUMNS, Reading
from hazegrid.messages.grid import ValidReading
from hazegrid.pipeline.features.readings import PlainReadings
from hazegrid.pipeline.features.service import validate
from tests.support.cities import town

REGION = town(timezone="Europe/London")
GOOD_TIMES = ["2025-03-01T08:00:00+08:00", " 2025-06-01 08:30 ", "2025-03-01T08:00:00.25Z"]
BAD_TIMES = ["2025-10-26T01:30", "1900-01-01T00:00Z", "2025030108", "", 1740816000]
ODD_NUMBERS = [-99, -99.9, -999, -98.5, -51, 5001, 10**400, True, "12", float("nan"), None, []]


def mostly(usual, *odd):
    return st.one_of(*[usual.map(lambda x: x) for _ in range(8)], st.sampled_from(odd))


TIMES = mostly(st.sampled_from(GOOD_TIMES), *BAD_TIMES, None)
NUMBERS = mostly(st.integers(0, 80) | st.floats(-5, 80), *ODD_NUMBERS)
READINGS = st.builds(
    lambda required, values, others: required | values | others,
    st.fixed_dictionaries(
        {"station_id": mostly(st.just(" a b "), " ", 7, "x" * 129), "time": TIMES},
        optional={"issued_at": TIMES, "ref": mostly(st.just(" line 2"), "", 0, "x" * 201, None)},
    ),
    st.dictionaries(st.sampled_from(READING_COLUMNS), NUMBERS, max_size=3),
    mostly(st.just({}), {"unit": "mg/m3"}, {"colour": 1}),
)


@settings(max_examples=400)
@given(READINGS)
def test_a_plain_reading_is_what_the_model_makes_of_it(data):
    if quick := PlainReadings(REGION).accept(data, "readings[0]"):
        reading, refusals = validate(Reading, data, "readings[0]", REGION)
        assert (quick, refusals) == (ValidReading.of(reading), [])


@pytest.mark.parametrize(
    "values", [{"pm25": 12}, {"pm25_a": 11, "pm25_b": 13.0, "pm25": None, "humidity": 50}]
)
def test_the_usual_readings_are_plain(values):
    data = {"station_id": "a", "time": GOOD_TIMES[0], **values}
    assert PlainReadings(REGION).accept(data, "readings[0]").values[0] == 12
