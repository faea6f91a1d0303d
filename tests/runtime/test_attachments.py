"""Messages whose arrays travel as raw bytes."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from hazegrid.formats.attachments import attach_arrays, restore_arrays
from hazegrid.messages.fuser import decode_fuser_input
from hazegrid.messages.topics import Topic
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Delivery
from tests.support.cities import STATIONS, all_read, at, town
from tests.support.pipeline import Pipeline

DTYPES = st.sampled_from(["?", "u1", "i4", "f2", "f4", "f8"])


@given(arrays(DTYPES, array_shapes(max_dims=3, min_side=0)), st.sampled_from("CF"))
def test_any_array_comes_back_bit_for_bit(array, order):
    restored = restore_arrays(attach_arrays({"a": {"b": array.copy(order)}, "c": 1}))["a"]["b"]
    assert (restored.dtype, restored.shape) == (array.dtype, array.shape)
    assert restored.tobytes() == array.tobytes()


def test_a_long_column_of_one_value_takes_no_room():
    table = np.column_stack([np.full(1000, np.nan), np.arange(1000) % 999, np.ones(1000)])
    encoded = attach_arrays({"table": table})
    assert len(encoded) < 8100
    assert np.array_equal(restore_arrays(encoded)["table"], table, equal_nan=True)


@pytest.mark.parametrize(
    "described",
    [
        b'["<f4",[9],0,[]]',
        b'["<f4",[99999999999],0,[0]]',
        b'["|O",[1],0,[]]',
        b'["<f4",[9],0,[1]]',
        b"7",
    ],
)
def test_a_wrongly_described_array_is_refused(described):
    with pytest.raises(ValueError, match=r"buffer|shape|OBJECT|described"):
        restore_arrays(b'arrays:{"a":{"array":%b}}\n12345678' % described)


def test_a_parked_one_is_sent_again_without_its_origin(tmp_path):
    pipeline, sent = Pipeline(tmp_path, town(), at(0)), []
    pipeline.send(stations=STATIONS, readings=all_read(0))
    envelope = pipeline.log[Topic.FUSER][-1]
    parked = parking.park(pipeline.store, "fuser", Delivery(envelope, "log", 0), "a cause", False)
    parking.send_again(sent.extend, pipeline.store, [parked])
    before, after = (decode_fuser_input(each.value) for each in (envelope, *sent))
    assert (bool(before.origin), after.origin) == (True, None)
    assert np.array_equal(before.start, after.start)
