"""The phone page in another language, by a catalogue that marks and lengthens every text."""

import html
import re
from typing import get_args

import pytest
from playwright.sync_api import expect

from hazegrid.domain.errors import RefusalCode
from hazegrid.pipeline.api.pages import WEB
from hazegrid.pipeline.ingest.http.phones import PRIVACY
from tests.browser.phone_page import open_phone, stub_push
from tests.support.browser import UNREACHED, alter_answers, fits_across, serious_faults

pytestmark = pytest.mark.browser

# These are for operators' batches, or would need a faulty page.
NOT_FROM_THE_PAGE = {"malformed", "invalid", "unknown", "value-dropped", "withdrawn"}
DESCRIBE = """async (outcomes) => {
  const { describeOutcome } = await import("./page/phone/outcomes.js");
  return outcomes.map((outcome) => describeOutcome(outcome, [])[2]);
}"""
# The scales are translated by the server, and the header has only names.
OWN_TEXT = """() => {
  const copy = document.body.cloneNode(true);
  const theirs = "header, noscript, #scale, .level, .advice, .days .tag, .chart svg, #sent .quiet";
  copy.querySelectorAll(theirs).forEach((each) => each.remove());
  return copy.textContent;
}"""


def marked(text):
    return f"«{text}{' żó' * (len(text) // 8)}»"


def translate(answer):
    """Takes the texts from the source, so any that skips the catalogue stays unmarked."""
    scripts = "".join(path.read_text() for path in WEB.glob("[cp]*/*.js"))
    markup = re.findall(r">([^<>]+)<", (WEB / "phone.html").read_text())
    texts = [
        *re.findall(r'\bt\(\s*"([^"]+)"', scripts),
        *(html.unescape(t).strip() for t in markup),
    ]
    messages = {text: marked(text) for text in texts if text}
    for one, other in re.findall(r'\btn\(\s*"([^"]+)",\s*"([^"]+)"', scripts):
        messages[one] = dict.fromkeys(("one", "few", "many", "other"), marked(other))
    answer.update(language="pl", model_made=True, messages=messages)


def unmarked_words(text):
    while (shorter := re.sub("«[^«»]*»", " ", text)) != text:
        text = shorter
    return re.findall(r"[A-Za-z]{3,}", text)


def test_every_text_is_translated_and_fits_and_the_page_opens_so_offline(new_page, server, line):
    page = new_page("phone", server.camera, service_workers="allow")
    page.context.grant_permissions(["notifications"])
    stub_push(page, [server.push.subscription()])
    alter_answers(page, "/v1/messages", translate)
    open_phone(page, "?region=town")
    page.locator("#gallery-file").set_input_files(
        {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": b"not a photo"}
    )
    expect(page.locator("#sent")).to_contain_text("«The file is not a photo")
    page.locator("[name=quiet]").check()
    page.locator("#warn-save").click()
    expect(page.locator("#warn-news")).to_contain_text("«Saved.»")
    expect(page.locator("#air .verdict")).to_be_visible()
    expect(page.locator("#translation-note")).to_be_visible()
    assert unmarked_words(page.evaluate(OWN_TEXT)) == []
    assert fits_across(page)
    assert serious_faults(page) == []
    page.locator("#warn-stop").click()
    expect(page.locator("#warn-stop")).to_be_hidden()

    page.excused.append(UNREACHED)
    page.context.unroute_all(behavior="wait")
    line.cut()
    page.reload()
    expect(page.locator("#air .tag")).to_contain_text("«Last known")
    expect(page.locator("#air-problem")).to_contain_text("«the server cannot be reached")
    expect(page.locator("html")).to_have_attribute("lang", "pl")
    assert unmarked_words(page.evaluate(OWN_TEXT)) == []


def test_outcomes_are_worded_by_their_code_and_keep_their_limits(new_page):
    page = new_page("phone")
    alter_answers(page, "/v1/messages", translate)
    codes = {*get_args(RefusalCode), "used", "counted", "duplicate", "pending"} - NOT_FROM_THE_PAGE
    outcomes = [{"code": code, "reason": "in English"} for code in ["new-code", *codes]]
    unknown, *known = open_phone(page).evaluate(DESCRIBE, outcomes)
    assert unknown.startswith("«The server refused it")
    assert unknown not in known
    assert unmarked_words(" ".join(known)) == []

    limits = {
        "no-photo-model": ("on several days within 1.5 km of a station", "within 1,5 km"),
        "too-old": ("It is over 48 hours old.", "48 hours"),
        "too-large": ("9000 × 9000 pixels, and the limit for PNG is 52 megapixels", "52 mega"),
    }
    outcomes = [{"code": code, "reason": reason} for code, (reason, _) in limits.items()]
    for text, (_, limit) in zip(page.evaluate(DESCRIBE, outcomes), limits.values(), strict=True):
        assert limit in text


def test_the_page_gives_the_same_privacy_notice_as_the_api():
    assert PRIVACY in (WEB / "phone.html").read_text()
