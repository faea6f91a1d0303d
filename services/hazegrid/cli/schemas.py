"""Generates `schemas/` from the models: `python -m hazegrid.cli.schemas FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

from hazegrid.cli import wiring
from hazegrid.cli.asyncapi import asyncapi
from hazegrid.cli.website import website_app
from hazegrid.domain.region import Region
from hazegrid.messages.photos import Photo
from hazegrid.messages.public import Alert, Batch, Estimates, Event, Rejected
from hazegrid.runtime.settings import Settings
from hazegrid.tools.simulator.reports.parameters import Crowd

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def schemas() -> dict[str, Any]:
    """Returns each public JSON Schema, and the OpenAPI and AsyncAPI documents, by file name."""
    with wiring.embedded(None) as (bus, store):
        settings = Settings.model_construct()
        ingest = wiring.ingest_router(settings, wiring.ingest_gate(settings, bus, store))
        app, _ = website_app(settings, bus, store, [ingest], live=True, ready=lambda: True)
    return {
        "alert.json": DIALECT | Alert.model_json_schema(mode="serialization"),
        "batch.json": DIALECT | Batch.model_json_schema(),
        "city.json": DIALECT | Region.model_json_schema(),
        "crowd.json": DIALECT | Crowd.model_json_schema(),
        "estimates.json": DIALECT | Estimates.model_json_schema(mode="serialization"),
        "event.json": DIALECT | Event.model_json_schema(mode="serialization"),
        "photo.json": DIALECT | Photo.model_json_schema(),
        "rejected.json": DIALECT | Rejected.model_json_schema(mode="serialization"),
        "asyncapi.json": asyncapi(app.version),
        "openapi.json": app.openapi(),
    }


if __name__ == "__main__":
    for name, schema in schemas().items():
        text = json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
