import json
import struct
import subprocess
import sys
import zlib
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from hazegrid.domain.errors import Refused
from hazegrid.photo.examination import examine
from hazegrid.photo.exif import read_exif
from tests.photos.pictures import (
    PHOTOS,
    encoded,
    exif,
    index,
    needs_photos,
    orientation_spread,
    pixels,
    skyline,
)

CITY, _ = skyline()
KINDS = ["JPEG", "PNG", "WEBP", "BMP"]
BEIJING = {"lat": ("N", 39.0, 54.0, 36.0), "lon": ("E", 116.0, 24.0, 0.0)}
TAGS = exif("2014:11:20 16:51:00", "+08:00", **BEIJING, orientation=6)
SMALL = [encoded(CITY[::8, ::8], kind, exif=TAGS) for kind in KINDS]


def refused(data):
    with pytest.raises(Refused) as caught:
        examine(data)
    return caught.value.code


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_eight_orientations_agree_within_2_percent(kind):
    upright, _ = skyline(size=(640, 480))
    options = {"lossless": True, "method": 0, "compress_level": 0}
    assert orientation_spread(upright, kind, **options) < 0.02


@pytest.mark.parametrize(
    ("tags", "taken", "position"),
    [
        (TAGS, "2014-11-20T16:51:00+08:00", (39.91, 116.4)),
        (exif("2014:11:20 16:51:00"), "2014-11-20T16:51:00", None),
        (exif("2014:11:20 16:51:00", "   :  "), "2014-11-20T16:51:00", None),
        (exif("0000:00:00 00:00:00"), None, None),
        (exif("2014:02:30 16:51:00"), None, None),
        (exif(lat=("S", 33.0, 27.0, 0.0), lon=("W", 70.0, 39.0, 0.0)), None, (-33.45, -70.65)),
        (exif(lat=("N", 51.0, 30.0, 0.0), lon=("E", 0.0, 0.0, 0.0)), None, (51.5, 0)),
        (exif(lat=("N", 0.0, 0.0, 0.0), lon=("E", 0.0, 0.0, 0.0)), None, None),
        (exif(lon=BEIJING["lon"]), None, None),
        (exif(lat=("N", 91.0, 0.0, 0.0), lon=BEIJING["lon"]), None, None),
    ],
    ids=lambda value: "exif" if isinstance(value, bytes) else None,
)  # fmt: skip
def test_time_and_position(tags, taken, position):
    photo = examine(encoded(CITY, exif=tags))
    assert (photo.taken and photo.taken.isoformat()) == taken
    assert photo.position == (position and pytest.approx(position))


@given(st.lists(st.tuples(st.integers(0, len(TAGS) - 1), st.integers(0, 255)), max_size=12))
def test_damaged_exif_counts_as_absent(changes):
    block = bytearray(TAGS)
    for at, byte in changes:
        block[at] = byte
    found = read_exif(bytes(block))
    lat, lon = found.position or (0, 0)
    assert (1 <= found.orientation <= 8, abs(lat) <= 90, abs(lon) <= 180) == (True, True, True)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "I;16"])
def test_every_png_mode_shows_the_same_greys(mode):
    grey = Image.fromarray(CITY).convert("L")
    deep = Image.fromarray(np.asarray(grey).astype(np.uint16) * 257)
    photo = examine(encoded(deep if mode == "I;16" else grey.convert(mode), "PNG"))
    assert photo.fingerprint == examine(encoded(grey.convert("RGB"), "BMP")).fingerprint


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.97])
def test_a_truncated_file_is_unreadable(kind, kept):
    data = encoded(CITY, kind)
    assert refused(data[: int(kept * len(data))]) == "unreadable"


@pytest.mark.parametrize("data", [b"", b"hello", b"\0\0\0\x18ftypmp42" + bytes(99), b"GIF89a"])
def test_what_is_not_a_photo_is_unreadable(data):
    assert refused(data) == "unreadable"


