"""The fuser's quick JSON is the same as the general encoder's."""

import numpy as np
import orjson
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from hazegrid.pipeline.fuser.encoding import RoundedEstimates

SHAPES = array_shapes(max_dims=2, min_side=0)
TENTHS = st.integers(-5002, 30_002).map(lambda n: n / 10)
HUNDREDTHS = st.integers(0, 100).map(lambda n: n / 100)


@given(
    st.one_of(
        arrays(float, SHAPES, elements=elements)
        for elements in (TENTHS, HUNDREDTHS, TENTHS | st.floats().map(lambda x: x + 0.0))
    ),
    st.sampled_from("CF"),
)
def test_any_column_is_written_as_orjson_writes_it(values, order):
    quick = RoundedEstimates._column_for_json(values.copy(order))
    assert orjson.dumps(quick, option=orjson.OPT_SERIALIZE_NUMPY) == orjson.dumps(values.tolist())


def test_the_longest_and_the_outermost_numbers_are_looked_up():
    values = np.array([-500, -499.9, 2999.9, 3000])
    quick = RoundedEstimates._column_for_json(values)
    assert orjson.dumps(quick) == b"[-500.0,-499.9,2999.9,3000.0]"
