"""What the tests of the phone page do and check."""

import json
from pathlib import Path

from playwright.sync_api import expect

PUSH_STUB = (Path(__file__).parents[1] / "support" / "push_stub.js").read_text()
# With a position there, a page that opened on another city would load again in mid-test.
VILLAGE = "?region=village"


def open_phone(page, query=""):
    page.goto(f"/phone{query}")
    expect(page.locator("#locate")).to_be_enabled()
    return page


def pick(page, button, data=None, path=None):
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name=button).click()
    chooser.value.set_files(path or {"name": "a.jpg", "mimeType": "image/jpeg", "buffer": data})


def report(page, name):
    page.get_by_role("radio", name=name).check()
    page.get_by_role("button", name="Send the report").click()


def erase(page):
    page.get_by_role("button", name="Erase my data").click()
    page.get_by_role("button", name="Erase it").click()
    return page.locator("#erasure")


def token_of(page):
    return page.evaluate("JSON.parse(localStorage['hazegrid.device']).token")


def stub_push(page, offers):
    """Each subscription that the page makes is the next of `offers`."""
    page.context.add_init_script(f"({PUSH_STUB})({json.dumps(offers)})")
