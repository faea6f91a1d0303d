"""The report's findings, section by section. Each says so if it could not be measured."""

from collections.abc import Iterator

from hazegrid.pipeline.learner.rebuilds import ANNEAL_EVERY
from hazegrid.tools.evaluation.map.guesses import HAZEGRID
from hazegrid.tools.evaluation.map.measures import PAPER_MEASURES
from hazegrid.tools.evaluation.map.report import plots, tables
from hazegrid.tools.evaluation.map.report.answer import ranked
from hazegrid.tools.evaluation.map.report.markup import Html, tag
from hazegrid.tools.evaluation.map.results import Comparison, Evaluation
from hazegrid.tools.evaluation.map.summary import EPISODE

OF_INTERVALS = ("mae", "rmse", "bias", "inside", "width", "disputed")


def methods(found: Evaluation) -> Iterator[Html]:
    yield tag(
        "p",
        "MAE is the mean absolute error and RMSE the root mean square error, in µg/m³. F1 scores "
        "the level, from 0 to 1. Under each figure is its 95% confidence interval. A difference "
        "whose interval spans 0 could be chance.",
    )
    yield tag("div", plots.gaps(found), plots.daily(found), class_="pair")
    yield tables.ranking(f"All methods, on the same {_size(found.held_out)}.", found.held_out)
    yield _folded("The map, day by day", tables.days(found.by_day))


def levels(found: Evaluation) -> Iterator[Html]:
    scores = found.held_out.methods
    yield tag(
        "p",
        f"The levels are those of the scale “{found.scale}”. The six measures are the MCS-RF "
        "paper's. Overall, each level counts by its share of the readings, so recall and TP rate "
        "are both the share of right levels.",
    )
    yield tables.by_level("Hazegrid, level by level.", found.levels, scores[HAZEGRID])
    yield tables.confusion(found.levels, scores[HAZEGRID])
    yield tables.methods("All methods, over all levels.", found.held_out, PAPER_MEASURES)
    others = (
        tables.by_level(f"{name}.", found.levels, scores[name])
        for name in ranked(found.held_out)
        if name != HAZEGRID
    )
    yield _folded("The other methods, level by level", *others)


def intervals(found: Evaluation) -> Iterator[Html]:
    drawn = [plots.reliability(found)]
    slices = {"All": found.held_out} | found.by_distance
    if found.by_distance:
        rival = next(name for name in ranked(found.held_out) if name != HAZEGRID)
        drawn.append(plots.by_distance(found, rival))
    yield tag("div", *drawn, class_="pair")
    rows = {f"{n} ({each.rows:,})": each.methods[HAZEGRID].overall for n, each in slices.items()}
    by_distance = ", by distance to the nearest station that reported" * bool(found.by_distance)
    yield tables.measures(
        f"The map and its 90% interval{by_distance}.", "Readings", rows, OF_INTERVALS
    )
    if found.by_distance:
        yield tag(
            "p", "A band may hold just one or two stations, and then shows their sites' luck."
        )
        each_band = (tables.ranking(f"{n}: {_size(c)}.", c) for n, c in found.by_distance.items())
        yield _folded("All methods, by distance", *each_band)


def episodes(found: Evaluation) -> Iterator[Html]:
    if not found.episodes:
        yield tag(
            "p", f"No scored reading is above {EPISODE} µg/m³, so there is nothing to measure."
        )
        return
    yield tag(
        "p",
        f"These are the readings above {EPISODE} µg/m³. They are picked for being high, so even a "
        "sound method runs low on them, and its interval holds fewer.",
    )
    ours = {HAZEGRID: found.episodes.methods[HAZEGRID].overall}
    yield tables.measures("The map and its 90% interval.", "Method", ours, OF_INTERVALS)
    # With only high readings there are no false alarms, so F1 would flatter.
    yield tables.ranking(f"In episodes: {_size(found.episodes)}.", found.episodes, "recall")


