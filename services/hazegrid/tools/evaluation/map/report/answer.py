"""How good the map is, in plain words. The report opens with them, and the command prints them."""

from collections.abc import Iterator

from hazegrid.tools.evaluation.map.guesses import HAZEGRID
from hazegrid.tools.evaluation.map.measures import LEAST_DAYS
from hazegrid.tools.evaluation.map.parts import ANNEALED, ONLINE, SUPERVISED
from hazegrid.tools.evaluation.map.results import Comparison, Evaluation, Part, Protocol, Rebuilds
from hazegrid.tools.evaluation.map.rivals.cleaning import SOUND_SHARE
from hazegrid.tools.evaluation.map.summary import EPISODE

HONEST = (0.85, 0.95)  # of truths, inside a 90% interval
INSTALL = 'pip install ".[rivals]"'
EARNINGS = {
    "lower": "Lowers the error",
    "level": "Earns nothing here",
    "higher": "Raises the error",
    "unknown": "Too few days to tell",
}


def ranked(comparison: Comparison) -> list[str]:
    methods = comparison.methods
    return sorted(methods, key=lambda name: methods[name].overall["mae"].value)


def earning(part: Part, rebuilds: Rebuilds) -> str:
    """A part that never touched the map was not measured at the hidden stations."""
    if part.name in (SUPERVISED, ANNEALED, ONLINE) and not rebuilds.count:
        return "No forest was built"
    if part.name == ANNEALED and not rebuilds.annealed:
        return "Earns nothing: never kept" if rebuilds.tried else "Never tried"
    return EARNINGS[part.change["mae"].sign] if part.change else "The start"


def headline(found: Evaluation) -> str:
    scored = found.held_out
    where = "At a station that it was never shown"
    if found.protocol.held_out == "days":
        kind = "reference " * found.protocol.low_cost_beside
        where = f"On a day when its only {kind}station is silent"
    return (
        f"{where}, the map is off by {scored.methods[HAZEGRID].overall['mae'].value:.1f} µg/m³ on "
        f"average, in air that averaged {scored.mean_pm25:.0f} µg/m³."
    )


def findings(found: Evaluation) -> Iterator[str]:
    ours = found.held_out.methods[HAZEGRID].overall
    yield (
        f"It gives the right level in {ours['recall'].value:.0%} of hours, and is within one level "
        f"in {ours['within_one_level'].value:.1%}."
    )
    inside = ours["inside"].value
    too_wide = (
        "as it also allows for a bias that all the sensors may share"
        if found.protocol.low_cost_truths
        else "so it is wider than it need be"
    )
    judged = (
        "so it is too narrow: the map is surer than it should be"
        if inside < HONEST[0]
        else too_wide
        if inside > HONEST[1]
        else "about as it should"
    )
    yield f"Its 90% interval holds {inside:.0%} of the readings, {judged}."
    disputed = ours["disputed"].value
    yield (
        f"It marked {disputed:.2%} of these estimates as disputed. They are scored like the rest."
        if disputed
        else "It marked none of these estimates as disputed."
    )
    yield _against_the_best(found.held_out)
    if found.protocol.sensors:
        yield inputs(found.protocol)
    if episodes := found.episodes:
        high = episodes.methods[HAZEGRID].overall
        yield (
            f"In the {episodes.rows:,} readings above {EPISODE} µg/m³ it is off by "
            f"{high['mae'].value:.1f} µg/m³, and its interval holds {high['inside'].value:.0%}."
        )
    else:
        yield f"No scored reading is above {EPISODE} µg/m³, so this says nothing of heavy episodes."


def inputs(protocol: Protocol) -> str:
    kinds = {"reference station": protocol.references, "low-cost sensor": protocol.sensors}
    network = " and ".join(f"{n:,} {kind}{'s' * (n > 1)}" for kind, n in kinds.items() if n)
    given = f"Every method is given the same readings: those of {network}, less what is hidden."
    if not protocol.sensors:
        return given
    gain = ", and their gain is corrected by the visible references" * protocol.low_cost_beside
    return f"{given} For the other methods, the sensors' outliers are dropped{gain}."


def cautions(found: Evaluation) -> Iterator[str]:
    protocol = found.protocol
    if found.simulated:
        yield "This city is simulated. Its figures say nothing of real air."
    if protocol.held_out == "days":
        yield (
            f"No two {'reference ' * protocol.low_cost_beside}stations report together here, so "
            "none can be held out, and the error away from the station cannot be measured. It is "
            "silenced on every second day instead."
            + " Its other days help every method to correct the sensors."
            * protocol.low_cost_beside
        )
    if protocol.low_cost_truths:
        yield (
            "There is no reference station, so the truths are low-cost sensors' own readings. The "
            "figures show how well the map agrees with them, and not any bias that they all share."
        )
    if protocol.low_cost_truths and protocol.held_out == "stations":
        yield (
            f"Only sensors that prove sound in hindsight are scored: {len(protocol.unsound)} of "
            f"{protocol.sensors} are left out, as over {1 - SOUND_SHARE:.0%} of their readings are "
            "far from their neighbours'. That can also leave out a sensor in real local smoke. No "
            "method is told which they are."
        )
    if found.held_out.days < LEAST_DAYS:
        yield f"Under {LEAST_DAYS} days are scored, which is too few for confidence intervals."
    if protocol.unanswered:
        yield f"The map had no estimate for {protocol.unanswered:,} readings, which are left out."
    if protocol.rivals == "not installed":
        yield f"The learners and fitted kriging were not run. To add them, in a clone: {INSTALL}"
    if protocol.rivals == "not asked for":
        yield "The learners and fitted kriging were left out, by --no-rivals."


def _against_the_best(scored: Comparison) -> str:
    others = [name for name in ranked(scored) if name != HAZEGRID]
    score = scored.methods[others[0]]
    verdict = {
        "higher": "Hazegrid does better, by more than chance",
        "lower": "That is better than Hazegrid, by more than chance",
        "level": "The gap between the two is within chance",
        "unknown": "There are too few days to tell the two apart",
    }[score.difference["mae"].sign]
    which = f"The best of {len(others)} other methods" if others[1:] else "The plain alternative"
    return f"{which} ({others[0]}) is off by {score.overall['mae'].value:.1f} µg/m³. {verdict}."
