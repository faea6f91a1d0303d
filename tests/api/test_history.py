import json
import shutil
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hazegrid.domain.sources import SOURCES
from hazegrid.formats.envelope import Unreadable
from hazegrid.storage.history import History, chunks, files
from hazegrid.storage.history.hours import ALL_FIELDS, FIELDS, HourMap, HourStack
from hazegrid.storage.history.series import series
from hazegrid.storage.store import MAX_FETCHED_BYTES, _grouped, open_store
from tests.api.maps import Memory, hour_map, same, stored
from tests.support.cities import at, town

TOWN = town(cell_km=0.5)  # several blocks
FEW = [3, 4, 9]
CAUSES = np.arange(TOWN.cells.count) % 4
# Written by release 0.1.0: hours 0, 1 and 13 in a week, 41 loose, and `expected.json` of them.
FORMAT_2 = Path(__file__).with_name("history_format_2")


def written(maps, store=None):
    history = History(store or Memory(), "town")
    for each in maps:
        history.write(each)
    return history


@given(arrays(np.int32, (ALL_FIELDS, 2, 5)), st.sets(st.integers(0, 4), min_size=1))
def test_any_numbers_come_back_from_a_chunk(numbers, columns):
    numbers[0, 0, 0] = 1  # some cell is always estimated
    columns = np.array(sorted(columns))
    found = chunks.decompress(
        chunks.compress(numbers), numbers.shape[:2], ALL_FIELDS, slice(1, 2), columns
    )
    assert (found == numbers[:, 1:, columns]).all()


@pytest.mark.parametrize("kind", ["folder", pytest.param("s3", marks=pytest.mark.s3)])
def test_maps_come_back_exactly_whether_loose_or_packed(kind, request, tmp_path, monkeypatch):
    for name, value in request.getfixturevalue("s3").items() if kind == "s3" else ():
        monkeypatch.setenv(name, value)
    store = open_store(f"s3://hazegrid/{tmp_path.name}" if kind == "s3" else str(tmp_path))
    maps = [hour_map(TOWN, hours, dispute=CAUSES) for hours in range(0, 70, 3)]
    history = stored(store, TOWN, maps)
    assert store.names("regions/town/history/weeks") == ["2025-02-24", "2025-03-03"]
    assert all(same(each, history.read(each.metadata.time)) for each in maps)
    assert (history.earliest(), history.latest(), history.read(at(1))) == (at(0), at(69), None)
    one = series(history, TOWN, 601, range(TOWN.hour_of(at(-500)), TOWN.hour_of(at(500))))
    assert one["mean"].tolist() == [each.columns["mean"][601] for each in maps]

    assert one["dispute"].tolist() == [CAUSES[601]] * len(maps)

    store.put("digits", b"0123456789")
    assert store.get_ranges("digits", [(1, 3), (8, 20)]) == [b"12", b"89"]
    store.put("large", large := np.random.default_rng(0).bytes(2 * MAX_FETCHED_BYTES))
    apart = [(len(large) - 5, len(large)), (3, 9), (MAX_FETCHED_BYTES, MAX_FETCHED_BYTES + 9)]
    assert store.get_ranges("large", apart) == [large[start:stop] for start, stop in apart]
    assert store.get_ranges("digits", [(15, 20)]) == [b""]
    assert store.get_ranges("none", [(0, 1)]) is None


@given(st.lists(st.tuples(st.integers(0, 10**8), st.integers(1, 6 * 10**6))))
def test_no_request_for_several_ranges_fetches_more_than_the_limit(starts_and_sizes):
    ranges = [(start, start + size) for start, size in starts_and_sizes]
    groups = _grouped(ranges)
    assert [each for group in groups for each in group] == sorted(ranges)
    for group in groups:
        own = group[0][1] - group[0][0]
        assert max(stop for _, stop in group) - group[0][0] <= max(MAX_FETCHED_BYTES, own)


