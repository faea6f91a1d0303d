"""An HTTP client that sends a request again when a busy Hazegrid server asks it to wait.

The operator's commands and the simulator use this module, so it must not import FastAPI.
"""

import time
from collections.abc import Callable
from typing import Any

import httpx


def retry_after(response: httpx.Response) -> int | None:
    """Returns the whole seconds in a response's `Retry-After` header, or None if it has none."""
    seconds = response.headers.get("Retry-After", "")
    return int(seconds) if seconds.isdecimal() else None


def request_with_retries(
    client: httpx.Client,
    method: str,
    url: str,
    *,
    delay: Callable[[httpx.Response], float | None],
    sleep: Callable[[float], object] = time.sleep,
    **options: Any,
) -> httpx.Response:
    """Sends a request, repeats it for as long as `delay` says to, and returns the last response.

    `delay` is given each response. It returns the seconds to sleep before the next attempt, or
    None to accept the response. `options` go to `httpx.Client.request`. A network failure is not
    retried: it raises `httpx.HTTPError`.
    """
    while True:
        response = client.request(method, url, **options)
        if (seconds := delay(response)) is None:
            return response
        sleep(seconds)
