"""The bodies that ingest's routes read for themselves."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Request
from pydantic import BaseModel

from hazegrid.domain.photos import MOST_PHOTO_BYTES
from hazegrid.http.bodies import limited, read_body
from hazegrid.http.budgets import Budget

__all__ = ["Uploads", "json_body", "read_body"]

MOST_BYTES_ARRIVING = 8 * MOST_PHOTO_BYTES  # over all uploads at once
FORM_BYTES = 10_000  # beside the file


class Uploads:
    def __init__(self) -> None:
        self._arriving = Budget(MOST_BYTES_ARRIVING)

    @asynccontextmanager
    async def metered(self, request: Request) -> AsyncIterator[Request]:
        """The same request, cut off as soon as its body is too large or too slow."""
        too_large = f"the photo is over {MOST_PHOTO_BYTES // 10**6} MB"
        yield limited(request, MOST_PHOTO_BYTES + FORM_BYTES, too_large, self._arriving)


def json_body(model: type[BaseModel]) -> dict[str, Any]:
    """FastAPI cannot describe a body that the route reads for itself."""
    return {"content": {"application/json": {"schema": model.model_json_schema()}}}