def parts(found: Evaluation) -> Iterator[Html]:
    if not found.parts:
        yield tag("p", "The parts cannot be measured, as no station can be held out.")
    else:
        yield tag(
            "p",
            "Each row adds one part to those above it, and the last is the whole map. A part earns "
            "nothing here if the interval of its change in MAE spans 0. The prior is more than "
            "kriging: it has the corrections that it learns from the city's stations, and any "
            "low-cost sensors and photos, unweighed. The fuser then weighs every source.",
        )
        yield tables.parts("From the prior to the whole map.", found.parts, found.rebuilds)
        rebuilds = found.rebuilds
        yield tag(
            "p",
            f"Of {rebuilds.count} rebuilds in all folds, annealing was tried in {rebuilds.tried}, "
            f"and kept in {rebuilds.annealed}. It is kept only if it beats the supervised forest "
            "at significantly more than half of the stations, each left out of all its training, "
            "which a handful of stations cannot show. While it is not kept, it is tried at one "
            f"rebuild in {ANNEAL_EVERY}."
            if rebuilds.count
            else "There were too few rows to build a forest, so the map stayed with its prior.",
        )
    if found.crowd:
        caption = "The whole map, against a replay without the crowd."
        yield tables.parts(caption, found.crowd, found.rebuilds)


def photos(found: Evaluation) -> Iterator[Html]:
    protocol = found.protocol
    if protocol.earlier_photos:
        yield tag(
            "p", f"{protocol.earlier_photos:,} photos are older than the period: raise --days."
        )
    if not protocol.photographed:
        yield tag(
            "p",
            "No usable photo was taken near a station in this period, so the paper's photo feature "
            "set and its correlation matrix cannot be measured. Its combined set is then the same "
            "as its generic one, which the tables above report.",
        )
        return
    if sets := found.feature_sets:
        generic = (
            "the features that the learners are given above"
            if protocol.held_out == "stations" or protocol.low_cost_beside
            else "weather, the time of day, and any traffic and points of interest"
        )
        yield tag(
            "p",
            f"The paper's three feature sets, on the {_size(sets['photos'])} that were held out "
            "and have a photo near by. Photos is every number taken from a picture; generic is "
            f"{generic}; combined is both. The learners train on earlier, visible readings that "
            "have a photo. Hazegrid is the real map, without and with the crowd: it learns from "
            "all visible readings, and never rests on photos alone.",
        )
        yield tag("div", *(tables.feature_sets(sets, m) for m in ("mae", "f1")), class_="pair")
        six = (tables.methods(f"{n.capitalize()}.", c, PAPER_MEASURES) for n, c in sets.items())
        yield _folded("The six measures, for each set", *six)
    else:
        count = f"Only {protocol.photographed:,} readings have a photo near by"
        yield tag("p", f"{count}: too few, or too late in the period, to compare feature sets.")
    if found.correlations:
        yield tables.paper_correlations(found.correlations)
        yield _folded("Hazegrid's other features", tables.other_correlations(found.correlations))


def ten_fold(found: Evaluation) -> Iterator[Html]:
    if found.protocol.held_out == "days":
        yield tag("p", "This cannot be measured, as no station can be held out.")
    elif not found.ten_fold:
        yield tag("p", "There are too few readings for ten folds.")
    else:
        yield tag(
            "p",
            "Optimistic: do not judge the map by this. Readings are dealt into ten folds at "
            "random, so a learner has seen the same station, and the future, before it is tested. "
            "A place with no station has no such help. All other stations are neighbours, and "
            "Hazegrid is its prior and one rebuilt forest. Readings that it screens out are not "
            "scored.",
            class_="notice",
        )
        caption = f"Ten folds over {_size(found.ten_fold)}: a random sample of hours, if many."
        yield tables.methods(caption, found.ten_fold, ("mae", *PAPER_MEASURES))
    yield tag(
        "p",
        "The paper's own figures are a precision of 0.875 and a recall of 0.872. They come from "
        "private photos and an unclear split, and cannot be compared with any here.",
    )


def _size(comparison: Comparison) -> str:
    return f"{comparison.rows:,} readings from {comparison.days} day" + "s" * (comparison.days > 1)


def _folded(summary: str, *content: Html) -> Html:
    return tag("details", tag("summary", summary), *content)
