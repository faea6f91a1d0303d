"""The trust page, in Chromium."""

import re
from copy import deepcopy
from datetime import UTC, datetime, timedelta
from typing import get_args

import pytest
from playwright.sync_api import expect

from hazegrid.domain.status import FLAG_CAUSES
from hazegrid.domain.visits import VisitReason
from hazegrid.tools.catalogues import source_texts
from tests.browser.village import FORMULA, SCRIPT
from tests.support.browser import fits_across, serious_faults
from tests.support.processes import eventually

pytestmark = pytest.mark.browser

UNFOLD = "document.querySelectorAll('details').forEach((each) => (each.open = true))"
# The page refreshes when its tab comes back into view.
HURRY = "setInterval(() => document.dispatchEvent(new Event('visibilitychange')), 50)"
NOW = datetime.now(UTC)


def day(ago):
    return (NOW - timedelta(days=ago)).date().isoformat()


def merged(base, changes):
    both = (name for name, each in changes.items() if isinstance(each, dict) and base.get(name))
    return base | changes | {name: merged(base[name], changes[name]) for name in both}


@pytest.fixture(scope="module")
def sound(server):
    """The answers about a live city with a good record, and something in every section."""
    eventually(lambda: server.http.get("/v1/fuser?region=village").is_success)
    (station, *_) = eventually(
        lambda: server.http.get("/v1/stations?region=village").json()["stations"]
    )
    deployment = server.http.get("/v1/regions").json()
    (region,) = (each for each in deployment["regions"] if each["name"] == "village")
    week = {"readings": 2000, "error": 8, "interpolation_error": 9, "inside": 0.9}
    lead = {"first_lead": 13, "last_lead": 24, "forecasts": 4800, "inside": 0.88}
    trust = {
        "record": {
            "week": week,
            "days": {day(ago): week for ago in range(30)},
            "in_use_since": NOW.isoformat(),
            "out_of_bag_error": 0.144,
            "last_rebuild": {"time": NOW.isoformat(), "rows": 900, "refused": "it learned nothing"},
        },
        "week_context": {
            "first_day": day(6),
            "last_day": day(0),
            "days": 7,
            "readings": {
                "mean": 40,
                "tested_stations": 12,
                "by_references": True,
                "usual_stations": 12,
            },
        },
        "forecasts": {
            "first_day": day(20),
            "last_day": day(2),
            "leads": [lead | {"error": 15, "persistence_error": 20}],
            "episodes": [{"above": 75, "hits": 30, "misses": 70, "false_alarms": 3}],
        },
        "fuser": {
            "blanket": ["low_cost", "photos", "events"],
            "in_use": ["prior", "low_cost", "forest", "photos", "events"],
            "without_data": [],
            "changes": [{"time": NOW.isoformat(), "source": "weather", "entered": False}],
        },
        "photos": {"first_view": {"photos": 9, "correlation": 0.2, "error_factor": None}},
        "feeds": [
            {"name": "openaq", "newest": None, "succeeded": None, "failure": "key", "left_out": {}}
        ],
        "stations": 12,
        "stations_in_use": 12,
        "silent_stations": 0,
    }
    return {
        "live": True,
        "deployment": deployment,
        "region": region | {"timezone": "UTC", "latest": NOW.isoformat()},
        "trust": merged(server.http.get("/v1/trust?region=village").json(), trust),
        "stations": [station | {"flag": None, "visit": None, "visit_reasons": []}],
    }


@pytest.fixture
def answers(sound):
    """What `open_page` is told. A test may change it while the page is open."""
    return deepcopy(sound)


@pytest.fixture
def open_page(new_page, answers):
    def open_page(size, anchor="", messages=None, hurry=False):
        page = new_page(size)
        bodies = {
            "regions": lambda: (
                answers["deployment"] | {"live": answers["live"], "regions": [answers["region"]]}
            ),
            "trust": lambda: answers["trust"],
            "stations": lambda: {"stations": answers["stations"], "next": None},
        } | ({"messages": lambda: messages} if messages else {})
        for name, body in bodies.items():
            page.route(re.compile(rf"/v1/{name}(\?|$)"), lambda to, _, b=body: to.fulfill(json=b()))
        if hurry:
            page.add_init_script(HURRY)
        page.goto(f"/trust?region=village{anchor}")
        return page

    return open_page


