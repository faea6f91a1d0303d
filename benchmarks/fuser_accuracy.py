"""Whether the fuser does harm while every source works, by the map's scorer in ../shared.

Arguments: any of the scorer's own, such as --folds 1
"""

import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import without_fuser
from benchmarks.map_accuracy import scored
from benchmarks.targets import at_most, real_city, report


def main(*options):
    for name in ("beijing-2014", "london-2018"):
        fused, _ = scored(city := real_city(name), *options)
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(city, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
            alone, _ = scored(without_fuser(Path(folder)), *options)
        yield at_most(f"Error with the fuser, over that without, {name}", fused / alone, 1.005)


if __name__ == "__main__":
    report(main(*sys.argv[1:]))
