"""The HTTP client by which an operator's commands reach a running server."""

import time
from collections.abc import Iterator, Mapping
from typing import Any, TypeVar

import httpx
from pydantic import TypeAdapter

from hazegrid.domain.errors import UserError
from hazegrid.domain.past import Listing, PartialResult, ReadingsQuery, StationPage
from hazegrid.domain.region import Region
from hazegrid.domain.status import StationStatus
from hazegrid.http.client import request_with_retries, retry_after
from hazegrid.messages.progress import Outcome

MAX_RETRY_SECONDS = 600  # in all, for one request that a busy server keeps refusing
MAX_ATTEMPTS = 5  # the most posts of a batch that the server stores but does not process in time
AGAIN = "run the command again, and it will carry on"

Reply = TypeVar("Reply")
Part = TypeVar("Part", bound=PartialResult)


class NoServer(UserError):
    """No Hazegrid server that accepts the token answers at the address."""


def path_of(region: Region, what: str) -> str:
    """Returns the path of one of a region's routes under `/v1/past`."""
    return f"/v1/past/{region.name}/{what}"


def choose_region(found: list[Region], name: str | None, holder_has: str) -> Region:
    """Returns the region that `--region` names, or the only region if no name is given.

    Otherwise it raises `UserError`. For an unknown name, the message starts with `holder_has`,
    which is a phrase such as "this server has".
    """
    regions = {each.name: each for each in found}
    if not name and len(regions) == 1:
        (name,) = regions
    if not name or name.lower() not in regions:
        cause = f"{holder_has} no region {name}" if name else "name a --region"
        raise UserError(f"{cause}; there are: {', '.join(regions) or 'none'}")
    return regions[name.lower()]


class ServerClient:
    """Calls a server's operator routes, and waits and retries when the server says it is busy.

    Every method raises `UserError` if the server refuses the request or cannot be reached.
    """

    def __init__(self, client: httpx.Client) -> None:
        self._client = client

    def regions(self) -> list[Region]:
        return self.ask("GET", "/v1/past", list[Region])

    def region(self, name: str | None) -> Region:
        return choose_region(self.regions(), name, "this server and token have")

    def readings(self, region: Region, query: ReadingsQuery) -> Iterator[Listing]:
        """Yields the pages of the hourly means that match a query, oldest first."""
        return self.pages("GET", path_of(region, "readings"), Listing, query.model_dump())

    def stations(self, region: Region) -> list[StationStatus]:
        """Returns the status of each of a region's stations, in order of priority for a visit."""
        fetched = [self.ask("GET", path := path_of(region, "stations"), StationPage)]
        while after := fetched[-1].next:
            fetched.append(self.ask("GET", path, StationPage, after=after))
        return sorted((s for page in fetched for s in page.stations), key=lambda s: s.rank)

    def ask(self, method: str, path: str, kind: type[Reply], **query: Any) -> Reply:
        """Sends a request, leaving out query values of None, and parses the reply as `kind`."""
        query = {name: value for name, value in query.items() if value is not None}
        return self._read(self._request(method, path, params=query), kind)

    def pages(
        self, method: str, path: str, kind: type[Part], period: Mapping[str, Any]
    ) -> Iterator[Part]:
        """Yields every page of a reply to the query `period`, advancing its `start` each time."""
        yield (part := self.ask(method, path, kind, **period))
        while part.next:
            later = {**period, "start": part.next.isoformat()}
            yield (part := self.ask(method, path, kind, **later))

    def send(self, batch: bytes) -> Outcome:
        """Posts a batch, up to `MAX_ATTEMPTS` times if it is pending, and returns the outcome."""
        for _ in range(MAX_ATTEMPTS):
            response = self._request("POST", "/v1/batches", content=batch)
            if response.status_code != httpx.codes.ACCEPTED:
                return self._read(response, Outcome)
        raise UserError(f"the server stores batches, but does not get to them; later, {AGAIN}")

    def _request(self, method: str, path: str, **parts: Any) -> httpx.Response:
        deadline = time.monotonic() + MAX_RETRY_SECONDS

        def delay(response: httpx.Response) -> int | None:
            seconds = retry_after(response)
            return None if seconds is None or time.monotonic() + seconds > deadline else seconds

        try:
            return request_with_retries(self._client, method, path, delay=delay, **parts)
        except httpx.InvalidURL:
            raise UserError("the request is too long; name fewer stations at a time") from None
        except httpx.HTTPError as error:
            raise NoServer(
                f"cannot reach the server at {self._client.base_url}: {error}. "
                f"Start it, or name it with --to; then {AGAIN}"
            ) from None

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
