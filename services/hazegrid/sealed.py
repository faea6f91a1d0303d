"""The envelope of every stored checkpoint, sample set and snapshot.

One text line, `hazegrid <kind> <version> <sha256 of the rest>`, then the payload under zstd.
"""

import hashlib

import zstandard


class Unreadable(Exception):
    """Stored bytes are damaged, of another kind, or from a newer release."""


class FromNewerRelease(Unreadable):
    """It is left as it is, for a newer release to read."""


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
    return int(words[2]), zstandard.decompress(body)


def unseal(kind: str, version: int, sealed: bytes) -> bytes:
    """For a kind that has only ever had this version."""
    found, payload = version_and_payload(kind, sealed)
    if found != version:
        error = FromNewerRelease if found > version else Unreadable
        raise error(f"the {kind} has format {found}; this release reads format {version}")
    return payload
