"""The embedded runner's durable queue, which holds all topics in one SQLite table."""

import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hazegrid.domain.errors import UserError
from hazegrid.messages.topics import Topic
from hazegrid.runtime.bus import Delivery, Envelope
from hazegrid.runtime.offsets import PartitionOffsets

QUEUE_FILE = "queue.sqlite"
FORMAT = 2
SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA journal_size_limit = 64000000;
BEGIN;
CREATE TABLE IF NOT EXISTS messages (
    offset INTEGER PRIMARY KEY AUTOINCREMENT, topic TEXT, key TEXT, value BLOB, since REAL
);
CREATE INDEX IF NOT EXISTS by_topic ON messages (topic, offset);
CREATE TABLE IF NOT EXISTS queue (one INTEGER PRIMARY KEY, id TEXT, syncs INTEGER);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


class Queue:
    """A queue of messages by topic. No topic has two consumers, so a commit deletes messages.

    It is safe to share between threads. A failure of SQLite is raised as an `OSError`.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._durable: bool | None = None  # whether the connection now syncs each commit
        path.touch(mode=0o600)
        self._db = sqlite3.connect(path, check_same_thread=False)
        with self._transaction(durable=True) as db:
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) not in (0, FORMAT):
                raise UserError(f"{path} has format {found}; this release reads format {FORMAT}")
            db.executescript(SCHEMA)
            db.execute("INSERT OR IGNORE INTO queue VALUES (1, ?, 0)", [secrets.token_hex(8)])
            self._id: str = db.execute("SELECT id FROM queue").fetchone()[0]

    def append(self, envelopes: Sequence[Envelope], durable: bool) -> None:
        """Adds messages. They survive a killed process, and if `durable`, a power cut too."""
        with self._transaction(durable) as db:
            db.executemany("INSERT INTO messages VALUES (NULL, ?, ?, ?, ?)", envelopes)

    def sync(self) -> None:
        """Makes all earlier writes durable, by one durable write after them in SQLite's log."""
        self._execute("UPDATE queue SET syncs = syncs + 1", durable=True)

    def next(self, topic: Topic, after: int) -> Delivery | None:
        """Returns a topic's first message after an offset, or None. It does not wait."""
        query = "SELECT offset, key, value, since FROM messages WHERE topic = ? AND offset > ?"
        row = self._execute(f"{query} ORDER BY offset LIMIT 1", topic, after)
        return Delivery(Envelope(topic, *row[1:]), self._id, row[0]) if row else None

    def waiting(self, topic: Topic) -> tuple[int, PartitionOffsets | None]:
        """Returns the number of queued messages on a topic, and their offsets, or None if none.

        All topics share one sequence of offsets, so the count cannot be worked out from the
        offsets.
        """
        query = "SELECT count(*), min(offset), max(offset) + 1 FROM messages WHERE topic = ?"
        count, first, end = self._execute(query, topic)
        return count, PartitionOffsets(first, first, end) if count else None

    def commit(self, topic: Topic, offset: int) -> None:
        """Deletes a topic's messages up to and including an offset."""
        self._execute("DELETE FROM messages WHERE topic = ? AND offset <= ?", topic, offset)

    def keep_last(self, topic: Topic, count: int) -> None:
        """Deletes all but the newest `count` messages of a topic."""
        query = "SELECT offset FROM messages WHERE topic = ? ORDER BY offset DESC LIMIT 1 OFFSET ?"
        if row := self._execute(query, topic, count):
            self.commit(topic, row[0])

    def purge(self, topics: Sequence[Topic], unwanted: Callable[[Envelope], bool]) -> None:
        """Deletes these topics' unwanted messages, and wipes all deleted ones from the files."""
        query = "SELECT offset, key, value, since FROM messages WHERE topic = ?"
        with self._transaction(durable=True) as db:
            for topic in topics:
                rows = db.execute(query, [topic])
                offsets = [row[:1] for row in rows if unwanted(Envelope(topic, *row[1:]))]
                db.executemany("DELETE FROM messages WHERE offset = ?", offsets)
        # Deleted rows linger in free pages, in the gaps of used ones, and in the write-ahead log.
        with self._transaction(durable=True) as db:
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise OSError(f"{self._path}: another program is reading it")

    def close(self) -> None:
        with self._lock:
            self._db.close()

    def _execute(self, statement: str, *values: object, durable: bool = False) -> Any:
        """Runs one statement in a transaction of its own, and returns its first row, if any."""
        with self._transaction(durable) as db:
            return db.execute(statement, values).fetchone()

    @contextmanager
    def _transaction(self, durable: bool = False) -> Iterator[sqlite3.Connection]:
        try:
            with self._lock, self._db:
                if durable != self._durable:
                    self._db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
                    self._durable = durable
                yield self._db
        except sqlite3.Error as error:
            raise OSError(f"{self._path}: {error}") from error
