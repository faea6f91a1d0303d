"""The map's error on real networks of low-cost sensors, over the best simple rival's.

Arguments: any of those of the scorer in ../shared, such as --folds 2
"""

import sys

from benchmarks.map_accuracy import figures
from benchmarks.targets import report

CITIES = {"salt-lake-2026": (1.0,), "taichung-2017": (0.97,), "krakow-2017": (0.97,)}

if __name__ == "__main__":
    report(figures(CITIES, "sensor_network", "the best rival's", sys.argv[1:]))
