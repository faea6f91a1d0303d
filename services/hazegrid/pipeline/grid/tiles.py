"""An hour's cells, described tile by tile."""

from collections.abc import Iterator

import numpy as np

from hazegrid.domain.arrays import OFFSET, Array, to_log
from hazegrid.domain.region import Region
from hazegrid.messages.learner import CellFeatures
from hazegrid.pipeline.grid.description import Describer, Description
from hazegrid.pipeline.grid.doubt import doubt_in
from hazegrid.pipeline.grid.evidence import Field
from hazegrid.pipeline.grid.outlook import Outlook
from hazegrid.pipeline.grid.state import Issue
from hazegrid.pipeline.grid.street.street import Street
from hazegrid.pipeline.grid.street.voices import Voices

UNCHECKED_BIAS = 0.35  # on the log scale, of low-cost sensors that no reference has checked
FRESHER_KM = 2  # a reference that lags gives way to a fresher station this near
PLUME_SHARE = 0.3  # of the prior


def tiles_of(
    region: Region,
    hour: int,
    issue: Issue,
    tiles: dict[int, Array],
    describer: Describer,
    outlook: Outlook,
    streets: dict[int, Street],
) -> Iterator[CellFeatures]:
    def priors(voices: Voices) -> Array:
        if not voices:
            return np.zeros(0)
        places, each = np.unique(voices.km, axis=0, return_inverse=True)
        return _faded(describer.places(places), outlook)[each]

    evidence = describer.evidence
    unchecked = not evidence.field.calibrated.any()
    for tile, cells in tiles.items():
        described = describer.places(km := region.cells.centres_km(cells))
        near = streets[tile]
        reading, own, age = _own_readings(evidence.field, cells, described.age)
        # Smoke that sound sensors agree on is shown, even where a reference has yet to see it.
        outvoted = (described.plume > PLUME_SHARE) & (described.prior > 2 * reading)
        reading[outvoted], own[outvoted, 1] = np.nan, described.prior[outvoted]
        shown = np.where(np.isnan(reading), described.prior, reading)
        doubt = doubt_in(evidence, km, shown, own, age)
        persistence, drift = outlook.after(age)
        # A bias is a share of the value, which counts for less on the log scale in clean air.
        drift = np.hypot(drift, UNCHECKED_BIAS * unchecked * shown / (shown + OFFSET))
        yield CellFeatures(
            region=region.name,
            settings=region,
            hour=hour,
            revision=issue.revision,
            provisional=issue.provisional,
            tile=tile,
            last_tile=tile == max(tiles),
            cells=cells.astype(np.int32),
            features=described.features,
            prior=described.prior,
            nearest_km=described.nearest_km,
            hints=described.hints.astype(np.float32),
            photos=near.photos.say(km, priors(near.photos)),
            events=near.events.say(km, priors(near.events), outlook.norm),
            reading=reading,
            measured=np.isfinite(reading) & (age == 0),
            **doubt._asdict(),
            unchecked=unchecked,
            norm=outlook.norm,
            persistence=persistence.astype(np.float32),
            drift=drift.astype(np.float32),
        )


def _faded(described: Description, outlook: Outlook) -> Array:
    """The log of the prior, after the age of its evidence has drawn it towards the norm."""
    persistence, _ = outlook.after(described.age)
    return np.asarray(outlook.norm + persistence * (to_log(described.prior) - outlook.norm))


def _own_readings(field: Field, cells: Array, age: Array) -> tuple[Array, Array, Array]:
    """A cell with references takes the mean of their newest readings, and those readings' age.

    Between the two come the lowest and the highest of them, as [cell, side].
    """
    readings, age = np.full((len(cells), 3), np.nan, np.float32), age.copy()
    for cell in np.intersect1d(field.cells[field.reference], cells):
        here, at = field.reference & (field.cells == cell), cells == cell
        newest, apart = field.age[here].min(), np.linalg.norm(field.km - field.km[here][0], axis=1)
        if (field.age[apart < FRESHER_KM] < newest).any():
            continue
        age[at] = newest
        pm25 = field.pm25[here & (field.age == newest)]
        readings[at] = pm25.mean(), pm25.min(), pm25.max()
    return readings[:, 0], readings[:, 1:], age
