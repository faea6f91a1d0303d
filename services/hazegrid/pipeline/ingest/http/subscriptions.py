"""The routes by which a phone subscribes to warnings by Web Push. `notify` sends them."""

from datetime import UTC, datetime
from typing import Annotated, Self

from cryptography.hazmat.primitives.asymmetric import ec
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field, field_validator

from hazegrid.domain.devices import device_code
from hazegrid.domain.errors import Refused
from hazegrid.domain.push_hosts import allowed_host
from hazegrid.domain.region import LanguageTag, Region, RegionName, locate
from hazegrid.domain.subscriptions import (
    PUBLIC_KEY_BYTES,
    PushAddress,
    QuietHours,
    Subscription,
    from_base64url,
    level_above,
    threshold_of,
)
from hazegrid.http.bodies import invalid_as_422, json_body, read_body
from hazegrid.http.refusals import RetryLater
from hazegrid.http.settings import WebsiteSettings
from hazegrid.http.tokens import DeviceTokens
from hazegrid.messages.progress import Subscribed
from hazegrid.pipeline.ingest.eraser import unless_erased
from hazegrid.pipeline.ingest.http.gate import WARMING_UP_SECONDS, BlockingPool, Gate, address_of
from hazegrid.pipeline.ingest.http.rates import HourlyLimit
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.settings import Settings
from hazegrid.storage import subscriptions
from hazegrid.storage.push_key import find_public_key
from hazegrid.storage.regions import find_region
from hazegrid.storage.store import Store

CHANGES_PER_DEVICE = HourlyLimit(30, "subscriptions from one device")
CHANGES_PER_ADDRESS = HourlyLimit(1000, "subscriptions from one address")
QUERIES_PER_ADDRESS = HourlyLimit(10_000, "requests about subscriptions from one address")
MAX_BODY_BYTES = 4000
FULL_SECONDS = 24 * 3600


class PushKey(BaseModel):
    """What a browser needs in order to subscribe."""

    public_key: str = Field(description="The `applicationServerKey`, in base64url.")


class SubscriptionRequest(BaseModel):
    """A place and a level to be warned of. Only the place's cell is kept."""

    model_config = ConfigDict(extra="forbid")

    region: RegionName
    lat: float = Field(ge=-90, le=90, description="WGS84 degrees")
    lon: float = Field(ge=-180, le=180)
    level: int = Field(ge=2, description="Warn when the air reaches this level of the scale.")
    quiet: QuietHours | None = None
    language: LanguageTag | None = Field(None, description="By default, the city's.")
    push: PushAddress

    @field_validator("push")
    @classmethod
    def _has_a_usable_key(cls, push: PushAddress) -> PushAddress:
        try:
            if len(point := from_base64url(push.keys.p256dh)) != PUBLIC_KEY_BYTES:
                raise ValueError
            ec.EllipticCurvePublicKey.from_encoded_point(ec.SECP256R1(), point)
        except ValueError:
            raise ValueError("keys.p256dh is not an uncompressed P-256 public key") from None
        return push


class SubscriptionView(BaseModel):
    """A device's subscription."""

    region: str
    cell: int
    lat: float = Field(description="With `lon`, the cell's centre.")
    lon: float
    level: int = Field(description="The level that air just over `above` has on today's scale.")
    above: float = Field(description="The threshold in µg/m³. A change of scale does not move it.")
    quiet: QuietHours | None
    language: str

    @classmethod
    def of(cls, subscription: Subscription, region: Region) -> Self:
        lat, lon = (round(each, 6) for each in region.cells.centre(subscription.cell))
        level = level_above(region.scale_details(), subscription.above)
        return cls(**dict(subscription), lat=lat, lon=lon, level=level)


def find_view(store: Store, device: str) -> SubscriptionView | None:
    """Returns the subscription of the device with this code, as the device is shown it."""
    found = subscriptions.find_subscription(store, device)
    region = find_region(store, found.region) if found else None
    return SubscriptionView.of(found, region) if found and region else None


