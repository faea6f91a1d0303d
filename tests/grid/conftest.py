import pytest

from tests.support.cities import STATIONS, at, town
from tests.support.pipeline import Pipeline


@pytest.fixture
def live(tmp_path):
    pipeline = Pipeline(tmp_path, town(), at(0))
    pipeline.send(stations=STATIONS)
    return pipeline
