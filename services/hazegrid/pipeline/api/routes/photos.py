"""The routes for the outcome of an uploaded photo, and for the photo model and the cameras."""

from typing import Annotated, Literal

import numpy as np
from fastapi import APIRouter, Depends, HTTPException
from pydantic import BaseModel, Field

from hazegrid.domain.cameras import CameraRecord
from hazegrid.domain.errors import RefusalCode
from hazegrid.http.tokens import DeviceTokens
from hazegrid.i18n.translator import Translator
from hazegrid.messages.photos import PhotoModelReport, PhotoUse, photo_key
from hazegrid.pipeline.api import params
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.responses import PointEstimate
from hazegrid.storage.cameras import find_cameras
from hazegrid.storage.photos import PHOTO_RETENTION, find_photo_report, find_verdict, is_waiting


class PhotoOutcome(BaseModel):
    """What became of a photo: it was used, is still pending, or was refused."""

    code: Literal["used", "pending"] | RefusalCode
    reason: str = Field(description="An explanation to show to the person who sent the photo.")
    estimate: PointEstimate | None = Field(None, description="The estimate, if it was used.")
    use: PhotoUse | None = Field(None, description="What else it does, if its measurements passed.")


class CameraList(BaseModel):
    """The fixed cameras that have sent a frame in the last week."""

    cameras: list[CameraRecord]


PENDING = PhotoOutcome(code="pending", reason="The photo is being looked at. Ask again shortly.")


def photo_routes(maps: MapReader) -> APIRouter:
    router = APIRouter(prefix="/v1", responses=params.ERRORS)
    store, devices = maps.store, DeviceTokens(maps.store)

    @router.get("/photos/{photo}")
    def get_outcome(photo: str, device: Annotated[str, Depends(devices.identify)]) -> PhotoOutcome:
        """Tells whether a photo was used, and if not, why. Only the device that sent it may ask.

        For a photo that was used, the response includes the estimate for its cell and hour.
        """
        key = photo_key(device, photo)
        if not (verdict := find_verdict(store, key)):
            if is_waiting(store, key):
                return PENDING
            raise HTTPException(
                404, f"this device sent no such photo in {PHOTO_RETENTION.days} days"
            )
        if verdict.code or verdict.cell is None or verdict.hour is None:
            return PhotoOutcome.model_validate(dict(verdict))
        region = maps.region(verdict.region)
        history = maps.history(region)
        hour = history.read(region.start_of(verdict.hour), np.array([verdict.cell]))
        index = hour.index_of(verdict.cell) if hour else None
        if not hour or index is None or hour.metadata.revision < verdict.revision:
            return PENDING
        estimate = PointEstimate.of(region, history, hour, index, None, Translator())
        return PhotoOutcome(
            code="used", reason="The photo is on the map.", estimate=estimate, use=verdict.use
        )

    @router.get("/photo-model")
    def get_photo_model(region: params.RegionName = None) -> PhotoModelReport:
        """Returns the number of training photos, and the photo model's held-out accuracy."""
        return find_photo_report(store, maps.region(region).name)

    @router.get("/cameras")
    def get_cameras(region: params.RegionName = None) -> CameraList:
        """Lists the fixed cameras, with their accuracy and faults. No frame is ever served."""
        return CameraList(cameras=find_cameras(store, maps.region(region).name))

    return router
