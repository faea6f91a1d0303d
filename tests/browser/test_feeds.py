"""The feeds on the trust page, in Chromium."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from hazegrid.domain.feeds import FeedStatus
from tests.support.browser import fits_across

pytestmark = pytest.mark.browser


def test_a_lagging_feed_shows_its_age_and_what_it_left_out(new_page, server):
    page = new_page("phone")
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
    page.goto("/trust?region=village#feeds")
    expect(page.locator("#feeds h3")).to_be_in_viewport()
    expect(page.locator("#feeds dd")).to_have_text(
        ["3 days ago", "Never", "banned", "uncalibrated: 1,200flagged: 2"]
    )
    assert fits_across(page)
