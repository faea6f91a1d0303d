import shutil

import pytest

from tests.storage.opening import RELEASED


@pytest.fixture
def folder(tmp_path):
    """A copy of the data folder that release 0.1.0 wrote."""
    return shutil.copytree(RELEASED / "data", tmp_path / "store")