def over(new, old):
    both = {name: np.concatenate([own, old.columns[name]]) for name, own in new.columns.items()}
    return HourMap(new.metadata, both).only(np.unique(both["cells"], return_index=True)[1])


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 5, 13, 37, 41, 70]),
            st.integers(1, 4),
            st.sets(st.sampled_from([0, 1, 7, 300]), min_size=1),
        ),
        max_size=12,
    )
)
def test_in_any_order_the_highest_revision_stands_over_the_cells_before_it(writes):
    history, expected = written([]), {}
    for hours, revision, cells in writes:
        history.write(new := hour_map(TOWN, hours, revision=revision, cells=sorted(cells)))
        if not (old := expected.get(hours)) or old.metadata.revision < revision:
            expected[hours] = over(new, old) if old else new
    assert all(same(each, history.read(at(hours))) for hours, each in expected.items())
    assert history.latest() == (at(max(expected)) if expected else None)


STORY = [
    hour_map(TOWN, hours, revision=revision, cells=FEW)
    for hours, revision in [(0, 1), (0, 2), (1, 1), (20, 1), (0, 3), (21, 1), (20, 2), (45, 1)]
]
ENDING = {each.metadata.time: each for each in STORY}


def interrupted(step, action):
    """A store on which `action` happens just before the given request."""
    steps, objects = count(), {}
    return Memory(objects, lambda *_: next(steps) == step and action(Memory(objects)))


def requests_made(work):
    made = []
    work(Memory(before=lambda *request: made.append(request)))
    return range(len(made))


def test_an_archive_killed_at_any_step_is_mended_by_its_messages():
    def die(_):
        raise KeyboardInterrupt

    for step in requests_made(lambda store: written(STORY, store)):
        with pytest.raises(KeyboardInterrupt):
            written(STORY, store := interrupted(step, die))
        history = written([*STORY, hour_map(TOWN, 46, cells=FEW)], store)
        assert all(same(each, history.read(time)) for time, each in ENDING.items())
        assert len(store.objects) == 3  # a week, and two loose hours


def test_a_former_owner_that_wakes_at_any_step_takes_nothing_backwards():
    later = [hour_map(TOWN, hours, revision=9, cells=FEW) for hours in (0, 20, 70)]
    for step in requests_made(lambda store: written(STORY, store)):
        history = written(STORY, interrupted(step, lambda store: written(STORY + later, store)))
        ending = ENDING | {each.metadata.time: each for each in later}
        assert all(same(each, history.read(time)) for time, each in ending.items())
        assert history.latest() == at(70)


@pytest.mark.parametrize("step", range(4))
def test_a_reader_follows_an_hour_that_is_packed_under_it(step, monkeypatch):
    monkeypatch.setattr(files, "FIRST_READ_BYTES", 600)
    store = interrupted(step, lambda store: written([hour_map(TOWN, 60)], store))
    written([hour_map(TOWN, hours) for hours in (-30, 0)], Memory(store.objects))
    assert same(History(store, "town").read(at(0)), hour_map(TOWN, 0))


def test_revisions_do_not_grow_the_store():
    written((hour_map(TOWN, 0, revision=n, cells=FEW) for n in range(1, 30)), store := Memory())
    assert [*store.objects] == ["regions/town/history/hours/2025-03-01T1200Z.29"]


def test_a_cells_weeks_take_two_requests_each():
    written((hour_map(TOWN, 24 * day) for day in range(2, 31)), store := Memory())
    made, first = [], TOWN.hour_of(at(48))
    history = History(Memory(store.objects, lambda *request: made.append(request)), "town")
    assert len(series(history, TOWN, 600, range(first, first + 27 * 24))["pm25"]) == 27
    assert len(made) == 1 + 2 * 4


@pytest.mark.parametrize("before", [-5, 1, 30, 37, 199, 201, 9999])
def test_forgetting_is_exact_and_spares_the_newest_hour(before):
    maps = {hours: hour_map(TOWN, hours, cells=FEW) for hours in (0, 2, 20, 40, 198, 200, 202)}
    strays = {f"regions/town/history/{folder}/Thumbs.db": b"" for folder in ("hours", "weeks")}
    history = written(maps.values(), Memory(strays))
    history.forget_before(at(before))
    kept = [hours for hours in maps if hours >= min(before, 202)]
    assert [hours for hours in maps if history.read(at(hours))] == kept
    assert all(same(maps[hours], history.read(at(hours))) for hours in kept)
    assert history.earliest() == at(kept[0])


