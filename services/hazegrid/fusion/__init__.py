"""Bayesian networks that fuse a table of sensors, and keep learning which ones are worth hearing.

`docs/fusion.md` is the manual. Import and export are in `hazegrid.fusion.interchange`, which is
left out here because it loads pgmpy.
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
