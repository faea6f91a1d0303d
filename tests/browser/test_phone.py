"""The phone page, in Chromium."""

import io
import os
import re
from datetime import UTC, datetime, timedelta, timezone
from email.utils import formatdate

import numpy as np
import pytest
from PIL import ExifTags, Image
from playwright.sync_api import expect

from hazegrid.photo.examination import examine
from tests.browser.phone_page import VILLAGE, erase, open_phone, pick, report, token_of
from tests.browser.shrinking import shrunk
from tests.browser.village import BETWEEN
from tests.photos.pictures import encoded, pixels, skyline
from tests.support.browser import PLAIN_HOST, UNREACHED, alter_answers, fits_across, serious_faults
from tests.support.photos import CAMERAS
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

UPLOAD = """async (hex) => {
  const { fromFile } = await import("./page/phone/photo.js");
  const bytes = Uint8Array.from(hex.match(/../g), (pair) => parseInt(pair, 16));
  return (await fromFile(new File([bytes], "photo"), null)).fields;
}"""
DESCRIBE = """async (outcome) => {
  const { describeOutcome } = await import("./page/phone/outcomes.js");
  return describeOutcome(outcome, []);
}"""


def photo(frame, time=None, place=None, kind="JPEG"):
    """Of the view that the town knows, with EXIF."""
    exif = Image.Exif()
    if time:
        exif.get_ifd(ExifTags.IFD.Exif).update(
            {0x9003: f"{time:%Y:%m:%d %H:%M:%S}", 0x9011: time.isoformat()[-6:]}
        )
    if place:
        lat, lon = place["lat"], place["lon"]
        exif.get_ifd(ExifTags.IFD.GPSInfo).update(
            {1: "NS"[lat < 0], 2: (0, abs(lat) * 60, 0), 3: "EW"[lon < 0], 4: (abs(lon), 0, 0)}
        )
    picture = pixels(io.BytesIO(CAMERAS[0].photo(20 * frame, 50, 2000 + frame)))
    return encoded(picture, kind, exif=exif.tobytes())


def test_the_air_here_then_a_photo_by_the_viewfinder_then_erasure(new_page, server):
    page = new_page("phone", server.camera)
    page.context.grant_permissions(["camera"])
    open_phone(page)
    expect(page.locator("#air .advice")).to_be_visible()
    expect(page.locator("#air-age")).to_contain_text("Readings")
    expect(page.locator("#air-chart .band")).to_be_visible()
    expect(page.locator("#wanted")).to_contain_text("a photo would help most")
    expect(page.locator("#privacy")).to_contain_text("deleted as soon as it has been measured")

    page.get_by_role("button", name="Take a photo").press("Enter")
    expect(page.locator("#aim")).to_contain_text("farthest skyline")
    expect(page.locator("#shutter")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator("#sent")).to_contain_text("On the map")
    expect(page.locator("#score")).to_have_text("0 points · 1 photo · 0 reports")
    assert fits_across(page)
    assert serious_faults(page) == []

    page.reload()
    page.get_by_role("button", name="Take a photo").click()
    expect(page.locator("#aim")).to_contain_text("faint image of your last view")
    expect(page.locator("#ghost")).to_be_visible()
    assert serious_faults(page) == []
    page.keyboard.press("Escape")

    token = token_of(page)
    expect(erase(page)).to_contain_text("Erased, from the server")
    score = server.http.get("/v1/devices/me", headers={"Authorization": f"Bearer {token}"})
    assert score.json()["photos"] == 0
    open_phone(page)
    expect(page.locator("#first-view")).to_be_visible()
    expect(page.locator("#sent li")).to_have_count(0)


def test_a_file_goes_to_its_outcome_and_a_refusal_is_explained(new_page, server):
    page = open_phone(new_page("desktop", server.camera))
    pick(page, "From the gallery", photo(1, datetime.now(UTC)))
    expect(page.locator("#sent li").first).to_contain_text("On the map")
    expect(page.get_by_alt_text("Your last view")).to_be_visible()
    pick(page, "From the gallery", b"not a photo")
    expect(page.locator("#sent li").first).to_contain_text("Not usedThe file is not a photo")


def test_an_old_photo_is_never_sent_as_taken_here_and_now(new_page, server, tmp_path):
    page, posts = open_phone(new_page("phone", server.camera)), []
    page.on("request", lambda request: "/v1/photos" in request.url and posts.append(request))
    then = datetime(2024, 5, 6, 7, 8, 9, tzinfo=timezone(timedelta(hours=-3)))
    pick(page, "From the gallery", photo(2, then))
    expect(page.locator("#photo-problem")).to_contain_text("does not say where")
    pick(page, "From the gallery", photo(2, place=server.camera))
    expect(page.locator("#photo-problem")).to_contain_text("does not say when")
    pick(page, "Camera app", photo(2, then))
    expect(page.locator("#photo-problem")).to_contain_text("does not say where")
    (old := tmp_path / "old.jpg").write_bytes(photo(2, place=server.camera))
    os.utime(old, (then.timestamp(),) * 2)
    pick(page, "Camera app", path=old)  # with no camera, the browser offers its files
    expect(page.locator("#photo-problem")).to_contain_text("does not say when")
    assert posts == []

    fields = page.evaluate(UPLOAD, photo(2, then, {"lat": -34.5, "lon": -58.25}).hex())
    assert fields == {"time": then.isoformat(), "lat": -34.5, "lon": -58.25}


