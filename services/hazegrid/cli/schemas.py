"""Generates `schemas/` from the models: `python -m hazegrid.cli.schemas FOLDER`."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic.json_schema import JsonSchemaMode

from hazegrid.cli import wiring
from hazegrid.cli.asyncapi import MESSAGES, asyncapi
from hazegrid.cli.website import website_app
from hazegrid.domain.region import Region
from hazegrid.runtime.settings import Settings
from hazegrid.tools.simulator.reports.parameters import CrowdParameters

DIALECT = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
MODELS: dict[str, Any] = MESSAGES | {"city": Region, "crowd": CrowdParameters}
INPUTS = ("batch", "photo", "city", "crowd")  # Hazegrid reads these, and writes the others


def schemas() -> dict[str, Any]:
    """Returns each public JSON Schema, and the OpenAPI and AsyncAPI documents, by file name."""
    with wiring.embedded(None) as (bus, store):
        settings = Settings.model_construct()
        ingest = wiring.ingest_router(settings, wiring.ingest_gate(settings, bus, store))
        app, _ = website_app(settings, bus, store, [ingest], live=True, ready=lambda: True)
    found = {"asyncapi.json": asyncapi(app.version), "openapi.json": app.openapi()}
    for name, model in MODELS.items():
        mode: JsonSchemaMode = "validation" if name in INPUTS else "serialization"
        found[f"{name}.json"] = DIALECT | model.model_json_schema(mode=mode)
    return found


if __name__ == "__main__":
    for name, schema in schemas().items():
        text = json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
