"""The envelope of every stored checkpoint, sample set and snapshot.

One text line, `hazegrid <kind> <version> <sha256 of the rest>`, then the payload under zstd.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager

import zstandard

MOST_BYTES = 2**31  # unpacked


class Unreadable(Exception):
    """Stored bytes are damaged, of another kind, or from a newer release."""


class FromNewerRelease(Unreadable):
    """It is left as it is, for a newer release to read."""


@contextmanager
def decoding(kind: str) -> Iterator[None]:
    """Around code that makes objects of stored bytes. A checksum does not prove that they fit."""
    try:
        yield
    except (Unreadable, OSError, MemoryError):
        raise
    except Exception as error:
        cause = type(error).__name__  # its text may quote a contributor's data
        raise Unreadable(f"the {kind} cannot be read: {cause}") from error


def seal(kind: str, version: int, payload: bytes) -> bytes:
    body = zstandard.compress(payload, level=1)
    return f"hazegrid {kind} {version} {hashlib.sha256(body).hexdigest()}\n".encode() + body


def version_and_payload(kind: str, sealed: bytes) -> tuple[int, bytes]:
    header, _, body = sealed.partition(b"\n")
    words = header.decode(errors="replace").split(" ")
    if len(words) != 4 or words[:2] != ["hazegrid", kind] or not words[2].isdecimal():
        raise Unreadable(f"this is not a Hazegrid {kind}")
    if words[3] != hashlib.sha256(body).hexdigest():
        raise Unreadable(f"the {kind} is damaged: its checksum does not match")
    with decoding(kind):
        # The frame's own claim is allocated before anything is unpacked.
        if not 0 <= zstandard.frame_content_size(body) <= MOST_BYTES:
            raise Unreadable(f"the {kind} is damaged: it does not give a possible size")
        return int(words[2]), zstandard.decompress(body)


def unseal(kind: str, version: int, sealed: bytes) -> bytes:
    """For a kind that has only ever had this version."""
    found, payload = version_and_payload(kind, sealed)
    if found != version:
        error = FromNewerRelease if found > version else Unreadable
        raise error(f"the {kind} has format {found}; this release reads format {version}")
    return payload
