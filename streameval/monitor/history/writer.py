"""Brings the stored history up to date, in the transaction of a snapshot.

Each day that has new events gets a new run. Small runs are merged into larger ones, as in a log-structured merge tree,
so a late label costs a small write and a day stays quick to read.
"""

import collections
import copy
import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any, ClassVar, NamedTuple

import numpy as np
from confluent_kafka import KafkaError, KafkaException

from streameval.core.arrays import run_starts
from streameval.core.envelope import Newer
from streameval.core.histogram.codec import pack, unpack
from streameval.core.histogram.sparse import SparseHistogram, Sum
from streameval.core.windows.live import first_to_merge, widened
from streameval.core.windows.schedule import EVER, HISTORY_WIDTHS, Span, place_in_history
from streameval.errors import Unreadable
from streameval.kafka.client_settings import Settings
from streameval.kafka.cluster import NO_TOPIC_ID
from streameval.kafka.consumers import offset_of
from streameval.kafka.parts import split
from streameval.kafka.source import same_id
from streameval.kafka.transactions import AWAIT_DELIVERY, Outgoing
from streameval.monitor.history.formats import (
    CHUNKS,
    DAYS_PER_PAGE,
    FIRST_SEGMENT_ID,
    NAMES,
    PAGE,
    ROOT,
    ROOT_KEY,
    Address,
    Chunks,
    Day,
    Page,
    PageEntry,
    Piece,
    Run,
    day_span,
    page_span,
    panes_in,
)
from streameval.monitor.history.resumption import Resumption
from streameval.monitor.history.topic import HistoryTopic, Read
from streameval.monitor.state import GroupState
from streameval.monitor.store import DeltaReader, Store
from streameval.units import DAY, format_instant

log = logging.getLogger(__name__)

_MOST_MERGED_BYTES = 8 << 20  # At one snapshot. That bounds its memory and its time, however large a day is.
_LARGE_RUN_BYTES = 1 << 20  # Such a run is left as it is, until its day is rolled up.
_MOST_UNMERGED_CELLS = 100_000
_PIECE_BYTES = 128 << 10
_CELLS_OF_MODELS, _CELLS_OF_SEGMENTS = 8192, 65_536  # In a chunk, roughly. Totals are mostly read one model at a time.

_OWN_KEY = re.compile(rb"[0-9a-f]{8}-\d+/\d+")

Panes = list[tuple[Span, bytes]]


class _Chunk(NamedTuple):
    pane: Span
    data: bytes
    first_id: int
    last_id: int
    cells: int


class HistoryWriter:
    """Sees that the topic is still the one that holds the history, and begins each update."""

    # A reader is sent a record's whole batch, so large ones would slow every seek.
    PRODUCER: ClassVar[Settings] = {"batch.size": 64 << 10}

    def __init__(self, store: Store) -> None:
        self._store, self._topic = store, store.history
        self._topic.create()
        self._topic_id, self._end_offset = "", 0

    def take_over(self) -> None:
        self._topic_id, self._end_offset = self._topic.identity()

    def prepare(self, state: GroupState, deltas: DeltaReader) -> Update:
        """No delta may be applied from now until the update is committed or abandoned."""
        assert state.history
        topic_id, end_offset = self._topic.identity()
        if not same_id(topic_id, self._topic_id) or end_offset < self._end_offset:
            log.warning("%s has been deleted or cut short; history goes on from what is left", self._topic.name)
            Resumption(self._store, state.history.length_ms, stable=False).join(state, deltas)
        self._topic_id, self._end_offset = topic_id or self._topic_id, end_offset
        state.check_history()
        update, history_is_stored = Update(state, self._topic, end_offset), bool(state.history.root.delta_topic_id)
        update.root.delta_topic_id, update.root.next_delta_offset = deltas.topic.id or NO_TOPIC_ID, deltas.next_offset
        if end_offset and not history_is_stored:
            update.root.litter = (0, end_offset)
        with self._store.reading_snapshot(self._topic.name):
            update.merge()
        return update


