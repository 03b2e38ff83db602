"""What the aggregator holds of history: the root, the series' names, and the panes that came since the last snapshot.

Invariant: the stored panes and the unsaved ones together hold every event from `root.from_ms` on that `root.ledger`
covers. History keeps a ledger of its own, so that it takes no count twice when the rest of the state is built again.
"""

import collections
import copy
import uuid
from collections.abc import Iterable, Mapping
from functools import partial

import numpy as np
from msgspec import structs

from streameval.core.histogram.codec import pack, unpack
from streameval.core.histogram.sparse import SparseHistogram, Sum
from streameval.core.windows.live import LivePanes, MemoryStorage, widened
from streameval.core.windows.schedule import EVER, Span, history_start, place_in_history
from streameval.core.windows.series import Series
from streameval.kafka.ranges import Range, joined
from streameval.monitor import ledger
from streameval.monitor.formats import Counts, Drop, Ledger
from streameval.monitor.history.formats import Names, Root
from streameval.units import DAY

# Packing is slow and adding is quick, so cells wait unpacked while they take little memory beside the live windows.
_MOST_WAITING_CELLS, _MORE_FOR_EACH_SERIES, _MOST_IN_ALL = 400_000, 4000, 8_000_000
_MOST_UNSAVED_BYTES = 8 << 20
_MOST_GAPS = 100  # The root must fit one record.


