"""States an evaluation's conclusions in plain words, for the report and the command's output."""

from collections.abc import Iterator

from hazegrid.tools.evaluation.map.ablation import ANNEALED, ONLINE, SUPERVISED
from hazegrid.tools.evaluation.map.predictions import HAZEGRID
from hazegrid.tools.evaluation.map.report.markup import text
from hazegrid.tools.evaluation.map.results import (
    Comparison,
    Evaluation,
    PartScore,
    RebuildCounts,
    Setup,
)
from hazegrid.tools.evaluation.map.rivals.cleaning import MIN_INLIER_SHARE
from hazegrid.tools.evaluation.map.scoring import MIN_DAYS
from hazegrid.tools.evaluation.map.summary import EPISODE_PM25

MIN_COVERAGE, MAX_COVERAGE = 0.85, 0.95  # the coverage at which a 90% interval counts as calibrated
INSTALL = 'pip install ".[rivals]"'


def ranked(comparison: Comparison) -> list[str]:
    """Returns the names of the methods, from the lowest mean absolute error to the highest."""
    methods = comparison.methods
    return sorted(methods, key=lambda name: methods[name].overall["mae"].value)


def verdict_on(part: PartScore, rebuilds: RebuildCounts) -> str:
    """Says in a few words whether a part of the map lowers the error, or why that is unknown."""
    if part.name in (SUPERVISED, ANNEALED, ONLINE) and not rebuilds.count:
        return text("part.no_forest")
    if part.name == ANNEALED and not rebuilds.annealed:
        return text("part.never_kept" if rebuilds.tried else "part.never_tried")
    return text(f"part.{part.change['mae'].sign}" if part.change else "part.first")


def headline(found: Evaluation) -> str:
    """Returns the sentence that gives the map's mean absolute error."""
    scored, kind = found.held_out, "reference " * found.protocol.low_cost_beside
    mae = scored.methods[HAZEGRID].overall["mae"].value
    return text(f"headline.{found.protocol.held_out}", kind=kind, mae=mae, mean=scored.mean_pm25)


def findings(found: Evaluation) -> Iterator[str]:
    """Yields the findings that follow the headline: on levels, intervals, rivals and episodes."""
    ours = _our_values(found.held_out)
    yield text("finding.levels", **ours)
    too_wide = "shared_bias" if found.protocol.low_cost_truths else "too_wide"
    coverage = too_wide if ours["inside"] > MAX_COVERAGE else "calibrated"
    yield text(f"finding.{'too_narrow' if ours['inside'] < MIN_COVERAGE else coverage}", **ours)
    yield text("finding.disputed" if ours["disputed"] else "finding.undisputed", **ours)
    yield _against_the_best(found.held_out)
    if found.protocol.sensors:
        yield inputs(found.protocol)
    if high := found.episodes:
        yield text("finding.episodes", rows=high.rows, above=EPISODE_PM25, **_our_values(high))
    else:
        yield text("finding.no_episodes", above=EPISODE_PM25)


def inputs(setup: Setup) -> str:
    """Returns the report's text on which readings the methods get, and how they are cleaned."""
    kinds = {"reference station": setup.references, "low-cost sensor": setup.sensors}
    network = " and ".join(f"{n:,} {kind}{'s' * (n > 1)}" for kind, n in kinds.items() if n)
    given = text("inputs.readings", network=network)
    cleaning = text("inputs.cleaned_and_scaled" if setup.low_cost_beside else "inputs.cleaned")
    return f"{given} {cleaning}" if setup.sensors else given


def cautions(found: Evaluation) -> Iterator[str]:
    """Yields the warnings that a reader needs before trusting the figures."""
    setup = found.protocol
    applies = {
        "simulated": found.simulated,
        "lone_station": setup.held_out == "days" and not setup.low_cost_beside,
        "lone_reference": setup.held_out == "days" and setup.low_cost_beside,
        "no_reference": setup.low_cost_truths,
        "faulty_sensors": setup.low_cost_truths and setup.held_out == "stations",
        "few_days": found.held_out.days < MIN_DAYS,
        "unanswered": setup.unanswered > 0,
        "not_installed": setup.rivals == "not installed",
        "no_rivals": setup.rivals == "not asked for",
    }
    values = {"min_days": MIN_DAYS, "outlier_share": 1 - MIN_INLIER_SHARE, "install": INSTALL}
    for key in filter(applies.get, applies):
        yield text(f"caution.{key}", faulty=len(setup.unsound), setup=setup, **values)


def _our_values(comparison: Comparison) -> dict[str, float]:
    return {name: each.value for name, each in comparison.methods[HAZEGRID].overall.items()}


def _against_the_best(scored: Comparison) -> str:
    best, *others = (name for name in ranked(scored) if name != HAZEGRID)
    score = scored.methods[best]
    key, mae = "rival.best" if others else "rival.only", score.overall["mae"].value
    verdict = text(f"rival.{score.difference['mae'].sign}")
    return f"{text(key, count=len(others) + 1, name=best, mae=mae)} {verdict}"
