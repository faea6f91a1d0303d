"""Whether a photo shows the open air by day."""

from hazegrid.domain.faults import Refused
from hazegrid.features.photo.picture import Picture, Pixels


def refusal(picture: Picture, sky: Pixels) -> Refused | None:
    if sky.mean() < 0.03:
        return Refused("no-sky", "no sky is in view: aim at a distant skyline")
    return None
