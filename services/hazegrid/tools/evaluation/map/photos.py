"""The paper's experiments on photos: its three feature sets, and its correlation matrix."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from hazegrid.domain.arrays import Array, to_log
from hazegrid.forest import Rows, Settings, fit
from hazegrid.tools.evaluation.map.folds import Fold
from hazegrid.tools.evaluation.map.guesses import Guesses
from hazegrid.tools.evaluation.map.records import Records
from hazegrid.tools.evaluation.map.results import Correlations
from hazegrid.tools.evaluation.map.rivals.contest import examples_of
from hazegrid.tools.evaluation.map.rivals.models import Classifier
from hazegrid.tools.evaluation.map.rivals.neighbours import KRIGING, Surroundings
from hazegrid.tools.evaluation.map.rivals.training import Rival, in_time_order

SETS = PHOTOS, GENERIC, COMBINED = ("photos", "generic", "combined")
PAPER_FEATURES = 5  # they come first
LEAST_ROWS = 10


class _Forest:
    """Our trees as a plain classifier, since the map itself never rests on photos alone."""

    def fit(self, x: Array, classes: Array) -> Self:
        self.classes_ = np.arange(classes.max() + 1)
        rows = Rows(x, classes, groups=np.arange(len(x)))
        self._forest = fit(rows, Settings(len(self.classes_), least_rows=3), seed=0)
        return self

    def predict_proba(self, x: Array) -> Array:
        return self._forest.predict(x)


FOREST = Rival("Hazegrid's forest alone", "", 50_000, lambda: Classifier(_Forest()))


def photographed(records: Records) -> Array:
    """[hour, site]: there is a reading, and a photo within the label radius."""
    seen = np.zeros(records.pm25.shape, bool)
    for place in records.photos:
        seen[place] = True
    return seen & np.isfinite(records.pm25)


def feature_sets(
    records: Records, fold: Fold, around: Surroundings | None, rivals: Sequence[Rival]
) -> dict[str, dict[str, Guesses]]:
    """By set and method, at the fold's photographed rows. A lone station has nothing `around`."""
    seen, blank = photographed(records), np.zeros(records.pm25.shape)
    if not (asked := seen & fold.scored).any():
        return {}
    photos = np.zeros((*seen.shape, len(next(iter(records.photos.values())))), np.float32)
    for place, features in records.photos.items():
        photos[place] = features
    generic = around.features if around else records.setting
    base = to_log(around.plain[KRIGING]) if around else blank
    labelled = np.isfinite(around.given) if around else fold.visible
    sets = {
        PHOTOS: (photos, blank),
        GENERIC: (generic, base),
        COMBINED: (np.concatenate([generic, photos], axis=2), base),
    }
    hours, _ = np.nonzero(asked)
    found: dict[str, dict[str, Guesses]] = {name: {} for name in sets}
    for name, (x, start) in sets.items():
        examples = examples_of(records, seen & labelled, x, start)
        for rival in (FOREST, *rivals):
            # An online learner would keep the classes that its first few photos spanned.
            learned = in_time_order(
                rival, examples, x[asked], hours, fold.first_scored, online=False
            )
            logs = start[asked][:, None] + learned
            found[name][rival.name] = Guesses.from_quantiles(logs, records.region.scale)
    return found


def correlations(records: Records, names: list[str]) -> Correlations | None:
    """Spearman's, over every photographed hour, warm-up included."""
    from scipy.stats import rankdata

    places = [*zip(*np.nonzero(photographed(records)), strict=True)]
    if len(places) < LEAST_ROWS:
        return None
    ranks = rankdata([[records.pm25[each], *records.photos[each]] for each in places], axis=0)
    with np.errstate(invalid="ignore", divide="ignore"):
        matrix = np.corrcoef(ranks.T).round(3)
    return Correlations(
        rows=len(places),
        names=["pm25", *names],
        matrix=np.ma.masked_invalid(matrix).tolist(),  # None for a feature that never varies
    )
