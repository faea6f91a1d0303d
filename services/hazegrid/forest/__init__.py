"""A random forest over ordered classes that is trained in batch and then keeps growing online.

It implements Algorithms 2 and 3 of MCS-RF; `docs/method.md` lists where it departs from them.

>>> import numpy as np
>>> x = np.random.default_rng(0).random((500, 2), dtype=np.float32)
>>> rows = Rows(x, classes=(x[:, 0] > 0.5).astype(int), groups=np.arange(500))
>>> forest = fit(rows, Settings(classes=2), seed=1)
>>> _ = forest.learn(rows)
>>> forest.predict(np.array([[0.1, 0.5], [0.9, 0.5]])).argmax(axis=1).tolist()
[0, 1]
"""

from hazegrid.forest.model import Forest, Rows, Settings, ranked_probability_score
from hazegrid.forest.training import Annealing, Training, fit, fit_semi_supervised

__all__ = [
    "Annealing",
    "Forest",
    "Rows",
    "Settings",
    "Training",
    "fit",
    "fit_semi_supervised",
    "ranked_probability_score",
]
