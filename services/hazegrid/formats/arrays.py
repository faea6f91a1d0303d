"""The encodings in which NumPy arrays are stored. Each one is exact, and none uses pickle.

>>> pack(np.array([1, 2], np.uint8))
('|u1', (2,), 'AQI=')
>>> unpack(('|u1', (2,), 'AQI='))
array([1, 2], dtype=uint8)
"""

import io
import math
from typing import Any

import numpy as np
import pybase64
import zstandard
from numpy.typing import NDArray

Array = NDArray[Any]

FLOAT64 = np.dtype("<f8")


def pack(array: Array) -> tuple[str, tuple[int, ...], str]:
    """Encodes an array for JSON as its dtype, its shape, and its bytes in base64."""
    return array.dtype.str, array.shape, pybase64.b64encode_as_string(array.tobytes())


def unpack(value: Any) -> Array:
    """Decodes the result of `pack` into a read-only array. An array is returned unchanged."""
    if isinstance(value, np.ndarray):
        return value
    dtype, shape, text = value
    return np.frombuffer(pybase64.b64decode(text, validate=True), dtype).reshape(shape)


def pack_floats(array: Array) -> str:
    """Encodes an array's values as zstd-compressed float64 in base64. The shape is not stored."""
    compressor = zstandard.ZstdCompressor(level=1, write_checksum=True)
    return pybase64.b64encode_as_string(compressor.compress(array.astype(FLOAT64).tobytes()))


def unpack_floats(text: str, max_count: int) -> Array:
    """Decodes the result of `pack_floats` into a flat, writable array.

    Raises `ValueError` if the text is damaged, or claims to hold over `max_count` values.
    """
    compressed = pybase64.b64decode(text)
    try:
        if not 0 <= zstandard.frame_content_size(compressed) <= FLOAT64.itemsize * max_count:
            raise ValueError("it holds more cases than its settings allow")
        return np.frombuffer(zstandard.decompress(compressed), FLOAT64).copy()
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None


def read_npy(stream: io.BytesIO) -> Array:
    """Reads the next array that `np.save` wrote to a stream. The array is read-only.

    Unlike `np.load`, this function does not allocate the size that a damaged header claims.
    """
    np.lib.format.read_magic(stream)
    shape, by_column, dtype = np.lib.format.read_array_header_1_0(stream)
    data = stream.read(math.prod(shape) * dtype.itemsize)
    return np.frombuffer(data, dtype).reshape(shape, order="F" if by_column else "C")
