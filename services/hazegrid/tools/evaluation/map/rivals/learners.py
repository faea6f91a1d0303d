"""Defines the rival learners: the paper's six baselines, LightGBM and river's adaptive forest.

Importing this module needs the `rivals` extra.
"""

import lightgbm
import numpy as np
from river.forest import ARFClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeClassifier

from hazegrid.domain.arrays import Array
from hazegrid.tools.evaluation.map.rivals import models
from hazegrid.tools.evaluation.map.rivals.kstar import KStar
from hazegrid.tools.evaluation.map.rivals.models import Bins, Classifier, Examples, Rival, Scaler

NETWORK_ROW_UPDATES, MAX_EPOCHS = 150_000, 200
BOOSTING_ROUNDS = 150
BOOSTING = {
    **{"objective": "l1", "learning_rate": 0.05, "num_leaves": 7, "extra_trees": True},
    **{"feature_fraction": 0.5, "max_bin": 63},
    **{"num_threads": 1, "force_col_wise": True, "verbosity": -1},
}


class Boosted:
    """A LightGBM model with small trees, since deep trees memorise the training stations."""

    def fit(self, examples: Examples) -> None:
        settings = BOOSTING | {"min_data_in_leaf": int(np.clip(len(examples.y) // 100, 5, 200))}
        rows = lightgbm.Dataset(examples.x, examples.y)
        self._trees = lightgbm.train(settings, rows, BOOSTING_ROUNDS)
        self._band = models.error_quantiles(examples.y)

    def quantiles(self, x: Array) -> Array:
        return np.asarray(self._trees.predict(x, num_threads=1)[:, None] + self._band)


class SVM:
    """A support vector regression model.

    Its cost `C` is inversely proportional to the number of rows, so that training sets of all sizes
    are regularised equally.
    """

    def fit(self, examples: Examples) -> None:
        self._scaler, self._band = Scaler(examples.x), models.error_quantiles(examples.y)
        self._machine = SVR(C=100 / len(examples.y), epsilon=0.05)
        self._machine.fit(self._scaler(examples.x), examples.y)

    def quantiles(self, x: Array) -> Array:
        return np.asarray(self._machine.predict(self._scaler(x))[:, None] + self._band)


class AdaptiveForest:
    """The river library's adaptive random forest, an online classifier of the binned target."""

    def fit(self, examples: Examples) -> None:
        self._scaler, self._bins = Scaler(examples.x), Bins(examples.y)
        self._forest = ARFClassifier(seed=0)
        self.learn(examples)

    def learn(self, examples: Examples) -> None:
        classes = self._bins.of(examples.y).tolist()
        for row, label in zip(self._scaler(examples.x).tolist(), classes, strict=True):
            self._forest.learn_one(dict(enumerate(row)), label)

    def quantiles(self, x: Array) -> Array:
        rows = (dict(enumerate(row)) for row in self._scaler(x).tolist())
        votes = map(self._forest.predict_proba_one, rows)
        shares = [[each.get(label, 0.0) for label in range(self._bins.count)] for each in votes]
        return self._bins.quantiles(np.array(shares))


class NeuralNetwork(Classifier):
    """A small neural network. A small training set gets more epochs than a large one."""

    def __init__(self) -> None:
        super().__init__(MLPClassifier((16,), alpha=1, learning_rate_init=0.005, random_state=0))

    def fit(self, examples: Examples) -> None:
        self._estimator.max_iter = min(NETWORK_ROW_UPDATES // len(examples.y), MAX_EPOCHS)
        super().fit(examples)


BINNED = "over up to 15 ordered classes of the target"
RIVALS = (
    Rival(
        "Logistic",
        f"Multinomial, with a ridge, {BINNED}",
        20_000,
        lambda: Classifier(LogisticRegression(tol=1e-3)),
    ),
    Rival("Naive Bayes", f"Gaussian, {BINNED}", 50_000, lambda: Classifier(GaussianNB())),
    Rival(
        "Random tree",
        f"Random features at each node, no pruning, and 0.5% of the rows in a leaf, {BINNED}",
        20_000,
        lambda: Classifier(
            DecisionTreeClassifier(max_features="sqrt", min_samples_leaf=0.005, random_state=0)
        ),
    ),
    Rival("Neural network", f"One hidden layer of 16 units, {BINNED}", 10_000, NeuralNetwork),
    Rival("SVM", "Support vector regression with a radial kernel, fitted by SMO", 3_000, SVM),
    Rival(
        "K*",
        f"A blend of 90%, with features rounded to a tenth of their spread, {BINNED}",
        4_000,
        lambda: Classifier(KStar(blend=0.9), decimals=1),
    ),
    Rival("LightGBM", f"{BOOSTING_ROUNDS} trees of 7 leaves, on an L1 loss", 50_000, Boosted),
    Rival(
        "Adaptive forest",
        f"river's, with its defaults, {BINNED}. Against the whole map, it learns every hour "
        f"instead of being refitted, from up to {models.MAX_ROWS_AN_HOUR} of that hour's rows",
        10_000,
        AdaptiveForest,
    ),
)
