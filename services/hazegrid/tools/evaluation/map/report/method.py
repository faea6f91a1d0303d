"""The report's last section: what was held out, and what each method was given."""

from collections.abc import Iterator

from hazegrid.tools.evaluation.map.measures import RESAMPLES
from hazegrid.tools.evaluation.map.report.answer import inputs
from hazegrid.tools.evaluation.map.report.markup import Html, tag
from hazegrid.tools.evaluation.map.results import Evaluation
from hazegrid.tools.evaluation.map.rivals import cleaning, neighbours
from hazegrid.tools.evaluation.map.rivals.contest import FITTED_KRIGING, LAST_READING
from hazegrid.tools.evaluation.map.rivals.training import LEAST_ROWS, MEMORY_HOURS, REFIT_HOURS

REFITS = (
    f"every {REFIT_HOURS // 24} days (sooner if the record has doubled), "
    f"on the {MEMORY_HOURS // 24} days before"
)
PLAIN = {
    neighbours.NEAREST: "That hour's reading at the nearest visible station.",
    neighbours.MEDIAN: f"The median of the {neighbours.MEDIAN_NEIGHBOURS} nearest readings.",
    neighbours.INVERSE_DISTANCE: "That hour's visible readings, weighted by 1 / distance².",
    neighbours.VORONOI: (
        "The same, over only the stations whose Voronoi cells would touch the place's own. This "
        "is Voronoi neighbour averaging, as in the US EPA's AirFuse, but with no forecast model."
    ),
    neighbours.KRIGING: (
        f"Ordinary kriging of that hour's visible readings. The variogram is exponential, with a "
        f"length of {neighbours.RANGE_KM} km and a nugget of {neighbours.NUGGET}, or "
        f"{neighbours.SENSOR_NUGGET} for a low-cost sensor."
    ),
    FITTED_KRIGING: f"The same by PyKrige, with the variogram and one nugget fitted {REFITS}.",
    neighbours.REFERENCES_ALONE: (
        "The fixed kriging without the low-cost sensors. It alone is given less, to show what "
        "they add."
    ),
    LAST_READING: (
        "The station's last reading before it was silenced, with a fixed spread. Any other "
        "method gives this in an hour when no sensor reports."
    ),
}
OUTLIERS = (
    "For the other methods, a sensor's reading is dropped as an outlier if it is over "
    f"{cleaning.MOST_RATIO} times the median of its {cleaning.NEIGHBOURS} nearest visible sensors "
    f"in that hour, or under 1/{cleaning.MOST_RATIO} of it, with 10 µg/m³ added to both. It takes "
    f"{cleaning.LEAST_NEIGHBOURS} other sensors to judge one."
)
GAIN = (
    "All sensors are then multiplied by one gain: what the visible references read in earlier "
    "hours, over the median of the sensors round them, with a half-life of "
    f"{cleaning.GAIN_HALF_LIFE_HOURS} hours. Hidden readings have no part in either step."
)
LEARNERS = (
    "The learners correct the fixed kriging: their target is log((reading + 10) / (kriging + 10)). "
    f"Each is refitted {REFITS}, at visible stations alone, and gives the kriging itself while it "
    f"has under {LEAST_ROWS} rows. A station's row is built without that station. It holds the "
    f"kriging and its change in the last hour; the {neighbours.NEIGHBOURS} nearest readings and "
    "the distance to the first; the mean and spread of the readings, near by and city-wide; "
    "inverse-distance means of PM2.5, of the other pollutants and of low-cost sensors; the "
    "references' own kriging, if there are sensors too; and "
    "weather, the time of day, traffic and points of interest, where the city has them. They get "
    "nothing that Hazegrid has learned, and no photos or reports."
)


def method(found: Evaluation) -> Iterator[Html]:
    protocol = found.protocol
    hidden = (
        "one group of stations deleted"
        if protocol.held_out == "stations"
        else "the station silenced on alternate days"
    )
    yield tag(
        "p",
        f"The records from {protocol.start:%F %H:%M} to {protocol.end:%F %H:%M} UTC were replayed "
        f"in time order through Hazegrid's own services, once for each of {len(protocol.folds)} "
        f"folds, with {hidden}. Scoring starts at {protocol.scored_from:%F %H:%M}, after a "
        "warm-up. Each estimate is the one first issued, as its hour closed, and never a later "
        "revision. The truths are hourly means as published, so a faulty reading among them "
        "counts against every method.",
    )
    given = [inputs(protocol), "Hazegrid is given them raw, and judges them itself."]
    if protocol.references:
        given.append("Of the references' readings, the other methods take all.")
    given += [OUTLIERS] * bool(protocol.sensors) + [GAIN] * protocol.low_cost_beside
    yield tag("p", " ".join(given))
    if protocol.unsound:
        summary = tag("summary", "The sensors that are not scored")
        yield tag("details", summary, tag("p", ", ".join(protocol.unsound)))
    if protocol.refused:
        yield tag(
            "p",
            f"Records, values and photos refused as invalid or unusable: {protocol.refused:,}. "
            "The command hazegrid replay gives the reasons.",
        )
    yield tag(
        "p",
        f"Confidence intervals come from {RESAMPLES:,} resamples of whole days, the same for every "
        "method. They allow for other days like these, not for other stations or seasons, nor for "
        "episodes that outlast a day.",
    )
    if protocol.held_out == "stations":
        folds = (tag("li", ", ".join(stations)) for stations in protocol.folds)
        yield tag("details", tag("summary", "The stations in each fold"), tag("ol", *folds))
    if neighbours.KRIGING in found.held_out.methods:
        if protocol.learners:
            yield tag("p", LEARNERS)
        yield tag(
            "p",
            "Every method's level is that of its estimate. ROC area needs a chance for each level, "
            "so a method that gives one number is lent the spread of the kriging's past errors.",
        )
    described = {name: text for name, text in PLAIN.items() if name in found.held_out.methods}
    if neighbours.KRIGING in described or found.feature_sets:
        described |= protocol.learners
    yield tag(
        "dl",
        *(tag(t, x) for pair in described.items() for t, x in zip(("dt", "dd"), pair, strict=True)),
    )
