import json

from hypothesis import given
from hypothesis import strategies as st

from hazegrid.cityfiles.past_batches import MAX_BATCH_HOURS, batches_of
from hazegrid.pipeline.grid.past.hour_set import HourSet
from hazegrid.storage.readings.archive import DAY, ReadingsArchive
from hazegrid.storage.readings.hours import ArchivedHour
from hazegrid.storage.readings.index import Catalogue
from hazegrid.storage.readings.stations import Stations
from tests.api.maps import Memory

HOURS = st.integers(0, 100)


@given(st.lists(st.tuples(HOURS, HOURS)))
def test_spans_are_a_set(periods):
    spans = HourSet()
    for period in periods:
        spans.add(*period)
    hours = sorted({hour for period in periods for hour in range(*period)})
    assert [hour for hour in range(101) if hour in spans] == hours
    for done, hour in enumerate(hours):
        assert (spans.first, len(spans)) == (hour, len(hours) - done)
        spans.remove(hour, hour + 1)
    assert not spans


@given(st.lists(HOURS, min_size=30), st.integers(0, 29))
def test_the_archive_reads_as_its_checkpoint_left_it_whatever_was_written_since(hours, crash):
    store, catalogue = Memory(), Catalogue()
    archive = ReadingsArchive(store, "town", catalogue)
    for revision, hour in enumerate(hours, 1):
        archive.put(hour, ArchivedHour(revision=revision))
        assert len(catalogue.unfiled) <= DAY
        if revision == crash + 1:
            archive.clean_up(Stations())
            saved = catalogue.model_dump_json()
    restored = ReadingsArchive(store, "town", Catalogue.model_validate_json(saved))
    restored.clean_up(Stations())  # as a former owner might, late
    for reader, written in ((restored, hours[: crash + 1]), (archive, hours)):
        last = {hour: revision for revision, hour in enumerate(written, 1)}
        assert {h: r for h in range(101) if (r := reader.get(h).revision)} == last


@given(st.lists(HOURS).map(sorted))
def test_batches_hold_every_record_once_and_a_day_at_most(hours):
    records = [(hour, "readings", {"hour": hour}) for hour in hours]
    batches = [
        json.loads(batch)["readings"] for _, batch in batches_of("town", "backfill", records)
    ]
    assert [each["hour"] for batch in batches for each in batch] == hours
    assert all(batch[-1]["hour"] - batch[0]["hour"] < MAX_BATCH_HOURS for batch in batches)
