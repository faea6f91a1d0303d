"""Reads image files' headers, so that limits can be checked before a decoder sees the file.

The functions raise `ValueError` or `IndexError` when they find that a file is damaged.
"""

from typing import NamedTuple

MAX_SEGMENTS = 4096  # before a JPEG's or HEIC's pixels; 64 MB of metadata fits in a thousand
MAX_CHUNKS = 50_000  # of a PNG; encoders write chunks of 8 KB or more
MAX_TABLE_BYTES = 1 << 18  # a JPEG's tables take a few KB, and a JFIF thumbnail up to 64 KB

_SCAN, _END, _EXIF = b"\xff\xda", b"\xff\xd9", 0xE1
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}  # not JFIF or Adobe, which name the colour space


class Jpeg(NamedTuple):
    """A JPEG file, split into its picture and its EXIF block."""

    bare: bytes  # the file without its metadata, which Pillow would parse without bounds
    exif: bytes
    first_scan: int  # the offset in `bare` at which the first scan of pixels starts

    @property
    def channels_in_first_scan(self) -> int:
        return self.bare[self.first_scan + 4]

    def scans(self) -> int:
        """Counts the scans, each of which makes the decoder pass over the whole picture."""
        return self.bare.count(_SCAN, self.first_scan, self.bare.find(_END, self.first_scan))


def split_jpeg(data: bytes) -> Jpeg:
    """Strips a JPEG's metadata, and keeps its first EXIF block separately."""
    kept, exif, at = [data[:2]], b"", 2
    for _ in range(MAX_SEGMENTS):
        if data[at] != 0xFF or data[at + 1] in (0x00, 0xFF):  # padding, which decoders pass over
            at += 1
            continue
        if data.startswith(_SCAN, at):
            head = b"".join(kept)
            if len(head) > MAX_TABLE_BYTES:
                break
            return Jpeg(head + memoryview(data)[at:], exif, len(head))
        end = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        if data[at + 1] not in _METADATA:
            kept.append(data[at:end])
        elif data[at + 1] == _EXIF and data.startswith(b"Exif\0\0", at + 4):
            exif = exif or data[at + 4 : end]
        at = end
    raise ValueError("no scan")


def png_size(data: bytes) -> tuple[int, int]:
    """Returns a PNG's width and height, and checks that it is whole and has few enough chunks."""
    at = 8
    for number in range(MAX_CHUNKS):
        if at >= len(data) or data.startswith(b"IHDR", at + 4) != (number == 0):
            break
        if data.startswith(b"IEND", at + 4):
            return int.from_bytes(data[16:20]), int.from_bytes(data[20:24])
        at += 12 + int.from_bytes(data[at : at + 4])
    raise ValueError("no closing chunk, or not one header")


def check_heic(data: bytes) -> None:
    """Raises `ValueError` if a HEIC file's metadata or pixel data are cut short.

    libheif would decode such a file, and leave the missing parts blank.
    """
    at, wanted = 0, {b"meta", b"mdat"}
    for _ in range(MAX_SEGMENTS):
        size, kind = int.from_bytes(data[at : at + 4]), data[at + 4 : at + 8]
        if size == 1:
            size = int.from_bytes(data[at + 8 : at + 16])
        at = at + size if size else len(data)
        wanted.discard(kind)
        if at > len(data) or len(kind) < 4:
            break
        if not wanted:
            return
    raise ValueError("cut short")


def webp_size(data: bytes) -> tuple[int, int]:
    """Returns a WebP file's width and height, whether it is lossy, lossless or extended."""
    kind = data[12:16]
    if kind == b"VP8 ":
        bits = int.from_bytes(data[26:30], "little")
        return bits & 0x3FFF, bits >> 16 & 0x3FFF
    if kind == b"VP8L":
        bits = int.from_bytes(data[21:25], "little")
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if kind == b"VP8X":
        bits = int.from_bytes(data[24:30], "little")
        return (bits & 0xFFFFFF) + 1, (bits >> 24) + 1
    raise ValueError("no picture")
