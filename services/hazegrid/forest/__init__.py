"""A random forest over ordered classes, which is trained in batch and then keeps growing online.

It implements Algorithms 2 (`training`) and 3 (`Forest.learn`) of the MCS-RF paper, on estimating
PM2.5 from mobile crowdsensing. `docs/method.md` lists where it departs from them.
"""

from hazegrid.forest.model import Forest, ForestSettings, Rows
from hazegrid.forest.training import Annealing, fit, fit_semi_supervised

__all__ = ["Annealing", "Forest", "ForestSettings", "Rows", "fit", "fit_semi_supervised"]
