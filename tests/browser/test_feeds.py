"""The feeds on the trust page, in Chromium."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from hazegrid.domain.feeds import FeedStatus
from tests.support.browser import fits_across

pytestmark = pytest.mark.browser


def test_a_lagging_feed_shows_its_age_and_what_it_left_out(new_page, server):
    page = new_page("phone")
    page.goto("/trust?region=village")
    expect(page.locator("#figures")).to_contain_text("Unvalidated")
    expect(page.locator("#feeds")).to_be_hidden()

    lagging = FeedStatus(
        name="sensor-community",
        newest=datetime.now(UTC) - timedelta(hours=80),
        succeeded=None,
        failure="banned",
        left_out={"uncalibrated": 1200, "flagged": 2},
    )
    trust = server.http.get("/v1/trust?region=village").json()
    trust["feeds"] = [lagging.model_dump(mode="json")]
    page.route("**/v1/trust?*", lambda to: to.fulfill(json=trust))
    page.reload()
    expect(page.locator("#feeds td")).to_have_text(
        [lagging.name, "3 days ago", "Never; now failing: banned", "1200 uncalibrated, 2 flagged"]
    )
    assert fits_across(page)