def test_it_shows_a_real_record_and_only_the_sources_that_have_data(new_page, size):
    page = new_page(size)
    with page.expect_response("**/v1/trust?*") as answer:
        page.goto("/trust?region=town")
    trust = answer.value.json()
    week, fuser = trust["record"]["week"], trust["fuser"]
    expect(page.locator("h1")).to_have_text("Can I trust the map of Town?")
    expect(page.locator("#answer .period")).to_contain_text(f"{week['readings']:,} tests")
    error, inside, in_use = page.locator(".big").evaluate_all(
        "(all) => all.map((each) => parseFloat(each.innerText))"
    )
    assert error == pytest.approx(week["error"], abs=0.06)
    assert inside == pytest.approx(100 * week["inside"], abs=0.6)
    assert in_use == trust["stations_in_use"]
    expect(page.locator("#errors .rival circle")).to_have_count(len(trust["record"]["days"]))
    expect(page.locator(".sources.absent")).to_contain_text("reports")
    expect(page.locator(".sources.used li")).to_have_count(len(fuser["in_use"]))
    assert "Markov" not in page.locator("main").inner_text()

    page.get_by_text("How the sources are weighted").click()
    expect(page.locator(".node")).to_have_count(len(fuser["nodes"]) - len(fuser["without_data"]))
    expect(page.locator("#network")).not_to_contain_text("reports")
    assert fits_across(page)


@pytest.mark.usefixtures("sound")  # which waits for the first list of stations
def test_a_young_region_claims_nothing_and_names_stay_text(new_page):
    page = new_page("phone")
    page.goto("/trust?region=village")
    names = page.locator("#stations .link")
    expect(names.first).to_have_text("Old mill")
    # The two sound ones have nearly the same record, so either may rank first.
    assert sorted(names.all_inner_texts()[1:]) == sorted([SCRIPT, FORMULA])
    expect(page.locator(".counts li")).to_have_text(["In use 2", "Silent 1", "Need a visit 1"])
    expect(page.locator("#answer h2")).to_have_text("It is too early to say.")
    expect(page.locator(".sources.used li")).to_have_text(["Nearby stations"])
    expect(page.locator("#feeds")).to_be_hidden()
    for link in page.locator("header a").all():
        assert link.get_attribute("href").endswith("?region=village")

    expect(page.locator(".visit")).to_have_text(["It has never sent a reading."])
    page.get_by_role("button", name=FORMULA).click()
    expect(page.locator(".details .own path")).to_have_count(1)
    expect(page.get_by_role("button", name=FORMULA)).to_be_focused()
    assert fits_across(page)


def week(**changes):
    return {"trust": {"record": {"week": changes}}}


def context(**changes):
    return {"trust": {"week_context": changes}}


def forecasts(**changes):
    return {"trust": {"forecasts": changes}}


