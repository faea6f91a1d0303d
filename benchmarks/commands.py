"""The product's commands, as the benchmarks run them."""

import os
import subprocess
import sys
import sysconfig

import pandas as pd

from benchmarks.targets import shared
from tests.support.processes import HAZEGRID

TOKEN = "only-for-this-benchmark"  # the operator's


def hazegrid(*arguments):
    subprocess.run([*HAZEGRID, *map(str, arguments)], check=True)


def scorer(name, *arguments):
    """Runs one in ../shared/checks. Returns what it printed, and whether all its bars were met."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])  # for `hazegrid`
    command = [sys.executable, shared(f"checks/{name}.py"), *map(str, arguments)]
    done = subprocess.run(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"PATH": path}
    )
    if not done.stdout:
        sys.exit(f"{name}.py failed")
    print(done.stdout, end="", flush=True)
    return done.stdout, done.returncode == 0


def replayed(city, truth):
    """The estimates at the folder's points.csv, with their errors against the truth's `pm25`."""
    hazegrid("replay", city, "--at", city / "points.csv", "--out", city / "out.csv")
    return against(truth, city / "out.csv")


def against(truth, estimates):
    both = timed_table(estimates).merge(truth.rename(columns={"pm25": "truth"}))
    return both.assign(
        error=(both["pm25"] - both["truth"]).abs(),
        held=both["truth"].between(both["low"], both["high"]),
    )


def timed_table(path):
    return pd.read_csv(path, dtype={"id": str}, parse_dates=["time"])


def without_fuser(city):
    settings = city / "city.toml"
    settings.write_text(f"fuser = false\n{settings.read_text()}")
    return city
