"""What shrinking does to real photos' features: `python -m tests.browser.shrinking`."""

import base64
from pathlib import Path

import numpy as np
from PIL import Image

from hazegrid.photo.examination import examine
from hazegrid.pipeline.api.pages import WEB
from tests.support.browser import chromium

PHOTOS = Path(__file__).parents[3] / "shared" / "data" / "photos"
SHRINK = """async (encoded) => {
  const { shrink } = await import("./page/phone/shrink.js");
  const { jpeg } = await shrink(new Blob([Uint8Array.from(atob(encoded), (c) => c.charCodeAt(0))]));
  const reader = new FileReader();
  reader.readAsDataURL(jpeg);
  await new Promise((resolve) => (reader.onload = resolve));
  return reader.result.split(",")[1];
}"""


def shrunk(page, data):
    return base64.b64decode(page.evaluate(SHRINK, base64.b64encode(data).decode()))


def is_large(path):
    with Image.open(path) as image:
        return max(image.size) > 1280


def main():
    files = [*PHOTOS.glob("formats/exif-samples/*.jpg"), *PHOTOS.glob("formats/androidx/*.jpg")]
    pairs, sizes = [], []
    with chromium() as browser:
        page = browser.new_page()
        page.route("**/", lambda route: route.fulfill(body="", content_type="text/html"))
        page.route("**/shrink.js", lambda route: route.fulfill(path=WEB / "phone/shrink.js"))
        page.goto("http://localhost/")
        for path in filter(is_large, sorted(files)):
            small = shrunk(page, whole := path.read_bytes())
            pairs.append((examine(whole), examine(small)))
            sizes.append((len(whole), len(small)))
    before, after = (
        np.array([[*e.features.values()] for e in side]) for side in zip(*pairs, strict=True)
    )
    change = np.abs(after - before) / before.std(axis=0)
    same = sum(getattr(a.refusal, "code", "") == getattr(b.refusal, "code", "") for a, b in pairs)
    print(f"{len(pairs)} photos, {same} with the same verdict")
    print(f"Median kB, before and after: {np.median(sizes, axis=0) // 1000}")
    print("Each feature's change, as a share of its spread over the photos: median, worst")
    for name, column in zip(pairs[0][0].features, change.T, strict=True):
        print(f"{name:28}{np.median(column):7.1%}{column.max():7.1%}")


if __name__ == "__main__":
    main()
