"""Training rows: labelled ones at stations, and unlabelled ones in random cells."""

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.domain.region import Region
from hazegrid.geostat.kriging import plain_left_out
from hazegrid.messages.learner import Samples
from hazegrid.pipeline.grid.description import Describer, Description
from hazegrid.pipeline.grid.evidence import Field
from hazegrid.pipeline.grid.street.street import Street
from hazegrid.pipeline.grid.street.voices import Voices

UNLABELLED_AN_HOUR = 6


def samples_of(region: Region, hour: int, describer: Describer, street: Street) -> Samples | None:
    """Each station's row is built without that station. None if under two reported."""
    reported = describer.evidence.field.age == 0
    if reported.sum() < 2:
        return None
    random, describers = np.random.default_rng(hour), [whole := describer.only(reported)]
    count = len(whole.evidence.field)
    # A second, thinned network shows the forest the distances of remote cells and of outages.
    if (kept := max(2, round(count ** random.random()))) < count:
        describers.append(whole.only(random.permutation(count)[:kept]))
    rows = Description(*map(np.concatenate, zip(*(d.stations() for d in describers), strict=True)))
    fields = [each.evidence.field.only(each.evidence.field.trusted) for each in describers]
    km = np.concatenate([each.km for each in fields])
    cells = random.choice(region.mapped, UNLABELLED_AN_HOUR)

    def priors(voices: Voices) -> Array:
        if not voices:
            return np.zeros(0)
        found = [d.prior.left_out_at(voices.km)[d.evidence.field.trusted] for d in describers]
        return to_log(np.vstack(found))

    return Samples(
        region=region.name,
        settings=region,
        hour=hour,
        features=rows.features,
        prior=rows.prior,
        nearest_km=rows.nearest_km,
        hints=rows.hints.astype(np.float32),
        photos=street.photos.say(km, priors(street.photos)),
        events=street.events.say(km, priors(street.events), describer.norm),
        truth=np.concatenate([each.pm25 for each in fields]),
        kriged=np.pad(_plain(whole.evidence.field), (0, len(km) - len(fields[0]))),
        stations=np.concatenate([each.numbers for each in fields]),
        thinned=np.arange(len(km)) >= len(fields[0]),
        unlabelled=whole.places(region.cells.centres_km(cells)).features,
    )


def _plain(field: Field) -> Array:
    """Plain kriging at each trusted station, from the very values that the prior has there."""
    kriged = plain_left_out(field.km, field.pm25, field.reference)
    for group in field.held_out_groups:
        theirs = field.group == group
        kriged[theirs] = plain_left_out(
            field.km, field.corrected_without(group).pm25, field.reference
        )[theirs]
    return kriged[field.trusted].astype(np.float32)