@pytest.mark.parametrize("step", range(12))
def test_forgetting_loses_no_day_that_is_packed_meanwhile(step):
    store = interrupted(step, lambda store: written([hour_map(TOWN, 45, cells=FEW)], store))
    written([hour_map(TOWN, hours, cells=FEW) for hours in (0, 20)], Memory(store.objects))
    History(store, "town").forget_before(at(5))
    assert History(Memory(store.objects), "town").read(at(20))


@pytest.mark.parametrize("place", [0, 2, 30, -1])
def test_damage_is_named_and_stops_no_later_hour(place, caplog):
    history = written([hour_map(TOWN, 0)], store := Memory())
    ((key, data),) = store.objects.items()
    damaged = bytearray(data)
    damaged[place] ^= 1
    store.objects[key] = bytes(damaged)
    with pytest.raises(Unreadable, match="2025-03-01T1200Z"):
        history.read(at(0))
    history.write(hour_map(TOWN, 30))
    assert history.read(at(30))
    assert "cannot be packed" in caplog.text


def test_a_damaged_week_leaves_the_others_in_range():
    history = History(store := Memory(), TOWN.name)
    for hours in (0, 24 * 7, 24 * 14):
        history.write(hour_map(TOWN, hours, 10))
    folder = f"regions/{TOWN.name}/history/weeks"
    store.put(f"{folder}/{store.names(folder)[0]}", b"rot")
    assert history.earliest() == at(24 * 7)


def test_released_history_opens_whole_and_can_be_revised_repacked_and_trimmed(tmp_path):
    shutil.copytree(FORMAT_2, tmp_path / "regions/town/history")
    history = History(open_store(str(tmp_path)), "town")
    expected = json.loads((FORMAT_2 / "expected.json").read_text())
    for columns in expected.values():
        columns |= {"disputed": [False] * 3, "dispute": [0] * 3}

    def check():
        for hours, columns in expected.items():
            found = history.read(at(int(hours))).columns
            assert {name: each.tolist() for name, each in found.items()} == columns
        one = series(history, TOWN, 4, range(TOWN.hour_of(at(0)), TOWN.hour_of(at(42))))
        for name in ("mean", "stale", "dispute"):
            assert one[name].tolist() == [each[name][1] for each in expected.values()]

    check()
    for hours in (1, 41):  # one packed, and one loose
        history.write(revised := hour_map(TOWN, hours, revision=5, cells=[4], dispute=2))
        for name, column in revised.columns.items():
            expected[str(hours)][name][1] = column[0].tolist()
    check()
    history.write(hour_map(TOWN, 70, cells=FEW))  # the week now holds a day of each format
    assert len([*tmp_path.glob("regions/town/history/hours/*")]) == 1
    check()
    history.forget_before(at(13))
    del expected["0"], expected["1"]
    check()


def file_with(fields, hour):
    """As a release with those fields would write it."""
    ours = HourStack.of(hour)
    numbers = np.array([ours.numbers[FIELDS.index(n) if n in FIELDS else 0] for n in fields])
    part = files.DayPart.of([HourStack(ours.labels, ours.cells, numbers)], 2)
    part.entry.fields = tuple(fields)
    return Memory({"regions/town/history/hours/2025-03-01T1200Z.1": files.encode_file([part])})


@given(st.permutations(FIELDS), st.sets(st.sampled_from(SOURCES[1:])))
def test_fields_are_found_by_name_and_a_source_that_a_file_lacks_is_zero(order, lacking):
    hour = hour_map(TOWN, 0, cells=FEW, dispute=[0, 3, 1])
    hour.columns["sources"][:, np.isin(SOURCES, [*lacking])] = 0
    fields = [name for name in order if name.removeprefix("from_") not in lacking]
    history = History(file_with(fields, hour), "town")
    assert same(hour, history.read(at(0)))
    assert next(history.days(at(0), at(1))).column("dispute").tolist() == [[0, 3, 1]]


def test_a_field_of_a_newer_release_is_named_and_never_packed_away():
    store = file_with([*FIELDS, "from_satellites"], hour_map(TOWN, 0, cells=FEW))
    before = dict(store.objects)
    history = written([hour_map(TOWN, 60, cells=FEW)], store)
    with pytest.raises(Unreadable, match=r"newer release.*from_satellites"):
        history.read(at(0))
    assert before.items() < store.objects.items()
