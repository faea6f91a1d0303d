"""What an export can be. It imports little, so that the command's `--help` is quick."""

from enum import StrEnum


class Per(StrEnum):
    HOUR = "hour"
    DAY = "day"
    PERIOD = "period"


class Format(StrEnum):
    CSV = "csv"
    PARQUET = "parquet"
    GEOJSON = "geojson"
    GEOTIFF = "geotiff"


SUFFIXES = {
    ".csv": Format.CSV,
    ".parquet": Format.PARQUET,
    ".geojson": Format.GEOJSON,
    ".json": Format.GEOJSON,
    ".tif": Format.GEOTIFF,
    ".tiff": Format.GEOTIFF,
}
