"""With many regions, a query reads few of them, and still sees what has changed."""

import pytest
from fastapi import HTTPException

from hazegrid.domain.boxes import Box
from hazegrid.pipeline.api.maps import MapReader
from hazegrid.pipeline.api.routes.region_list import RegionList
from hazegrid.storage import regions
from hazegrid.storage.damage import Damaged
from hazegrid.storage.regions import save_region
from tests.api.maps import Memory
from tests.support.cities import BETWEEN, NOON, town

COUNT = 40


class Counting(Memory):
    def __init__(self):
        self.calls = []
        super().__init__(before=lambda kind, key: self.calls.append(key))

    def names(self, folder):
        """With subfolders."""
        self.before("names", folder)
        inside = (key for key in self.objects if key.startswith(f"{folder}/"))
        return sorted({key.removeprefix(f"{folder}/").partition("/")[0] for key in inside})

    def size(self, key):
        return None if (found := self.get(key)) is None else len(found)


def city(number, name=None, **settings):
    return town(name or f"city-{number}", bbox=(number, 0, number + 0.1, 0.1), **settings)


def name_at(maps, number):
    return maps.locate(0.05, number + 0.05, None)[0].name


@pytest.fixture
def maps():
    maps = MapReader(Counting(), None)
    for number in range(COUNT):
        save_region(maps.store, city(number))
    name_at(maps, 0)
    maps.store.calls.clear()
    return maps


def test_a_query_with_no_region_makes_few_calls_and_decodes_nothing(maps, monkeypatch):
    monkeypatch.setattr(regions, "REGION", None)
    assert name_at(maps, 7) == maps.region(None, Box(7, 0, 7.5, 1)).name == "city-7"
    for refused in (lambda: name_at(maps, 99), lambda: maps.region(None), lambda: maps.region("x")):
        with pytest.raises(HTTPException):
            refused()
    assert len(maps.store.calls) <= 12


def test_an_added_retired_damaged_or_restored_region_is_seen_at_once(maps):
    save_region(maps.store, city(7, "finer", cell_km=0.5))
    assert name_at(maps, 7) == "finer"
    save_region(maps.store, city(7, "finer", cell_km=0.5, retired=NOON))
    assert name_at(maps, 7) == "city-7"
    maps.store.put("regions/city-8/region.json", b"{")
    with pytest.raises(Damaged):
        name_at(maps, 8)
    save_region(maps.store, city(8))
    assert name_at(maps, 8) == "city-8"


def test_a_region_that_watches_a_place_can_be_read_once_it_is_retired(maps):
    live = town(alerts=[{"name": "School", "above": 75, **BETWEEN}])
    save_region(maps.store, live.model_copy(update={"retired": NOON}))
    assert maps.region("town").alerts == live.alerts


def test_the_only_live_region_is_the_default_as_soon_as_it_is(maps):
    for number in range(COUNT):
        save_region(maps.store, city(number, retired=None if number == 7 else NOON))
    assert maps.region(None).name == "city-7"
    save_region(maps.store, city(8))
    with pytest.raises(HTTPException, match="422"):
        maps.region(None)


def test_a_region_that_was_replaced_by_hand_is_found_in_turn(maps, monkeypatch):
    monkeypatch.setattr(regions, "RECHECK_SECONDS", -1)
    save_region(maps.store, city(99, "city-7"))
    for _ in range(COUNT // regions.RECHECKS_PER_CALL):
        name_at(maps, 0)
    assert name_at(maps, 99) == "city-7"


def test_a_long_list_of_regions_is_reused_until_one_is_added(maps):
    first = (described := RegionList(maps)).get()
    maps.store.calls.clear()
    assert (described.get(), maps.store.calls) == (first, ["regions"])
    save_region(maps.store, city(99))
    assert len(described.get()) == COUNT + 1