class Update:
    """One attempt. History itself changes only once `records` are committed."""

    def __init__(self, state: GroupState, topic: HistoryTopic, end_offset: int = 0) -> None:
        history = state.history
        assert history
        self._lock, self._history, self._end_offset = state.lock, history, end_offset
        self._topic, self._confirmed_ms, self._length_ms = topic, history.confirmed_ms, history.length_ms
        with self._lock:
            self._unsaved, self._names, self._names_changed = history.unsaved(), history.names(), history.names_changed
            self.root = copy.deepcopy(history.root)
        self._ids = np.array([id_ for id_, _ in self._names.series], np.int64)
        self._values: list[tuple[Address, bytes]] = []
        self._pages: dict[int, Page] = {}
        self._dead: list[bytes] = []
        self._merged_bytes = self._undelivered = 0

    def merge(self) -> None:
        """The slow part, which needs no lock."""
        root = self.root
        arrivals: dict[int, Panes] = collections.defaultdict(list)
        for pane, chunk in self._unsaved:
            if pane.end_ms > root.from_ms:
                arrivals[pane.start_ms // DAY].append((pane, chunk))
        root.lost = [span for span in root.lost if span[1] > root.from_ms]
        touched = {day // DAYS_PER_PAGE for day in arrivals}
        with self._topic.reading() as read:
            for number in sorted(touched | root.pages.keys()):
                if number in touched or root.purge or (self._may_merge_more() and self._is_due(number)):
                    self._update_page(number, arrivals, read)
            root.purge = False
            if root.litter and self._may_merge_more():
                self._clear_litter(self._keys_in_use(read))

    def records(self) -> Iterator[Outgoing]:
        """Each level holds the offsets of the one before it, so it waits for their delivery."""
        root = self.root
        if self._names_changed:
            self._dead += root.names.record_keys if root.names else []
            root.names = self._store(NAMES.seal(self._names))
        yield from self._delivered()
        for number, page in self._pages.items():
            address = self._store(PAGE.seal(page))
            size = address.size + sum(_size(day.pieces) for day in page.days.values())
            root.pages[number] = PageEntry(address, size, min(day.due_ms for day in page.days.values()))
        yield from self._delivered()
        yield from (Outgoing(self._topic.name, key, None, partition=0) for key in self._dead)
        yield Outgoing(self._topic.name, ROOT_KEY, ROOT.seal(root), partition=0)

    def committed(self) -> None:
        with self._lock:
            self._history.saved(self.root)

    def _may_merge_more(self) -> bool:
        return self._merged_bytes < _MOST_MERGED_BYTES

    def _is_due(self, page: int) -> bool:
        due_ms = self.root.pages[page].due_ms
        return due_ms <= self._confirmed_ms or page_span(page).end_ms <= self.root.from_ms

    def _update_page(self, number: int, arrivals: dict[int, Panes], read: Read) -> None:
        root, page = self.root, Page({})
        if entry := root.pages.pop(number, None):
            self._dead += entry.address.record_keys
            try:
                page = PAGE.unseal(read(entry.address))
            except Unreadable as damage:
                self._give_up(page_span(number), damage)
                root.litter = (0, self._end_offset)  # Only the page knew where its pieces are.
        for day_number in range(number * DAYS_PER_PAGE, (number + 1) * DAYS_PER_PAGE):
            span, day = day_span(day_number), page.days.pop(day_number, None) or Day([])
            if span.end_ms <= root.from_ms:
                self._discard(day.pieces)
                continue
            self._update_day(day, span, arrivals.get(day_number, []), read)
            if day.runs or day.stale:
                page.days[day_number] = day
        if page.days:
            self._pages[number] = page

    def _update_day(self, day: Day, span: Span, arrivals: Panes, read: Read) -> None:
        now_ms = self._confirmed_ms
        ages_ms, widths_ms = zip(*HISTORY_WIDTHS, (self._length_ms, DAY), strict=True)
        changes_ms = [span.end_ms + age_ms for age_ms in ages_ms]  # When it is rolled up, and at last deleted.
        width_ms = widths_ms[sum(change_ms <= now_ms for change_ms in changes_ms[:-1])]
        if self.root.purge or day.width_ms < width_ms:
            # In this order, what is to be added together comes together.
            day.stale = sorted(day.pieces, key=lambda piece: (piece.start_ms // width_ms, piece.first_id))
            day.runs, day.width_ms = [], width_ms
        merged = self._take_for_merging(day, sum(len(chunk) for _, chunk in arrivals))
        self._discard(merged)
        try:
            stored = [pane for piece in merged for pane in panes_in(read(piece.address))]
        except Unreadable as damage:
            self._give_up(span, damage)
            stored = []
        if run := self._new_run(stored + arrivals):
            day.runs.append(run)
        dues_ms = [now_ms] if day.stale else [change_ms for change_ms in changes_ms if change_ms > now_ms]
        if sum(_size(run) < _LARGE_RUN_BYTES for run in day.runs) > 1:  # So that a day is soon one run again.
            dues_ms += [day.due_ms, now_ms + DAY]
        day.due_ms = min(dues_ms, default=now_ms + DAY)

    def _take_for_merging(self, day: Day, arriving_bytes: int) -> list[Piece]:
        """Takes from the day the pieces that are to be merged now, with each other and with what arrives."""
        taken: list[Piece] = []
        while day.stale and self._may_merge_more():
            taken.append(day.stale.pop(0))
            self._merged_bytes += taken[-1].address.size
        small = [run for run in day.runs if _size(run) < _LARGE_RUN_BYTES]
        if taken or not self._may_merge_more():
            return taken
        if day.due_ms <= self._confirmed_ms:
            first, day.due_ms = 0, EVER.end_ms
        else:
            first = first_to_merge([*map(_size, small), arriving_bytes]) if arriving_bytes else len(small)
        for run in small[first:]:
            if self._may_merge_more():
                day.runs.remove(run)
                taken += run
                self._merged_bytes += _size(run)
        return taken

    def _new_run(self, panes: Panes) -> Run:
        """Pieces of these panes, rolled up and without the series that have been dropped."""
        rolled: dict[Span, list[bytes]] = collections.defaultdict(list)
        place = partial(place_in_history, now_ms=self._confirmed_ms)
        for target, (_, chunk) in zip(widened([pane for pane, _ in panes], place), panes, strict=True):
            rolled[target].append(chunk)
        # Each pane is cut by series, and the same cut of neighbouring panes shares a piece.
        cuts: dict[tuple[bool, int], list[_Chunk]] = collections.defaultdict(list)
        for pane in sorted(rolled):
            cells = Sum(map(unpack, rolled.pop(pane)), _MOST_UNMERGED_CELLS).total().only(self._ids)
            for cut, part in _cut(cells):
                cuts[cut].append(_Chunk(pane, pack(part), part.series.item(0), part.series.item(-1), len(part)))
        return [self._piece(chunks) for cut in sorted(cuts) for chunks in _bundles(cuts[cut])]

    def _piece(self, chunks: list[_Chunk]) -> Piece:
        return Piece(
            self._store(CHUNKS.seal(Chunks([(*chunk.pane, chunk.data) for chunk in chunks]))),
            chunks[0].pane.start_ms,
            max(chunk.pane.end_ms for chunk in chunks),
            min(chunk.first_id for chunk in chunks),
            max(chunk.last_id for chunk in chunks),
            sum(chunk.cells for chunk in chunks),
        )

    def _give_up(self, span: Span, damage: Unreadable) -> None:
        if isinstance(damage, Newer):
            raise damage
        if span.end_ms > self.root.from_ms and span not in self.root.lost:
            self.root.lost = sorted([*self.root.lost, span])
            bounds = map(format_instant, span)
            log.warning("history from %s to %s is lost: cannot read %s: %s", *bounds, self._topic.name, damage)

    def _discard(self, pieces: Iterable[Piece]) -> None:
        self._dead += [key for piece in pieces for key in piece.address.record_keys]

    def _keys_in_use(self, read: Read) -> set[bytes]:
        root, pages = self.root, list(self._pages.values())
        for number, entry in list(root.pages.items()):
            try:
                pages.append(PAGE.unseal(read(entry.address)))
            except Unreadable:
                self._update_page(number, {}, read)  # Which gives it up.
                pages += filter(None, [self._pages.get(number)])
        addresses = [piece.address for page in pages for day in page.days.values() for piece in day.pieces]
        addresses += filter(None, [root.names, *(entry.address for entry in root.pages.values())])
        return {key for address in addresses for key in address.record_keys}

    def _clear_litter(self, in_use: set[bytes]) -> None:
        """Delete what an earlier history or a damaged page has left. Nothing lists it, so it is found by reading."""
        assert self.root.litter
        (first_offset, end_offset), self.root.litter = self.root.litter, None
        for offset, key, size in self._topic.scan(first_offset, end_offset):
            if offset >= end_offset or not self._may_merge_more():
                self.root.litter = (offset, end_offset) if offset < end_offset else None
                return
            self._merged_bytes += size // 8  # Reading is far quicker than merging.
            if _OWN_KEY.fullmatch(key) and key not in in_use:
                self._dead.append(key)

    def _store(self, value: bytes) -> Address:
        address = Address(f"{self.root.prefix}-{self.root.written}", [0] * len(split(value)), len(value))
        self.root.written += 1
        self._values.append((address, value))
        return address

    def _delivered(self) -> Iterator[Outgoing]:
        values, self._values = self._values, []
        for address, value in values:
            for number, (key, part) in enumerate(zip(address.record_keys, split(value), strict=True)):
                self._undelivered += 1
                on_delivery = partial(self._note_offset, address, number)
                yield Outgoing(self._topic.name, key, part, partition=0, on_delivery=on_delivery)
        if values:
            yield AWAIT_DELIVERY
        if self._undelivered:
            raise KafkaException(KafkaError(KafkaError._BAD_MSG, f"{self._topic.name} did not confirm its records"))

    def _note_offset(self, address: Address, number: int, error: KafkaError | None, message: Any) -> None:
        with suppress(KafkaException):
            if not error:
                address.offsets[number] = offset_of(message)
                self._undelivered -= 1


def _cut(cells: SparseHistogram) -> Iterator[tuple[tuple[bool, int], SparseHistogram]]:
    """Runs of whole series: the models' totals, and apart from them the segments."""
    is_segment = cells.series >= FIRST_SEGMENT_ID
    for segments, part in cells.split(is_segment.astype(np.int8)).items():
        starts = run_starts(part.series)
        numbers = starts // (_CELLS_OF_SEGMENTS if segments else _CELLS_OF_MODELS)
        for number, each in enumerate(part.split(np.repeat(numbers, np.diff(starts, append=len(part)))).values()):
            yield (bool(segments), number), each


def _bundles(chunks: list[_Chunk]) -> Iterator[list[_Chunk]]:
    bundle, size = [], 0
    for chunk in chunks:
        bundle.append(chunk)
        if (size := size + len(chunk.data)) > _PIECE_BYTES:
            yield bundle
            bundle, size = [], 0
    if bundle:
        yield bundle


def _size(pieces: Iterable[Piece]) -> int:
    return sum(piece.address.size for piece in pieces)
