"""The envelope of every stored checkpoint, sample set and snapshot.

One text line, `hazegrid <kind> <version> <sha256 of the rest>`, then the payload under zstd.
"""

import hashlib

import zstandard


class Unreadable(Exception):
    """Stored bytes are damaged, of another kind, or from a newer release."""


def seal(kind: str, version: int, payload: bytes) -> bytes:
    body = zstandard.compress(payload, level=1)
    return f"hazegrid {kind} {version} {hashlib.sha256(body).hexdigest()}\n".encode() + body


def unseal(kind: str, version: int, sealed: bytes) -> bytes:
    header, _, body = sealed.partition(b"\n")
    words = header.decode(errors="replace").split(" ")
    if len(words) != 4 or words[:2] != ["hazegrid", kind]:
        raise Unreadable(f"this is not a Hazegrid {kind}")
    if words[2] != str(version):
        raise Unreadable(f"the {kind} has format {words[2]}; this release reads format {version}")
    if words[3] != hashlib.sha256(body).hexdigest():
        raise Unreadable(f"the {kind} is damaged: its checksum does not match")
    return zstandard.decompress(body)
