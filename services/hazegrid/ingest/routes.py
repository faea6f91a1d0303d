"""Operators post batches here."""

import asyncio

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field, ValidationError

from hazegrid.domain.faults import explain
from hazegrid.domain.internal.progress import Outcome
from hazegrid.domain.messages import MOST_BATCH_BYTES, Batch, default_batch_id
from hazegrid.ingest.courier import PATIENCE_SECONDS, Courier, ServiceFailed
from hazegrid.ingest.gate import json_body, read_body
from hazegrid.runtime.regions import find_region
from hazegrid.runtime.tokens import operator


class Queued(BaseModel):
    batch: str = Field(description="It is stored, and will be judged in its turn.")


def require_live(courier: Courier) -> None:
    """While a region's clock is still in the past, today's data would be refused."""
    if not courier.live.is_set():
        raise HTTPException(503, "the map is still warming up", {"Retry-After": "5"})


def ingest_routes(courier: Courier, token: str) -> APIRouter:
    router = APIRouter(prefix="/v1")

    @router.post(
        "/batches",
        dependencies=[Depends(operator(token))],
        responses={200: {"model": Outcome}, 202: {"model": Queued}},
        response_model=None,
        openapi_extra={"requestBody": json_body(Batch)},
    )
    async def post_batch(request: Request, response: Response) -> Outcome | Queued:
        """Send records. The answer says what became of them."""
        body = await read_body(request, MOST_BATCH_BYTES, "the batch is over {:,} bytes; split it")
        answer = await asyncio.to_thread(deliver, body)
        response.status_code = 202 if isinstance(answer, Queued) else 200
        return answer

    def deliver(body: bytes) -> Outcome | Queued:
        try:
            batch = Batch.model_validate_json(body)
        except ValidationError as error:
            raise HTTPException(422, explain(error)) from None
        require_live(courier)
        if not find_region(courier.store, batch.region):
            raise HTTPException(404, f"there is no region named {batch.region}")
        batch_id = batch.id or default_batch_id(body)
        try:
            return Outcome(**dict(courier.send(batch.region, batch_id, body, PATIENCE_SECONDS)))
        except (TimeoutError, ServiceFailed):
            return Queued(batch=batch_id)

    return router