def test_every_format_gets_the_same_reason_and_is_shown_with_it(new_page, server):
    page = open_phone(new_page("phone", server.camera))
    for kind, shown in {"JPEG": "#photo-problem", "PNG": "#sent", "WEBP": "#sent"}.items():
        for lacks, place in {"where": None, "when": server.camera}.items():
            name, data = f"<i>{lacks}{'_' * 60}.{kind}", photo(2, place=place, kind=kind)
            pick(page, "From the gallery", path={"name": name, "mimeType": "", "buffer": data})
            refusal = page.locator(f"{shown} li").first
            expect(refusal).to_contain_text(f"say {lacks} it was taken. Take a new one.{name}")
            expect(refusal.locator("img")).to_be_visible()
            assert fits_across(page)
    pick(page, "From the gallery", path={"name": "b.heic", "mimeType": "", "buffer": b"no pixels"})
    expect(page.locator("#sent li").first).to_contain_text("b.heic")


def test_a_photo_of_any_format_that_was_just_taken_gets_the_phones_position(new_page, server):
    page, now = open_phone(new_page("phone", server.camera)), datetime.now(UTC)
    files = [photo(2, now, kind=kind) for kind in ("PNG", "WEBP")]
    exif = Image.open(io.BytesIO(files[0])).info["exif"]
    for data in [*files, b"\0\0\0\x10ftypheic\0\0\0\0" + exif]:  # Chromium cannot decode HEIC
        fields = page.evaluate(UPLOAD, data.hex())
        assert fields["lat"] == pytest.approx(server.camera["lat"])


def test_it_says_what_each_contribution_did_and_why_points_are_paused(new_page):
    page, then = new_page("phone", BETWEEN), datetime.now(UTC).isoformat()
    score = {
        "reports": 1,
        "pauses": [{"code": "copy-or-travel", "until": then}],
        "checks": [
            {"time": then, "type": "jam", "code": "waiting", "points": 0},
            {"time": then, "type": "photo", "code": "teaches", "points": 5},
        ],
    }
    page.route("**/v1/devices/me", lambda route: route.fulfill(json=score))
    report(open_phone(page, VILLAGE), "Traffic jam")
    expect(page.locator("#pauses")).to_contain_text("move too fast. They start again by about")
    page.get_by_text("Results of the checks").click()
    expect(page.locator("#checks li")).to_contain_text(["waiting to be checked", "5 points"])
    assert fits_across(page)
    assert serious_faults(page) == []

    use = {"kept": "baseline", "model_ready": True, "can_earn_points": False}
    assert page.evaluate(DESCRIBE, {"code": "no-photo-model", "use": use})[1:] == [
        "Kept, to compare with",
        "The photo model here cannot read this kind of photo yet. Its measurements are kept only "
        "to compare later photos of this view with. It earns no points.",
    ]


def test_a_shrunken_photo_is_upright_and_has_the_same_features(new_page):
    page, exif = open_phone(new_page("desktop")), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    scene = Image.fromarray(skyline()[0]).resize((3000, 2250), Image.Resampling.BICUBIC)
    whole = encoded(scene.transpose(Image.Transpose.ROTATE_90), exif=exif)
    with Image.open(io.BytesIO(small := shrunk(page, whole))) as image:
        assert (image.size, dict(image.getexif())) == ((1280, 960), {})
    before, after = examine(whole), examine(small)
    assert after.refusal is None
    gaps = {name: abs(after.features[name] - value) for name, value in before.features.items()}
    assert np.median([*gaps.values()]) < 0.01, gaps
    assert max(gaps.values()) < 0.15, gaps


def test_what_is_sent_offline_waits_through_a_reload(new_page, server, line, size):
    page = open_phone(new_page(size, server.camera, service_workers="allow"))
    expect(page.locator("#air .value")).to_be_visible()
    expect(page.locator("#air-forecast")).to_contain_text("Tomorrow")
    page.evaluate("navigator.serviceWorker.ready")
    page.excused.append(UNREACHED)
    line.cut()
    pick(page, "From the gallery", photo(3 if size == "phone" else 6, datetime.now(UTC)))
    expect(page.locator("#sent li")).to_contain_text(["Waiting for a connection"])
    report(page, "Haze")
    expect(page.locator("#sent li")).to_contain_text(["Waiting for a connection"] * 2)

    page.reload()
    expect(page.locator("#sent li")).to_contain_text(["Waiting for a connection"] * 2)
    expect(page.locator("#air")).to_contain_text("Last known")
    expect(page.locator("#air-forecast")).to_contain_text("Tomorrow")
    line.mend()
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("#sent li b")).to_have_text([re.compile("Counted|Received"), "On the map"])


