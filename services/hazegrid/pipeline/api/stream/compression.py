"""Gzip for the event stream.

Each piece is flushed at once, so that no event is delayed. Large pieces are cached, so a tile that
many clients receive unfiltered is usually compressed only once.
"""

import struct
import zlib
from collections.abc import AsyncGenerator
from contextlib import aclosing
from functools import lru_cache

HEADER = bytes.fromhex("1f8b08000000000000ff")  # RFC 1952, with no name or time
LAST_BLOCK = bytes.fromhex("0300")
SHARED_BYTES = 8192  # pieces this long are tiles, whose compressed form is cached


async def gzipped(pieces: AsyncGenerator[bytes]) -> AsyncGenerator[bytes]:
    check = size = 0
    yield HEADER
    async with aclosing(pieces):
        async for piece in pieces:
            check, size = zlib.crc32(piece, check), size + len(piece)
            yield _shared_blocks(piece) if len(piece) >= SHARED_BYTES else _blocks(piece)
    yield LAST_BLOCK + struct.pack("<II", check, size % 2**32)


def _blocks(data: bytes) -> bytes:
    """Compresses data into deflate blocks that can be placed anywhere in a stream.

    The blocks refer to no earlier data, and end on a byte boundary.
    """
    deflate = zlib.compressobj(1, wbits=-zlib.MAX_WBITS)
    return deflate.compress(data) + deflate.flush(zlib.Z_SYNC_FLUSH)


_shared_blocks = lru_cache(maxsize=160)(_blocks)  # enough for every tile of the largest square map
