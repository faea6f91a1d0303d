"""What a simulated crowd does to a real city's map, be it honest or not.

Arguments: [SCENARIO...] [--city FOLDER] [--ends DATE...] [--seeds 0 1 2] [--days 24]

The photos are examined without the network. They are drawings, and their error is drawn at random,
so no features could read them better.
"""

import argparse
import hashlib
import os
import shutil
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from benchmarks.commands import against, hazegrid, timed_table, without_fuser
from benchmarks.photo_realism import photos_at_points, realism
from benchmarks.targets import at_most, between, real_city, report
from hazegrid.cityfiles.city_file import read_region
from hazegrid.cli.replay import replay
from hazegrid.photo.examination import examine
from hazegrid.runtime.console import console

HOUR_LONG = True
# The options of each, and the most that its error may be, over that with no crowd.
SCENARIOS = {
    "honest": ([], 0.9),
    "random": (["--liars", 0.3, "--lying", "random"], 1.0),
    "together": (["--liars", 0.3, "--lying", "together", "--burst", 1000], 1.0),
}
ENDS = ["2015-01-01", "2015-05-01"]  # of a period of winter smog, and of one in spring
HOURS_OF_A_BURST = 5
EXAMINED = {}  # an honest phone sends the same photos in every scenario


def examine_once(data, network=None):
    if (key := hashlib.sha256(data).digest()) not in EXAMINED:
        EXAMINED[key] = examine(data, network)
    return EXAMINED[key]


def cut_short(source, end, city):
    """A copy of a city whose readings stop before the local date `end`."""
    shutil.copytree(source, city, copy_function=shutil.copyfile)
    city.chmod(0o700)
    (path,) = city.glob("readings.csv*")
    readings = pd.read_csv(path, dtype=str)
    path.unlink()
    readings[readings["time"] < end].to_csv(city / "readings.csv", index=False)


def simulated(scratch, name, end, seed, options):
    if not (real := scratch / "real").exists():
        cut_short(options.city, end, real)
    if not (city := scratch / name).exists():
        over = ["--over", real, "--keep", options.keep, "--days", options.days, "--seed", seed]
        hazegrid("simulate", "city", *over, *SCENARIOS[name][0], "--out", city)
    return city


def errors(city):
    """Each point and hour's estimate and error, and whether its interval held."""
    with patch("hazegrid.pipeline.features.photos.examine", examine_once):
        replay(city, at=city / "points.csv", out=city / "out.csv")
    both = against(timed_table(city / "truth.csv"), city / "out.csv")
    both["hour"] = [*map(read_region(city).hour_of, both["time"])]
    return both.set_index(["id", "hour"])


def without_liars(city):
    """A city in which only the honest devices send anything."""
    if not (copy := city.with_name("honest-part")).exists():
        shutil.copytree(city, copy, ignore=shutil.ignore_patterns("photos"))
        (copy / "photos").symlink_to(city / "photos")
        honest = pd.read_csv(city / "devices.csv").query("role == 'honest'")["device_id"]
        for table in (copy / "photos.csv", copy / "reports.csv"):
            rows = pd.read_csv(table, dtype=str)
            rows[rows["device_id"].isin(honest)].to_csv(table, index=False)
    return copy


def burst(city, without, found):
    """What all the liars did to the cell that a thousand new devices aimed at, hour by hour."""
    region, devices = read_region(city), pd.read_csv(city / "devices.csv")
    first = pd.read_csv(city / "reports.csv").merge(devices).query("role == 'burst'").iloc[0]
    points = pd.read_csv(city / "points.csv", dtype={"id": str}).set_index(["lat", "lon"])
    point, hour = points.loc[(first["lat"], first["lon"]), "id"], pd.Timestamp(first["time"])
    keys = [(point, region.hour_of(hour) + later) for later in range(HOURS_OF_A_BURST)]
    moves = (found["pm25"] - without["pm25"]).reindex(keys).dropna()
    level, listed = without["pm25"][moves.index].mean(), ", ".join(f"{m:+.1f}" for m in moves)
    return f"the burst's cell, at {level:.0f} µg/m³, moved by {listed}"


def figures(scratch, end, seed, options):
    city_of, run = partial(simulated, scratch, end=end, seed=seed, options=options), []
    honest = city_of("honest")
    if not (alone := scratch / "no-crowd").exists():
        shutil.copytree(honest, alone, ignore=shutil.ignore_patterns("photos*", "reports.csv"))
    without, photos = errors(alone), photos_at_points(honest)
    start = without.index.get_level_values("hour").min() + 24 * options.warm_up
    scored = pd.MultiIndex.from_frame(photos[photos["hour"] >= start][["id", "hour"]]).unique()
    none, held = without.loc[scored, ["error", "held"]].mean()
    title = f"To {end}, seed {seed}"
    print(f"{title}, no crowd: MAE {none:.2f} at {len(scored):,} cell-hours; holds {held:.3f}")
    for name in options.scenarios or SCENARIOS:
        found, bar = errors(city_of(name)), SCENARIOS[name][1]
        error, held = found.loc[scored, ["error", "held"]].mean()
        note = f"MAE {error:.2f}; the interval holds {held:.3f}"
        if name == "together":
            rest = errors(without_liars(city_of(name)))
            note += f"; {rest.loc[scored, 'error'].mean() / none:.3f} × if the liars send nothing"
            note += f"; {burst(city_of(name), rest, found)}"
        run.append(at_most(f"{title}, {name}: error over no crowd's", error / none, bar, note=note))
        if name == "honest":
            run.append(between(f"{title}, honest: the interval holds", held, 0.85, 0.95))
            with patch("benchmarks.photo_realism.examine", examine_once):
                run.append(realism(honest))
        if name == "honest" and seed == options.seeds[0]:
            forest = errors(without_fuser(honest)).loc[scored, "error"].mean()
            shutil.copyfile(alone / "city.toml", honest / "city.toml")
            run.append(at_most(f"{title}, honest: error over the forest's", error / forest, 1))
    return run


def in_scratch(options, end_and_seed):
    os.environ["HAZEGRID_PHOTO_NETWORK"], console.quiet = "none", True
    EXAMINED.clear()
    with tempfile.TemporaryDirectory() as folder:
        return figures(Path(folder), *end_and_seed, options)


def main(options):
    with ProcessPoolExecutor(options.processes) as pool:
        for run in pool.map(partial(in_scratch, options), product(options.ends, options.seeds)):
            yield from run


def parse(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--city", type=Path, help="by default, Beijing")
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; by default, all")
    parser.add_argument("--ends", nargs="+", default=ENDS, help="the day after each period")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    parser.add_argument("--days", type=int, default=24)
    parser.add_argument("--warm-up", type=int, default=8, help="days that are not scored")
    parser.add_argument("--keep", type=int, default=9, help="stations")
    parser.add_argument("--processes", type=int, default=2)
    options = parser.parse_args(arguments)
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"{min(unknown)} is not one of {', '.join(SCENARIOS)}")
    if options.days < options.warm_up + 2:
        parser.error("--days should pass --warm-up by 2, as the burst comes in the last two days")
    options.city = options.city or real_city()
    return options


if __name__ == "__main__":
    report(main(parse()))
