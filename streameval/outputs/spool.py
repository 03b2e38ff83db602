"""Bytes set aside on disk under whole-number keys, so that memory need not hold them."""

import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from streameval.errors import Failure


class Spool:
    def __init__(self) -> None:
        # A database with no name is an unlinked temporary file, so even a killed process leaves nothing behind.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE parts (key INTEGER, data BLOB); CREATE INDEX keys ON parts (key)"
        )

    def close(self) -> None:
        self._db.close()

    def put(self, parts: Iterable[tuple[int, bytes]]) -> None:
        with _explained(), self._db:
            self._db.executemany("INSERT INTO parts VALUES (?, ?)", parts)

    def between(self, start: int, end: int) -> Iterator[tuple[int, bytes]]:
        """The parts with a key in [start, end): by key, and then in the order they were added."""
        query = "SELECT key, data FROM parts WHERE key >= ? AND key < ? ORDER BY key, rowid"
        with _explained():
            yield from self._db.execute(query, (start, end))

    def first_key(self, start: int) -> int | None:
        key: int | None = self._db.execute("SELECT min(key) FROM parts WHERE key >= ?", (start,)).fetchone()[0]
        return key


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise Failure(f"cannot use a temporary file: {error}; set TMPDIR to a directory with more room") from None