class History:
    def __init__(self, length_ms: int, root: Root, names: Names) -> None:
        self.length_ms, self.root = length_ms, root
        self.names_changed = False  # Since they were stored.
        self._ids = {series: id_ for id_, series in names.series}
        self._next_ids = [names.next_model_id, names.next_segment_id]
        self._unsaved, self._unsaved_bytes = MemoryStorage(), 0
        # Cells wait under the ids of the live series, and are numbered for history only as they are packed.
        # They are merged only when they take too much room: thinly spread events would gain nothing by it.
        self._waiting: dict[Span, Sum] = collections.defaultdict(partial(Sum, most_unmerged=_MOST_IN_ALL))
        self._live_names: Mapping[int, Series] = {}
        self.confirmed_ms = EVER.start_ms  # Panes age by this time, which both a clock and the input have reached.

    @classmethod
    def beginning(cls, length_ms: int, panes: LivePanes, kept: Ledger) -> History:
        """A history that starts with the live panes. It is complete from where their archive ends."""
        history = cls(length_ms, Root(uuid.uuid4().hex[:8], ledger=copy.deepcopy(kept)), Names([]))
        history.follow(panes)
        for block in panes.blocks.values():
            for pane, chunks in block.storage.panes.items():
                if history._keeps(pane):
                    history._add((pane, unpack(chunk)) for chunk in chunks)
            history._add((pane, parts.total()) for pane, parts in block.arrivals.items())
        history.root.counted_ms = panes.input_ms
        return history

    @property
    def from_ms(self) -> int:
        """Earlier events are not all here."""
        return max(self.root.from_ms, self.root.ledger.passed_ms or EVER.start_ms)

    @property
    def crowded(self) -> bool:
        """Whether so much is unsaved that the next snapshot should not wait for its time."""
        return self._unsaved_bytes > _MOST_UNSAVED_BYTES

    def follow(self, panes: LivePanes) -> None:
        """The cells that come from now on have the ids of these panes."""
        self._pack()
        self._live_names = panes.index.names

    def add(self, counts: Counts, panes: Mapping[Span, SparseHistogram]) -> None:
        root = self.root
        if ledger.objection(root.ledger, counts):
            return
        root.counted_ms = max(root.counted_ms, counts.written_ms)
        if self._must_recount(counts, panes):
            ends = [Range(*part.where, part.next_offset, part.next_offset) for part in counts.ranges]
            ledger.enter(root.ledger, structs.replace(counts, ranges=ends, records=0, events=0))
            root.ledger.gaps = joined(root.ledger.gaps)
        else:
            ledger.enter(root.ledger, counts)
            self._add(panes.items())

    def drop(self, order: Drop) -> None:
        """Its series are gone at once. Their cells go as each day is written again."""
        self._pack()  # Live ids are about to be used again.
        ledger.note_drop(self.root.ledger, order)
        for series in list(filter(order.test(), self._ids)):
            del self._ids[series]
            self.names_changed = self.root.purge = True

    def repeat_drops(self, orders: Iterable[Drop]) -> None:
        """Those that came after all that history holds. It may have missed them, and their entries may be gone."""
        position = ledger.coverage(self.root.ledger).position
        for order in orders:
            is_later = all(offset <= order.position.get(key, 0) for key, offset in position.items())
            if is_later and order not in self.root.ledger.drops:
                self.drop(order)

    def age(self, confirmed_ms: int) -> None:
        self.confirmed_ms = max(self.confirmed_ms, confirmed_ms)
        self.root.from_ms = max(self.root.from_ms, history_start(self.confirmed_ms, self.length_ms))

    def compare_with(self, kept: Ledger, given_up: Iterable[Range], now_ms: int) -> list[Range] | None:
        """The offsets that this ledger has and history lacks, which become gaps. None if it is of another input."""
        own = self.root.ledger
        if kept.source is None:
            return []
        if own.source is None or not kept.source.matches(own.source):
            return None
        counted = ledger.counted(own)
        for where, end in ledger.counted(kept).items():
            if (first := counted.get(where, 0)) < end:
                own.gaps.append(Range(*where, first, end))
                own.next_offsets.setdefault(where[0], {})[where[1]] = end
        if (left := _without(own.gaps, given_up)) != own.gaps:
            own.gaps, self.root.lost_input_ms = left, now_ms
        elif own.lost_records and self.root.lost_input_ms is None:  # They were lost before this history began.
            self.root.lost_input_ms = now_ms
        return _without(own.gaps, kept.gaps)

    def names(self) -> Names:
        self._pack()
        return Names([(id_, series) for series, id_ in self._ids.items()], *self._next_ids)

    def unsaved(self) -> list[tuple[Span, bytes]]:
        self._pack()
        return [(pane, chunk) for pane, chunks in self._unsaved.panes.items() for chunk in chunks]

    def saved(self, root: Root) -> None:
        """All that was unsaved is now under this root."""
        self.root, self.names_changed = root, False
        self._unsaved, self._unsaved_bytes = MemoryStorage(), 0

    def _must_recount(self, counts: Counts, panes: Iterable[Span]) -> bool:
        """A counter that keeps no history puts late events in an archive pane, which would cost the stored days.

        Its offsets are left as a gap instead. Once there are many, so are all its others, and the gaps grow together.
        """
        root = self.root
        if counts.recounted or not root.pages:
            return False
        if len(root.ledger.gaps) > _MOST_GAPS and not (counts.windows and counts.windows.history_ms):
            return True
        return any(_is_archive(pane) and pane.end_ms > self.from_ms for pane in panes)

    def _keeps(self, pane: Span) -> bool:
        """An archive pane does not say when its events were, so history is no longer complete before its end."""
        if _is_archive(pane):
            self.root.from_ms = max(self.root.from_ms, pane.end_ms)
        return pane.end_ms > self.root.from_ms

    def _add(self, panes: Iterable[tuple[Span, SparseHistogram]]) -> None:
        kept = [(pane, cells) for pane, cells in panes if self._keeps(pane)]
        place = partial(place_in_history, now_ms=self.confirmed_ms)
        for pane, (_, cells) in zip(widened([pane for pane, _ in kept], place), kept, strict=True):
            self._waiting[pane].add(cells)
        most = min(_MOST_WAITING_CELLS + _MORE_FOR_EACH_SERIES * len(self._live_names), _MOST_IN_ALL)
        if sum(parts.size for parts in self._waiting.values()) > most:
            merged = sum(len(parts.total()) for parts in self._waiting.values())
            if merged > 0.75 * most:
                self._pack()

    def _pack(self) -> None:
        if not self._waiting:
            return
        panes = {pane: cells for pane, parts in self._waiting.items() if len(cells := parts.total())}
        self._waiting.clear()
        live_ids = {id_ for cells in panes.values() for id_ in cells.events_by_series()[0].tolist()}
        ids = np.full(max(live_ids, default=0) + 1, -1)
        for live_id in sorted(live_ids, key=self._live_names.__getitem__):  # A model's segments then lie together.
            ids[live_id] = self._id_of(self._live_names[live_id])
        self._unsaved.add((pane, pack(cells.renumbered(ids))) for pane, cells in panes.items())
        self._unsaved.roll_up(partial(place_in_history, now_ms=self.confirmed_ms))
        self._unsaved_bytes = sum(len(chunk) + 100 for chunks in self._unsaved.panes.values() for chunk in chunks)

    def _id_of(self, series: Series) -> int:
        if series not in self._ids:
            kind = bool(series.segment)
            self._ids[series], self.names_changed = self._next_ids[kind], True
            self._next_ids[kind] += 1
        return self._ids[series]


def _is_archive(pane: Span) -> bool:
    return pane.start_ms // DAY != (pane.end_ms - 1) // DAY


def _without(parts: Iterable[Range], others: Iterable[Range]) -> list[Range]:
    left = [part for part in parts if part.size > 0]
    for other in others:
        left = [rest for part in left for rest in part.without(other)]
    return left
