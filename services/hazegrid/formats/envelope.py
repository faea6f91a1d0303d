"""The envelope around stored bytes, which gives their kind, version and checksum.

It is one line of text, `hazegrid <kind> <version> <sha256 of the rest>`, followed by the payload
compressed with zstd.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import zstandard

MAX_PAYLOAD_BYTES = 2**31  # of a payload, after decompression


class Unreadable(Exception):
    """Stored bytes are damaged, of another kind, or from a newer release."""


class FromNewerRelease(Unreadable):
    """A newer release wrote the data. It must be left untouched, for that release to read."""


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Turns any error in code that decodes stored bytes into `Unreadable`.

    Bytes with a valid checksum may still fail to decode. `OSError` and `MemoryError` pass through.
    """
    try:
        yield
    except (Unreadable, OSError, MemoryError):
        raise
    except Exception as error:
        cause = type(error).__name__  # its text may quote a contributor's data
        raise Unreadable(f"the {kind} cannot be read: {cause}") from error


def seal(kind: str, version: int, payload: bytes) -> bytes:
    """Compresses a payload, and puts a line with its kind, version and checksum before it."""
    body = zstandard.compress(payload, level=1)
    return f"hazegrid {kind} {version} {hashlib.sha256(body).hexdigest()}\n".encode() + body


def version_and_payload(kind: str, sealed: bytes) -> tuple[int, bytes]:
    """Checks and decompresses what `seal` wrote, and returns its version and payload.

    Raises `Unreadable` if the bytes are damaged or of another kind.
    """
    header, _, body = sealed.partition(b"\n")
    fields = header.decode(errors="replace").split(" ")
    if len(fields) != 4 or fields[:2] != ["hazegrid", kind] or not fields[2].isdecimal():
        raise Unreadable(f"this is not a Hazegrid {kind}")
    if fields[3] != hashlib.sha256(body).hexdigest():
        raise Unreadable(f"the {kind} is damaged: its checksum does not match")
    with decoding(kind):
        # zstd allocates the size that the frame declares before it decompresses anything.
        if not 0 <= zstandard.frame_content_size(body) <= MAX_PAYLOAD_BYTES:
            raise Unreadable(f"the {kind} is damaged: it does not give a possible size")
        return int(fields[2]), zstandard.decompress(body)
