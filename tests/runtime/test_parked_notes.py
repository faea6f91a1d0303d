from hazegrid.messages.topics import Topic
from hazegrid.runtime import parking
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.storage.store import FolderStore


def test_a_stray_or_damaged_note_hides_no_other(tmp_path, caplog):
    store, delivery = FolderStore(tmp_path), Delivery(Envelope(Topic.GRID, "r", b"1"), "log", 0)
    parked = parking.park(store, "grid", delivery, "unlucky", personal=False)
    store.put(f"{parking.NOTES}/Thumbs.db", b"stray")
    store.put(damaged := f"{parking.NOTES}/{'0' * 16}", b"{")
    assert (parking.all_parked(store), parking.count_parked(store)) == ([parked], 2)
    assert damaged in caplog.text
