"""Values that are too large for one record, as several records."""

import uuid

from streameval.core.envelope import Foreign

PART_BYTES = 900_000


def split(data: bytes) -> list[bytes]:
    return [data[start : start + PART_BYTES] for start in range(0, len(data), PART_BYTES)]


def keyed_parts(data: bytes) -> list[tuple[bytes | None, bytes]]:
    """An entry's records. If there are several, their keys are `ID/NUMBER/COUNT`: other counters' may come between."""
    parts = split(data)
    if len(parts) == 1:
        return [(None, data)]
    id_ = uuid.uuid4().hex
    return [(f"{id_}/{number}/{len(parts)}".encode(), part) for number, part in enumerate(parts)]


class Assembler:
    """Undoes `keyed_parts`."""

    def __init__(self) -> None:
        self.unfinished: dict[bytes, list[bytes]] = {}

    def add(self, key: bytes | None, value: bytes) -> bytes | None:
        """The entry that this record completes, if it does."""
        if key is None:
            return value
        try:
            id_, number, count = key.split(b"/")
            first, last = int(number) == 0, int(number) + 1 == int(count)
        except ValueError:
            raise Foreign from None
        if first:
            self.unfinished[id_] = []
        if id_ not in self.unfinished:
            return None  # Its beginning has been lost to retention; the ledger will show the gap.
        self.unfinished[id_].append(value)
        return b"".join(self.unfinished.pop(id_)) if last else None
