"""Records the schema of each kind of stored document and message, so that changes are noticed.

Run it as `python -m hazegrid.cli.stored_schemas FOLDER`.
"""

import argparse
import pkgutil
import sys
from collections.abc import Iterator
from dataclasses import fields
from importlib import import_module
from pathlib import Path

import hazegrid
from hazegrid.domain.columns import FEATURES, PHOTO_FEATURES
from hazegrid.domain.quantiles import LEVELS
from hazegrid.domain.records import CONDITIONS, READING_COLUMNS
from hazegrid.domain.sources import GRID_SOURCES, SOURCES
from hazegrid.domain.status import FLAGS
from hazegrid.forecasting.regional import FITTED_LEADS
from hazegrid.forecasting.series import EXPECTED, OBSERVED
from hazegrid.forest import kernels, model
from hazegrid.formats import Format, Versions
from hazegrid.formats.schema import Schema, codes, columns, named_columns, schema_of
from hazegrid.formats.schema_history import SchemaHistory, StoredKind
from hazegrid.geostat.prior.terms import TERMS
from hazegrid.messages.photos import Photo
from hazegrid.messages.public import Message, PublicMessage
from hazegrid.pipeline.learner.residuals import EDGES
from hazegrid.runtime.embedded import queue
from hazegrid.storage.history.hours import FIELDS as HISTORY_FIELDS
from hazegrid.storage.readings.hours import ArchivedMean, MeanOrigin
from hazegrid.storage.regions import REGION

STORING_NOTHING = ("hazegrid.__main__", "hazegrid.cli", "hazegrid.tools")


def array_meanings() -> dict[str, Schema]:
    """Returns the names of the array columns and integer codes in each kind of stored data.

    The Python types do not show these names, so they are added to the recorded schemas. A change to
    a column or a code then shows up as a change of schema.
    """
    features = named_columns("features", FEATURES)
    photo_features = named_columns("photo features", PHOTO_FEATURES)
    sources, suggestions = columns("sources", SOURCES), columns("suggestions", GRID_SOURCES)
    classes = columns("residual classes", EDGES)
    readings = columns("pollutants", READING_COLUMNS) | codes("flags", FLAGS)
    readings |= codes("conditions", CONDITIONS) | columns("means", ArchivedMean._fields)
    readings |= codes("origins", (origin.name for origin in MeanOrigin))
    quantiles = columns("quantiles", LEVELS.round(4))
    regional = columns("observed", OBSERVED) | columns("expected", EXPECTED)
    regional |= columns("leads", FITTED_LEADS)
    return {
        "cases-message": sources,
        "cell-features-message": features | suggestions,
        "crowd-state": photo_features,
        "day": readings,
        "prediction-message": sources | quantiles,
        "forest": classes,
        "fuser-state": sources,
        "grid-state": readings | columns("terms", TERMS) | regional,
        "history": named_columns("fields", HISTORY_FIELDS),
        "index": readings,
        "learner-state": features | classes,
        "samples": classes,
        "samples-message": features | suggestions,
        "photo-features-message": photo_features,
        "valid-records-message": columns("pollutants", READING_COLUMNS),
        "grid-hours": readings | columns("terms", TERMS) | regional,
        "forecast-state": quantiles,
        "issued-forecast": quantiles,
    }


def stored_kinds() -> dict[str, StoredKind]:
    """Returns the versions and the schema of every kind of stored document and message."""
    kinds = dict([*_documents(), *_messages(Message), *_others()])
    for name, meanings in array_meanings().items():
        kinds[name].schema.update(meanings)
    return kinds


def _documents() -> Iterator[tuple[str, StoredKind]]:
    """Yields the name, versions and schema of every `Format` in the package.

    It imports the package's modules to find them, so that none can be forgotten.
    """
    for module in pkgutil.walk_packages(hazegrid.__path__, "hazegrid."):
        if not module.name.startswith(STORING_NOTHING):
            for each in vars(import_module(module.name)).values():
                if isinstance(each, Format):
                    schema = schema_of(each.content, excluded=each is REGION)
                    yield each.versions.kind.replace(" ", "-"), StoredKind(each.versions, schema)


def _messages(base: type[Message]) -> Iterator[tuple[str, StoredKind]]:
    """Yields the name, versions and schema of each concrete message class derived from `base`."""
    for message in base.__subclasses__():
        yield from _messages(message)
        tag = message.model_fields.get("type")
        is_abstract = tag.is_required() if tag else bool(message.__subclasses__())
        if not is_abstract and message.__module__.startswith("hazegrid."):
            name = tag.default if tag else message.__name__.lower()
            schema = schema_of(message) | {"(topic)": [message.topic.value]}
            public = issubclass(message, PublicMessage)
            yield f"{name}-message", StoredKind(message.versions(), schema, public)


def _others() -> Iterator[tuple[str, StoredKind]]:
    """Yields the name, versions and schema of stored data that is not a `Format` or a `Message`.

    These are the photo message, the forest's file and the embedded queue's database.
    """
    yield "photo-message", StoredKind(Versions("photo", {}), schema_of(Photo), public=True)
    forest = columns("settings", sorted(field.name for field in fields(model.ForestSettings)))
    forest |= columns("arrays", [*kernels.Trees._fields, *kernels.Candidates._fields])
    yield "forest", StoredKind(model.VERSIONS, forest)
    tables = {"(SQL)": [" ".join(queue.SCHEMA[queue.SCHEMA.index("BEGIN") :].split())]}
    yield "queue", StoredKind(Versions("queue", {}, first=queue.FORMAT), tables)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--release", action="store_true", help="mark today's versions as released")
    arguments = parser.parse_args()
    record = SchemaHistory(arguments.folder, stored_kinds())
    if faults := [*record.problems()]:
        sys.exit("\n".join(faults))
    if arguments.release:
        record.release()
    else:
        record.update()


if __name__ == "__main__":
    main()
