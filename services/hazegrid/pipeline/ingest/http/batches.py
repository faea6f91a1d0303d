"""Operators post batches here."""

import threading
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from hazegrid.domain.errors import explain
from hazegrid.http.budgets import Budget
from hazegrid.http.operators import Operators
from hazegrid.messages.progress import Outcome
from hazegrid.messages.public import MOST_BATCH_BYTES, Batch, default_batch_id
from hazegrid.pipeline.ingest.client import PATIENCE_SECONDS
from hazegrid.pipeline.ingest.http.bodies import json_body, read_body
from hazegrid.pipeline.ingest.http.gate import Gate, Lane
from hazegrid.pipeline.ingest.http.past import past_routes
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.storage.regions import find_region

MOST_BYTES_ARRIVING = 100_000_000  # over all batches at once
MOST_FIELDS = 100


class Queued(BaseModel):
    batch: str = Field(description="It is stored, and will be judged in its turn.")


def batch_routes(gate: Gate, operators: Operators) -> APIRouter:
    router, courier, lane = APIRouter(prefix="/v1"), gate.courier, Lane()
    arriving, parsing = Budget(MOST_BYTES_ARRIVING), threading.Lock()

    @router.post(
        "/batches",
        responses={200: {"model": Outcome}, 202: {"model": Queued}},
        response_model=None,
        openapi_extra={"requestBody": json_body(Batch)},
    )
    async def post_batch(
        request: Request,
        response: Response,
        allowed: Annotated[str | None, Depends(operators.of_a_region)],
    ) -> Outcome | Queued:
        """Send records. The answer says what became of them."""
        too_large = "the batch is over {:,} bytes; split it"
        body = await read_body(request, MOST_BATCH_BYTES, too_large, arriving)
        answer = await lane.run(deliver, body, allowed)
        response.status_code = 202 if isinstance(answer, Queued) else 200
        return answer

    def deliver(body: bytes, allowed: str | None) -> Outcome | Queued:
        with parsing:  # which may take a hundred times the body's memory
            region, batch_id = _region_and_id(body)
        if allowed not in (None, region):
            raise HTTPException(403, f"the token is for {allowed}, and not for {region}")
        gate.require_room(region, operator=True)
        if not (found := courier.regions.get(region) or find_region(courier.store, region)):
            raise HTTPException(404, f"there is no region named {region}")
        if found.retired:
            raise HTTPException(410, found.why_retired)
        try:
            return Outcome(**dict(courier.send(region, batch_id, body, PATIENCE_SECONDS)))
        except (TimeoutError, ServiceFailed):
            return Queued(batch=batch_id)

    router.include_router(past_routes(gate, operators))
    return router


def _region_and_id(body: bytes) -> tuple[str, str]:
    with suppress(ValueError):  # which validation names
        # Validation would make an error for each unknown field, and hold up all else meanwhile.
        if isinstance(fields := from_json(body), dict) and len(fields) > MOST_FIELDS:
            unknown = next(name for name in fields if name not in Batch.model_fields)
            raise HTTPException(422, f"{unknown[:64]} is not a known field, nor are many others")
    try:
        batch = Batch.model_validate_json(body)
    except ValidationError as error:
        fault = explain(error)
    else:
        return batch.region, batch.id or default_batch_id(body)
    raise HTTPException(422, fault)  # out here, it does not keep the errors alive
