"""Erasing from the phone page, in Chromium."""

import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.browser.phone_page import VILLAGE, erase, open_phone, pick, report, token_of
from tests.browser.test_phone import photo
from tests.browser.village import BETWEEN
from tests.support.browser import UNREACHED

pytestmark = pytest.mark.browser

ERASED = "Erased, from the server and from this phone."
STORED = """async () => {
  const { outboxStore } = await import("./page/phone/outbox-store.js");
  return (await outboxStore.all()).length;
}"""
# What Safari does after a week.
CLEAR_STORAGE = """() => { localStorage.clear(); indexedDB.deleteDatabase("hazegrid"); }"""


def contribute(page):
    """Returns the token with which it did."""
    before = page.locator("#sent li.good").count()
    report(page, "Traffic jam")
    expect(page.locator("#sent li.good")).to_have_count(before + 1)
    return token_of(page)


def reports_of(server, token):
    answer = server.http.get("/v1/devices/me", headers={"Authorization": f"Bearer {token}"})
    return answer.json()["reports"]


def test_a_stalled_upload_is_cut_off_and_does_not_hold_the_erasure_up(new_page, server):
    page, stalled = open_phone(new_page("phone", server.camera)), []
    page.route("**/v1/photos", lambda route: stalled.append(route))
    with page.expect_request("**/v1/photos"):
        pick(page, "From the gallery", photo(4, datetime.now(UTC)))
    with page.expect_event("requestfailed", lambda request: request.url.endswith("/v1/photos")):
        expect(erase(page)).to_have_text(ERASED)
    assert page.evaluate(STORED) == 0
    contribute(open_phone(page))  # whatever waited would have gone before it
    assert len(stalled) == 1


def test_a_report_that_still_awaits_its_position_is_dropped(new_page):
    page = open_phone(new_page("phone", BETWEEN), VILLAGE)
    page.evaluate("""() => {
      const { geolocation } = navigator, locate = geolocation.getCurrentPosition.bind(geolocation);
      geolocation.getCurrentPosition = (...given) => (window.answer = () => locate(...given));
    }""")
    report(page, "Smoke")
    expect(erase(page)).to_contain_text("no record of sending anything")
    page.evaluate("answer()")
    expect(page.locator("#report-problem")).to_be_empty()
    assert (page.locator("#sent li").count(), page.evaluate(STORED)) == (0, 0)


def test_a_second_tab_sends_nothing_that_was_waiting(new_page, server):
    first, sent = open_phone(new_page("phone", BETWEEN), VILLAGE), []
    token, second = contribute(first), open_phone(first.context.new_page())
    second.route("**/v1/reports", lambda route: route.abort())
    report(second, "Smoke")
    expect(second.locator("#sent")).to_contain_text("Waiting for a connection")

    expect(erase(first)).to_have_text(ERASED)
    expect(second.locator("#erasure")).to_have_text(ERASED)
    expect(second.locator("#sent li")).to_have_count(0)
    first.context.on("request", lambda r: r.url.endswith("/reports") and sent.append(r))
    second.unroute("**/v1/reports")
    second.evaluate("dispatchEvent(new Event('online'))")
    assert contribute(second) != token
    assert [request.post_data_json["type"] for request in sent] == ["jam"]
    assert (reports_of(server, token), second.evaluate(STORED)) == (0, 1)


def test_one_that_fails_offline_goes_on_after_a_reload_and_spares_what_came_later(
    new_page, server, line
):
    page = open_phone(new_page("phone", BETWEEN, service_workers="allow"), VILLAGE)
    token = contribute(page)
    page.evaluate("navigator.serviceWorker.ready")
    page.excused.append(UNREACHED)
    line.cut()
    expect(erase(page)).to_contain_text("Not yet erased from the server")
    report(page, "Haze")
    expect(page.locator("#sent li")).to_contain_text(["Waiting for a connection"])
    page.reload()
    expect(page.locator("#erasure")).to_contain_text("Not yet erased from the server")
    assert reports_of(server, token) == 1

    line.mend()
    page.evaluate("dispatchEvent(new Event('online'))")
    expect(page.locator("#erasure")).to_have_text(ERASED)
    expect(page.locator("#score")).to_contain_text("1 report")
    assert reports_of(server, token) == 0


def test_accepted_is_not_called_erased_until_it_is_done(new_page):
    page = open_phone(new_page("phone", BETWEEN), VILLAGE)
    contribute(page)
    page.excused.append("503")
    not_yet = {"status": 503, "headers": {"Retry-After": "1"}, "json": {"detail": "it is stored"}}
    page.route("**/v1/devices/me", lambda route: route.fulfill(**not_yet))
    expect(erase(page)).to_contain_text("Not yet erased from the server: it is stored")
    page.unroute("**/v1/devices/me")
    expect(page.locator("#erasure")).to_have_text(ERASED)


def test_an_unfinished_erasure_does_not_keep_a_later_one_from_the_server(new_page, server):
    page = open_phone(new_page("phone", BETWEEN), VILLAGE)
    first, not_yet = contribute(page), {"status": 503, "json": {"detail": "it is stored"}}
    page.excused.append("503")

    def hold_the_first(route):
        held = route.request.method == "DELETE" and first in route.request.headers["authorization"]
        route.fulfill(**not_yet) if held else route.fallback()

    page.route("**/v1/devices/me", hold_the_first)
    expect(erase(page)).to_contain_text("it is stored")
    second = contribute(page)
    with page.expect_response(lambda r: r.request.method == "DELETE" and r.status == 204):
        erase(page)
    assert reports_of(server, second) == 0
    expect(page.locator("#erasure")).to_contain_text("Not yet erased")


def test_what_was_sent_with_a_revoked_token_is_erased_too(new_page, server):
    page = open_phone(new_page("phone", BETWEEN), VILLAGE)
    page.excused.append("401")
    tokens = []
    for _ in range(2):  # the first is replaced by a later report; the second is still in use
        tokens.append(contribute(page))
        expect(page.locator("#score")).to_contain_text("1 report")
        revoked = re.sub(r"\..*", "." + "0" * 32, tokens[-1])  # as if signed by a former secret
        page.evaluate("token => localStorage['hazegrid.device'] = JSON.stringify({token})", revoked)
        page.context.clear_cookies()
    assert [reports_of(server, token) for token in {*tokens}] == [1, 1]
    expect(erase(page)).to_have_text(ERASED)
    assert [reports_of(server, token) for token in tokens] == [0, 0]


def test_the_cookie_outlasts_the_browsers_storage_and_goes_with_the_data(new_page, server):
    page = open_phone(new_page("phone", BETWEEN), VILLAGE)
    expect(page.locator("#privacy")).to_contain_text("You can erase it")
    assert page.context.cookies() == []  # for one who only looks
    token, (cookie,) = contribute(page), page.context.cookies()
    assert (cookie["httpOnly"], cookie["path"]) == (True, "/v1/devices/cookie")

    page.evaluate(CLEAR_STORAGE)
    assert contribute(open_phone(page)) == token
    page.evaluate(CLEAR_STORAGE)
    expect(erase(open_phone(page))).to_have_text(ERASED)
    assert (reports_of(server, token), page.context.cookies()) == (0, [])
    assert token not in page.evaluate("JSON.stringify(localStorage)")
