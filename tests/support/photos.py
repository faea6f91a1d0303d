"""A crowd for the simulated city, with cameras that can be put anywhere."""

import base64
import json

from hazegrid.messages.photos import photo_key
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Envelope
from hazegrid.storage.photos import find_verdict
from hazegrid.tools.simulator.photos import Camera

CAMERAS = [Camera(seed) for seed in range(12)]


def inline(data, device="phone", **fields):
    fields = {name: str(value) if name == "time" else value for name, value in fields.items()}
    photo = {"type": "photo", "device_id": device, "data": base64.b64encode(data).decode()}
    return json.dumps(photo | fields).encode()


def post(pipeline, data, device="phone", **fields):
    """Publish a photo as a gateway would, and return its verdict."""
    fields.setdefault("id", str(len(pipeline.log[Topic.INGEST])))
    pipeline.publish(Envelope(Topic.INGEST, "", inline(data, device, **fields)))
    return find_verdict(pipeline.store, photo_key(device, fields["id"]))
