import cv2
import numpy as np
import pytest

from hazegrid.photo.examination import examine
from tests.photos.pictures import PHOTOS, code, hazed, index, needs_photos, pixels, skyline

CITY, _ = skyline()
GRAIN = np.random.default_rng(0).integers(0, 6, CITY.shape, np.uint8)
AIRS = {"smog": (0.6, 0.58, 0.52), "dust": (0.55, 0.38, 0.17), "gloom": (0.16, 0.15, 0.13)}


def night():
    rgb = CITY // 3
    rgb[200::12, ::12] = rgb[201::12, ::12] = rgb[200::12, 1::12] = 255
    return rgb


def room():
    rgb = np.full_like(CITY, (170, 150, 120))
    rgb[:, 130:140] = rgb[:, 270:280] = rgb[60:66] = rgb[240:] = (50, 35, 20)
    rgb[110:230, 150:390] = 245  # a window, brighter than the ceiling
    return rgb + GRAIN


def fruit():
    return cv2.circle(np.full_like(CITY, 235), (200, 150), 125, (200, 30, 20), -1) + GRAIN


def screen():
    rgb = np.full_like(CITY, 250)
    for line in range(30, 300, 45):
        cv2.putText(rgb, "Settings", (20, line), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    return rgb


@pytest.mark.parametrize(
    ("expected", "rgb"),
    [
        (None, CITY),
        ("night", night()),
        ("night", GRAIN),
        ("indoors", room()),
        ("close-up", fruit()),
        ("screenshot", screen()),
        ("blurred", cv2.GaussianBlur(CITY, (0, 0), 4)),
        ("blurred", cv2.blur(CITY, (21, 1))),
        ("no-sky", CITY[200:]),
        ("no-sky", np.full_like(CITY, 128)),
    ],
)
def test_each_refusal_has_its_code(expected, rgb):
    assert code(rgb) == expected


@pytest.mark.parametrize("air", AIRS)
@pytest.mark.parametrize("t", [0.5, 0.2, 0.05, 0.02])
@pytest.mark.parametrize("receding", [False, True])
def test_dense_smog_passes(air, t, receding):
    assert code(hazed(CITY, t, AIRS[air], receding)) is None


@needs_photos
def test_real_outdoor_photos_pass_with_and_without_added_smog():
    # Many of Mumbai's look down from a tower, and show no sky.
    rows = [row for row in index("india-nepal")[::8] if row["site"] != "Mumbai"]
    photos = [pixels(row["path"]) for row in rows + index("milan")[::40]]
    assert np.mean([code(rgb) is None for rgb in photos]) >= 0.95
    assert np.mean([code(hazed(rgb, 0.1, receding=True)) is None for rgb in photos]) >= 0.95


@needs_photos
@pytest.mark.parametrize("name", ["london.jpg", "tokyo.jpg", "ultraHDR.jpg"])
def test_phone_photos_of_other_cities_pass(name):
    assert examine((PHOTOS / "formats/androidx" / name).read_bytes()).refusal is None


@needs_photos
@pytest.mark.parametrize("kind", ["indoor", "night", "close-up", "screenshot"])
def test_most_unusable_photos_are_refused(kind):
    paths = [row["path"] for row in index("unusable") if row["category"] == kind]
    assert np.mean([examine(path.read_bytes()).refusal is not None for path in paths]) >= 0.7
