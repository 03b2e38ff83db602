"""What a join stores. On Kafka each value is sealed, so it carries a format version and a checksum."""

import re
from typing import Annotated

from msgspec import UNSET, Meta, Struct, UnsetType, field

from streameval.core.batch import NO_LABEL, Truth
from streameval.core.envelope import Count, Foreign, Format, reader
from streameval.errors import Unreadable
from streameval.kafka.cluster import Offsets, Partition
from streameval.kafka.source import Source

UNSENT = -1  # The class of a prediction that is not in the output yet.
_BYTES_PER_SCORE = 32  # In a list.

EventTime = Annotated[int, Meta(ge=-(1 << 60), le=1 << 60)]
# Unless there is just one: for each named score, in the order of their names, its value, its classes' values or None.
Scores = float | list[float | list[float] | None]


class Prediction(Struct, array_like=True, gc=False):
    time_ms: EventTime
    score: Scores
    weight: float | None
    model: bytes  # Its --by fields as JSON members. An id has one prediction for each model.
    segments: bytes
    due_ms: Count = 0  # When its wait for a label ends; 0 once it has.
    class_: Annotated[int, Meta(ge=UNSENT, le=NO_LABEL)] = UNSENT  # As the output has it.
    labelled: bool = False  # It has a label, and that has not been withdrawn.
    # Its output partition, and the offsets of its first and latest records. None if unsent, or sent by a release
    # that kept none.
    place: tuple[Annotated[int, Meta(ge=0, lt=1 << 31)], Count, Count] | None = None
    expected: bool = True  # It passes --label-expected, so --no-label applies to it.
    truth: Truth = None  # As the output has it.


def varying_bytes(predictions: list[tuple[bytes, Prediction]]) -> int:
    """The size of their names and of their scores, which are the only parts that vary much."""
    size = sum([len(prediction.model) + len(prediction.segments) for _, prediction in predictions])
    if predictions and isinstance(scores := predictions[0][1].score, list):
        width = max(len(each) if isinstance(each, list) else 1 for each in scores)
        size += len(predictions) * len(scores) * width * _BYTES_PER_SCORE
    return size


class Label(Struct, array_like=True, gc=False):
    """One of the class NO_LABEL is a withdrawal: a null, or a delete."""

    time_ms: EventTime
    written_ms: int
    offset: int
    class_: Annotated[int, Meta(ge=0, le=NO_LABEL)] = NO_LABEL
    due_ms: Count = 0  # When its wait for a prediction ends; 0 once it has.
    deletes: bool = False  # It takes back the labels that were written before it, whatever their times.
    by_key: bool = False  # Its record's key is its id. Such a delete takes back only such labels.
    truth: Truth = None  # Under --classes, those that a POSITIVE label names.


class IdState(Struct, array_like=True, gc=False):
    """All that is known of one id."""

    predictions: list[Prediction] = []
    labels: list[Label] = []
    forget_ms: Count = 0  # When the id is deleted from the state.


class InputPosition(Struct, array_like=True, gc=False):
    """How far an input partition has been routed."""

    next_offset: Count = 0
    complete_ms: Count = 0  # All that the partition held at this time is below `next_offset`.


Positions = dict[str, dict[int, InputPosition]]


class RoutedEvents(Struct, tag="parcel"):
    """A record of the routed topic. Its positions cover its events and those that were routed before them."""

    predictions: list[tuple[bytes, Prediction]] = []
    labels: list[tuple[bytes, Label]] = []
    positions: Positions = {}
    # Labels too, but kept apart on the topic: a release that knows no withdrawals then passes over them.
    withdrawals: list[tuple[bytes, Label]] = []


class Rewrite(Struct):
    """A shard is writing all its ids again, with their deadlines checked, so that no older record is needed."""

    next_id: bytes | None = b""  # None once every id is written.
    first_offset: Count | None = None  # In the state topic. None until its first transaction.


class ShardProgress(Struct):
    """A shard's state covers exactly the routed records below `next_offset`."""

    next_offset: Count = 0
    positions: Positions = {}
    complete_ms: Count = 0  # Every input is here up to this time. Waits end by it, never by the clock.
    expired_ms: Count = field(default=0, name="swept_ms")  # Every deadline up to this time has been dealt with.
    forget_ms: Count = 0  # The latest of any id.
    first_needed: Count = 0  # The state topic's records below this offset hold nothing that is still kept.
    pending: int = 0  # Predictions that are waiting for a label.
    rewrite: Rewrite | None = None
    # By name, the routed and state topics that its offsets are in. Stored only once one of them has been recreated.
    topic_ids: dict[str, str] | UnsetType = UNSET


Changes = dict[bytes, bytes | None]  # What one transaction did to a shard's keys; None deletes.
Founding = tuple[Source, list[tuple[Partition, Count]]]  # What a new join is bound to, and where it begins.

ROUTED = Format[RoutedEvents]({1: reader(RoutedEvents)})
CHANGES = Format[Changes]({1: reader(Changes)})
FOUNDING_RECORD = Format[Founding]({1: reader(Founding)})
FOUNDING_KEY = b"founding "

_PARTITION_KEY = re.compile(rb"([\w.-]+) (\d{1,9})")
_OFFSET = re.compile(rb"\d{1,18}")


class JoinLedger:
    """What the ledger topic says: what the join is bound to, and how far its inputs are routed."""

    def __init__(self) -> None:
        self.source: Source | None = None
        self.id = ""  # That of its founding record.
        self.starts: Offsets = {}  # Where the join began.
        self.offsets: Offsets = {}
        self._damaged: set[Partition] = set()  # Those whose latest record is unreadable, so that their offsets are old.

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
        elif not key.startswith(FOUNDING_KEY):
            raise Foreign
        elif self.source is None:
            source, starts = FOUNDING_RECORD.unseal(value)
            self.source, self.starts, self.offsets = source, dict(starts), dict(starts) | self.offsets
            self.id = key.removeprefix(FOUNDING_KEY).hex()

    def has(self, partition: Partition) -> bool:
        return partition in self.offsets and partition not in self._damaged
