"""Bayesian networks that estimate one column of a table from the others, as the data change.

The method follows a paper on selective and incremental fusion of sensor data. The sources are the
other columns. Those outside the target's Markov blanket affect an estimate only when one inside it
is missing. A `Learner` updates the arcs as labelled cases arrive.

`docs/fusion.md` is the manual. Import and export are in `hazegrid.fusion.interchange`, which is
not imported here because it loads pgmpy.
"""

from hazegrid.fusion.discrete import Chances, DiscreteNetwork, DiscreteNode
from hazegrid.fusion.fuzzy import memberships
from hazegrid.fusion.gaussian import Estimates, GaussianNetwork, GaussianNode
from hazegrid.fusion.learner import Learner, Update
from hazegrid.fusion.settings import Settings
from hazegrid.fusion.snapshot import Snapshot

__all__ = [
    "Chances",
    "DiscreteNetwork",
    "DiscreteNode",
    "Estimates",
    "GaussianNetwork",
    "GaussianNode",
    "Learner",
    "Settings",
    "Snapshot",
    "Update",
    "memberships",
]