GOOD, ROUGH, POOR = "Mostly, yes.", "As a rough guide.", "Only with caution."
EARLY, NOT_NOW = "It is too early to say.", "Not right now."
WORSE = {"first_lead": 13, "last_lead": 24, "forecasts": 900, "error": 21, "inside": 0.9}
CASES = [
    ({}, GOOD, "off by 8.0 µg/m³ on average, while the air averaged 40 µg/m³ (“Good”)"),
    (week(error=12), ROUGH, "30% of the average reading"),
    (week(error=21), POOR, "off by 21.0"),
    (week(inside=0.8), ROUGH, "less certain than it says"),
    (week(inside=0.7), POOR, "held the real reading 70% of the time"),
    (week(readings=150), EARLY, "150 tests"),
    (context(readings={"mean": 35.2}), GOOD, "35.2 µg/m³ (“Good”)"),
    (context(readings={"by_references": False}), ROUGH, "all read too high or too low"),
    (context(readings={"tested_stations": 2}), ROUGH, "Very few stations"),
    (context(days=4), ROUGH, "less than a week"),
    (context(readings=None), EARLY, "off by 8.0 µg/m³ on average."),
    (context(first_day="2020-03-01", last_day="2020-03-07"), "tests are old", "7 March 2020"),
    ({"trust": {"stations_in_use": 5}}, POOR, "Most of the usual stations are missing"),
    ({"trust": {"stations_in_use": 0}}, NOT_NOW, "No station has a recent"),
    ({"region": {"latest": day(1) + "T00:00Z"}}, NOT_NOW, "no longer updated"),
    (forecasts(), GOOD, "Better than assuming no changeForecasts missed 70% of the rises above 75"),
    (forecasts(leads=[WORSE | {"persistence_error": 20}]), GOOD, "No better than assuming"),
    (forecasts(first_day=day(4)), GOOD, "ForecastsToo few tests"),
    (forecasts(last_day=day(9)), GOOD, "ForecastsNot tested lately"),
    (forecasts(leads=[], episodes=[]), GOOD, "ForecastsNot tested yet"),
    # For these the page must start again, as the server has.
    ({"live": False}, GOOD, "replay of past records"),
    ({"region": {"simulated": True}}, "No: this city is simulated.", "nothing about real air"),
    ({"region": {"retired": NOW.isoformat()}}, NOT_NOW, "no longer updated"),
]


def test_the_answer_follows_the_figures_while_the_page_is_open(open_page, answers, sound):
    page = open_page("phone", hurry=True)
    for changes, headline, words in CASES:
        answers.update(merged(sound, changes))
        expect(page.locator("#results")).to_contain_text(words)
        expect(page.locator("#answer h2")).to_contain_text(headline)
    answers.update(merged(sound, {"region": {"title": "Elsewhere"}}))
    expect(page.locator("h1")).to_contain_text("Elsewhere")


def test_a_flag_goes_when_its_station_comes_back(open_page, answers, sound):
    answers["stations"][0] |= {"flag": "silent", "visit": "-", "visit_reasons": ["silent"]}
    answers["trust"]["silent_stations"] = 1
    page = open_page("desktop", hurry=True)
    expect(page.locator("#stations .tag")).to_have_text("Silent")
    answers.update(sound)
    expect(page.locator("#stations")).not_to_contain_text("Silent")
    expect(page.locator(".visit")).to_have_count(0)


@pytest.mark.usefixtures("sound")
def test_a_server_that_hangs_is_reported_until_it_answers(new_page):
    page, held = new_page("phone"), []
    page.clock.install()
    page.goto("/trust?region=village")
    expect(page.locator("#stations .link")).to_have_count(3)
    page.route("**/v1/regions", lambda to: held.append(to))
    with page.expect_request("**/v1/regions"):
        page.clock.fast_forward(15_000)
    page.clock.fast_forward(10_000)
    expect(page.locator("#notices")).to_contain_text("These figures are not being updated")
    page.locator("#age").scroll_into_view_if_needed()
    expect(page.locator("#notices")).to_be_in_viewport()
    page.unroute_all(behavior="ignoreErrors")
    page.clock.fast_forward(15_000)
    expect(page.locator("#notices")).to_be_empty()


def test_the_answer_fits_the_first_screen_and_axe_finds_no_serious_fault(open_page, size):
    page = open_page(size)
    expect(page.locator("#stations .link")).to_have_count(1)
    for part in ("h1", "#answer", "#figures"):
        expect(page.locator(part)).to_be_in_viewport(ratio=1)

    assert serious_faults(page) == []
    page.evaluate(UNFOLD)
    page.locator("#stations .link").click()
    expect(page.locator(".details .chart")).to_be_visible()
    assert serious_faults(page) == []


def test_an_anchor_unfolds_its_section(open_page):
    page = open_page("phone", "#network")
    expect(page.locator(".blanket")).to_be_in_viewport()
    expect(page.locator("#model-record")).to_be_hidden()
    page.evaluate("location.hash = 'model'")
    expect(page.locator("#model [lang=en]")).to_be_in_viewport()
    expect(page.locator("#model")).to_contain_text("0.144")


