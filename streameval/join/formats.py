"""What a join stores. On Kafka each value is sealed, so it carries a format version and a checksum."""

from typing import Annotated

from msgspec import Meta, Struct

from streameval.core.batch import NO_LABEL
from streameval.core.envelope import Count, Format, reader
from streameval.kafka.cluster import Partition
from streameval.kafka.source import Source

UNSENT = -1  # The class of a prediction that is not in the output yet.

EventTime = Annotated[int, Meta(ge=-(1 << 60), le=1 << 60)]


class Prediction(Struct, array_like=True, gc=False):
    time_ms: EventTime
    score: float
    weight: float | None
    group: bytes  # Its --by fields as JSON members. An id has one prediction for each group.
    segments: bytes
    due_ms: Count = 0  # When its wait for a label ends; 0 once it has.
    class_: Annotated[int, Meta(ge=UNSENT, le=NO_LABEL)] = UNSENT  # As the output has it.
    labelled: bool = False
    # Its output partition, and the offsets of its first and latest records. None if unsent, or sent by a release
    # that kept none.
    place: tuple[Annotated[int, Meta(ge=0, lt=1 << 31)], Count, Count] | None = None


def text_bytes(predictions: list[tuple[bytes, Prediction]]) -> int:
    """The part of their size that their number does not bound."""
    return sum([len(prediction.group) + len(prediction.segments) for _, prediction in predictions])


class Label(Struct, array_like=True, gc=False, order=True):
    """The greatest is the latest. Its place in Kafka decides between equal times."""

    time_ms: EventTime
    written_ms: int
    offset: int
    class_: Annotated[int, Meta(ge=0, le=NO_LABEL)] = NO_LABEL
    due_ms: Count = 0  # When its wait for a prediction ends; 0 once it has.


class Case(Struct, array_like=True, gc=False):
    """All that is known of one id."""

    predictions: list[Prediction] = []
    labels: list[Label] = []
    forget_ms: Count = 0


class Position(Struct, array_like=True, gc=False):
    """How far an input partition has been routed."""

    next_offset: Count = 0
    complete_ms: Count = 0  # All that the partition held at this time is below `next_offset`.


Positions = dict[str, dict[int, Position]]


class Parcel(Struct, tag="parcel"):
    """Many events for one shard. The positions cover this parcel and those before it."""

    predictions: list[tuple[bytes, Prediction]] = []
    labels: list[tuple[bytes, Label]] = []
    positions: Positions = {}


class Rewrite(Struct):
    """A shard is writing all its cases again, with their deadlines checked, so that no older record is needed."""

    next_id: bytes | None = b""  # None once every case is written.
    first_offset: Count | None = None  # In the state topic. None until its first transaction.


class Progress(Struct):
    """A shard's state covers exactly the parcels below `next_offset`."""

    next_offset: Count = 0
    positions: Positions = {}
    complete_ms: Count = 0  # Every input is here up to this time. Waits end by it, never by the clock.
    swept_ms: Count = 0  # No alarm is left at or before this.
    forget_ms: Count = 0  # The latest of any case.
    first_needed: Count = 0  # The state topic's records below this offset hold nothing that is still kept.
    pending: int = 0
    rewrite: Rewrite | None = None


Changes = dict[bytes, bytes | None]  # What one transaction did to a shard's keys; None deletes.
Founding = tuple[Source, list[tuple[Partition, Count]]]  # What a new join is bound to, and where it begins.

ROUTED = Format[Parcel]({1: reader(Parcel)})
CHANGES = Format[Changes]({1: reader(Changes)})
FOUNDING_RECORD = Format[Founding]({1: reader(Founding)})
