"""The live monitor's panes: held in memory, rolled up into wider ones as they age, under windows that end now."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.histogram.codec import pack, unpack
from streameval.core.histogram.sparse import SparseHistogram, Sum, merge
from streameval.core.windows.admission import WHOLE, Coverage
from streameval.core.windows.delta import Delta
from streameval.core.windows.maturity import Waits, mark_nested
from streameval.core.windows.panes import PaneStore, View, Window
from streameval.core.windows.schedule import ALL, EVER, NEVER, Placement, Schedule, Span, even_panes
from streameval.core.windows.series import Series
from streameval.core.windows.series_index import Moment, Position
from streameval.units import DAY, HOUR

SERIES_PER_BLOCK = 16  # Snapshots depend on it.

_MOST_WAITING_CELLS = 8_000_000
_FEW_PANES = 8
_MANY_PANES = 15_000  # In one block. A clock that is wrong only briefly does not make so many.


class MemoryStorage:
    """A late event adds a small chunk to its pane and leaves the large ones alone, here and in the snapshot."""

    def __init__(self) -> None:
        self.panes: dict[Span, list[bytes]] = {}

    def add(self, chunks: Iterable[tuple[Span, bytes]]) -> None:
        for pane, chunk in chunks:
            self.panes.setdefault(pane, []).append(chunk)

    def overlapping(self, spans: Sequence[Span]) -> Iterator[tuple[Span, bytes]]:
        for pane, chunks in self.panes.items() if spans else ():
            if any(map(pane.overlaps, spans)):
                yield from ((pane, chunk) for chunk in chunks)

    def resolves(self, span: Span) -> bool:
        return not any(map(span.splits, self.panes))

    def roll_up(self, place: Callable[[Ints], Placement]) -> None:
        rolled: dict[Span, list[bytes]] = defaultdict(list)
        for pane, chunks in zip(widened(list(self.panes), place), self.panes.values(), strict=True):
            rolled[pane] += chunks
        self.panes = {pane: _compacted(chunks) if chunks[1:] else chunks for pane, chunks in rolled.items()}

    def drop(self, ids: list[int]) -> None:
        whole = ((pane, Sum(map(unpack, chunks)).total()) for pane, chunks in self.panes.items())
        kept = ((pane, cells[~np.isin(cells.series, ids)]) for pane, cells in whole)
        self.panes = {pane: [pack(cells)] for pane, cells in kept if len(cells)}


def widened(panes: Sequence[Span], place: Callable[[Ints], Placement]) -> list[Span]:
    """The pane that each rolls up into. One that was made under other windows can be too wide, and then it waits."""
    if not panes:
        return []
    targets, indexes = place(np.array([pane.end_ms - 1 for pane in panes]))
    pairs = zip(panes, map(targets.__getitem__, indexes.tolist()), strict=True)
    return [target if target.covers(pane) else pane for pane, target in pairs]


def first_to_merge(sizes: Sequence[int]) -> int:
    """Keep each part over twice the size of all later ones together: few parts, each rarely rewritten."""
    later = sum(sizes)
    for position, size in enumerate(sizes[:-1]):
        later -= size
        if size <= 2 * later:
            return position
    return len(sizes) - 1


def _compacted(chunks: list[bytes]) -> list[bytes]:
    chunks.sort(key=len, reverse=True)
    first = first_to_merge(list(map(len, chunks)))
    return [*chunks[:first], pack(Sum(map(unpack, chunks[first:])).total())] if chunks[first + 1 :] else chunks


class LivePanes(PaneStore[MemoryStorage]):
    def __init__(self, schedule: Schedule, series_limit: int, *, with_drift: bool = False) -> None:
        super().__init__(series_limit, MemoryStorage, SERIES_PER_BLOCK)
        self.schedule = schedule
        # Rolling panes up cannot be undone, so it goes no further than the input's own timestamps confirm.
        self.input_ms = EVER.start_ms
        self.segments: Collection[str] | None = None  # If given, only these breakdowns are exported.
        self._with_drift = with_drift
        self._rolled_ms: int | None = None

    @property
    def crowded(self) -> bool:
        """Whether so much has been applied that `advance` should not wait for the next sweep."""
        return self.waiting_cells > _MOST_WAITING_CELLS

    def apply(
        self, delta: Delta, arrival_ms: int, input_ms: int | None = None, coverage: Coverage = WHOLE
    ) -> dict[Span, SparseHistogram]:
        """`input_ms` is the Kafka timestamp of the newest input. Returns what was admitted, in the delta's panes."""
        self.input_ms = max(self.input_ms, arrival_ms if input_ms is None else input_ms)
        panes = self._admit(delta, self._moment(max(arrival_ms, self.input_ms)), coverage).panes
        self._insert(self._rolled_up(panes) if len(panes) > _FEW_PANES else panes.items())
        return panes

    def _rolled_up(self, panes: dict[Span, SparseHistogram]) -> Iterable[tuple[Span, SparseHistogram]]:
        """Late events come in many panes for the sake of history. The windows need few."""
        if self._rolled_ms is None:
            return panes.items()
        rolled = defaultdict(list)
        targets = widened(list(panes), partial(self.schedule.place, now_ms=self._rolled_ms))
        for pane, cells in zip(targets, panes.values(), strict=True):
            rolled[pane].append(cells)
        return ((pane, merge(parts)) for pane, parts in rolled.items())

    def drop(self, unwanted: Callable[[Series], bool], position: Position) -> None:
        ids_by_block = defaultdict(list)
        for id_ in self.index.drop(unwanted, position):
            ids_by_block[id_ // SERIES_PER_BLOCK].append(id_)
        for number, ids in ids_by_block.items():
            self.blocks[number].move({})  # The next `advance` builds its sums again.
            self.blocks[number].storage.drop(ids)

    def live_series(self, now_ms: int) -> int:
        """How many count toward the limit."""
        moment = self._moment(now_ms)
        return sum(not moment.is_retired(self.index.activity[id_]) for id_ in self._exported(now_ms))

    def advance(self, now_ms: int) -> None:
        self._advance(now_ms, self._exported(now_ms))

    def views(self, now_ms: int, *, retired: bool = True) -> list[View]:
        """Advance, and give each window that the stored panes can resolve: of all series, or of the live ones."""
        ids = list(self.index.names) if retired else self._exported(now_ms)
        views = [view for window in self._advance(now_ms, ids) if (view := self.view(window, ids))]
        return mark_nested(views, Waits(now_ms, now_ms, self.schedule.delay_ms, self.join_wait_ms))

    def _moment(self, now_ms: int) -> Moment:
        starts = [span.start_ms for span in self.schedule.windows(min(now_ms, self.input_ms)).values()]
        removed = [name for name, breakdown in self.breakdowns.items() if breakdown.removed]
        return Moment(now_ms, min(starts, default=EVER.start_ms), self.schedule.reach_ms + DAY, removed)

    def _exported(self, now_ms: int) -> list[int]:
        moment = self._moment(now_ms)
        index, hidden = self.index, () if self.segments is None else self.breakdowns.keys() - self.segments
        ids = (id_ for id_ in index.live_ids() if index.names[id_].segment not in hidden)
        return [id_ for id_ in ids if not moment.is_idle(index.activity[id_])]

    def _advance(self, now_ms: int, ids: Collection[int]) -> list[Window]:
        schedule = self.schedule
        drift_spans = schedule.windows(now_ms, delayed=False) if self._with_drift and schedule.delay_ms else {}
        windows = [Window(name, span, drift_spans.get(name)) for name, span in schedule.windows(now_ms).items()]
        windows.append(Window(ALL, EVER))
        changed = self.move(windows, ids)
        confirmed_ms = min(now_ms, self.input_ms)
        if self._rolled_ms is None or confirmed_ms // HOUR != self._rolled_ms // HOUR:
            changed = list(self.blocks.values())  # The panes of series that are not shown age too.
        self._rolled_ms = confirmed_ms
        for block in changed:
            block.storage.roll_up(partial(schedule.place, now_ms=confirmed_ms))
            if len(block.storage.panes) > _MANY_PANES:
                block.storage.roll_up(self._place_far_ahead)
        return windows

    def _place_far_ahead(self, times_ms: Ints) -> Placement:
        """A producer whose clock stays far ahead would otherwise pile up a narrow pane every second."""
        hours, indexes = even_panes(times_ms, HOUR)
        return [hour if hour.start_ms > self.input_ms + 3 * HOUR else NEVER for hour in hours], indexes
