"""Every page in each built-in language."""

import re

import pytest
from playwright.sync_api import expect

from hazegrid.i18n.catalogue import PLACEHOLDER, built_in
from tests.support.browser import fits_across, serious_faults
from tests.support.cities import BETWEEN

pytestmark = pytest.mark.browser

PLACE = f"region=beijing&lat={BETWEEN['lat']}&lon={BETWEEN['lon']}"
# Each page, and what it shows last.
PAGES = {
    f"/?{PLACE}": "#chart svg",
    "/?region=beijing&from=2025-02-27&to=2025-03-01": ".ranking",
    f"/phone?{PLACE}": "#air-chart svg",
    "/trust?region=beijing": "#station-list *",
    "/widget?region=beijing": ".value",
}
ALL_TEXTS = """() => [
  document.title,
  document.body.innerText,
  ...[...document.querySelectorAll("[aria-label]")].map((each) => each.ariaLabel),
].join("\\n")"""


def english_left(text, language):
    """The phrases of the English source that a page shows although their translations lack them."""
    translated = str([*built_in(language).values()])
    phrases = {part.strip() for key in built_in(language) for part in PLACEHOLDER.split(key)[::2]}
    wordy = (each for each in phrases if len(re.findall("[A-Za-z]{2,}", each)) >= 2)
    return sorted(each for each in wordy if each in text and each not in translated)


@pytest.mark.parametrize(
    ("locale", "level"),
    [
        ("zh-CN", "重度污染"),
        ("hi-IN", "भारी प्रदूषण"),
        ("es-MX", "Contaminación fuerte"),
        ("pl", "Silne"),
    ],
)
def test_the_browsers_language_is_used_throughout_and_marked(cities, open_site, locale, level):
    language = locale[:2]
    page = open_site(cities, "phone", "about:blank", locale=locale)
    for path, last in PAGES.items():
        page.goto(path)
        expect(page.locator(last).first).to_be_attached()
        expect(page.locator("html")).to_have_attribute("lang", language)
        expect(page.locator("#translation-note")).to_be_visible()
        assert english_left(text := page.evaluate(ALL_TEXTS), language) == [], path
        assert not re.search(r"[{}]|undefined|NaN|\[object", text), path
        assert fits_across(page), path
        if last in ("#chart svg", "#air-chart svg", ".value"):
            expect(page.locator("body")).to_contain_text(level)


def test_a_choice_of_language_keeps_the_view_and_is_remembered(cities, open_site):
    page = open_site(cities, "desktop", f"/?{PLACE}")
    expect(page.locator("#chart svg")).to_be_visible()
    expect(page.locator("#translation-note")).to_be_hidden()
    page.get_by_label("Language").select_option("pl")
    expect(page.locator("#facts")).to_contain_text(re.compile(r"39,87\d° N"))
    expect(page.locator("#hour")).to_contain_text("niedz.")
    assert serious_faults(page) == []
    page.locator("nav a").last.click()
    expect(page.locator("nav a").first).to_have_text("Mapa")
    counted = """async () => {
      const { span, DAY } = await import("/page/common/format.js");
      return [2, 5, 22].map((days) => span(days * DAY));
    }"""
    assert page.evaluate(counted) == ["2 dni", "5 dni", "22 dni"]
