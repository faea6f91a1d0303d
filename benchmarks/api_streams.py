"""Whether 500 open streams all get each of Beijing's maps, and how soon.

Ten more clients connect and never read. The peer is a bare asyncio server that writes the same
events to as many sockets. It fails if any reading client misses a tile.
"""

import asyncio
import re
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from benchmarks.api_setup import in_a_process, real_maps, server, varied
from benchmarks.targets import at_least, report
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.regions import save_region
from hazegrid.storage.store import FolderStore
from tests.api.maps import tiles_of

CLIENTS, STALLED, UPDATES = 500, 10, 10
PATIENCE_SECONDS = 60
WHICH = re.compile(rb'"time":"([^"]+)".*"tile":(\d+),', re.DOTALL)


async def connect(url):
    address = urlsplit(url)
    reader, writer = await asyncio.open_connection(address.hostname, address.port, limit=2**20)
    writer.write(b"GET /v1/stream HTTP/1.1\r\nHost: benchmark\r\n\r\n")
    await reader.readuntil(b"retry: 2000\n\n")
    return reader, writer


async def receive(reader, tiles):
    for tile in tiles:
        event = b""
        while len(event) < 100:  # a heartbeat
            event = await reader.readuntil(b"\n\n")
        found = WHICH.search(event[:500] + event[-100:]).groups()
        assert found == (f"{tile.time:%FT%TZ}".encode(), b"%d" % tile.tile)


async def seconds_to_reach_all(url, publish, updates):
    clients, seconds = [await connect(url) for _ in range(CLIENTS + STALLED)], []
    for tiles in updates:
        envelopes, start = [*map(Envelope.of, tiles)], time.perf_counter()
        publish(envelopes)
        async with asyncio.timeout(PATIENCE_SECONDS):
            await asyncio.gather(*(receive(reader, tiles) for reader, _ in clients[:CLIENTS]))
        seconds.append(time.perf_counter() - start)
    for _, writer in clients:
        writer.close()
    return seconds


def bare_server(pipe):
    async def serve():
        writers = []

        def welcome(_, writer):
            writer.write(b"retry: 2000\n\n")
            writers.append(writer)

        listener = await asyncio.start_server(welcome, "127.0.0.1", 0)
        pipe.send(f"http://127.0.0.1:{listener.sockets[0].getsockname()[1]}")
        while envelopes := await asyncio.to_thread(pipe.recv):
            for event in [b"event: estimates\ndata: %s\n\n" % each.value for each in envelopes]:
                for writer in writers:
                    writer.write(event)

    asyncio.run(serve())


def main():
    with tempfile.TemporaryDirectory() as scratch:
        region, maps = real_maps(Path(scratch))
        updates = [tiles_of(region, varied(maps, hour)) for hour in range(UPDATES)]
        save_region(FolderStore(data := Path(scratch, "data")), region)
        with server(data) as served:
            ours = asyncio.run(seconds_to_reach_all(*served, updates))
        with in_a_process(bare_server) as served:
            peer = statistics.median(asyncio.run(seconds_to_reach_all(*served, updates)))
    size, median = sum(len(tile.encode()) for tile in updates[0]) / 1e6, statistics.median(ours)
    note = (
        f"the last has its {size:.1f} MB in {median:.2f} s, {median / peer:.2f} × the peer's "
        f"{peer:.2f}, and in {max(ours):.2f} s at worst"
    )
    yield at_least(f"Maps that reached all {CLIENTS} clients", len(ours), UPDATES, "", note)


if __name__ == "__main__":
    report(main())
