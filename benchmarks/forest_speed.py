"""The forest against onnxruntime, river and scikit-learn, on Beijing's rows.

Each time is the best of several, in CPU time on one thread. Error is the ranked probability score
on the week after the training rows, at stations held out in turn: the map is for places that have
no station, so a model gains nothing by memorising one. The fit's ratio depends on that choice, so
it is also given, with no target, at the stations that were trained on.
"""

import tempfile
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
from river.forest import ARFClassifier

from benchmarks.clock import in_turns, timed
from benchmarks.forest_peers import EXTRA_TREES, cheapest_extra_trees, onnx_sessions
from benchmarks.targets import at_least, report
from benchmarks.trained import LAST_HOURS, beijing, play, trained
from hazegrid.forest import ForestSettings, Rows, fit, training
from hazegrid.forest.model import ranked_probability_score
from hazegrid.messages.learner import CellFeatures, decode_learner_input
from hazegrid.messages.topics import Topic
from hazegrid.photo.shift import without_photos
from hazegrid.pipeline.learner.residuals import CLASSES

SETTINGS = ForestSettings(CLASSES)
ROUNDS, UPDATES_A_ROUND, FOLDS = 7, 100, 4
PATIENCE = 4  # times our own fit, for each of the peer's settings to match our error


def real_rows():
    """Those of a rebuild, those of the next week, and the cells of its last hour."""
    city = beijing()
    with tempfile.TemporaryDirectory() as folder:
        pipeline = trained(Path(folder), city, city.region)
        buffer = pipeline.learner().state.buffer
        play(pipeline, city, city.hours[-LAST_HOURS:-1])
        pipeline.cells, pipeline.log[Topic.LEARNER] = None, []
        play(pipeline, city, city.hours[-1:])
        later = pipeline.learner().state.buffer.latest(LAST_HOURS)
    heard = (decode_learner_input(envelope.value) for envelope in pipeline.log[Topic.LEARNER])
    cells = np.vstack([each.features for each in heard if isinstance(each, CellFeatures)])
    both = buffer.latest(len(buffer.hours)).rows, later.rows
    return *(r._replace(x=r.x.astype("f4")) for r in both), without_photos(cells).astype("f4")


def prediction(forest, cells):
    peers = [partial(session.run, None, {"x": cells}) for session in onnx_sessions(forest)]
    for peer in peers:
        np.testing.assert_allclose(peer()[0], forest.predict(cells), atol=1e-5)
    ours, *theirs = 1000 * in_turns(ROUNDS, partial(forest.predict, cells), *peers).min(axis=1)
    note = f"{ours:.1f} ms against {min(theirs):.1f}, for {len(cells):,} cells"
    return at_least("Prediction's speed, over onnxruntime's", min(theirs) / ours, 3, note=note)


def update(forest, rows):
    """A row a call, as river takes them. Its trees start from nothing, and so are the smaller."""
    peer, our_next, their_next = ARFClassifier(SETTINGS.trees, seed=0), count(), count()
    singles = [Rows(*(part[[n]] for part in rows)) for n in range(ROUNDS * UPDATES_A_ROUND)]
    present = [{n: v for n, v in enumerate(row.x[0].tolist()) if v == v} for row in singles]

    def learn_ours():
        for _ in range(UPDATES_A_ROUND):
            forest.learn(singles[next(our_next)])

    def learn_theirs():
        for _ in range(UPDATES_A_ROUND):
            peer.learn_one(present[n := next(their_next)], int(rows.classes[n]))

    ours, theirs = 1e6 / UPDATES_A_ROUND * in_turns(ROUNDS, learn_ours, learn_theirs).min(axis=1)
    note = f"{ours:.0f} µs a row against {theirs:,.0f}, with {SETTINGS.trees} trees"
    return at_least("An update's speed, over river's", theirs / ours, 25, note=note)


def folds_of(rows, held_out):
    chosen = ((rows.groups % FOLDS == fold) == held_out for fold in range(FOLDS))
    return [Rows(*(part[each] for part in rows)) for each in chosen]


def error_on(folds, predictors):
    pairs = zip(predictors, folds, strict=True)
    return np.concatenate([ranked_probability_score(p(r.x), r.classes) for p, r in pairs]).mean()


def supervised_fit(rows, later, split):
    """The ratio and a note. `split(rows, held_out)` gives what is fitted, or tested, in turn."""
    seconds, forests = zip(*(timed(fit, r, SETTINGS, 0) for r in split(rows, False)), strict=True)
    error = error_on(split(later, True), [forest.predict for forest in forests])

    # The peer is slower with gaps and constants, so it is spared them, off the clock.
    varied = np.nan_to_num(rows.x).std(axis=0) > 0
    usual = np.nanmedian(rows.x[:, varied], axis=0)
    filled, later = (
        r._replace(x=np.where(np.isnan(x := r.x[:, varied]), usual, x)) for r in (rows, later)
    )
    error_of, patience = partial(error_on, split(later, True)), PATIENCE * max(seconds)
    peer, their_error = cheapest_extra_trees(split(filled, False), error_of, error, patience)

    fits = partial(fit, rows, SETTINGS, 0), partial(peer.fit, filled.x, rows.classes)
    ours, theirs = 1000 * in_turns(ROUNDS, *fits).min(axis=1)
    chosen = ", ".join(f"{name}={getattr(peer, name)}" for name in ("n_estimators", *EXTRA_TREES))
    note = (
        f"{ours:.0f} ms against {theirs:.0f}, for {len(rows.x):,} rows; error {error:.4f} against "
        f"{their_error:.4f}, at {chosen}"
    )
    if their_error > error:
        note += "; no setting matched our error in the time allowed, and this came nearest"
    return theirs / ours, note


def main():
    rows, later, cells = real_rows()
    training.THREADS = 1
    forest = fit(rows, SETTINGS, seed=0)
    yield prediction(forest, cells)
    yield update(forest, later)
    ratio, note = supervised_fit(rows, later, folds_of)
    yield at_least("The fit's speed, over extra trees', at new stations", ratio, 2, note=note)
    ratio, note = supervised_fit(rows, later, lambda rows, _: [rows])
    print(f"       The same at the stations trained on: {ratio:.2f} × (no target); {note}")


if __name__ == "__main__":
    report(main())
