"""Connects an operator's command to what it acts on: a running server, or that server's data."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx

from hazegrid.cli.options import USUAL_DATA, load_settings
from hazegrid.domain.errors import UserError
from hazegrid.http.operators import OPERATOR_TOKEN
from hazegrid.runtime.embedded.runner import IN_USE_FILE
from hazegrid.runtime.settings import Settings
from hazegrid.storage.regions import all_regions
from hazegrid.storage.store import open_store
from hazegrid.tools.operator.folder import DataFolder
from hazegrid.tools.operator.server import NoServer, ServerClient

TIMEOUT_SECONDS = 60


@contextmanager
def connected(settings: Settings, url: str | None, data: Path | None) -> Iterator[ServerClient]:
    """Yields a client for the server at `url`, or by default for the one on this machine."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.host, settings.host)
    try:
        address = httpx.URL(url) if url else httpx.URL(scheme="http", host=host, port=settings.port)
    except httpx.InvalidURL as error:
        raise UserError(f"--to is not an address: {error}") from None
    remote = address.host not in (host, "localhost", "127.0.0.1", "::1")
    if remote and not (settings.token or settings.store or data):
        raise UserError(f"set HAZEGRID_TOKEN to an operator's token for {address.host}")
    headers = {"Authorization": f"Bearer {_token(settings, data)}"}
    # A proxy from the environment could not reach a local server, and would see the token.
    with httpx.Client(
        base_url=address, headers=headers, timeout=TIMEOUT_SECONDS, trust_env=remote
    ) as client:
        yield ServerClient(client)


@contextmanager
def server_or_folder(url: str | None, data: Path | None) -> Iterator[ServerClient | DataFolder]:
    """Yields the running server if there is one, and otherwise a reader of its data.

    The server is preferred because its folder may be a few seconds behind it. It raises `NoServer`
    instead of falling back if `url` was given, or if the data holds no region.
    """
    address = _store_address(settings := load_settings(), data)
    with ExitStack() as stack:
        source = None
        if url or not data or (data / IN_USE_FILE).exists():
            try:
                server = stack.enter_context(connected(settings, url, data))
                server.regions()
                source = server
            except NoServer:
                if url or not all_regions(open_store(address)):
                    raise
        yield source or DataFolder(address)


def _store_address(settings: Settings, data: Path | None) -> str:
    return str(data or settings.store or USUAL_DATA)


def _token(settings: Settings, data: Path | None) -> str:
    """Returns HAZEGRID_TOKEN, or else the token that the server made and stored."""
    if settings.token:
        return settings.token.get_secret_value().strip()
    if not (stored := open_store(address := _store_address(settings, data)).get(OPERATOR_TOKEN)):
        raise NoServer(f"{address} has no token; set HAZEGRID_TOKEN, or give the server's --data")
    return stored.decode().strip()
