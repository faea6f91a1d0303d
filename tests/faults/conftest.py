from types import SimpleNamespace

import pytest


def pytest_addoption(parser):
    parser.addoption("--fault-seed", type=int, help="draws other faults at random")


@pytest.fixture(scope="session")
def form(request):
    if request.config.getoption("--long"):
        return SimpleNamespace(long=True, regions=("north", "south", "west"), stations=250, hours=6)
    return SimpleNamespace(long=False, regions=("north", "south"), stations=30, hours=2)
