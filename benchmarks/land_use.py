"""What traffic and points of interest add in the simulated city, whose air they shape.

Arguments: [SEED...]

Each seed is another city with 24 stations, scored in 150 random cells against its true air. The
peer is the same replay with neither table.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import replayed
from benchmarks.targets import at_most, report
from hazegrid.tools.simulator.city import START, SimulatedCity
from tests.support.cities import write_city, write_table

DAYS, WARM_UP_DAYS, POINTS = 14, 5, 150
LOWER = 0.995  # by more than chance


def errors(seed, folder):
    """With neither table, with traffic, and with both."""
    city = SimulatedCity(seed=seed)
    cells, first = city.region.cells, city.region.hour_of(START)
    hours = range(first, first + 24 * DAYS)

    def rows(of):
        return [row for hour in hours for row in of(hour)]

    write_city(folder, city.region, city.stations(), rows(city.readings), rows(city.weather))
    chosen = np.random.default_rng(seed).choice(cells.count, POINTS, replace=False)
    points = pd.DataFrame(map(cells.centre, chosen), columns=["lat", "lon"], index=chosen)
    points.clip(city.region.bbox[1::-1], city.region.bbox[:1:-1]).to_csv(
        folder / "points.csv", index_label="id"
    )
    truth = pd.concat(
        pd.DataFrame(
            {
                "id": chosen.astype(str),
                "time": city.region.start_of(hour),
                "pm25": city.truth(hour, cells.centres_km(chosen)),
            }
        )
        for hour in hours[24 * WARM_UP_DAYS :]
    )
    found = [replayed(folder, truth)["error"].mean()]
    for name, table in (("traffic", rows(city.traffic)), ("pois", city.pois())):
        write_table(folder / f"{name}.csv", table)
        found.append(replayed(folder, truth)["error"].mean())
    print(f"Seed {seed}:", *(f"{each:.2f}" for each in found), "µg/m³")
    return found


def main(seeds):
    with tempfile.TemporaryDirectory() as name:
        neither, traffic, both = np.mean([errors(s, Path(name) / str(s)) for s in seeds], axis=0)
    yield at_most("Simulated error with traffic, over that without", traffic / neither, LOWER)
    yield at_most("With points of interest too, over that with traffic", both / traffic, LOWER)


if __name__ == "__main__":
    report(main([*map(int, sys.argv[1:])] or range(3)))
