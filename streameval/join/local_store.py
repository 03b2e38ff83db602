"""The local store: one RocksDB for all shards, so memory is bounded however much is pending.

It is only a copy of what Kafka holds, so it needs no write-ahead log: a crash loses the last writes, whole.
"""

import fcntl
import logging
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from streameval.errors import Failure, UsageError, needs_extra
from streameval.join.formats import Changes

with needs_extra("join", "streameval join"):
    import rocksdict

log = logging.getLogger(__name__)

_TEMPORARY = "streameval-join-"


class LocalStore:
    def __init__(self, directory: Path, lock: int | None = None, *, temporary: bool = False) -> None:
        """`lock` is a descriptor that keeps others out of the directory until the store is closed."""
        self._directory, self._lock, self._temporary = directory, lock, temporary
        try:
            self._open()
        except Exception:  # rocksdict raises nothing narrower.
            log.warning("the local state in %s cannot be opened; rebuilding it from Kafka", directory)
            shutil.rmtree(directory / "rocksdb", ignore_errors=True)
            with ExitStack() as on_failure, self._explained():
                on_failure.callback(self._release)
                self._open()
                on_failure.pop_all()

    def _open(self) -> None:
        tables = rocksdict.BlockBasedOptions()
        tables.set_bloom_filter(10, False)  # Most look-ups are for a new id.
        tables.set_block_cache(rocksdict.Cache(64 << 20))
        options = rocksdict.Options(raw_mode=True)
        options.set_block_based_table_factory(tables)
        options.set_write_buffer_size(32 << 20)
        options.set_memtable_prefix_bloom_ratio(0.05)
        options.set_memtable_whole_key_filtering(True)
        options.set_compression_type(rocksdict.DBCompressionType.lz4())
        options.set_max_open_files(500)
        options.set_keep_log_file_num(2)
        options.set_max_log_file_size(1 << 20)
        self._db: Any = rocksdict.Rdict(str(self._directory / "rocksdb"), options)
        self._unlogged = rocksdict.WriteOptions()
        self._unlogged.disable_wal = True  # type: ignore[method-assign, assignment]
        self._db.set_write_options(self._unlogged)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise Failure(
                f"the local state in {self._directory} failed ({error}); free some space there, or delete it or "
                "choose another --state-dir: it is rebuilt from Kafka"
            ) from None

    def get(self, keys: list[bytes]) -> list[bytes | None]:
        with self._explained():
            values: list[bytes | None] = self._db.get(keys)
        return values

    def scan(self, prefix: bytes, start: int, end: int) -> Iterator[tuple[int, bytes, bytes]]:
        """Where the prefix is followed by a number in [start, end): that number, the key and the value."""
        if start < end:
            for key, value in self.items(prefix + start.to_bytes(8), prefix + end.to_bytes(8)):
                yield int.from_bytes(key[len(prefix) : len(prefix) + 8]), key, value

    def items(self, start: bytes, end: bytes) -> Iterator[tuple[bytes, bytes]]:
        """The keys in [start, end), with their values."""
        bounds = rocksdict.ReadOptions()
        bounds.set_iterate_upper_bound(end)
        with self._explained():
            cursor = self._db.iter(bounds)
            cursor.seek(start)
            while cursor.valid():
                yield cursor.key(), cursor.value()
                cursor.next()
            cursor.status()

    def write(self, changes: Changes) -> None:
        batch = rocksdict.WriteBatch(raw_mode=True)
        for key in sorted(changes):  # In order, each insert starts from the last.
            if (value := changes[key]) is None:
                del batch[key]
            else:
                batch[key] = value
        with self._explained():
            self._db.write(batch, self._unlogged)

    def erase(self, prefix: bytes) -> None:
        with self._explained():
            self._db.delete_range(prefix, prefix + b"\xff")

    def close(self) -> None:
        try:
            with self._explained():
                self._db.close()
        finally:
            self._release()

    def _release(self) -> None:
        if self._temporary:
            shutil.rmtree(self._directory, ignore_errors=True)
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None


def open_local_store(state_dir: str | None, group: str, job: int = 0) -> LocalStore:
    try:
        if not state_dir:
            return LocalStore(*_temporary_directory(), temporary=True)
        directory = Path(state_dir, f"{group}-join-{job}" if job else f"{group}-join")
        directory.mkdir(0o700, parents=True, exist_ok=True)
        return LocalStore(directory, _lock(directory))
    except BlockingIOError:
        raise UsageError(f"another replica is using {state_dir}; give each its own --state-dir") from None
    except OSError as error:
        where = state_dir or "a temporary directory"
        raise UsageError(f"cannot keep state in {where}: {error.strerror}; choose a writable --state-dir") from None


def _temporary_directory() -> tuple[Path, int]:
    """A new one, and its lock."""
    for left in Path(tempfile.gettempdir()).glob(f"{_TEMPORARY}*.state"):  # By replicas that were killed.
        with suppress(OSError):
            descriptor = _lock(left)
            shutil.rmtree(left, ignore_errors=True)
            os.close(descriptor)
    made = Path(tempfile.mkdtemp(prefix=_TEMPORARY))
    lock = _lock(made)  # Before it has the name that others look for.
    return made.rename(made.with_suffix(".state")), lock


def _lock(directory: Path) -> int:
    descriptor = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
