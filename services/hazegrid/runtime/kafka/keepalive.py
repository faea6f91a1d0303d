"""Has aiokafka give up a connection whose other end has fallen silent.

A broker that loses power or its network closes nothing. aiokafka would wait out a request's whole
time-out, which must be minutes for a rebalance, and it opens only one connection at a time.
Faust makes its own clients, so the class itself has to be mended.
"""

import socket
from typing import Any

from aiokafka.conn import AIOKafkaConnection

CONNECT_SECONDS = 5  # for each step: connecting, asking for versions, and signing in
SILENT_SECONDS = 10  # by then Kafka has, by default, chosen other leaders
PROBE_SECONDS = 2
TCP_OPTIONS = {
    "TCP_KEEPIDLE": PROBE_SECONDS,
    "TCP_KEEPINTVL": PROBE_SECONDS,
    "TCP_KEEPCNT": SILENT_SECONDS // PROBE_SECONDS,
    "TCP_USER_TIMEOUT": SILENT_SECONDS * 1000,  # also ends the resending of an old write
}

_connect = AIOKafkaConnection.connect


async def _connect_with_keepalive(connection: Any) -> Any:
    usual, connection._request_timeout = connection._request_timeout, CONNECT_SECONDS
    reader, writer = await _connect(connection)
    connection._request_timeout = usual
    if opened := writer.get_extra_info("socket"):
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in TCP_OPTIONS.items():
            if hasattr(socket, name):  # only Linux has them all
                opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return reader, writer


def mend() -> None:
    AIOKafkaConnection.connect = _connect_with_keepalive
