"""The map's error at held-out stations, over kriging's, by the scorer in ../shared.

Arguments: any of the scorer's own, such as --days 365
"""

import re
import sys

from benchmarks.commands import scorer
from benchmarks.targets import at_most, holds, real_city, report

# Each city's bar, and its options.
CITIES = {
    "beijing-2014": (0.94,),
    "london-2018": (0.93,),
    "delhi-2018": (0.89, "--days", 45),
    "camp-fire-2018": (0.90, "--warm-up", 2),
}


def scored(city, *options, by="map_accuracy"):
    """The ratio, and whether the scorer's bars were met."""
    printed, met = scorer(by, city, *options)
    return float(re.search(r"MAE (\S+) x ", printed)[1]), met


def figures(cities, by, rival, options):
    for name, (bar, *own) in cities.items():
        ratio, met = scored(real_city(name), "--max-ratio", bar, *own, *options, by=by)
        yield at_most(f"Error over {rival}, {name}", ratio, bar)
        yield holds("All of the scorer's bars, with those for the intervals", met)


if __name__ == "__main__":
    report(figures(CITIES, "map_accuracy", "kriging's", sys.argv[1:]))
