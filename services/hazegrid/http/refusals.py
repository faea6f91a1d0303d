"""The response to a request that the server cannot take now, but may take later."""

import math

from fastapi import HTTPException

from hazegrid import metrics


class RetryLater(HTTPException):
    """Refuses a request, with a `Retry-After` header that says when to send it again.

    The status is 503 if the server is the cause, and 429 if the client is over a limit. Each
    refusal is counted in a metric, with `reason` as its label.
    """

    def __init__(self, reason: str, detail: str, seconds: float, status: int = 503) -> None:
        metrics.TURNED_AWAY.labels(reason).inc()
        super().__init__(status, detail, {"Retry-After": str(max(math.ceil(seconds), 1))})
