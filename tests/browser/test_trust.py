"""The trust page, in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.browser.village import FORMULA, SCRIPT
from tests.support.browser import fits_across
from tests.support.processes import eventually

pytestmark = pytest.mark.browser


def test_it_shows_the_record_and_the_network(new_page, server, size):
    page = new_page(size)
    with page.expect_response("**/v1/trust?*") as answer:
        page.goto("/trust?region=town")
    trust = answer.value.json()
    week, figures = trust["record"]["week"], page.locator("#figures")
    expect(figures).to_contain_text("ordinary kriging")
    error, inside, _ = page.locator(".big").evaluate_all(
        "(all) => all.map((p) => parseFloat(p.innerText))"
    )
    assert error == pytest.approx(week["error"], abs=0.06)
    assert inside == pytest.approx(100 * week["inside"], abs=0.6)
    expect(page.locator("#errors .rival circle")).to_have_count(len(trust["record"]["days"]))

    nodes, blanket = trust["fuser"]["nodes"], page.locator(".blanket").bounding_box()
    expect(page.locator(".arc")).to_have_count(sum(len(node["weights"]) for node in nodes))
    tops = [box.bounding_box()["y"] for box in page.locator(".node rect").all()]
    covered = {
        n["name"] for n, y in zip(nodes, tops, strict=True) if y < blanket["y"] + blanket["height"]
    }
    assert covered == {trust["fuser"]["target"], *trust["fuser"]["blanket"]}
    assert fits_across(page)


def test_a_young_region_claims_nothing_and_names_stay_text(new_page):
    page = new_page("phone")
    page.goto("/trust?region=village")
    names = page.locator("#stations .link")
    expect(names.first).to_have_text("Old mill")
    # The two sound ones have nearly the same record, so either may rank first.
    assert sorted(names.all_inner_texts()[1:]) == sorted([SCRIPT, FORMULA])
    expect(page.locator("#stations")).to_contain_text("1 flagged")
    expect(page.locator("#figures")).to_contain_text("Unvalidated")
    assert fits_across(page)

    expect(page.locator(".visit")).to_have_text(["It has never sent a reading."])
    page.get_by_role("button", name=FORMULA).click()
    expect(page.locator(".details .own path")).to_have_count(1)
    expect(page.get_by_role("button", name=FORMULA)).to_be_focused()
    assert fits_across(page)


def test_a_large_network_is_ranked_and_can_be_searched(new_page, server, size):
    (usual, *_) = eventually(
        lambda: server.http.get("/v1/stations?region=village").json()["stations"]
    )
    stuck = {"flag": "stuck", "flagged_hours": [{"flag": "stuck", "hours": 9, "cause": "a cause"}]}
    special = {1: stuck | {"gain": 2.5, "drift": -0.2}, 2: {"status": "muted"}}
    stations = [
        usual | {"station_id": f"s{rank}", "name": "", "rank": rank} | special.get(rank, {})
        for rank in range(276, 0, -1)
    ]
    page = new_page(size)
    page.route("**/v1/stations?*", lambda to: to.fulfill(json={"stations": stations, "next": None}))
    page.route("**/v1/stations/series?*", lambda to: to.fulfill(json={"hours": []}))
    page.goto("/trust?region=village")
    names = page.locator("#stations .link")
    expect(names).to_have_text([f"s{rank}" for rank in range(1, 11)])
    expect(page.locator("#stations .tag")).to_have_text(["Stuck", "Muted"])
    names.first.click()
    for words in ("2.50 times", "20% a week", "9 hours left out for a cause"):
        expect(page.locator(".details")).to_contain_text(words)
    assert fits_across(page)
    page.get_by_role("button", name="Show more").click()
    expect(names).to_have_count(60)
    page.get_by_label("Find a station").fill("S275")
    expect(names).to_have_text(["s275"])
