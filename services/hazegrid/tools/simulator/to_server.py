"""Sends to a server over HTTP: batches as its operator would, and the rest as phones would."""

import json
import secrets
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from typing import Any
from urllib.parse import urlsplit

from hazegrid.domain.errors import UserError
from hazegrid.tools.simulator.live import Timer
from hazegrid.tools.simulator.phones import Shot

PATIENCE_SECONDS = 30
USUAL_RETRY_SECONDS = 5
JSON = "application/json"
START_A_SERVER = "write it with `hazegrid simulate city --out DIR --until-now`, and serve DIR"


class ToServer:
    def __init__(self, url: str, token: str, timer: Timer, say: Callable[[str], None]) -> None:
        self._url, self._token, self._timer, self._say = url, token, timer, say
        self._devices: dict[str, str] = {}  # their tokens
        self.refused: Counter[str] = Counter()
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
            kind = HTTPSConnection if parts.scheme == "https" else HTTPConnection
            port = parts.port or kind.default_port
            self._connection = kind(parts.hostname, port, timeout=PATIENCE_SECONDS)
        except (ValueError, HTTPException):
            raise UserError(f"{url} is not an address such as http://127.0.0.1:8000") from None
        self._prefix = parts.path.rstrip("/")

    def send_batch(self, body: bytes) -> None:
        status, answer = self._post("batches", self._token, JSON, body, expected=(401, 404))
        if status == 401:
            raise UserError(f"{self._url} does not take HAZEGRID_TOKEN for its operator's token")
        if status == 404:
            raise UserError(f"{self._url} does not serve the simulated city live: {START_A_SERVER}")
        self.refused.update(refusal["code"] for refusal in answer.get("refusals", []))

    def send_report(self, report: dict[str, Any]) -> None:
        fields = {name: report[name] for name in ("type", "lat", "lon", "time")}
        self._as_phone(report["device_id"], "reports", JSON, json.dumps(fields).encode())

    def send_photo(self, shot: Shot) -> None:
        boundary = secrets.token_hex(16)
        head = f"--{boundary}\r\nContent-Disposition: form-data; name="
        fields = {"time": shot.time.isoformat(), "lat": shot.photo.lat, "lon": shot.photo.lon}
        form = "".join(f'{head}"{name}"\r\n\r\n{value}\r\n' for name, value in fields.items())
        form += f'{head}"photo"; filename="sky.jpg"\r\n\r\n'
        body = form.encode() + shot.read() + f"\r\n--{boundary}--\r\n".encode()
        kind = f"multipart/form-data; boundary={boundary}"
        self._as_phone(shot.photo.device_id, "photos", kind, body)

    def _as_phone(self, device: str, route: str, kind: str, body: bytes) -> None:
        if device not in self._devices:
            self._devices[device] = self._post("devices", None, JSON, b"")[1]["token"]
        status, answer = self._post(route, self._devices[device], kind, body, expected=(403,))
        code = "blocked" if status == 403 else answer.get("code", "pending")
        if code not in ("counted", "duplicate", "pending"):
            self.refused[code] += 1

    def _post(
        self, route: str, token: str | None, kind: str, body: bytes, expected: tuple[int, ...] = ()
    ) -> tuple[int, dict[str, Any]]:
        """Tries again for as long as the server asks it to."""
        headers = {"Content-Type": kind} | ({"Authorization": f"Bearer {token}"} if token else {})
        while True:
            status, retry_after, text = self._exchange(f"{self._prefix}/v1/{route}", headers, body)
            answer = _parsed(text)
            cause = str((answer or {}).get("detail", "its answer is not Hazegrid's"))[:300]
            if status in expected or (status < 300 and answer is not None):
                return status, answer or {}
            if status not in (429, 503):
                raise UserError(f"{self._url} answered {status} to /v1/{route}: {cause}")
            seconds = max(int(retry_after), 1) if retry_after.isdecimal() else USUAL_RETRY_SECONDS
            self._say(f"Waiting {seconds:,} s, as the server asks: {cause}")
            self._timer.wait(seconds)

    def _exchange(self, path: str, headers: dict[str, str], body: bytes) -> tuple[int, str, bytes]:
        try:
            # Closed each time: between the messages of a quiet night, a server would drop it.
            with closing(self._connection) as connection:
                connection.request("POST", path, body, headers)
                response = connection.getresponse()
                return response.status, response.getheader("Retry-After", ""), response.read()
        except (OSError, HTTPException, UnicodeError) as error:
            raise UserError(f"cannot reach {self._url}: {error}") from None


def _parsed(text: bytes) -> dict[str, Any] | None:
    try:
        answer = json.loads(text)
    except ValueError:
        return None
    return answer if isinstance(answer, dict) else None
