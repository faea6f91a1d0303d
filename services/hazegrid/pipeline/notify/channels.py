"""Sends a text to one of the operator's addresses, through Apprise, and keeps the address secret.

Apprise and its HTTP libraries log URLs and servers' replies, so none of their logs are passed on.
"""

import logging
import re
import threading
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from apprise import Apprise, AppriseAsset, NotifyBase, NotifyFormat, NotifyType
from apprise.plugins.custom_json import NotifyJSON
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.email import NotifyEmail
from pydantic import SecretStr

from hazegrid.domain.errors import UserError
from hazegrid.messages.public import Alert
from hazegrid.pipeline.notify.wording import Text
from hazegrid.runtime.addresses import EVERY_CITY, Route
from hazegrid.runtime.settings import Settings

SILENCED = ("urllib3", "requests", "requests_oauthlib", "oauthlib", "slixmpp", "paho")
HTTP_STATUS = re.compile(r"\berror=([3-5][0-9][0-9])\b")
ID_HEADER = "X-Hazegrid-Notice"
# With no image, a reader's app fetches nothing from Apprise's site.
ASSET = AppriseAsset(
    app_id="Hazegrid",
    app_desc="Hazegrid",
    image_url_mask="",
    image_url_logo="",
    image_path_mask="",
    http_redirects=False,  # a redirect turns the POST into a GET, which would count as accepted
)


class NotSent(Exception):
    """An address did not accept a notice. The message says why, and holds no part of the URL."""

    @property
    def is_about_content(self) -> bool:
        """Whether the address refused this notice, and might accept another."""
        return str(self).endswith(("status 400", "status 413", "status 422"))


class CauseFinder(logging.Filter):
    """Reads from Apprise's warnings why a thread's last notice failed, and drops every record."""

    found = threading.local()

    def filter(self, record: logging.LogRecord) -> bool:
        if status := HTTP_STATUS.search(text := record.getMessage()):
            self.found.cause = f"it answered with the status {status[1]}"
        elif "connection error" in text.lower():
            self.found.cause = "it could not be reached, did not answer, or refused the login"
        return False


CAUSE_FINDER = CauseFinder()


@dataclass(frozen=True)
class Channel:
    """One address, under the name by which logs, metrics and the outbox know it."""

    name: str
    url: SecretStr
    routes: tuple[Route, ...]

    def covers(self, region: str) -> bool:
        return any(route.city in (region, EVERY_CITY) for route in self.routes)

    def wants(self, alert: Alert) -> bool:
        subject = "faults" if alert.station_id else "air"
        return any((city, subject) in self.routes for city in (alert.region, EVERY_CITY))

    def send(self, notice_id: str, text: Text, warning: bool, fields: Mapping[str, Any]) -> None:
        """Blocks until the address has accepted a text. Raises `NotSent` if it does not.

        A JSON webhook also gets `fields`.
        """
        CauseFinder.found.cause = "it did not accept the notice"
        try:
            plugin = self.plugin()
            if isinstance(plugin, NotifyJSON):
                plugin.payload_extras |= {"id": notice_id, **fields}
            if isinstance(plugin, NotifyJSON | NotifyEmail):
                plugin.headers[ID_HEADER] = notice_id
            if isinstance(plugin, NotifyDiscord):
                plugin.parse = False  # or a station named @everyone would call everyone
            kind = NotifyType.WARNING if warning else NotifyType.INFO
            # Told that it has plain text, Apprise escapes it for HTML and Markdown.
            if plugin.notify(text.body, text.title, kind, body_format=NotifyFormat.TEXT):
                return
        except Exception as error:  # its message may quote the URL
            CauseFinder.found.cause = f"Apprise failed with {type(error).__name__}"
        raise NotSent(CauseFinder.found.cause)

    def plugin(self) -> NotifyBase:
        """Returns a new Apprise plugin, as one that is used again pauses for seconds first."""
        _silence_libraries()
        try:
            plugin = Apprise.instantiate(self.url.get_secret_value(), ASSET)
        except Exception:  # its message may quote the URL
            plugin = None
        if plugin is None:
            raise UserError(f"HAZEGRID_NOTIFY_URLS: Apprise cannot use the URL named {self.name}")
        return plugin


def channels_of(settings: Settings) -> list[Channel]:
    """Returns the operator's addresses. Raises `UserError` if the settings have a mistake."""
    urls, routes = settings.notify_urls, settings.notify_routes
    if unknown := routes.keys() - urls.keys():
        raise UserError(f"HAZEGRID_NOTIFY_ROUTES: no URL is named {', '.join(sorted(unknown))}")
    channels = [Channel(name, url, routes.get(name, (Route(),))) for name, url in urls.items()]
    for channel in channels:
        channel.plugin()
    return channels


def _silence_libraries() -> None:
    for name in SILENCED:
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    logging.getLogger("apprise").setLevel(logging.WARNING)
    logging.getLogger("apprise").addFilter(CAUSE_FINDER)
    warnings.filterwarnings("ignore", "Unverified HTTPS request")  # it names the host