UNTRANSLATED = """() => {
  const walker = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
  const found = [];
  while (walker.nextNode())
    if (!walker.currentNode.parentElement.closest("[lang=en]"))
      found.push(...(walker.currentNode.data.match(/[A-Za-z]{2,}/g) ?? []));
  return [...new Set(found)].sort();
}"""
OVERFLOWING = """() => [...document.querySelectorAll("svg text, .node, th")].filter((each) => {
  if (!each.closest("svg")) return each.scrollWidth > each.clientWidth + 1;
  const [own, room] = [each, each.closest("foreignObject, svg")].map((node) =>
    node.getBoundingClientRect());
  const isTall = each.matches(".node") && each.scrollHeight > each.clientHeight + 1;
  return isTall || own.left < room.left - 1 || own.right > room.right + 1;
}).map((each) => each.textContent)"""


@pytest.mark.parametrize(("language", "letter", "growth"), [("hi", "क", 1.2), ("zh", "霾", 0.7)])
def test_every_text_is_translated_and_fits(open_page, answers, language, letter, growth):
    def fake(text):  # about 40% wider than the English
        words = r"(\{\w+\})|[A-Za-z]+"
        return re.sub(words, lambda word: word[1] or letter * round(growth * len(word[0])), text)

    messages = {}
    for english in (each.id for each in source_texts() if each.id):
        if isinstance(english, str):
            messages[english] = fake(english)
        else:
            messages[english[0]] = dict.fromkeys(("one", "other"), fake(english[1]))
    stuck = {"flag": "stuck", "hours": 9, "cause": FLAG_CAUSES["stuck"]}
    answers["stations"][0] |= {
        **dict.fromkeys(("gain", "drift", "noise", "humidity_response", "works", "agreement"), 0.5),
        **{"name": "1", "flag": "stuck", "flagged_hours": [stuck]},
        **{"visit": "In English.", "visit_reasons": get_args(VisitReason)},
    }
    answers["region"]["title"] = letter * 4
    catalogue = {"language": language, "direction": "ltr", "languages": [], "model_made": True}
    page = open_page("phone", messages=catalogue | {"messages": messages})
    page.locator("#stations .link").click()
    page.evaluate(UNFOLD)
    expect(page.locator(".details .chart")).to_be_visible()
    expect(page.locator("#translation-note")).to_be_visible()
    level = "Good"  # comes from /v1/scales, which this test leaves in English
    assert {*page.evaluate(UNTRANSLATED)} <= {level, answers["stations"][0]["station_id"]}
    assert page.evaluate(OVERFLOWING) == []
    assert fits_across(page)


def test_a_large_network_is_ranked_and_can_be_searched(open_page, answers, size):
    stuck = {"flag": "stuck", "flagged_hours": [{"flag": "stuck", "hours": 9, "cause": "a cause"}]}
    special = {1: stuck | {"gain": 2.5, "drift": -0.2, "pm25": 115.2}, 2: {"status": "muted"}}
    (usual,) = answers["stations"]
    answers["stations"] = [
        usual | {"station_id": f"s{rank}", "name": "", "rank": rank} | special.get(rank, {})
        for rank in range(276, 0, -1)
    ]
    page = open_page(size)
    page.route("**/v1/stations/series?*", lambda to: to.fulfill(json={"hours": []}))
    names = page.locator("#stations .link")
    expect(names).to_have_text([f"s{rank}" for rank in range(1, 11)])
    expect(page.locator("#stations .tag")).to_have_text(["Stuck", "Muted"])
    names.first.click()
    for words in ("115.2 µg", "2.50 times", "20% a week", "9 hours were left out for a cause"):
        expect(page.locator(".details")).to_contain_text(words)
    assert fits_across(page)
    page.get_by_role("button", name="Show more").click()
    expect(names).to_have_count(60)
    page.get_by_label("Find a station").fill("S275")
    expect(names).to_have_text(["s275"])
