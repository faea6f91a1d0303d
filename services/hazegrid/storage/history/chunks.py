"""Compresses an array of integers with the shape [field, hour, cell] into a chunk of bytes.

Neighbouring cells are alike, so values are delta-encoded along the cells. Each delta is split into
four signed bytes. A byte plane is one field's bytes of one significance. A chunk is a bit mask of
the planes that are not all zero, followed by one zstd frame that holds those planes in order.
"""

import numpy as np
import zstandard

from hazegrid.domain.arrays import Array

BYTES = 4
MAX_BYTES = 2**26  # after decompression; a real chunk is far smaller
SIGN_BITS = np.uint32(0x80808080)  # adding this, and then XORing it, makes each byte a signed digit


def compress(numbers: Array) -> bytes:
    deltas = numbers.astype(np.int32, order="C")
    deltas[..., 1:] -= numbers[..., :-1]
    digits = ((deltas.view(np.uint32) + SIGN_BITS) ^ SIGN_BITS).astype("<u4", copy=False)
    digits = digits.reshape(len(numbers), -1)
    used = np.bitwise_or.reduce(digits, axis=1).astype("<u4").view(np.uint8) != 0
    planes = digits.view(np.uint8).reshape(len(numbers), -1, BYTES)
    stream = zstandard.ZstdCompressor(level=1).compressobj(int(used.sum()) * digits.shape[1])
    blocks = [np.packbits(used).tobytes()]
    for plane in np.flatnonzero(used).tolist():
        blocks.append(stream.compress(planes[plane // BYTES, :, plane % BYTES].tobytes()))
        blocks.append(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join([*blocks, stream.flush()])


def decompress(
    chunk: bytes, shape: tuple[int, int], fields: int, rows: slice, columns: Array
) -> Array:
    """Decompresses part of a chunk, and returns an array of [field, hour, cell].

    `shape` gives the numbers of fields and of hours that the chunk holds. The result has the first
    `fields` fields, the hours in `rows`, and the cells at the ascending indices `columns`.
    """
    mask_bytes, hours = -(-shape[0] * BYTES // 8), shape[1]
    used = np.unpackbits(np.frombuffer(chunk, np.uint8, mask_bytes)).nonzero()[0]
    wanted, frame = used[used < fields * BYTES], chunk[mask_bytes:]
    size = zstandard.frame_content_size(frame) // len(used) * len(wanted)
    if not 0 <= size <= MAX_BYTES:
        raise ValueError("a chunk claims an impossible size")
    planes = np.frombuffer(zstandard.ZstdDecompressor().stream_reader(frame).read(size), np.int8)
    planes = planes.reshape(len(wanted), hours, -1)[:, rows, : columns[-1] + 1]
    if len(columns) < planes.shape[2]:  # sum the deltas between the wanted cells in one pass
        planes = np.add.reduceat(planes, np.append(0, columns[:-1] + 1), axis=2, dtype=np.int32)
    deltas = np.zeros((fields, *planes.shape[1:]), np.int32)
    for plane, digits in zip(wanted.tolist(), planes, strict=True):
        deltas[plane // BYTES] += np.left_shift(digits, 8 * (plane % BYTES), dtype=np.int32)
    return deltas.cumsum(axis=2, out=deltas)
