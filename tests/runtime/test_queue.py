"""The embedded runner's queue."""

import sqlite3
from contextlib import closing

import pytest

from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Envelope
from hazegrid.runtime.embedded.queue import QUEUE_FILE, Queue


@pytest.fixture
def queue(tmp_path):
    with closing(Queue(tmp_path / QUEUE_FILE)) as queue:
        yield queue


def test_a_purge_leaves_no_byte_of_a_deleted_message_and_keeps_the_rest(queue, tmp_path):
    def on_disk():
        return b"".join(path.read_bytes() for path in tmp_path.iterdir())

    queue._db.execute("PRAGMA secure_delete = OFF")  # as SQLite is built outside Debian
    for size in range(1, 2000, 50):
        topics = {Topic.CROWD: b"handled", Topic.GRID: b"waiting", Topic.REJECTED: b"unwanted"}
        queue.append([Envelope(t, "town", text * size) for t, text in topics.items()], False)
    queue.append([Envelope(Topic.REJECTED, "town", b"wanted")], False)
    queue.commit(Topic.CROWD, 1000)
    waiting = queue.waiting(Topic.GRID)
    assert b"handled" in on_disk()

    queue.purge([Topic.REJECTED], lambda each: each.value != b"wanted")
    assert (b"handled" in on_disk(), b"unwanted" in on_disk()) == (False, False)
    assert (queue.waiting(Topic.GRID), queue.waiting(Topic.REJECTED)[0]) == (waiting, 1)


def test_a_purge_gives_no_offset_out_twice(queue):
    queue.append([Envelope(Topic.REJECTED, "town", b"")] * 3, False)
    queue.purge([Topic.REJECTED], lambda _: True)
    queue.append([Envelope(Topic.GRID, "town", b"")], False)
    assert queue.next(Topic.GRID, 0).offset == 4


def test_a_purge_that_a_reader_holds_up_fails(queue, tmp_path):
    queue._db.execute("PRAGMA busy_timeout = 0")
    with closing(sqlite3.connect(tmp_path / QUEUE_FILE)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM queue").fetchall()
        with pytest.raises(OSError, match="another program is reading it"):
            queue.purge([Topic.REJECTED], lambda _: True)
