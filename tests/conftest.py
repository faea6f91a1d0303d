import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from hazegrid.cli.main import use_one_blas_thread
from hazegrid.runtime.memory import GC_THRESHOLD
from tests.support import prepare

# As in a replay. Most of the tests run the services in this process.
use_one_blas_thread()
gc.set_threshold(GC_THRESHOLD)

pytest_plugins = ["tests.support.kafka", "tests.support.s3"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
CITIES = ROOT.parent / "shared" / "data" / "cities"


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="the long form of the faults and the fuzz")


def pytest_configure():
    for name in [name for name in os.environ if name.startswith(("HAZEGRID_", "AWS_"))]:
        del os.environ[name]
    # No test leaves this machine.
    os.environ["HAZEGRID_TILES"] = ""
    os.environ["HAZEGRID_PHOTO_NETWORK"] = "none"  # its own tests fetch it, through `weights`
    for feed in (
        "OPENAQ",
        "SENSOR_COMMUNITY",
        "SENSOR_COMMUNITY_ARCHIVE",
        "OPEN_METEO",
        "OPEN_METEO_AIR_QUALITY",
        "OVERPASS",
    ):
        os.environ[f"HAZEGRID_{feed}_URL"] = "http://feeds.invalid"


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart():
    prepare.compile_kernels()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Files that start servers go first, so that the workers finish together.

    Each file stays on one worker. So does the whole fault suite, whose clusters starve each other,
    and so do the browser tests, which share a server. A test may also name its own group.
    """
    for item in items:
        folder = item.path.parent.name
        group = folder if folder in ("faults", "browser") else f"{folder}/{item.path.stem}"
        if not item.get_closest_marker("xdist_group"):  # two names would make a third group
            item.add_marker(pytest.mark.xdist_group(group))
    slow = {"faults": 0, "browser": 1, "product": 1, "deployment": 2, "runtime": 3, "storage": 3}
    items.sort(key=lambda item: slow.get(item.path.parent.name, len(slow)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"no test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def weights():
    """The default network's file, which is downloaded once."""
    from hazegrid.photo.weights import find_weights

    try:
        return find_weights()
    except OSError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def network(weights):
    from hazegrid.photo.network import SceneNetwork

    return SceneNetwork(weights)


@pytest.fixture(scope="session")
def beijing():
    if not (CITIES / "beijing-2014").is_dir():
        pytest.skip(f"the Beijing records are not at {CITIES}")
    return CITIES / "beijing-2014"
