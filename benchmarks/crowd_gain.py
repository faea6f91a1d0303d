"""What a simulated crowd does to a real city's map, be it honest or not.

Arguments: [SCENARIO...] [--city FOLDER] [--days 24] [--seed 0]
"""

import argparse
import shutil
import tempfile
from pathlib import Path

import pandas as pd

from benchmarks.commands import hazegrid, replayed, timed_table, without_fuser
from benchmarks.photo_realism import photos_at_points, realism
from benchmarks.targets import at_most, real_city, report
from hazegrid.cityfiles.city_file import read_region

TOGETHER = ["--liars", 0.3, "--lying", "together"]
# The options of each, and the most that its error may be, over that with no crowd.
SCENARIOS = {
    "honest": ([], 0.9),
    "random": (["--liars", 0.3, "--lying", "random"], 1.0),
    "together": (TOGETHER, 1.0),
    "burst": ([*TOGETHER, "--burst", 1000], 1.0),
}
HOURS_AFTER_A_BURST = 4


def errors(city):
    """Each point and hour's error, and whether its interval held."""
    both = replayed(city, timed_table(city / "truth.csv"))
    both["hour"] = [*map(read_region(city).hour_of, both["time"])]
    return both.set_index(["id", "hour"])


def show_burst(city, without, with_burst):
    region, devices = read_region(city), pd.read_csv(city / "devices.csv")
    first = pd.read_csv(city / "reports.csv").merge(devices).query("role == 'burst'").iloc[0]
    points = pd.read_csv(city / "points.csv", dtype={"id": str})
    point = points.loc[
        (points["lat"] == first["lat"]) & (points["lon"] == first["lon"]), "id"
    ].item()
    hour = region.hour_of(pd.Timestamp(first["time"]))
    print(f"  aimed at {point}, {region.start_of(hour):%F %H:%MZ}:")
    for later in range(HOURS_AFTER_A_BURST + 1):
        if (key := (point, hour + later)) in without.index:
            print(
                f"  +{later} h: truth {without['truth'][key]:.0f}; error "
                f"{with_burst['error'][key]:.1f}, and {without['error'][key]:.1f} with no crowd"
            )


def main(scratch, options):
    def simulated(name):
        over = ["--over", options.city, "--keep", options.keep, "--days", options.days]
        if not (city := scratch / name).exists():
            lies = SCENARIOS[name][0]
            hazegrid("simulate", "city", *over, "--seed", options.seed, *lies, "--out", city)
        return city

    honest = simulated("honest")
    yield realism(honest)
    crowd = shutil.ignore_patterns("photos", "photos.csv", "reports.csv")
    without = errors(shutil.copytree(honest, scratch / "no-crowd", ignore=crowd))
    photos, start = photos_at_points(honest), without.index.get_level_values("hour").min()
    photos = photos[photos["hour"] >= start + 24 * options.warm_up]
    scored = pd.MultiIndex.from_frame(photos[["id", "hour"]]).unique()
    none, held = without.loc[scored, ["error", "held"]].mean()
    print(
        f"no crowd: MAE {none:.2f} over {len(scored):,} cell-hours; the interval holds {held:.2f}"
    )
    for name in options.scenarios or SCENARIOS:
        found, bar = errors(simulated(name)), SCENARIOS[name][1]
        error, held = found.loc[scored, ["error", "held"]].mean()
        note = f"MAE {error:.2f}; the interval holds {held:.2f}"
        yield at_most(f"Error with the simulated crowd, {name}", error / none, bar, note=note)
        if name == "honest":
            alone = errors(without_fuser(honest)).loc[scored, "error"].mean()
            yield at_most("That error, over the forest's alone", error / alone, 1)
        if name == "burst":
            show_burst(scratch / name, without, found)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--city", type=Path, help="by default, Beijing")
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; by default, all")
    parser.add_argument("--days", type=int, default=24)
    parser.add_argument("--warm-up", type=int, default=8, help="days that are not scored")
    parser.add_argument("--keep", type=int, default=9, help="stations")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"{min(unknown)} is not one of {', '.join(SCENARIOS)}")
    if options.days < options.warm_up + 2:
        parser.error("--days should pass --warm-up by 2, as the burst comes in the last two days")
    options.city = options.city or real_city()
    with tempfile.TemporaryDirectory() as folder:
        report(main(Path(folder), options))
