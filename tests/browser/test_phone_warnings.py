"""Subscribing to warnings from the phone page. The browser's own push service is never used."""

import json
from urllib.parse import urlencode

import pytest
from PIL import Image
from playwright.sync_api import expect

from hazegrid.pipeline.api.pages import WEB
from tests.browser.phone_page import VILLAGE, erase, open_phone, stub_push, token_of
from tests.browser.village import BETWEEN, MIDDLE, REGION, WEST
from tests.support.browser import PLAIN_HOST, alter_answers, fits_across, serious_faults
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

IN_BROWSER = "JSON.parse(localStorage['stub.push']).current?.json ?? null"
SHOWN = """async () => {
  const shown = await (await navigator.serviceWorker.ready).getNotifications();
  return shown.map(({ title, body, tag, renotify, lang, data }) =>
    ({ title, body, tag, renotify, lang, url: data.url }));
}"""


@pytest.fixture
def resident(new_page, server):
    """Makes the page of someone who allows notifications. Their subscription ends with the test."""
    pages = []

    def resident(place=BETWEEN):
        pages.append(page := new_page("phone", place, service_workers="allow"))
        page.context.grant_permissions(["notifications"])
        page.offers = [server.push.subscription() for _ in range(4)]
        stub_push(page, page.offers)
        return page

    yield resident
    for page in pages:
        if page.evaluate("'hazegrid.device' in localStorage"):
            server.http.delete("/v1/subscription", headers=bearer(token_of(page)))


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def on_server(server, token):
    answer = server.http.get("/v1/subscription", headers=bearer(token))
    return None if answer.status_code == 404 else answer.raise_for_status().json()


def is_put(message):
    request = getattr(message, "request", message)
    return request.method == "PUT" and request.url.endswith("/v1/subscription")


def press(page, button="Warn me"):
    """Returns what the page sent."""
    with page.expect_request(is_put) as sent:
        page.get_by_role("button", name=button).click()
    expect(page.locator("#warn-news")).to_have_text("Saved.")
    return sent.value.post_data_json


def test_a_subscription_is_shown_changed_moved_and_ended(resident, server):
    page = open_phone(resident(), VILLAGE)
    page.get_by_label("When the air reaches").select_option(
        label="Heavily polluted (over 150 µg/m³)"
    )
    sent, token = press(page), token_of(page)
    cell = REGION.cells.at(**BETWEEN)
    assert (sent["lat"], sent["lon"]) == pytest.approx(REGION.cells.centre(cell), abs=1e-6)
    wanted = {"region": "village", "cell": cell, "above": 150, "quiet": None, "language": "en"}
    assert on_server(server, token).items() >= wanted.items()

    open_phone(page, f"?region=village&{urlencode(MIDDLE)}")
    expect(page.locator("#warn-state")).to_contain_text("saved place in Village goes over 150")
    expect(page.get_by_label("When the air reaches")).to_have_value("5")
    page.get_by_label("Set quiet hours").check()
    page.get_by_label("Quiet from").fill("07:00")
    page.get_by_role("button", name="Save changes").click()
    expect(page.locator("#warn-news")).to_contain_text("must start and end at different times")
    page.get_by_label("Quiet from").fill("21:30")
    press(page, "Save changes")
    wanted["quiet"] = {"start": "21:30", "end": "07:00"}
    assert on_server(server, token).items() >= wanted.items()
    expect(page.locator("#warn-state")).to_contain_text("Quiet hours are from 21:30 to 07:00.")
    assert fits_across(page)
    assert serious_faults(page) == []

    press(page, "Move warnings to the place shown")
    assert on_server(server, token)["cell"] == REGION.cells.at(**MIDDLE)
    expect(page.locator("#warn-state")).to_contain_text("at this place goes over 150")
    page.get_by_role("button", name="Stop warnings").click()
    expect(page.locator("#warn-news")).to_have_text("You will get no more warnings.")
    assert (on_server(server, token), page.evaluate(IN_BROWSER)) == (None, None)


def test_a_citys_own_scale_gives_the_levels_and_the_forecasts_advice(new_page):
    def level(name, top):
        advice = dict.fromkeys(("everyone", "sensitive"), f"Advice for {name} air.")
        return {"name": name, "up_to": top, "highest": top, "colour": "#8fd0e0", "advice": advice}

    def use_it(deployment):
        for region in deployment["regions"]:
            region["scale"] = "custom-1"

    own = {"name": "custom-1", "title": "Ours", "sensitive_groups": "Children"}
    own["levels"] = [level("clean", 1), level("dirty", None)]
    page = new_page("phone", BETWEEN)
    alter_answers(page, "/v1/regions", use_it)
    alter_answers(page, "/v1/scales", lambda answer: answer["scales"].append(own))
    open_phone(page, VILLAGE)
    expect(page.locator("#warn-form option:checked")).to_have_text("dirty (over 1 µg/m³)")
    expect(page.locator(".days")).to_contain_text("Even in the best hours: Advice for dirty air.")


def test_it_is_renewed_until_an_erasure_ends_it(resident, server):
    page = open_phone(resident(), VILLAGE)
    page.excused.append("404")
    first, token = press(page), token_of(page)

    def renewed():
        with page.expect_response(is_put) as answer:
            page.reload()
        assert answer.value.ok
        return answer.value.request.post_data_json

    # The browser replaces its subscription.
    page.evaluate("""localStorage["stub.push"] = '{"made": 1, "current": null}'""")
    assert renewed() == first | {"push": page.offers[1]}
    # The server drops it, as it does when the push service says that it has ended.
    server.http.delete("/v1/subscription", headers=bearer(token)).raise_for_status()
    assert renewed() == first | {"push": page.offers[2]}

    expect(page.locator("#privacy")).to_contain_text("until you stop them")
    expect(erase(page)).to_contain_text("Erased, from the server")
    expect(page.locator("#warn-stop")).to_be_hidden()
    assert (on_server(server, token), page.evaluate(IN_BROWSER)) == (None, None)
    assert page.offers[2]["endpoint"] not in page.evaluate("JSON.stringify(localStorage)")


