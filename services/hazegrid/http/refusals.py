"""The answer to a request that may be sent again later."""

import math

from fastapi import HTTPException

from hazegrid import metrics


class TurnedAway(HTTPException):
    def __init__(self, status: int, reason: str, detail: str, seconds: float) -> None:
        metrics.TURNED_AWAY.labels(reason).inc()
        super().__init__(status, detail, {"Retry-After": str(max(math.ceil(seconds), 1))})
