"""The network over a cell's residual and its sources' suggestions.

The residual is what the forest's estimate leaves, so the forest is always heard, and an arc to it
is a correction. Cases are in units of the forest's spread, so calm hours teach as wild ones do.
"""

from collections.abc import Sequence

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import most_shift
from hazegrid.domain.sources import EVENTS, FOREST, LOW_COST, PHOTOS, SOURCES, TARGET, Node
from hazegrid.fusion import GaussianNetwork, GaussianNode, Learner, Settings
from hazegrid.messages.fuser import Cases

# A few stations can bear out almost any new arc by the accidents of their sites.
SETTINGS = Settings(start_worth=200, case_worth=0.3, penalty=0.5, surcharge=8)
# The share of the residual's variance that each suggestion is first taken to explain.
BELIEFS = {"photos": 0.2, "events": 0.03, "low_cost": 0.2}
# Of those that start unconnected.
USUAL_SPREADS = {"prior": 2.5, "weather": 0.5, "traffic": 0.7, "forest": 0.2}
MOST_WEIGHT = 1.25  # least squares overrates a source, for a map that gives medians
# How far all that was learned at the labelled stations may lower a cell, where there are low-cost
# sensors. A fire that only the sensors saw would otherwise teach that smoke is false.
MOST_FALL = 0.1
OUTLYING = 1.5  # spreads, past which a label counts as if it lay there

STANDING = np.isin(SOURCES, ["forest", "photos", "low_cost"])  # the forest's word alone
# `grid` weighs each sensor where it stands. One weight for them all would hide a fire from those
# that see it, because distant references do not.
LOCALLY_WEIGHED = np.isin(SOURCES, ["low_cost"])
PHONES = np.isin(SOURCES, ["photos", "events"])
UNSCALED = np.isin(SOURCES, ["prior", "weather", "traffic"])  # they suggest a direction only
LEARNED = UNSCALED | np.isin(SOURCES, ["forest"])


def learner_from(experts: Sequence[Node]) -> Learner[GaussianNetwork]:
    return Learner(_starting_network(experts), TARGET, SETTINGS)


def _starting_network(experts: Sequence[Node]) -> GaussianNetwork:
    """By default, each suggestion that is on the residual's scale is believed as it stands."""
    nodes = {TARGET: GaussianNode(TARGET, 1.0)}
    for name in SOURCES:
        share = BELIEFS.get(name, 0)
        spread = USUAL_SPREADS.get(name) or (share * (1 - share)) ** 0.5
        nodes[name] = GaussianNode(name, spread, weights={TARGET: share} if share else {})
    if not experts:
        return GaussianNetwork(nodes.values())
    # An expert's nodes each have a spread of 1, and those left out are not heard at first.
    units = dict(zip(nodes, GaussianNetwork(nodes.values()).spreads.tolist(), strict=True))
    nodes = {name: GaussianNode(name, unit) for name, unit in units.items()}
    for node in experts:
        unit = units[node.name]
        weights = {parent: w * unit / units[parent] for parent, w in node.weights.items()}
        nodes[node.name] = GaussianNode(node.name, node.spread * unit, weights=weights)
    return GaussianNetwork(nodes.values())


def table_of(cases: Cases, learner: Learner[GaussianNetwork]) -> dict[str, Array]:
    """Least squares would chase the heavy tails, so labels are drawn in towards the estimate."""
    fused, reach = _weighed(learner, cases.suggestions).sum(axis=1), OUTLYING * cases.spreads
    labels = cases.residuals.clip(fused - reach, fused + reach) - cases.suggestions[:, FOREST]
    # Reversing a random half hides any lasting offset, which belongs to the stations' own sites.
    signs = np.random.default_rng(cases.hour).choice([-1, 1], len(labels))
    columns = np.vstack([labels, cases.suggestions.T]) * signs / cases.spreads
    return dict(zip((TARGET, *SOURCES), columns, strict=True))


def moves_of(learner: Learner[GaussianNetwork], suggestions: Array, around: Array) -> Array:
    """[cell, source], on the log scale."""
    moves, limit = _weighed(learner, suggestions), most_shift(around)[:, None]
    # Phones together keep to the limit of one, and so does each source that has no scale.
    moves[:, PHONES] *= limit / np.maximum(np.abs(moves[:, PHONES].sum(axis=1))[:, None], limit)
    moves[:, UNSCALED] = moves[:, UNSCALED].clip(-limit, limit)
    return _without_hiding_smoke(moves, suggestions)


def unweighed(suggestions: Array) -> Array:
    moves = np.where(STANDING & np.isfinite(suggestions), suggestions, 0.0)
    return _without_hiding_smoke(moves, suggestions)


def _without_hiding_smoke(moves: Array, suggestions: Array) -> Array:
    fall = -moves[:, LEARNED].sum(axis=1) * np.isfinite(suggestions[:, LOW_COST])
    moves[:, LEARNED] *= MOST_FALL / np.maximum(fall, MOST_FALL)[:, None]
    return moves


def weights_of(learner: Learner[GaussianNetwork]) -> dict[str, float]:
    present = np.eye(len(SOURCES), dtype=bool) | (np.arange(len(SOURCES)) == FOREST)
    weights = _weighed(learner, np.where(present, 1.0, np.nan)).diagonal()
    return dict(zip(SOURCES, (weights.round(3) + 0.0).tolist(), strict=True))


def _weighed(learner: Learner[GaussianNetwork], suggestions: Array) -> Array:
    """The stations' sources first; then all that photos change, and all that events do.

    So a phone's mere presence, which thins the other weights, is part of its own bounded move.
    """
    suggested = np.where(np.isnan(suggestions), 0, suggestions)
    suggestions = np.where(LOCALLY_WEIGHED, np.nan, suggestions)
    moves = _contributions(learner, np.where(PHONES, np.nan, suggestions))
    if (heard := ~np.isnan(suggestions[:, PHONES]).all(axis=1)).any():
        stages = np.stack([suggestions[heard]] * 2)
        stages[0, :, EVENTS] = np.nan
        totals = np.vstack([moves[heard].sum(axis=1), _contributions(learner, stages).sum(axis=2)])
        moves[heard, PHOTOS], moves[heard, EVENTS] = np.diff(totals, axis=0)
    moves[:, [FOREST, LOW_COST]] += suggested[:, [FOREST, LOW_COST]]
    # A suggestion may be ignored, but never reversed: smoke does not lower an estimate.
    most = MOST_WEIGHT * suggested
    return np.asarray(np.where(UNSCALED, moves, moves.clip(most.clip(max=0), most.clip(min=0))))


def _contributions(learner: Learner[GaussianNetwork], suggestions: Array) -> Array:
    """Each is taken less what it would be for a suggestion of no move."""
    rows = np.concatenate([suggestions, 0 * suggestions]).reshape(-1, len(SOURCES))
    parts = learner.fuse(dict(zip(SOURCES, rows.T, strict=True))).contributions
    moved, still = np.column_stack([parts[name] for name in SOURCES]).reshape(2, *suggestions.shape)
    return np.asarray(moved - still)
