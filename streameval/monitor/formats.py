"""What is stored on the delta and snapshot topics. docs/formats.md describes it; golden files pin it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from streameval.core.batch import MAX_WEIGHT, NO_LABEL, Batch, Coded, Truth
from streameval.core.envelope import Count, Format, reader
from streameval.core.histogram import pairs
from streameval.core.histogram.codec import compress, decompress, pack, unpack_checked
from streameval.core.histogram.keys import MOST_TARGETS
from streameval.core.windows.breakdowns import Breakdown
from streameval.core.windows.delta import Corrections, Delta
from streameval.core.windows.renaming import renamed_delta
from streameval.core.windows.schedule import EVER, Schedule, Span
from streameval.core.windows.series import Series, spelt
from streameval.errors import Unreadable
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source

Time = Annotated[int, msgspec.Meta(ge=EVER.start_ms, le=EVER.end_ms)]
SeriesId = Annotated[int, msgspec.Meta(ge=0, lt=1 << 24)]


class Windows(msgspec.Struct, array_like=True):
    """The windows that a replica of the group ran with, and when."""

    lengths_ms: Annotated[list[Annotated[int, msgspec.Meta(ge=1, le=1 << 42)]], msgspec.Meta(max_length=1000)]
    delay_ms: Annotated[int, msgspec.Meta(ge=0, le=1 << 42)]
    used_ms: Time
    history_ms: Annotated[int, msgspec.Meta(ge=0, le=1 << 42)] = 0

    @classmethod
    def of(cls, schedule: Schedule, used_ms: int) -> Windows:
        return cls(list(schedule.lengths_ms), schedule.delay_ms, used_ms, schedule.history_ms)

    @property
    def schedule(self) -> Schedule:
        return Schedule(tuple(self.lengths_ms), self.delay_ms, history_ms=self.history_ms)


class PackedCorrections(msgspec.Struct, array_like=True):
    """`Corrections` as one compressed table of 64-bit numbers, a column after another."""

    panes: list[tuple[Time, Time]]
    thresholds: list[float]
    breakdowns: Annotated[int, msgspec.Meta(ge=1, le=1 << 16)]
    weighted: bool
    table: bytes
    targets: Annotated[list[str], msgspec.Meta(max_length=MOST_TARGETS)] = []
    labels: list[Truth] = []  # With `targets`, the table has codes for these, and then a score for each target.
    rivals: Annotated[int, msgspec.Meta(ge=0, le=1 << 16)] = 0  # So many columns of them end the table.

    @classmethod
    def of(cls, corrections: Corrections) -> PackedCorrections:
        events, panes, series, thresholds = corrections
        assert events.times_ms is not None and events.signs is not None and events.originals is not None
        floats = [*np.atleast_2d(events.scores.T), *([] if events.weights is None else [events.weights])]
        columns = [events.classes, events.signs, events.times_ms, *events.originals.T, panes.codes, *series.T]
        labels = events.labels or Coded(events.classes, [])
        columns += [labels.codes] if events.targets else []
        rivals = [] if events.rivals is None else list(events.rivals.T)
        table = np.array([*columns, *(column.astype(np.float64).view(np.int64) for column in floats), *rivals], "<i8")
        shape = list(panes.values), list(thresholds), series.shape[1], events.weights is not None
        return cls(*shape, compress(table.tobytes()), list(events.targets), list(labels.values), len(rivals))

    def unpacked(self, series_count: int) -> Corrections:
        width = len(self.targets)
        integers = 7 + self.breakdowns + bool(width)
        own = integers + (width or 1) + self.weighted
        try:
            table = np.frombuffer(decompress(self.table), "<i8").reshape(own + self.rivals, -1)
        except ValueError:
            raise Unreadable("its corrections are cut short") from None
        (classes, signs, times_ms), originals, pane_codes = table[:3], table[3:6].T, table[6]
        series, floats = table[7 : 7 + self.breakdowns].T, table[integers:own].view("<f8")
        scores, weights = floats[:width].T if width else floats[0], list(floats[width or 1 :])
        labels = Coded(table[integers - 1], self.labels) if width else None
        within = [(classes, 0, NO_LABEL), (np.abs(signs), 1, 1), (pane_codes, 0, len(self.panes) - 1)]
        within += [(series, 0, series_count - 1), *((column, 0, int(MAX_WEIGHT**2)) for column in weights)]
        if labels:
            named = [index for truth in self.labels if truth is not None for index in np.ravel(truth)]
            within += [(labels.codes, 0, len(self.labels) - 1), (np.array(named), 0, width - 1)]
        rivals = table[own:].T if self.rivals else None
        valid = bool(np.isfinite(scores).all() and np.isfinite(self.thresholds).all())
        valid = valid and pairs.are_rivals(table[own:]) and not self.rivals % (width or 1)
        if not (len(scores) and valid and all(((low <= each) & (each <= high)).all() for each, low, high in within)):
            raise Unreadable("its corrections are not valid")
        events = Batch(scores, classes, times_ms, weights[0] if weights else None, signs, originals=originals)
        events = replace(events, targets=tuple(self.targets), labels=labels, rivals=rivals)
        return Corrections(events, Coded(pane_codes, [span(*pane) for pane in self.panes]), series, self.thresholds)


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
    recounted: list[Range] = []  # In place of `ranges`, for offsets whose first counts were lost.
    truncated: list[Range] = []  # Offsets that the input has lost from its end, and will use again.
    events: Count | None = None
    input_ms: Time | None = None  # The Kafka time of the newest input, if that is not after `written_ms`.
    earliest_ms: Time = EVER.start_ms
    windows: Windows | None = None
    corrections: list[PackedCorrections] = []
    before_start: list[Range] = []  # What the group passed over as it began, for a ledger that has to be rebuilt.
    segments: list[str] | None = None  # The counter's --segment options, if they are not those of `source`.
    repeats: Count = 0
    passed_ms: Time | None = None  # In a founding: the input that the group passes over has events up to this time.
    join_wait_ms: Count = 0  # If the input is a join's, and says how long its labels take.

    def holding(self, delta: Delta) -> Counts:
        return msgspec.structs.replace(
            self,
            series=delta.series,
            panes=[(*pane, pack(cells)) for pane, cells in delta.panes.items()],
            rejected=delta.rejected,
            earliest_ms=delta.earliest_ms,
            corrections=list(map(PackedCorrections.of, delta.corrections)),
            repeats=delta.repeats,
        )

    def delta(self) -> Delta:
        panes = {span(start, end): unpack_checked(cells, len(self.series)) for start, end, cells in self.panes}
        corrections = [packed.unpacked(len(self.series)) for packed in self.corrections]
        return renamed_delta(Delta(self.series, panes, self.rejected, self.earliest_ms, corrections, self.repeats))


class Drop(msgspec.Struct, tag="drop"):
    """Forget the models that have these fields, or only some breakdowns of them."""

    model: dict[str, str] = msgspec.field(name="group")
    segments: list[str] = []
    other_values: list[list[str]] = []  # More models: each gives the fields of `model` other values.
    position: dict[Count, Count] = {}  # How far the input had been counted, by partition key.

    def test(self) -> Callable[[Series], bool]:
        wanted = {tuple(map(spelt, values)) for values in (list(self.model.values()), *self.other_values)}

        def covers(series: Series) -> bool:
            values = tuple(map(dict(series.model).get, self.model))
            return values in wanted and (not self.segments or series.segment in self.segments)

        return covers


Entry = Counts | Drop


class Ledger(msgspec.Struct):
    """Which offsets of the input are counted: all below `next_offsets`, except for those missing and the gaps."""

    source: Source | None = None
    next_offsets: dict[str, dict[int, Count]] = {}
    records: Count = 0
    lost_records: Count = 0
    first_offsets: dict[str, dict[int, Count]] = {}  # Where the group began.
    lost: list[Range] = []  # Deleted from the input before they were counted.
    gaps: list[Range] = []  # Still in the input, and to be counted again.
    events: Count = 0
    skipped: dict[str, Count] = {}  # Records on the delta topic, by reason.
    windows: list[Windows] = []
    former_gaps: list[Range] = []  # The latest, whether filled yet or not.
    drops: list[Drop] = []  # The latest, so that counting again does not undo them.
    passed_ms: Time | None = None  # Earlier events may lie before `first_offsets`.
    breakdowns: dict[str, Breakdown] = {}  # Only those that have been added, removed or dropped.
    join_wait_ms: Count = 0  # The latest that a delta gave.


class Blob(msgspec.Struct, array_like=True, frozen=True):
    """Bytes on the snapshot topic, in records keyed `DIGEST/0`, `DIGEST/1` and so on."""

    digest: str
    parts: Annotated[int, msgspec.Meta(ge=1, le=4096)]

    @property
    def record_keys(self) -> list[bytes]:
        return [f"{self.digest}/{number}".encode() for number in range(self.parts)]


class StoredActivity(msgspec.Struct, array_like=True):
    live: bool
    earliest_ms: Time
    latest_ms: Time
    events: Annotated[float, msgspec.Meta(ge=0, le=1e30)]
    complete_from: Count | None  # Among the `positions` of the contents.


StoredCheck = tuple[str, str, int]  # kind, measure, sign of what is better


class StoredFault(msgspec.Struct):
    symptom: tuple[str, Series, str, float, float, float | None]  # kind, series, window, value, baseline, threshold
    lead: tuple[Series, StoredCheck, Count, float]  # with the length of its window, and its gap
    since_ms: Time
    seen_ms: Time
    ended: bool
    share: float
    terms: str
    members: list[tuple[Series, StoredCheck]]
    outages: list[tuple[Series, str]]


class StoredFindings(msgspec.Struct, frozen=True):
    faults: list[StoredFault] = []
    outages: list[tuple[Series, str, Time, Time, float]] = []  # kin, measure, start, end, the level before


NO_FINDINGS = StoredFindings()


class Contents(msgspec.Struct, tag="contents"):
    """The state, as a blob that names all the others."""

    series: list[tuple[SeriesId, Series, Time]]  # id, name, when its last event arrived
    panes: list[tuple[SeriesId, Time, Time, list[Blob]]]  # block, start, end, chunks
    rejected: dict[str, Count]
    activity: dict[SeriesId, StoredActivity] = {}
    positions: list[dict[Count, Count]] = []  # Few, and shared by many series.
    last_exclusion: Count | None = None  # Among `positions`.
    input_ms: Time | None = None
    ignored_corrections: Count = 0
    findings: StoredFindings = NO_FINDINGS


class Manifest(msgspec.Struct, tag="manifest"):
    """A snapshot covers exactly the deltas below `next_delta_offset`."""

    written_ms: Time
    delta_topic_id: str
    next_delta_offset: Count
    ledger: Ledger
    settings: dict[str, list[str]]
    contents: Blob


ENTRY = Format[Entry]({1: reader(Entry)})
MANIFEST = Format[Manifest]({1: reader(Manifest)})
CONTENTS = Format[Contents]({1: reader(Contents)})


def span(start_ms: int, end_ms: int) -> Span:
    if start_ms >= end_ms:
        raise Unreadable("it holds a pane that ends before it starts")
    return Span(start_ms, end_ms)