def test_the_worker_renews_it_with_the_page_closed(resident):
    page = open_phone(resident(), VILLAGE)
    first, (worker,) = press(page), page.context.service_workers
    sent = worker.evaluate(
        """(newSubscription) => new Promise((resolve) => {
          const send = fetch;
          fetch = (url, options) => send(url, options).then((answer) => {
            if (options?.method === "PUT") resolve([answer.status, JSON.parse(options.body)]);
            return answer;
          });
          const event = new Event("pushsubscriptionchange");
          dispatchEvent(Object.assign(event, { newSubscription, waitUntil() {} }));
        })""",
        page.offers[1],
    )
    place = {name: pytest.approx(first[name], abs=1e-6) for name in ("lat", "lon")}
    assert sent == [200, first | place | {"push": page.offers[1]}]


def deliver(page, payload):
    """Hands a push to the page's service worker, as the browser would."""
    page.evaluate("navigator.serviceWorker.ready")
    session, found = page.context.new_cdp_session(page), []
    session.on(
        "ServiceWorker.workerRegistrationUpdated", lambda e: found.extend(e["registrations"])
    )
    session.send("ServiceWorker.enable")
    eventually(lambda: page.evaluate("true") and found)  # events arrive only during a call
    target = {"origin": page.evaluate("origin"), "registrationId": found[0]["registrationId"]}
    session.send("ServiceWorker.deliverPushMessage", target | {"data": json.dumps(payload)})
    return eventually(
        lambda: (
            payload["body"] in [each["body"] for each in page.evaluate(SHOWN)]
            and page.evaluate(SHOWN)
        )
    )


def test_a_crossing_is_pushed_and_shown_once_and_a_click_opens_its_place(resident, server, line):
    page = open_phone(resident(), f"{VILLAGE}&{urlencode(WEST)}")
    page.get_by_label("When the air reaches").select_option("4")
    press(page)
    server.post_reading(141)
    try:
        (payload, *_) = eventually(lambda: server.push.received(page.offers[0]))
    finally:
        server.post_reading(41)
    assert "Village" in payload["title"] + payload["body"]

    url = f"{line.url}/phone?region=village&place=saved"
    shown = {"title": payload["title"], "tag": payload["id"], "lang": "en", "url": url}
    deliver(page, payload)
    repeat = {"body": "Again"}
    assert deliver(page, payload | repeat) == [shown | repeat | {"renotify": False}]

    # Only a real click may open a window, so the request to open one is recorded.
    opened = page.context.service_workers[0].evaluate("""async () => {
      const [notification] = await registration.getNotifications();
      return new Promise((resolve) => {
        clients.openWindow = resolve;
        const event = new Event("notificationclick");
        dispatchEvent(Object.assign(event, { notification, waitUntil() {} }));
      });
    }""")
    assert opened == url
    eventually(lambda: page.evaluate(SHOWN) == [])
    page.goto(opened)
    expect(page.locator("#air-title")).to_have_text("Chosen place")
    expect(page.locator("#warn-state")).to_contain_text("at this place goes over 115")


def test_a_refused_permission_and_a_failing_push_service_are_explained(new_page):
    page = new_page("phone", BETWEEN, service_workers="allow")
    stub_push(page, [])
    button = open_phone(page, VILLAGE).get_by_role("button", name="Warn me")
    button.click()
    expect(page.locator("#warn-news")).to_contain_text("Notifications are not allowed")
    assert serious_faults(page) == []
    page.context.grant_permissions(["notifications"])
    button.click()
    expect(page.locator("#warn-news")).to_contain_text("could not set up notifications")
    assert not page.evaluate("'hazegrid.device' in localStorage")


def test_a_browser_that_cannot_get_warnings_is_told_why(new_page, line):
    page = new_page("phone")
    page.goto(f"{line.url.replace('127.0.0.1', PLAIN_HOST)}/phone")
    expect(page.locator("#warn-news")).to_contain_text("https:// address")
    page.add_init_script("delete window.PushManager")
    expect(open_phone(page).locator("#warn-news")).to_contain_text("This browser cannot show")
    page.add_init_script("navigator.standalone = false")  # as in Safari on an iPhone
    expect(open_phone(page).locator("#warn-news")).to_contain_text("Add to Home Screen")
    expect(page.locator("#warn-form")).to_be_hidden()


def test_the_page_can_be_installed_on_a_home_screen(server):
    """iOS allows pushes only to a standalone app, and takes its icon only from a PNG."""
    manifest = server.http.get("/page/manifest.json").json()
    assert manifest["display"] == "standalone"
    icons = [each for each in manifest["icons"] if each["type"] == "image/png"]
    assert [each["sizes"] for each in icons] == ["192x192", "512x512"]
    for icon in icons:
        assert server.http.get(f"/page/{icon['src']}").headers["Content-Type"] == "image/png"
        with Image.open(WEB / icon["src"]) as image:
            assert f"{image.width}x{image.height}" == icon["sizes"]
    assert f'"apple-touch-icon" href="page/{icons[0]["src"]}"' in server.http.get("/phone").text
