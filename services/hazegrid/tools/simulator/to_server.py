"""Sends the simulator's messages to a server over HTTP, as an operator and as phones would."""

import ssl
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import httpx

from hazegrid.domain.errors import UserError
from hazegrid.http.client import request_with_retries, retry_after
from hazegrid.tools.simulator.live import Timer
from hazegrid.tools.simulator.phones import LazyPhoto

TIMEOUT_SECONDS = 30
DEFAULT_RETRY_SECONDS = 5
MAX_DETAIL_LENGTH = 300
START_A_SERVER = "write it with `hazegrid simulate city --out DIR --until-now`, and serve DIR"


class ServerDestination:
    """A `Destination` that posts to a server, and retries for as long as the server is busy.

    `token` is the operator's, and `log` is told of each wait. `refused` counts the refused records
    by refusal code. Any other failed request raises `UserError`.
    """

    def __init__(self, url: str, token: str, timer: Timer, log: Callable[[str], None]) -> None:
        self._url, self._token, self._log = url, token, log
        self._device_tokens: dict[str, str] = {}
        self.refused: Counter[str] = Counter()
        client = httpx.Client(
            base_url=_api_url(url),
            timeout=TIMEOUT_SECONDS,
            headers={"Connection": "close"},  # a server would drop it during a quiet night
            verify=ssl.create_default_context(),  # trust the system's certificates
            trust_env=False,
        )
        self._request = partial(request_with_retries, client, delay=self._delay, sleep=timer.wait)

    def send_batch(self, body: bytes) -> None:
        status, reply = self._post("batches", self._token, expected=(401, 404), content=body)
        if status == 401:
            raise UserError(f"{self._url} does not take HAZEGRID_TOKEN for its operator's token")
        if status == 404:
            raise UserError(f"{self._url} does not serve the simulated city live: {START_A_SERVER}")
        self.refused.update(refusal["code"] for refusal in reply.get("refusals", []))

    def send_report(self, report: dict[str, Any]) -> None:
        fields = {name: report[name] for name in ("type", "lat", "lon", "time")}
        self._post_as_phone(report["device_id"], "reports", json=fields)

    def send_photo(self, shot: LazyPhoto) -> None:
        fields = {"time": shot.time.isoformat(), "lat": shot.photo.lat, "lon": shot.photo.lon}
        files = {"photo": ("sky.jpg", shot.read())}
        self._post_as_phone(shot.photo.device_id, "photos", data=fields, files=files)

    def _post_as_phone(self, device: str, route: str, **body: Any) -> None:
        if device not in self._device_tokens:
            self._device_tokens[device] = self._post("devices", None)[1]["token"]
        status, reply = self._post(route, self._device_tokens[device], expected=(403,), **body)
        code = "blocked" if status == 403 else reply.get("code", "pending")
        if code not in ("counted", "duplicate", "pending"):
            self.refused[code] += 1

    def _post(
        self, route: str, token: str | None, expected: tuple[int, ...] = (), **body: Any
    ) -> tuple[int, dict[str, Any]]:
        """Returns the status and JSON of a success, or of a failure whose status is `expected`."""
        headers = {} if "files" in body else {"Content-Type": "application/json"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        try:
            response = self._request("POST", route, headers=headers, **body)
        except (httpx.HTTPError, UnicodeError) as error:
            raise UserError(f"cannot reach {self._url}: {error}") from None
        status, reply = response.status_code, _json_object(response)
        if status in expected or (response.is_success and reply is not None):
            return status, reply or {}
        raise UserError(f"{self._url} answered {status} to /v1/{route}: {_detail(response)}")

    def _delay(self, response: httpx.Response) -> int | None:
        if response.status_code not in (429, 503):
            return None
        seconds = DEFAULT_RETRY_SECONDS if (asked := retry_after(response)) is None else asked or 1
        self._log(f"Waiting {seconds:,} s, as the server asks: {_detail(response)}")
        return seconds


def _api_url(url: str) -> httpx.URL:
    """Returns the base of the server's routes, without any user name, query or fragment."""
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError
        path = f"{parts.path.rstrip('/')}/v1/"
        return httpx.URL(scheme=parts.scheme, host=parts.hostname, port=parts.port, path=path)
    except (ValueError, httpx.InvalidURL):
        raise UserError(f"{url} is not an address such as http://127.0.0.1:8000") from None


def _json_object(response: httpx.Response) -> dict[str, Any] | None:
    try:
        return reply if isinstance(reply := response.json(), dict) else None
    except ValueError:
        return None


def _detail(response: httpx.Response) -> str:
    detail = (_json_object(response) or {}).get("detail", "its answer is not Hazegrid's")
    return str(detail)[:MAX_DETAIL_LENGTH]
