"""A local push service, which also plays the browsers: it makes their keys, and decrypts."""

import base64
import json
import os
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import http_ece
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


class Request(NamedTuple):
    path: str
    headers: dict
    body: bytes
    arrived: float  # by `time.perf_counter`


class Receiver:
    """An HTTP server on loopback that records each POST, for the length of a `with` block.

    `answer` is given each request and returns its status. It may block, as a server that hangs.
    """

    def __init__(self, port=0):
        self.requests, self.answer = [], lambda request: 201
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.receiver = self
        self.host = f"127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


class PushService(Receiver):
    """Set `HAZEGRID_PUSH_HOSTS` to its `host`."""

    def __init__(self, port=0):
        super().__init__(port)
        self._secrets = {}

    def subscription(self):
        """A new browser's `PushSubscription.toJSON()`."""
        key, auth = ec.generate_private_key(ec.SECP256R1()), os.urandom(16)
        self._secrets[path := f"/push/{os.urandom(16).hex()}"] = key, auth
        point = key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        keys = {"p256dh": _base64url(point), "auth": _base64url(auth)}
        return {"endpoint": f"http://{self.host}{path}", "expirationTime": None, "keys": keys}

    def received(self, subscription=None):
        """The decrypted payloads, of all browsers or of one, whatever they were answered."""
        found = [*self.requests]
        if subscription:
            found = [each for each in found if subscription["endpoint"].endswith(each.path)]
        return [*map(self.decrypted, found)]

    def decrypted(self, request):
        key, auth = self._secrets[request.path]
        return json.loads(http_ece.decrypt(request.body, private_key=key, auth_secret=auth))


def _base64url(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, *_):
        """A sender that is killed leaves in the middle of a request."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_POST(self):
        body = self.rfile.read(length := int(self.headers["Content-Length"]))
        if len(body) < length:
            raise ConnectionError
        request = Request(self.path, dict(self.headers), body, time.perf_counter())
        self.server.receiver.requests.append(request)
        self.send_response(self.server.receiver.answer(request))
        self.send_header("Location", "/elsewhere")
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass
