"""What is stored on the delta and snapshot topics. docs/formats.md describes it; golden files pin it."""

import uuid
from typing import Annotated

import msgspec

from streameval.core.counter import Delta
from streameval.core.envelope import Foreign
from streameval.core.packing import pack, unpack_checked
from streameval.core.schedule import EVER, Span
from streameval.core.series import Series
from streameval.errors import Unreadable

PART_BYTES = 900_000
NO_TOPIC_ID = "A" * 22  # The zero UUID, which a broker without topic IDs reports.

Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]
Time = Annotated[int, msgspec.Meta(ge=EVER.start_ms, le=EVER.end_ms)]
SeriesId = Annotated[int, msgspec.Meta(ge=0, lt=1 << 24)]


class Source(msgspec.Struct):
    """What gives counts their meaning. Counts from different sources are never added."""

    topic_ids: dict[str, str]
    mapping: dict[str, list[str]]

    def matches(self, other: "Source") -> bool:
        return (self.mapping, self.topic_ids.keys()) == (other.mapping, other.topic_ids.keys()) and all(
            same_id(id_, other.topic_ids[name]) for name, id_ in self.topic_ids.items()
        )


def same_id(one: str, other: str) -> bool:
    """A broker may report no topic IDs today and report them tomorrow, so a missing ID tells nothing."""
    return one == other or not {one, other}.isdisjoint({"", NO_TOPIC_ID})


class Range(msgspec.Struct, array_like=True):
    topic: str
    partition: int
    first_offset: Count
    next_offset: Count


class Counts(msgspec.Struct, tag="counts"):
    """One flush: all that was counted in exactly these offset ranges."""

    source: Source
    ranges: list[Range]
    written_ms: Time
    records: Count = 0
    series: list[Series] = []
    panes: list[tuple[Time, Time, bytes]] = []
    rejected: dict[str, Count] = {}
    founding: bool = False  # Says where a new group begins. Only the first such record counts.

    def holding(self, delta: Delta) -> "Counts":
        panes = [(*pane, pack(cells)) for pane, cells in delta.panes.items()]
        return msgspec.structs.replace(self, series=delta.series, panes=panes, rejected=delta.rejected)

    def delta(self) -> Delta:
        panes = {span(start, end): unpack_checked(cells, len(self.series)) for start, end, cells in self.panes}
        return Delta(self.series, panes, self.rejected)


class Drop(msgspec.Struct, tag="drop"):
    """Forget the groups that have these fields, or only one breakdown of them."""

    group: dict[str, str]
    segments: list[str] = []

    def covers(self, series: Series) -> bool:
        return series.matches(self.group) and (not self.segments or series.segment in self.segments)


Entry = Counts | Drop


class Ledger(msgspec.Struct):
    """How far the input has been counted."""

    source: Source | None = None
    next_offsets: dict[str, dict[int, Count]] = {}
    records: Count = 0
    lost_records: Count = 0


class Blob(msgspec.Struct, array_like=True, frozen=True):
    """Bytes on the snapshot topic, in records keyed `DIGEST/0`, `DIGEST/1` and so on."""

    digest: str
    parts: Annotated[int, msgspec.Meta(ge=1, le=4096)]

    @property
    def record_keys(self) -> list[bytes]:
        return [f"{self.digest}/{number}".encode() for number in range(self.parts)]


class Contents(msgspec.Struct, tag="contents"):
    """The state, as a blob that names all the others."""

    series: list[tuple[SeriesId, Series, Time]]  # id, name, when its last event arrived
    panes: list[tuple[SeriesId, Time, Time, list[Blob]]]  # shard, start, end, chunks
    rejected: dict[str, Count]


class Manifest(msgspec.Struct, tag="manifest"):
    """A snapshot covers exactly the deltas below `next_delta_offset`."""

    written_ms: Time
    delta_topic_id: str
    next_delta_offset: Count
    ledger: Ledger
    settings: dict[str, list[str]]
    contents: Blob


def span(start_ms: int, end_ms: int) -> Span:
    if start_ms >= end_ms:
        raise Unreadable("it holds a pane that ends before it starts")
    return Span(start_ms, end_ms)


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
