"""What became of a photo, and how good a region's photo model is."""

from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from hazegrid.domain.errors import RefusalCode
from hazegrid.http.tokens import DeviceTokens
from hazegrid.messages.photos import PhotoModelReport, photo_key
from hazegrid.pipeline.api.answers import PointEstimate
from hazegrid.pipeline.api.maps import Maps
from hazegrid.pipeline.api.queries import FAULTS, RegionQuery
from hazegrid.storage.photos import KEPT, find_photo_report, find_verdict, is_waiting


class PhotoOutcome(BaseModel):
    code: Literal["used", "pending"] | RefusalCode
    reason: str = Field(description="In words for the contributor.")
    estimate: PointEstimate | None = Field(None, description="Of its cell and hour, once used.")


PENDING = PhotoOutcome(code="pending", reason="The photo is being looked at. Ask again shortly.")


def photo_routes(maps: Maps) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=FAULTS)
    store, devices = maps.store, DeviceTokens(maps.store)

    @router.get("/photos/{photo}")
    def get_outcome(photo: str, device: Annotated[str, Depends(devices.identify)]) -> PhotoOutcome:
        """Only the device that sent a photo can ask."""
        key = photo_key(device, photo)
        if not (verdict := find_verdict(store, key)):
            if is_waiting(store, key):
                return PENDING
            raise HTTPException(404, f"this device sent no such photo in {KEPT.days} days")
        if verdict.code or verdict.cell is None or verdict.hour is None:
            return PhotoOutcome.model_validate(dict(verdict))
        region = maps.region(verdict.region)
        history = maps.history(region)
        hour = history.read(region.start_of(verdict.hour), np.array([verdict.cell]))
        index = hour.index_of(verdict.cell) if hour else None
        if not hour or index is None or hour.edition.revision < verdict.revision:
            return PENDING
        estimate = PointEstimate.of(region, history, hour, index)
        return PhotoOutcome(code="used", reason="The photo is on the map.", estimate=estimate)

    @router.get("/photo-model")
    def get_photo_model(region: RegionQuery = None) -> PhotoModelReport:
        """How many labelled photos a region has, and its held-out record."""
        return find_photo_report(store, maps.region(region).name)

    return router