def subscription_routes(gate: Gate, settings: Settings) -> APIRouter:
    """Builds `/v1/push` and `/v1/subscription`."""
    router, client, pool = APIRouter(prefix="/v1"), gate.pipeline_client, BlockingPool()
    store, devices = client.store, DeviceTokens(client.store)
    is_offered = settings.push and not WebsiteSettings.load().read_only

    Device = Annotated[str, Depends(devices.identify)]

    @router.get("/push")
    def get_push_key() -> PushKey:
        """Get the key to subscribe with. The answer is 404 if this server takes no subscribers."""
        if not (key := is_offered and find_public_key(store)):
            raise HTTPException(404, "this server sends no pushes")
        return PushKey(public_key=key)

    @router.put(
        "/subscription",
        dependencies=[Depends(get_push_key)],
        openapi_extra=json_body(SubscriptionRequest),
    )
    async def put_subscription(request: Request, device: Device) -> SubscriptionView:
        """Subscribe this device to warnings for one place, in place of any earlier subscription."""
        began = datetime.now(UTC)
        senders = {CHANGES_PER_DEVICE: device, CHANGES_PER_ADDRESS: address_of(request)}
        async with gate.rate_limited(pool, senders):
            body = await read_body(request, MAX_BODY_BYTES, "the subscription is over {:,} bytes")
            with invalid_as_422(quote=False):
                asked = SubscriptionRequest.model_validate_json(body)
            subscription = checked(asked, region := live_region(asked.region))
            try:
                await pool.run(save, device_code(device), subscription, began)
            except Refused as refused:
                raise HTTPException(410, refused.reason) from None
        return SubscriptionView.of(subscription, region)

    def live_region(name: str) -> Region:
        if region := client.regions.get(name):
            return region
        if not client.live.is_set() or name in gate.warming_up:
            raise RetryLater("warming-up", "the map is still warming up", WARMING_UP_SECONDS)
        raise HTTPException(422, f"there is no live region named {name}")

    def checked(asked: SubscriptionRequest, region: Region) -> Subscription:
        if not allowed_host(asked.push.endpoint, settings.push_hosts):
            raise HTTPException(422, "push.endpoint is not at a push service that this server uses")
        if asked.level > len((scale := region.scale_details()).levels):
            raise HTTPException(422, f"level: the city's scale has {len(scale.levels)} levels")
        try:
            _, cell = locate([region], asked.lat, asked.lon)
        except Refused as refused:
            raise HTTPException(422, refused.reason) from None
        return Subscription(
            region=region.name,
            cell=cell,
            above=threshold_of(scale, asked.level),
            quiet=asked.quiet,
            language=asked.language or region.language,
            address=asked.push,
        )

    def save(device: str, subscription: Subscription, began: datetime) -> None:
        try:
            with unless_erased(store, device, began):
                subscriptions.subscribe(store, device, subscription)
        except subscriptions.Full:
            detail = f"{subscription.region} has no room for more subscriptions"
            raise RetryLater("subscriptions", detail, FULL_SECONDS) from None
        note = Subscribed(region=subscription.region, shard=subscriptions.shard_of(device))
        client.bus.publish([Envelope.of(note)])

    @router.get("/subscription")
    async def get_subscription(
        request: Request, response: Response, device: Device
    ) -> SubscriptionView:
        """Get this device's subscription. The answer is 404 if it has none."""
        response.headers["Cache-Control"] = "no-store"
        async with gate.rate_limited(pool, {QUERIES_PER_ADDRESS: address_of(request)}):
            if view := await pool.run(find_view, store, device_code(device)):
                return view
        raise HTTPException(404, "this device has no subscription")

    @router.delete("/subscription", status_code=204)
    async def delete_subscription(
        request: Request, device: Annotated[str, Depends(devices.identify_even_if_revoked)]
    ) -> None:
        """End this device's subscription. A revoked token can still do this."""
        async with gate.rate_limited(pool, {QUERIES_PER_ADDRESS: address_of(request)}):
            await pool.run(subscriptions.unsubscribe, store, device_code(device))

    return router
