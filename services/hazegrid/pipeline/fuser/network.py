"""The Gaussian Bayesian network that relates a cell's residual to the sources' suggested moves.

The residual is the error left by the forest's estimate, so the forest is always used, and an arc to
it only corrects its weight. Cases are divided by the forest's spread, so that calm and turbulent
hours count equally. Suggestions and moves are [cell, source] on the log scale, and a missing
suggestion is NaN. Here, a learner is the `Learner` that fits the network, and not the service.
"""

from collections.abc import Sequence

import numpy as np

from hazegrid.domain.arrays import Array
from hazegrid.domain.quantiles import max_shift
from hazegrid.domain.sources import EVENTS, FOREST, LOW_COST, PHOTOS, SOURCES, TARGET, Node
from hazegrid.fusion import GaussianNetwork, GaussianNode, Learner, Settings
from hazegrid.messages.fuser import Cases

# New arcs cost extra, because a few stations' sites can support almost any arc by chance.
SETTINGS = Settings(start_worth=200, case_worth=0.3, penalty=0.5, surcharge=8)
# The share of the residual's variance that each suggestion is assumed to explain at first.
INITIAL_SHARES = {"photos": 0.2, "events": 0.03, "low_cost": 0.2}
# The typical spreads of the suggestions that start with no arc.
USUAL_SPREADS = {"prior": 2.5, "weather": 0.5, "traffic": 0.7, "forest": 0.2}
MAX_WEIGHT = 1.25  # least squares fits the mean, and so overweights a source for the median
# How far the learned corrections may lower a cell that low-cost sensors affect, on the log scale.
# Otherwise a fire that only those sensors saw would teach the models to discount smoke.
MAX_FALL = 0.1
CLIP_SPREADS = 1.5  # labels are clipped to this many spreads from the fused estimate

UNFUSED = np.isin(SOURCES, ["forest", "photos", "low_cost"])  # applied in full if fusion is off
# `grid` has already weighted each low-cost sensor. One more weight for them all would hide a fire
# that they see, because distant reference stations do not see it.
LOCALLY_WEIGHTED = np.isin(SOURCES, ["low_cost"])
PHONES = np.isin(SOURCES, ["photos", "events"])
UNSCALED = np.isin(SOURCES, ["prior", "weather", "traffic"])  # their size must be learned
LEARNED = UNSCALED | np.isin(SOURCES, ["forest"])


def learner_from(experts: Sequence[Node]) -> Learner[GaussianNetwork]:
    """Returns a new learner that starts from an expert's nodes, or the default network if none."""
    return Learner(_starting_network(experts), TARGET, SETTINGS)


def _starting_network(experts: Sequence[Node]) -> GaussianNetwork:
    """Builds the first network. The default one gives photos and events about their full weight."""
    nodes = {TARGET: GaussianNode(TARGET, 1.0)}
    for name in SOURCES:
        share = INITIAL_SHARES.get(name, 0)
        spread = USUAL_SPREADS.get(name) or (share * (1 - share)) ** 0.5
        nodes[name] = GaussianNode(name, spread, weights={TARGET: share} if share else {})
    if not experts:
        return GaussianNetwork(nodes.values())
    # An expert's nodes have unit spread, so rescale them. Sources left out start with no arcs.
    units = dict(zip(nodes, GaussianNetwork(nodes.values()).spreads.tolist(), strict=True))
    nodes = {name: GaussianNode(name, unit) for name, unit in units.items()}
    for node in experts:
        unit = units[node.name]
        weights = {parent: w * unit / units[parent] for parent, w in node.weights.items()}
        nodes[node.name] = GaussianNode(node.name, node.spread * unit, weights=weights)
    return GaussianNetwork(nodes.values())


def table_of(cases: Cases, learner: Learner[GaussianNetwork]) -> dict[str, Array]:
    """Converts cases to a table for the learner, with a column for the residual and each source.

    Labels far from the fused estimate are clipped, or they would dominate the least squares fit.
    """
    fused, limit = _weighted(learner, cases.suggestions).sum(axis=1), CLIP_SPREADS * cases.spreads
    labels = cases.residuals.clip(fused - limit, fused + limit) - cases.suggestions[:, FOREST]
    # Negating a random half of the cases hides any constant offset, which would reflect only where
    # the stations are sited.
    signs = np.random.default_rng(cases.hour).choice([-1, 1], len(labels))
    columns = np.vstack([labels, cases.suggestions.T]) * signs / cases.spreads
    return dict(zip((TARGET, *SOURCES), columns, strict=True))


