"""Compresses a block of whole numbers, [field, hour, cell].

Neighbouring cells are alike, so each is held as its step from the one before. A step is cut into
four signed bytes, and each plane of like bytes that is not all zero gets its own zstd block.
"""

import numpy as np
import zstandard

from hazegrid.domain.arrays import Array

BYTES = 4
MOST_BYTES = 2**26  # unpacked; a day of a block is far less
HALVES = np.uint32(0x80808080)  # added, and then flipped, to give each byte a sign


def compress(numbers: Array) -> bytes:
    steps = numbers.astype(np.int32, order="C")
    steps[..., 1:] -= numbers[..., :-1]
    digits = ((steps.view(np.uint32) + HALVES) ^ HALVES).astype("<u4", copy=False)
    digits = digits.reshape(len(numbers), -1)
    used = np.bitwise_or.reduce(digits, axis=1).astype("<u4").view(np.uint8) != 0
    planes = digits.view(np.uint8).reshape(len(numbers), -1, BYTES)
    stream = zstandard.ZstdCompressor(level=1).compressobj(int(used.sum()) * digits.shape[1])
    blocks = [np.packbits(used).tobytes()]
    for plane in np.flatnonzero(used).tolist():
        blocks.append(stream.compress(planes[plane // BYTES, :, plane % BYTES].tobytes()))
        blocks.append(stream.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK))
    return b"".join([*blocks, stream.flush()])


def expand(chunk: bytes, shape: tuple[int, int], fields: int, rows: slice, columns: Array) -> Array:
    """The first few fields, of some hours and some cells. `shape` counts its fields and hours."""
    mask_bytes, hours = -(-shape[0] * BYTES // 8), shape[1]
    used = np.unpackbits(np.frombuffer(chunk, np.uint8, mask_bytes)).nonzero()[0]
    wanted, frame = used[used < fields * BYTES], chunk[mask_bytes:]
    size = zstandard.frame_content_size(frame) // len(used) * len(wanted)
    if not 0 <= size <= MOST_BYTES:
        raise ValueError("a chunk claims an impossible size")
    planes = np.frombuffer(zstandard.ZstdDecompressor().stream_reader(frame).read(size), np.int8)
    planes = planes.reshape(len(wanted), hours, -1)[:, rows, : columns[-1] + 1]
    if len(columns) < planes.shape[2]:  # take the steps between the wanted cells at once
        planes = np.add.reduceat(planes, np.append(0, columns[:-1] + 1), axis=2, dtype=np.int32)
    steps = np.zeros((fields, *planes.shape[1:]), np.int32)
    for plane, digits in zip(wanted.tolist(), planes, strict=True):
        steps[plane // BYTES] += np.left_shift(digits, 8 * (plane % BYTES), dtype=np.int32)
    return steps.cumsum(axis=2, out=steps)
