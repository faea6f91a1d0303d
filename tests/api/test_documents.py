"""The cache of decoded documents, and the stations that are served from it."""

import os

import pytest

from hazegrid.domain.status import StationStatus
from hazegrid.pipeline.api import documents
from hazegrid.pipeline.api.documents import DocumentCache
from hazegrid.pipeline.api.stations import station_index
from hazegrid.storage.damage import Damaged
from hazegrid.storage.status import save_stations, stations_key
from hazegrid.storage.store import FolderStore
from tests.support.cities import WEST, at, town


@pytest.fixture
def store(tmp_path):
    return FolderStore(tmp_path)


def find(cache, key):
    """Each decoding gives a new object."""
    return cache.find(key, bytearray, len)


def test_a_document_is_decoded_again_only_if_it_changed_even_within_a_second(store, tmp_path):
    def write(data):
        store.put("a", data)
        os.utime(tmp_path / "a", (0, 0))

    cache = DocumentCache(store)
    write(b"first")
    assert find(cache, "a") is find(cache, "a")
    write(b"other")
    assert find(cache, "a") == b"other"
    store.delete("a")
    assert find(cache, "a") is None


def test_a_settled_document_is_not_fetched_until_its_date_changes(store, tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "SETTLING_SECONDS", -1)
    store.put("a", b"first")
    os.utime(tmp_path / "a", (0, 0))
    find(cache := DocumentCache(store), "a")
    with monkeypatch.context() as patch:
        patch.setattr(store, "get", None)
        assert find(cache, "a") == b"first"
    store.put("a", b"other")
    assert find(cache, "a") == b"other"


def test_the_least_recently_used_document_makes_room(store, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 2)
    for key in "abc":
        store.put(key, b"1")
    cache = DocumentCache(store)
    a, b, _, _ = (find(cache, key) for key in "abac")
    assert find(cache, "a") is a
    assert find(cache, "b") is not b


def test_silence_and_damage_are_not_cached(store):
    west = StationStatus(**WEST, name="", kind="reference", time=at(0))
    save_stations(store, "cached", [west])
    (row,) = station_index(cache := DocumentCache(store), "cached").rows
    late, current = (row.status(town(), 0, at(hour)) for hour in (1, 0))
    assert (late.flag, current.model_dump(exclude={"visit_reasons"})) == ("silent", dict(west))

    store.put(stations_key("cached"), b"damaged")
    for _ in range(2):
        with pytest.raises(Damaged):
            station_index(cache, "cached")
    save_stations(store, "cached", [west])
    assert "west" in station_index(cache, "cached")