def moves_of(learner: Learner[GaussianNetwork], suggestions: Array, around: Array) -> Array:
    """Returns how far each source shifts each cell's log concentration, as [cell, source].

    The suggestions are weighted by the learner's network, and then capped. `around` has each cell's
    quantiles less their median, and their spread sets the caps.
    """
    moves, limit = _weighted(learner, suggestions), max_shift(around)[:, None]
    # The limit applies to photos and events together, and to each `UNSCALED` source separately.
    moves[:, PHONES] *= limit / np.maximum(np.abs(moves[:, PHONES].sum(axis=1))[:, None], limit)
    moves[:, UNSCALED] = moves[:, UNSCALED].clip(-limit, limit)
    return _limit_fall(moves, suggestions)


def unweighted(suggestions: Array) -> Array:
    """Returns the moves for a region that has fusion turned off, with no learned weights."""
    moves = np.where(UNFUSED & np.isfinite(suggestions), suggestions, 0.0)
    return _limit_fall(moves, suggestions)


def _limit_fall(moves: Array, suggestions: Array) -> Array:
    """Scales the `LEARNED` sources' moves, so they lower a cell by at most `MAX_FALL` in total.

    This applies only to cells that low-cost sensors affect. `moves` is changed in place.
    """
    fall = -moves[:, LEARNED].sum(axis=1) * np.isfinite(suggestions[:, LOW_COST])
    moves[:, LEARNED] *= MAX_FALL / np.maximum(fall, MAX_FALL)[:, None]
    return moves


def weights_of(learner: Learner[GaussianNetwork]) -> dict[str, float]:
    """Returns the factor that each source's suggestion gets when only it and the forest report."""
    present = np.eye(len(SOURCES), dtype=bool) | (np.arange(len(SOURCES)) == FOREST)
    weights = _weighted(learner, np.where(present, 1.0, np.nan)).diagonal()
    return dict(zip(SOURCES, (weights.round(3) + 0.0).tolist(), strict=True))


def _weighted(learner: Learner[GaussianNetwork], suggestions: Array) -> Array:
    """Applies the network's weights to the sources' suggestions, and returns the moves.

    Sources are added in stages: first those that do not come from phones, then photos, and then
    events. Evidence from phones also changes the other sources' weights. Staging counts that change
    as part of the move by photos or events, so that it falls under their limit.
    """
    suggested = np.where(np.isnan(suggestions), 0, suggestions)
    moves = _contributions(learner, suggestions, ~LOCALLY_WEIGHTED & ~PHONES)
    if (near := ~np.isnan(suggestions[:, PHONES]).all(axis=1)).any():
        stages = (~LOCALLY_WEIGHTED & (np.arange(len(SOURCES)) != EVENTS), ~LOCALLY_WEIGHTED)
        staged = (_contributions(learner, suggestions[near], each) for each in stages)
        totals = [each.sum(axis=1) for each in (moves[near], *staged)]
        moves[near, PHOTOS], moves[near, EVENTS] = np.diff(totals, axis=0)
    moves[:, [FOREST, LOW_COST]] += suggested[:, [FOREST, LOW_COST]]
    # Only an `UNSCALED` source's suggestion may be reversed, so smoke does not lower an estimate.
    cap = MAX_WEIGHT * suggested[:, ~UNSCALED]
    moves[:, ~UNSCALED] = moves[:, ~UNSCALED].clip(np.minimum(cap, 0), np.maximum(cap, 0))
    return moves


def _contributions(learner: Learner[GaussianNetwork], suggestions: Array, used: Array) -> Array:
    """Returns how far each source moves the fused mean, compared with suggestions of 0.

    The sources outside the mask `used` count as missing.
    """
    count, moves = len(suggestions), np.zeros(suggestions.shape, order="F")
    columns = {SOURCES[n]: suggestions[:, n] for n in np.flatnonzero(used)}
    table = {name: np.concatenate([each, 0 * each]) for name, each in columns.items()}
    parts = learner.fuse(table).contributions
    for name in columns:
        moves[:, SOURCES.index(name)] = parts[name][:count] - parts[name][count:]
    return moves
