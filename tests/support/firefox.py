"""A packaged Firefox, driven through WebDriver."""

import json
import shutil
from contextlib import contextmanager, suppress

import pytest
from axe_playwright_python.sync_playwright import Axe
from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException, WebDriverException

from tests.support.browser import serious_among
from tests.support.processes import eventually

ALLOW = 1
PREFERENCES = {
    # No test leaves this machine.
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "dom.push.connection.enabled": False,
    "permissions.default.desktop-notification": ALLOW,
    "permissions.default.geo": ALLOW,
    "geo.provider.testing": True,
}


class Firefox(webdriver.Firefox):
    def find(self, selector):
        """Waits for an element that is displayed and enabled."""

        def usable():
            with suppress(WebDriverException):
                found = self.find_element("css selector", selector)
                return found.is_displayed() and found.is_enabled() and found

        return eventually(usable)

    def click(self, selector):
        """Tries again if the page redraws the element, or loads again, in the meantime."""

        def clicked():
            with suppress(StaleElementReferenceException):
                self.find(selector).click()
                return True

        eventually(clicked)

    def text_of(self, selector):
        """It is empty while the page is loading again, when WebDriver fails or gives null."""
        script = "return document.querySelector(arguments[0])?.innerText"
        with suppress(WebDriverException):
            return self.execute_script(script, selector) or ""
        return ""

    def expect(self, selector, text):
        try:
            eventually(lambda: text in self.text_of(selector))
        except AssertionError:
            pytest.fail(f"{selector} never had {text!r}; it has {self.text_of(selector)!r}")

    def serious_faults(self):
        self.execute_script(Axe().axe_script)
        return serious_among(self.execute_script("return axe.run()")["violations"])


@contextmanager
def firefox(place, languages="en-GB"):
    """The visitor is at `place`, and allows location and notifications."""
    binary, driver = (
        shutil.which("firefox-esr") or shutil.which("firefox"),
        shutil.which("geckodriver"),
    )
    if not (binary and driver):
        pytest.skip("Firefox or geckodriver is not on the PATH")
    position = {"location": {"lat": place["lat"], "lng": place["lon"]}, "accuracy": 20}
    own = {
        "geo.provider.network.url": f"data:application/json,{json.dumps(position)}",
        "intl.accept_languages": languages,
    }
    options = webdriver.FirefoxOptions()
    options.binary_location = binary
    options.add_argument("--headless")
    for name, value in (PREFERENCES | own).items():
        options.set_preference(name, value)
    # With the driver's path given, Selenium downloads nothing.
    with Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.set_window_size(1280, 900)
        yield browser
