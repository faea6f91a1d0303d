"""Training rows: labelled ones at stations, and unlabelled ones in random cells."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from hazegrid.domain.arrays import to_log
from hazegrid.domain.internal import Samples
from hazegrid.domain.kriging import Variogram
from hazegrid.domain.region import Region
from hazegrid.grid.description import Describer
from hazegrid.grid.evidence import Evidence
from hazegrid.grid.photos import Photos

UNLABELLED_AN_HOUR = 6


def samples_of(
    region: Region, hour: int, evidence: Evidence, variograms: Sequence[Variogram], photos: Photos
) -> Samples | None:
    """Each station's row is built without that station. None if under two reported."""
    field = evidence.field.only(evidence.field.age == 0)
    if len(field) < 2:
        return None
    random = np.random.default_rng(hour)
    # A second, thinned network shows the forest the distances of remote cells and of outages.
    kept = max(2, round(len(field) ** random.random()))
    fields = [field, field.only(random.permutation(len(field))[:kept])][: 1 + (kept < len(field))]
    describers = [Describer(replace(evidence, field=each), variograms) for each in fields]
    rows = [describer.stations() for describer in describers]
    cells = random.integers(region.cells.count, size=UNLABELLED_AN_HOUR)

    stations = np.concatenate([each.numbers for each in fields])
    labels = np.isin(stations, evidence.field.numbers[evidence.field.trusted])
    priors = np.zeros(0)
    if len(photos):
        priors = to_log(np.vstack([each.priors_left_out(photos.km) for each in describers]))
    say = photos.say(np.concatenate([each.km for each in fields]), priors)
    return Samples(
        region=region.name,
        hour=hour,
        features=np.concatenate([each.features for each in rows])[labels],
        prior=np.concatenate([each.prior for each in rows])[labels],
        nearest_km=np.concatenate([each.nearest_km for each in rows])[labels],
        photo_gap=say.gap[labels],
        photo_precision=say.precision[labels],
        truth=np.concatenate([each.pm25 for each in fields])[labels],
        stations=stations[labels],
        thinned=(np.arange(len(stations)) >= len(field))[labels],
        unlabelled=describers[0].places(region.cells.centres_km(cells)).features,
    )
