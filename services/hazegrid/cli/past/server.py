"""A running server, as an operator's commands reach it."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter

from hazegrid.cli.options import USUAL_DATA
from hazegrid.domain.errors import UserError
from hazegrid.domain.past import Listing, ReadingsQuery, StationPage, Stretch
from hazegrid.domain.region import Region
from hazegrid.domain.status import StationStatus
from hazegrid.http.operators import OPERATOR_TOKEN
from hazegrid.messages.progress import Outcome
from hazegrid.runtime.settings import Settings
from hazegrid.storage.store import open_store

PATIENCE_SECONDS = 600  # with a server that keeps saying to come back
MOST_SENDINGS = 5  # of a batch that is stored, but gets no receipt in time
AGAIN = "run the command again, and it will carry on"

Reply = TypeVar("Reply")
Part = TypeVar("Part", bound=Stretch)


class NoServer(UserError):
    """No Hazegrid that knows the token answers at the address."""


def path_of(region: Region, what: str) -> str:
    return f"/v1/past/{region.name}/{what}"


def choose_region(found: list[Region], name: str | None, holder_has: str) -> Region:
    regions = {each.name: each for each in found}
    if not name and len(regions) == 1:
        (name,) = regions
    if not name or name.lower() not in regions:
        fault = f"{holder_has} no region {name}" if name else "name a --region"
        raise UserError(f"{fault}; there are: {', '.join(regions) or 'none'}")
    return regions[name.lower()]


class Server:
    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def regions(self) -> list[Region]:
        return self.ask("GET", "/v1/past", list[Region])

    def region(self, name: str | None) -> Region:
        return choose_region(self.regions(), name, "this server and token have")

    def readings(self, region: Region, query: ReadingsQuery) -> Iterator[Listing]:
        return self.stretches("GET", path_of(region, "readings"), Listing, query.model_dump())

    def stations(self, region: Region) -> list[StationStatus]:
        pages = [self.ask("GET", path := path_of(region, "stations"), StationPage)]
        while after := pages[-1].next:
            pages.append(self.ask("GET", path, StationPage, after=after))
        return sorted((s for page in pages for s in page.stations), key=lambda s: s.rank)

    def ask(self, method: str, path: str, kind: type[Reply], **query: Any) -> Reply:
        query = {name: value for name, value in query.items() if value is not None}
        return self._read(self._request(method, path, params=query), kind)

    def stretches(
        self, method: str, path: str, kind: type[Part], period: Mapping[str, Any]
    ) -> Iterator[Part]:
        yield (part := self.ask(method, path, kind, **period))
        while part.next:
            later = {**period, "start": part.next.isoformat()}
            yield (part := self.ask(method, path, kind, **later))

    def send(self, batch: bytes) -> Outcome:
        for _ in range(MOST_SENDINGS):
            response = self._request("POST", "/v1/batches", content=batch)
            if response.status_code != httpx.codes.ACCEPTED:
                return self._read(response, Outcome)
        raise UserError(f"the server stores batches, but does not get to them; later, {AGAIN}")

    def _request(self, method: str, path: str, **parts: Any) -> httpx.Response:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while True:
            try:
                response = self._client.request(method, path, **parts)
            except httpx.HTTPError as error:
                raise NoServer(
                    f"cannot reach the server at {self._client.base_url}: {error}. "
                    f"Start it, or name it with --to; then {AGAIN}"
                ) from None
            wait = response.headers.get("Retry-After", "")
            if not wait.isdecimal() or time.monotonic() + int(wait) > deadline:
                return response
            time.sleep(int(wait))

    def _read(self, response: httpx.Response, kind: type[Reply]) -> Reply:
        try:
            if response.is_success:
                return TypeAdapter(kind).validate_json(response.content)
            cause = response.json()["detail"]
        except (ValueError, KeyError, TypeError):
            cause = None
        if response.status_code == httpx.codes.UNAUTHORIZED:
            raise NoServer(
                "the server does not know this token; set HAZEGRID_TOKEN, or give its --data"
            )
        if cause is None:
            raise NoServer(f"{response.url} does not answer as Hazegrid does")
        if cause == "Not Found":
            raise NoServer(f"{response.url} is not there; --to should lead to `ingest`")
        raise UserError(cause)


@contextmanager
def connected(settings: Settings, url: str | None, data: Path | None) -> Iterator[Server]:
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    try:
        address = httpx.URL(url) if url else httpx.URL(scheme="http", host=host, port=settings.port)
    except httpx.InvalidURL as error:
        raise UserError(f"--to is not an address: {error}") from None
    # A proxy that the environment names could not reach this machine, and would see the token.
    far = address.host not in (host, "localhost", "127.0.0.1", "::1")
    if far and not (settings.token or settings.store or data):
        raise UserError(f"set HAZEGRID_TOKEN to an operator's token for {address.host}")
    headers = {"Authorization": f"Bearer {_token(settings, data)}"}
    with httpx.Client(base_url=address, headers=headers, timeout=60, trust_env=far) as client:
        yield Server(client)


def _token(settings: Settings, data: Path | None) -> str:
    if settings.token:
        return settings.token.get_secret_value().strip()
    address = str(data or settings.store or USUAL_DATA)
    if not (stored := open_store(address).get(OPERATOR_TOKEN)):
        raise NoServer(f"{address} has no token; set HAZEGRID_TOKEN, or give the server's --data")
    return stored.decode().strip()