@given(st.sampled_from(SMALL), st.lists(st.tuples(st.integers(0, 900), st.integers(0, 255))))
def test_a_damaged_file_is_examined_or_refused(data, changes):
    damaged = bytearray(data)
    for at, byte in changes:
        damaged[at % len(data)] = byte
    try:
        outcome = len(examine(bytes(damaged)).features)
    except Refused as refusal:
        outcome = refusal.code
    assert outcome in (30, "unreadable", "too-large")


def jpeg_declaring(width, height, progressive=False):
    data = encoded(CITY[:16, :16], progressive=progressive)
    at = data.index(b"\xff\xc2" if progressive else b"\xff\xc0") + 5
    return data[:at] + struct.pack(">HH", height, width) + data[at + 4 :]


def png_declaring(width, height):
    data = encoded(CITY[:16, :16], "PNG")
    header = b"IHDR" + struct.pack(">II", width, height) + data[24:29]
    return data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]


def grey_jpeg(width, height):
    """A whole 4:2:0 picture: four bytes of the standard tables code 16 × 16 unchanged pixels."""
    data = jpeg_declaring(width, height)
    return (
        data[: data.index(b"\xff\xda") + 14]
        + b"\x28\xa2\x8a\0" * (width * height // 256)
        + b"\xff\xd9"
    )


UNDER_A_CAP = """
import resource, sys
import cv2
from hazegrid.cli.photos import photos
cv2.setNumThreads(1)
held = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (held + 200_000_000,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (15, 15))
photos(sys.argv[1:])
"""


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap needs Linux")
def test_limits_hold_in_200_mb(tmp_path):
    webp = encoded(CITY[:16, :16], "WEBP")
    # Each of 5,000 tags claims the whole block as its value.
    tags = b"".join(struct.pack("<HHII", tag, 7, 60_000, 8) for tag in range(5000))
    greedy = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 5000) + tags
    cases = [
        (grey_jpeg(16_320, 12_240), "features"),
        (encoded(CITY, exif=greedy), "features"),
        (jpeg_declaring(20_000, 20_000), "20000 × 20000 pixels"),
        (jpeg_declaring(16_000, 12_000), "damaged"),
        (jpeg_declaring(16_000, 12_000, progressive=True), "limit for progressive JPEG"),
        (png_declaring(30_000, 30_000), "limit for PNG"),
        (png_declaring(40_000_000, 1), "65,535 a side"),
        (webp[:26] + struct.pack("<HH", 16_000, 16_000) + webp[30:], "limit for WebP"),
        (b"\xff\xd8\xff" + bytes(30_000_000), "damaged"),
        (bytes(64_000_001), "over 64 MB"),
    ]
    files = [tmp_path / str(number) for number in range(len(cases))]
    for file, (data, _) in zip(files, cases, strict=True):
        file.write_bytes(data)
    command = [sys.executable, "-c", UNDER_A_CAP, *files]
    lines = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    for line, (_, expected) in zip(map(json.loads, lines), cases, strict=True):
        assert expected in ("features" if line["features"] else line["reason"])


@needs_photos
def test_every_camera_file_decodes_with_its_time_and_position():
    for row in index("formats"):
        photo = examine(row["path"].read_bytes())
        stamp = row["datetime_original"].replace(":", "-", 2) + row["offset_time"]
        position = (float(row["lat"]), float(row["lon"])) if row["lat"] not in ("", "0.0") else None
        assert photo.taken == (datetime.fromisoformat(stamp) if stamp else None), row["file"]
        assert photo.position == (position and pytest.approx(position, abs=1e-5)), row["file"]


@needs_photos
def test_a_truncated_heic_is_unreadable():
    data = (PHOTOS / "formats/pillow-heif/xiaomi.heic").read_bytes()
    assert [refused(data[:size]) for size in (100, len(data) // 2)] == ["unreadable"] * 2


@needs_photos
@pytest.mark.parametrize("name", ["orientation/Landscape_1.jpg", "androidx/london.jpg"])
def test_eight_orientations_of_a_real_photo_agree_within_2_percent(name):
    assert orientation_spread(pixels(PHOTOS / "formats" / name), quality=95) < 0.02
