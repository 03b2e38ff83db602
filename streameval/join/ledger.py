"""What a join's ledger topic says: the settings that it is bound to, and how far its inputs are routed."""

import re

from streameval.core.envelope import Foreign
from streameval.errors import Unreadable
from streameval.join.formats import FOUNDING_RECORD
from streameval.kafka.cluster import Offsets, Partition
from streameval.kafka.source import Source

FOUNDING = b"founding "

_PARTITION_KEY = re.compile(rb"([\w.-]+) (\d{1,9})")
_OFFSET = re.compile(rb"\d{1,18}")


class Ledger:
    def __init__(self) -> None:
        self.source: Source | None = None
        self.id = ""  # That of its founding record.
        self.starts: Offsets = {}  # Where the join began.
        self.offsets: Offsets = {}
        self._damaged: set[Partition] = set()  # Their latest record is, so their offsets are old ones.

    def add(self, key: bytes | None, value: bytes | None) -> None:
        """The topic's next record. If it is unreadable, the ledger can still take those after it."""
        key = key or b""
        if found := _PARTITION_KEY.fullmatch(key):
            partition = found[1].decode(), int(found[2])
            if not value or not _OFFSET.fullmatch(value):
                self._damaged.add(partition)
                raise Unreadable("it holds no offset")
            self.offsets[partition] = int(value)
            self._damaged.discard(partition)
        elif value is None:
            return
        elif not key.startswith(FOUNDING):
            raise Foreign
        elif self.source is None:
            source, starts = FOUNDING_RECORD.unseal(value)
            self.source, self.starts, self.offsets = source, dict(starts), dict(starts) | self.offsets
            self.id = key.removeprefix(FOUNDING).hex()

    def has(self, partition: Partition) -> bool:
        return partition in self.offsets and partition not in self._damaged
