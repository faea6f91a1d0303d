"""Keeps a server's connections within a number, and closes those that have gone quiet.

uvicorn waits for ever for a request's head and for a client to read, and accepts connections until
the process has no files left.
"""

import asyncio
import heapq
import socket
import time
from typing import Any

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from hazegrid import metrics

HEAD_SECONDS = 20  # to send a request's line and headers
BODY_SECONDS = 300
UNREAD_SECONDS = 300  # for a client to take the next piece of an answer
IDLE_SECONDS = 1
MOST_HEADERS = 100
PIECE_BYTES = 65_536
# Headers and small chunks are slow to parse, and nothing else is answered meanwhile.
SLOW_PIECE_BYTES = 4096
CLOSED_AT_ONCE = 16
NEWEST_SPARED = 32  # their requests may not have been read yet


class Listener(socket.socket):
    """At its limit it closes the least useful connections, so a new one is always answered."""

    def __init__(self, bound: socket.socket, most: int) -> None:
        super().__init__(fileno=bound.detach())
        self._most = most
        self._accepted: dict[int, socket.socket] = {}  # by file number, until each is a Connection
        self._connections: dict[Connection, None] = {}  # oldest first
        self.buffer = memoryview(bytearray(PIECE_BYTES))  # all of them read into it, in turn
        # Or a kept-alive connection's answers would each wait 40 ms for an acknowledgement.
        self.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        # Or the kernel would hold megabytes for each slow reader, which count as a container's.
        if option := getattr(socket, "TCP_NOTSENT_LOWAT", None):
            self.setsockopt(socket.IPPROTO_TCP, option, PIECE_BYTES)

    def accept(self) -> tuple[socket.socket, Any]:
        if len(self._accepted) + len(self._connections) >= self._most:
            self._make_room()
            raise BlockingIOError  # they close in the event loop's next turn, which asks again
        accepted, address = super().accept()
        self._accepted[accepted.fileno()] = accepted
        return accepted, address

    def add(self, connection: "Connection", file_number: int) -> None:
        self._accepted.pop(file_number, None)
        self._connections[connection] = None

    def remove(self, connection: "Connection") -> None:
        self._connections.pop(connection, None)

    def _make_room(self) -> None:
        self._accepted = {n: each for n, each in self._accepted.items() if each.fileno() >= 0}
        if self._accepted:  # they may be the least useful, which the next turn will show
            return
        older = [*self._connections][: -min(NEWEST_SPARED, self._most // 2)]
        for connection in heapq.nsmallest(CLOSED_AT_ONCE, older, key=Connection.usefulness):
            metrics.TURNED_AWAY.labels("connections").inc()
            connection.abort()


class Connection(H11Protocol, asyncio.BufferedProtocol):
    """A request finds its own in `scope["state"]["connection"]`."""

    def __init__(self, listener: Listener, **uvicorns: Any) -> None:
        super().__init__(**uvicorns)
        self.app_state = self.app_state | {"connection": self}
        self.closed = False
        self._listener, self._active_at = listener, time.monotonic()
        self._request_due: asyncio.TimerHandle | None = None
        self._read_due: asyncio.TimerHandle | None = None

    def abort(self) -> None:
        self.closed = True
        self.transport.abort()

    def usefulness(self) -> tuple[int, float]:
        """Lowest are idle ones, then those that keep the server waiting, the quietest first."""
        if not self._is_answering():
            rank = 0 if time.monotonic() - self._active_at > IDLE_SECONDS else 1
        else:
            rank = 1 if self.flow.write_paused or self.conn.their_state is h11.SEND_BODY else 2
        return rank, self._active_at

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        transport.set_write_buffer_limits(0)  # so that it holds one piece at most
        self._listener.add(self, transport.get_extra_info("socket").fileno())
        self._expect_request(HEAD_SECONDS)

    def connection_lost(self, exc: Exception | None) -> None:
        self.closed = True
        self._listener.remove(self)
        for timer in filter(None, (self._request_due, self._read_due)):
            timer.cancel()
        super().connection_lost(exc)

    def get_buffer(self, sizehint: int) -> memoryview:
        in_a_body = self.conn.their_state is h11.SEND_BODY
        if in_a_body and all(name != b"transfer-encoding" for name, _ in self.headers):
            return self._listener.buffer
        return self._listener.buffer[:SLOW_PIECE_BYTES]

    def buffer_updated(self, nbytes: int) -> None:
        self._active_at = time.monotonic()
        self.data_received(bytes(self._listener.buffer[:nbytes]))
        in_a_head = self.conn.their_state is h11.IDLE
        if in_a_head and self.conn.trailing_data[0].count(b"\n") > MOST_HEADERS + 1:
            self.send_400_response(f"a request may have {MOST_HEADERS} headers")

    def on_response_complete(self) -> None:
        self._active_at = time.monotonic()
        # A browser reads a refusal only once it has sent its whole body.
        sending = self.conn.their_state is h11.SEND_BODY
        self._expect_request(BODY_SECONDS if sending else HEAD_SECONDS)
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._active_at = time.monotonic()
        self._read_due = self.loop.call_later(UNREAD_SECONDS, self.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._read_due:
            self._read_due.cancel()
        super().resume_writing()

    def _is_answering(self) -> bool:
        return bool(self.cycle) and not self.cycle.response_complete

    def _expect_request(self, seconds: float) -> None:
        def close_if_none() -> None:
            if not self._is_answering():
                self.transport.close()

        if self._request_due:
            self._request_due.cancel()
        self._request_due = self.loop.call_later(seconds, close_if_none)