def test_the_last_known_air_goes_stale(new_page, line):
    page = new_page("phone", BETWEEN)
    page.clock.install()
    expect(open_phone(page, VILLAGE).locator("#air .value")).to_be_visible()
    page.excused.append(UNREACHED)
    line.cut()
    page.clock.fast_forward("05:00:00")
    expect(page.locator("#air")).to_contain_text("No current data")


def test_an_answer_that_waited_through_a_sleep_does_not_set_the_clock_back(new_page):
    page, held = new_page("phone", BETWEEN), []
    page.clock.install()
    expect(open_phone(page, VILLAGE).locator("#air .value")).to_be_visible()
    page.route("**/asleep", lambda route: held.append(route))
    page.evaluate("""async () => {
      const { request } = await import("./page/common/api.js");
      window.answered = request("asleep", { signal: null });
    }""")
    eventually(lambda: page.wait_for_timeout(50) or held)
    page.route("**/v1/**", lambda route: None)  # a later answer would give the right time
    page.clock.set_system_time(datetime.now(UTC) + timedelta(hours=5))
    held[0].fulfill(json={}, headers={"Date": formatdate(usegmt=True)})
    page.evaluate("answered")
    assert page.evaluate("localStorage['hazegrid.clock'] ?? null") is None


def test_the_air_goes_stale_by_its_own_regions_setting(new_page, line):
    def be_patient(deployment):
        for region in deployment["regions"]:
            region["stale_after_hours"] = 12

    page = new_page("phone", BETWEEN)
    page.clock.install()
    alter_answers(page, "/v1/regions", be_patient)
    expect(open_phone(page, VILLAGE).locator("#air .value")).to_be_visible()
    page.excused.append(UNREACHED)
    page.context.unroute_all(behavior="wait")
    line.cut()
    page.clock.fast_forward("05:00:00")
    expect(page.locator("#air-age")).to_contain_text(re.compile("Checked 5"))
    expect(page.locator("#air .value")).to_be_visible()


@pytest.mark.parametrize("status", [429, 503])
def test_it_waits_as_long_as_it_is_told(new_page, status):
    page, posts = new_page("phone", BETWEEN), []
    page.clock.install()
    page.excused.append(str(status))
    page.on("request", lambda request: request.url.endswith("/reports") and posts.append(request))
    refusal = {"status": status, "headers": {"Retry-After": "900"}, "json": {"detail": "too busy"}}
    page.route("**/v1/reports", lambda route: route.fulfill(**refusal), times=1)
    report(open_phone(page, VILLAGE), "Traffic jam")
    expect(page.locator("#sent")).to_contain_text("Too busy. Next try in 1")

    open_phone(page).evaluate("dispatchEvent(new Event('online'))")
    page.clock.fast_forward("08:00")
    expect(page.locator("#sent")).to_contain_text(re.compile("Next try in [1-7] min"))
    assert len(posts) == 1
    page.clock.fast_forward("08:00")
    expect(page.locator("#sent b")).to_have_text(re.compile("Counted|Received"))


def test_it_explains_a_refused_or_rough_location_and_a_refused_camera(new_page):
    page = open_phone(new_page("phone", permissions=[]))
    page.get_by_role("button", name="Use my location").click()
    expect(page.locator("#air-problem")).to_contain_text("Location is refused for this site")

    page = open_phone(new_page("phone", {"lat": -70, "lon": 0}))
    expect(page.locator("#air-problem")).to_contain_text("No map covers where you are")
    page.get_by_role("button", name="Take a photo").click()
    expect(page.locator("#photo-problem")).to_contain_text("The camera is refused")
    page.context.set_geolocation({"latitude": -70, "longitude": 0, "accuracy": 3000})
    report(open_phone(page), "Smoke")
    expect(page.locator("#report-problem")).to_contain_text("known only to 3.0 km")


def test_it_explains_plain_http_and_a_read_only_server(new_page, line):
    page = new_page("phone")
    page.goto(f"{line.url.replace('127.0.0.1', PLAIN_HOST)}/phone")
    expect(page.locator("#closed")).to_contain_text("came over plain HTTP")

    page = new_page("phone", BETWEEN)
    alter_answers(page, "/v1/regions", lambda deployment: deployment.update(read_only=True))
    expect(open_phone(page, VILLAGE).locator("#closed")).to_contain_text("read-only")
    expect(page.locator("#air .value")).to_be_visible()
    expect(page.get_by_role("button", name="Take a photo")).to_be_hidden()
