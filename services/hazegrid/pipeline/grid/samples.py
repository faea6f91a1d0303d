"""Builds an hour's training rows: labelled at stations, and unlabelled in random cells."""

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.region import Region
from hazegrid.geostat.kriging import baseline_left_out
from hazegrid.geostat.space_time import PointObservations
from hazegrid.messages.learner import Samples
from hazegrid.pipeline.grid.features import FeatureBuilder, PlaceFeatures
from hazegrid.pipeline.grid.local.evidence import LocalEvidence

UNLABELLED_PER_HOUR = 6


def build_samples(
    region: Region, hour: int, builder: FeatureBuilder, local: LocalEvidence
) -> Samples | None:
    """Returns an hour's training rows, or None if the hour has under two usable readings.

    Each trusted station's reading labels a row whose features are computed without that station.
    """
    reported = builder.stations.age == 0
    if (count := int(reported.sum())) < 2:
        return None
    random, builders = np.random.default_rng(hour), [whole := builder.only(reported)]
    # Rows from a random subset of the stations teach the forest about remote cells and outages.
    if (kept := max(2, round(count ** random.random()))) < count:
        builders.append(whole.only(random.permutation(count)[:kept]))
    rows = PlaceFeatures(*map(np.concatenate, zip(*(b.left_out() for b in builders), strict=True)))
    labelled = [each.stations.only(each.stations.trusted) for each in builders]
    km = np.concatenate([each.km for each in labelled])
    (kriged,) = whole.stations.cross_validate(
        lambda s: [baseline_left_out(s.km, s.pm25, s.reference)]
    )
    cells = random.choice(region.mapped, UNLABELLED_PER_HOUR)

    def priors(points: PointObservations) -> Array:
        """Returns [row, point]: the log of the prior at each point, without the row's station."""
        if not points:
            return np.zeros(0)
        return to_log(
            np.vstack([b.prior.left_out_at(points.km)[b.stations.trusted] for b in builders])
        )

    return Samples(
        region=region.name,
        settings=region,
        hour=hour,
        features=rows.features,
        prior=rows.prior,
        nearest_km=rows.nearest_km,
        suggestions=rows.suggestions.astype(np.float32),
        photos=local.photos.local_estimate(km, priors(local.photos)),
        events=local.events.local_estimate(km, priors(local.events), builder.persistence.norm),
        truth=np.concatenate([each.pm25 for each in labelled]),
        kriged=np.pad(kriged.astype(np.float32), (0, len(km) - len(kriged))),
        stations=np.concatenate([each.numbers for each in labelled]),
        thinned=np.arange(len(km)) >= len(kriged),
        unlabelled=whole.at(region.cells.centres_km(cells)).features,
    )
