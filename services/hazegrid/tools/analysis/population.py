"""Finds how many people live in each cell, from a GeoTIFF or from a property of the districts."""

from collections.abc import Sequence
from math import ceil, floor
from pathlib import Path

import numpy as np
import shapely

from hazegrid.domain.arrays import Array
from hazegrid.domain.districts import District
from hazegrid.domain.errors import UserError, some_of
from hazegrid.domain.region import Region

RASTER_SUFFIXES = (".tif", ".tiff")
WGS84 = "EPSG:4326"


def read_population(source: str, region: Region, districts: Sequence[District]) -> Array:
    """Returns the people in each of a region's cells. `source` is a file, or else a property."""
    is_raster = Path(source).suffix.lower() in RASTER_SUFFIXES
    people = _of_raster(Path(source), region) if is_raster else _spread(source, region, districts)
    if not people[region.mapped].sum():
        raise UserError(f"{source} puts no one on the map of {region.name}")
    return people


def population_note(region: Region, people: Array) -> str:
    """Says what was counted, so that a source that covers only part of the city is noticed."""
    mapped = people[region.mapped]
    return f"The map holds {mapped.sum():,.0f} people, in {(mapped > 0).mean():.0%} of its cells."


def _of_raster(path: Path, region: Region) -> Array:
    """Adds up a raster of people per pixel, in any projection. Only the part needed is read."""
    import rasterio
    from rasterio.transform import from_bounds
    from rasterio.warp import Resampling, reproject, transform_bounds

    grid = region.cells
    people = np.zeros((grid.rows, grid.columns))
    north_west = from_bounds(*grid.bounds, grid.columns, grid.rows)
    if not path.is_file():  # GDAL would also fetch a web address
        raise UserError(f"there is no file {path}")
    try:
        with rasterio.open(path, driver="GTiff") as raster:
            if not raster.crs:
                raise UserError(f"{path} does not say where on Earth it lies")
            bounds = transform_bounds(WGS84, raster.crs, *grid.bounds)
            (top, bottom), (left, right) = raster.window(*bounds).toranges()
            window = rasterio.windows.Window.from_slices(
                np.clip([floor(top), ceil(bottom)], 0, raster.height).tolist(),
                np.clip([floor(left), ceil(right)], 0, raster.width).tolist(),
            )
            # Filled here, because GDAL's sum would add up the no-data value too.
            counts = np.nan_to_num(raster.read(1, window=window, masked=True).filled(0))
            source = {"src_crs": raster.crs, "src_transform": raster.window_transform(window)}
    except rasterio.errors.RasterioError as error:
        raise UserError(f"cannot read {path} as a GeoTIFF: {error}") from None
    if (counts < 0).any():
        raise UserError(f"{path} has negative counts; declare its no-data value in the file")
    if counts.size:
        target = {"dst_crs": WGS84, "dst_transform": north_west}
        reproject(counts.astype(float), people, resampling=Resampling.sum, **source, **target)
    return people[::-1].ravel()


def _spread(name: str, region: Region, districts: Sequence[District]) -> Array:
    """Spreads each district's population evenly over its area, which may leave the grid."""
    if not districts:
        raise UserError(f"--population {name} is no .tif file, so it needs --districts")
    people, on_grid = np.zeros(region.cells.count), shapely.box(*region.cells.bounds)
    for district in districts:
        properties = {key.lower(): value for key, value in district.properties.items()}
        try:
            if not 0 <= (count := float(properties[name.lower()])) < np.inf:
                raise ValueError
        except (KeyError, ValueError):
            raise UserError(
                f"the district {district.name} has no count of people under {name!r}; "
                f"its properties are: {some_of([*district.properties]) or 'none'}"
            ) from None
        shape = shapely.make_valid(shapely.from_geojson(district.geometry))
        share = shape.intersection(on_grid).area / shape.area if shape.area else 1
        people[district.cells] += count * share / max(len(district.cells), 1)
    return people
