"""Each format's writer."""

from collections.abc import Iterable
from typing import IO

import pyarrow as pa

from hazegrid.pipeline.api.export.choices import Format
from hazegrid.pipeline.api.export.geotiff import write_geotiff
from hazegrid.pipeline.api.export.plan import Plan
from hazegrid.pipeline.api.export.tables import write_csv, write_geojson, write_parquet
from hazegrid.pipeline.api.export.values import Sheet

# Its own allocator would keep what it has freed, where nothing else could use it.
pa.set_memory_pool(pa.system_memory_pool())

WRITERS = {
    Format.CSV: write_csv,
    Format.PARQUET: write_parquet,
    Format.GEOJSON: write_geojson,
    Format.GEOTIFF: write_geotiff,
}


def write(plan: Plan, sheets: Iterable[Sheet], file: IO[bytes]) -> None:
    WRITERS[plan.format](plan, sheets, file)
