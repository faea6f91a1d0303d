"""Whether the map has the lowest MAE and the highest F1 of all methods, on the same held-out rows.

    python -m benchmarks.map_rivals [CITY...]     # by default, Beijing and London

Each city's report and figures are kept in build/evaluations.
"""

import subprocess
import sys
from pathlib import Path

from benchmarks.targets import at_least, at_most, cannot_run, real_city, report
from hazegrid.tools.evaluation.map.predictions import HAZEGRID
from hazegrid.tools.evaluation.map.report.conclusions import INSTALL
from hazegrid.tools.evaluation.map.report.markup import span_of
from hazegrid.tools.evaluation.map.results import Evaluation
from hazegrid.tools.evaluation.map.rivals.runner import installed_rivals

REPORTS = Path(__file__).parents[1] / "build" / "evaluations"


def evaluated(city):
    REPORTS.mkdir(parents=True, exist_ok=True)
    out = REPORTS / f"{city.resolve().name}.html"
    command = [sys.executable, "-m", "hazegrid", "evaluate", "map", city, "--out", out]
    subprocess.run(command, check=True, stdout=sys.stderr)
    return Evaluation.model_validate_json(out.with_suffix(".json").read_bytes())


def figures(found):
    rivals = dict(found.held_out.methods)
    ours, city = rivals.pop(HAZEGRID).overall, found.city.title()
    for measure, best, target in (("mae", min, at_most), ("f1", max, at_least)):
        name = best(rivals, key=lambda name: rivals[name].overall[measure].value)
        own, theirs = ours[measure].value, rivals[name].overall[measure].value
        gap = span_of(rivals[name].difference[measure], "+.4f")
        note = f"{own:.4f} against {theirs:.4f} for {name}, which differs by {gap}"
        yield target(
            f"{city}: {measure.upper()}, over the best rival's", own / theirs, 1, note=note
        )
    yield at_most(f"{city}: readings with no estimate", found.protocol.unanswered, 0, unit="")


def main(cities):
    if not installed_rivals():
        cannot_run(f"the rivals are not installed: {INSTALL}")
    for city in cities or [real_city("beijing-2014"), real_city("london-2018")]:
        yield from figures(evaluated(city))


if __name__ == "__main__":
    report(main([*map(Path, sys.argv[1:])]))
