"""The route `POST /v1/batches`, by which operators send readings and other records."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import from_json

from hazegrid.domain.errors import explain
from hazegrid.http.bodies import json_body, read_body
from hazegrid.http.budgets import ByteBudget
from hazegrid.http.operators import OperatorAuth, require_region
from hazegrid.http.parsing import ParsingTurns
from hazegrid.messages.progress import Outcome
from hazegrid.messages.public import MAX_BATCH_BYTES, Batch, default_batch_id
from hazegrid.pipeline.ingest.client import REPLY_TIMEOUT_SECONDS
from hazegrid.pipeline.ingest.http.gate import BlockingPool, Gate
from hazegrid.pipeline.ingest.http.past import past_routes
from hazegrid.pipeline.ingest.replies import ServiceFailed
from hazegrid.storage.regions import find_region

MAX_BYTES_ARRIVING = 100_000_000  # over all batches at once
MAX_FIELDS = 100  # at the top level of a batch


class Queued(BaseModel):
    """The batch is safely queued, but its outcome is not known yet."""

    batch: str = Field(description="The batch's id.")


def batch_routes(gate: Gate, operators: OperatorAuth) -> APIRouter:
    """Builds the operators' routes: `/v1/batches`, and those under `/v1/past`."""
    router, client, pool = APIRouter(prefix="/v1"), gate.pipeline_client, BlockingPool()
    arriving, parsing = ByteBudget(MAX_BYTES_ARRIVING), ParsingTurns()

    @router.post(
        "/batches",
        responses={200: {"model": Outcome}, 202: {"model": Queued}},
        response_model=None,
        openapi_extra=json_body(Batch),
    )
    async def post_batch(
        request: Request,
        response: Response,
        allowed: Annotated[str | None, Depends(operators.allowed_region)],
    ) -> Outcome | Queued:
        """Send a batch of records. A 200 response says how many were used, repeated or refused."""
        too_large = "the batch is over {:,} bytes; split it"
        body = await read_body(request, MAX_BATCH_BYTES, too_large, arriving)
        outcome = await pool.run(deliver, body, allowed)
        response.status_code = 202 if isinstance(outcome, Queued) else 200
        return outcome

    def deliver(body: bytes, allowed: str | None) -> Outcome | Queued:
        with parsing.turn():
            region, batch_id = _region_and_id(body)
        require_region(allowed, region)
        gate.require_capacity(region, operator=True)
        if not (found := client.regions.get(region) or find_region(client.store, region)):
            raise HTTPException(404, f"there is no region named {region}")
        if found.retired:
            raise HTTPException(410, found.retired_reason)
        try:
            return Outcome(**dict(client.send(region, batch_id, body, REPLY_TIMEOUT_SECONDS)))
        except (TimeoutError, ServiceFailed):
            return Queued(batch=batch_id)

    router.include_router(past_routes(gate, operators))
    return router


def _region_and_id(body: bytes) -> tuple[str, str]:
    """Returns a batch's region and id, or raises a 422 error if a top-level field is invalid."""
    with suppress(ValueError):  # the validation below reports invalid JSON
        # Validation would build an error for each unknown field, and block other threads meanwhile.
        if isinstance(fields := from_json(body), dict) and len(fields) > MAX_FIELDS:
            unknown = next(name for name in fields if name not in Batch.model_fields)
            raise HTTPException(422, f"{unknown[:64]} is not a known field, nor are many others")
    try:
        batch = Batch.model_validate_json(body)
    except ValidationError as error:
        cause = explain(error)
    else:
        return batch.region, batch.id or default_batch_id(body)
    raise HTTPException(422, cause)  # outside `except`, so that the errors can be freed
