import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from hazegrid.domain.arrays import to_log
from hazegrid.domain.quantiles import NORMAL_QUANTILES
from hazegrid.domain.scales import SCALES
from hazegrid.tools.evaluation.map.predictions import Levels, Predictions, Trial
from hazegrid.tools.evaluation.map.scoring import compare, reliability


def guessed(pm25, scale="cn-2012", spread=0.3):
    return Predictions.from_quantiles(to_log(pm25)[:, None] + spread * NORMAL_QUANTILES, scale)


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from(list(SCALES)), st.integers(30, 300))
def test_the_measures_are_scikit_learns(seed, scale, rows):
    random, levels = np.random.default_rng(seed), Levels(scale)
    truth = random.lognormal(3.8, 0.9, rows)
    predictions = guessed(truth * random.lognormal(0, 0.5, rows), scale)
    trial = Trial(truth, random.integers(3, size=rows), {"ours": predictions})
    score = compare(trial, levels, by_level=True).methods["ours"]

    true, said = levels.of(truth), levels.of(predictions.pm25)
    labels, present = np.arange(len(levels.names)), np.unique(true)
    assert score.confusion == metrics.confusion_matrix(true, said, labels=labels).tolist()
    options = {"labels": present, "zero_division": 0}
    precision, recall, f1, support = metrics.precision_recall_fscore_support(true, said, **options)
    negatives = metrics.multilabel_confusion_matrix(true, said, labels=present)[:, 0]
    probabilities = levels.percents(predictions.probabilities)
    expected = {
        **{"precision": precision, "recall": recall, "f1": f1, "tp_rate": recall},
        "fp_rate": negatives[:, 1] / negatives.sum(axis=1),
        "roc_area": [metrics.roc_auc_score(true == n, probabilities[:, n]) for n in present],
    }
    for name, values in expected.items():
        found = [score.levels[n][name].value if name in score.levels[n] else 0 for n in present]
        assert found == pytest.approx(values, abs=1e-5)
        overall = np.average(values, weights=support)
        assert score.overall[name].value == pytest.approx(overall, abs=1e-5)
    for name, measure in (
        ("mae", metrics.mean_absolute_error),
        ("rmse", metrics.root_mean_squared_error),
    ):
        assert score.overall[name].value == pytest.approx(
            measure(truth, predictions.pm25), abs=1e-5
        )
    assert score.overall["mae"].low is None  # three days


def test_days_are_resampled_whole_and_differences_are_paired():
    random, days = np.random.default_rng(0), np.arange(40).repeat(100)
    daily, truth = random.uniform(5, 25, 40), np.full(4000, 50.0)
    errors = {"ours": 0, "a little worse": 0.1, "as good": np.resize([1, -1], 40)[days]}
    predictions = {name: guessed(truth + daily[days] + extra) for name, extra in errors.items()}
    ours, worse, as_good = compare(
        Trial(truth, days, predictions), Levels("cn-2012")
    ).methods.values()
    mae = ours.overall["mae"]
    assert mae.high - mae.low == pytest.approx(2 * 1.96 * daily.std() / 40**0.5, rel=0.1)
    assert worse.overall["mae"].low < mae.high
    assert (worse.difference["mae"].sign, as_good.difference["mae"].sign) == ("higher", "level")


def test_honest_chances_are_found_reliable_and_their_interval_holds():
    random, levels = np.random.default_rng(0), Levels("cn-2012")
    centre = random.lognormal(4.3, 0.6, 20_000)
    truth, predictions = (centre + 10) * random.lognormal(0, 0.3, 20_000) - 10, guessed(centre)
    tenths = reliability(truth, predictions, levels)
    assert [each.happened for each in tenths] == pytest.approx([t.said for t in tenths], abs=0.04)
    score = compare(Trial(truth, np.zeros(20_000), {"ours": predictions}), levels).methods["ours"]
    assert score.overall["inside"].value == pytest.approx(0.9, abs=0.01)


def test_only_chinas_top_two_levels_are_one():
    assert Levels("cn-2012").of(np.array([-1, 35, 35.1, 150, 151, 600])).tolist() == [
        0,
        0,
        1,
        3,
        4,
        4,
    ]
    assert Levels("us-2024").of(np.array([9.05, 9.1, 600])).tolist() == [0, 1, 5]


def test_a_guess_with_no_spread_is_sure_of_its_own_level():
    assert guessed(np.array([10, 100, 600]), spread=0).probabilities.argmax(axis=1).tolist() == [
        0,
        2,
        5,
    ]
