"""The files that a command writes: outputs, which appear whole or not at all, and temporary ones that spare memory."""

import logging
import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from streameval.errors import Failure, UsageError

log = logging.getLogger(__name__)


def check_writable(outputs: Iterable[str | None], inputs: Iterable[str]) -> None:
    taken = {Path(name).resolve() for name in inputs}
    for name in outputs:
        if name is None or name == "-" or _is_device(Path(name)):
            continue
        if (path := Path(name).resolve()) in taken:
            raise UsageError(f"{name} is also an input or another output; choose another name")
        if path.is_dir() or not (path.parent.is_dir() and os.access(path.parent, os.W_OK)):
            raise Failure(f"cannot write {name}: name a file in a directory that exists and can be written to")
        taken.add(path)


@contextmanager
def opened(path: str | None) -> Iterator[BinaryIO]:
    """Stdout if there is no path. A file takes its place only if the block succeeds."""
    target = Path(path or "-")
    in_place = path in (None, "-") or _is_device(target)
    target = target if in_place else target.resolve()
    draft = target if in_place else target.with_name(f".{target.name[:50]}.{os.urandom(4).hex()}.tmp")
    try:
        if path in (None, "-"):
            yield sys.stdout.buffer
            sys.stdout.buffer.flush()
            return
        with draft.open("wb") as file:
            yield file
        if not in_place:
            draft.replace(target)
            log.info("wrote %s bytes to %s", f"{target.stat().st_size:,}", path)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise Failure(f"cannot write {path or 'to stdout'}: {error.strerror}") from None
    finally:
        if not in_place:
            draft.unlink(missing_ok=True)


def _is_device(path: Path) -> bool:
    """A device or a pipe cannot be replaced, only written to."""
    return path.exists() and not (path.is_file() or path.is_dir())


class Spool:
    """Bytes set aside on disk under whole-number keys."""

    def __init__(self, *, in_memory: bool = False) -> None:
        # A database with no name is an unlinked temporary file, so even a killed process leaves nothing behind.
        self._db = sqlite3.connect(":memory:" if in_memory else "", check_same_thread=False)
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
