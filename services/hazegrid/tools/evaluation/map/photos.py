"""Runs the paper's experiments on photos: its three feature sets, and its correlation matrix."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.forest import ForestSettings, Rows, fit
from hazegrid.tools.evaluation.map.folds import Fold
from hazegrid.tools.evaluation.map.predictions import Predictions
from hazegrid.tools.evaluation.map.records import HourlyData
from hazegrid.tools.evaluation.map.results import Correlations
from hazegrid.tools.evaluation.map.rivals.models import Classifier, Rival, walk_forward
from hazegrid.tools.evaluation.map.rivals.neighbours import KRIGING, Neighbourhood
from hazegrid.tools.evaluation.map.rivals.runner import examples_of

SETS = PHOTOS, GENERIC, COMBINED = ("photos", "generic", "combined")
PAPER_FEATURES = 5  # the paper's features come first among a photo's features
MIN_ROWS = 10


class _Forest:
    """Gives Hazegrid's forest `fit`, `predict_proba` and `classes_`, to run it as a rival."""

    def fit(self, x: Array, classes: Array) -> Self:
        self.classes_ = np.arange(classes.max() + 1)
        rows = Rows(x, classes, groups=np.arange(len(x)))
        self._forest = fit(rows, ForestSettings(len(self.classes_), min_leaf_rows=3), seed=0)
        return self

    def predict_proba(self, x: Array) -> Array:
        return self._forest.predict(x)


FOREST = Rival("Hazegrid's forest alone", "", 50_000, lambda: Classifier(_Forest()))


def photographed(records: HourlyData) -> Array:
    """Returns a mask, as [hour, site], of the readings with a photo within the label radius.

    Low-cost sensors count only in a city that has no reference station.
    """
    seen = np.zeros(records.pm25.shape, bool)
    for place in records.photos:
        seen[place] = True
    return seen & np.isfinite(records.pm25)


def feature_sets(
    records: HourlyData, fold: Fold, nearby: Neighbourhood | None, rivals: Sequence[Rival]
) -> dict[str, dict[str, Predictions]]:
    """Predicts the fold's scored readings that have a photo nearby, by feature set and method.

    The three sets are photo features alone, the generic (non-photo) features, and both combined.
    `nearby` is None for a lone station that has no low-cost sensors to interpolate from.
    """
    seen, blank = photographed(records), np.zeros(records.pm25.shape)
    if not (asked := seen & fold.scored).any():
        return {}
    photos = np.zeros((*seen.shape, len(next(iter(records.photos.values())))), np.float32)
    for place, features in records.photos.items():
        photos[place] = features
    generic = nearby.features if nearby else records.covariates
    base = to_log(nearby.interpolated[KRIGING]) if nearby else blank
    labelled = np.isfinite(nearby.given) if nearby else fold.visible
    sets = {
        PHOTOS: (photos, blank),
        GENERIC: (generic, base),
        COMBINED: (np.concatenate([generic, photos], axis=2), base),
    }
    (hours, _), first = np.nonzero(asked), fold.first_scored
    found: dict[str, dict[str, Predictions]] = {name: {} for name in sets}
    for name, (x, start) in sets.items():
        examples = examples_of(records, seen & labelled, x, start)
        for rival in (FOREST, *rivals):
            # Refit even an online learner, or its first few photos would fix the target's bins.
            learned = walk_forward(rival, examples, x[asked], hours, first, online=False)
            logs = start[asked][:, None] + learned
            found[name][rival.name] = Predictions.from_quantiles(logs, records.region.scale)
    return found


def correlations(records: HourlyData, names: list[str]) -> Correlations | None:
    """Returns Spearman's correlations among PM2.5 and the photo features.

    It uses the readings that `photographed` marks, including those of the warm-up. Returns None if
    there are too few.
    """
    from scipy.stats import rankdata

    places = [*zip(*np.nonzero(photographed(records)), strict=True)]
    if len(places) < MIN_ROWS:
        return None
    ranks = rankdata([[records.pm25[each], *records.photos[each]] for each in places], axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.corrcoef(ranks.T).round(3)
    values = np.ma.masked_invalid(matrix).tolist()  # None for a feature that never varies
    return Correlations(rows=len(places), names=["pm25", *names], matrix=values)
