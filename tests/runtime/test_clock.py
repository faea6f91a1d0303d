import time
from datetime import UTC, datetime

import pytest

from hazegrid.runtime.clock import ClockCheck
from hazegrid.runtime.lease import Leases
from hazegrid.storage.store import FolderStore

YEAR = 365 * 86400
true_time = time.time


@pytest.fixture
def set_clock(monkeypatch):
    """Of this process. Files still get the true time."""
    return lambda ahead: monkeypatch.setattr(time, "time", lambda: true_time() + ahead)


@pytest.mark.parametrize("ahead", [YEAR, -YEAR, 1200])
def test_a_replica_notices_at_once_that_its_clock_has_stepped(tmp_path, set_clock, ahead):
    check, verdicts = ClockCheck(FolderStore(tmp_path)), []
    for offset in (0, ahead, 120):
        set_clock(offset)
        verdicts.append(check.is_right())
    assert verdicts == [True, False, True]


def test_a_step_that_cannot_be_checked_counts_as_wrong(tmp_path, set_clock):
    class Store(FolderStore):
        is_away = False

        def written_at(self, key):
            if self.is_away:
                raise OSError("no route to the store")
            return datetime.now(UTC)

    check = ClockCheck(store := Store(tmp_path))
    assert check.is_right()
    store.is_away = True
    assert check.is_right()
    set_clock(60)
    assert not check.is_right()
    store.is_away = False
    assert check.is_right()


def test_a_lease_from_a_clock_a_year_ahead_holds_up_no_one(tmp_path, set_clock):
    store = FolderStore(tmp_path)
    set_clock(YEAR)
    with Leases(store, "wrong").holding("town", "job"):
        set_clock(0)
        with Leases(store, "right").holding("town", "job") as held:
            assert held
    with Leases(store, "unfit", lambda: False).holding("town", "other job") as held:
        assert not held
