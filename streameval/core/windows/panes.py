"""The window engine: one store of panes answers any span, for the live monitor and for past steps alike.

It keeps a running sum for each window. When a window moves, the panes that enter are added and those that leave are
subtracted. Invariant: a window's sum equals the sum of the stored panes that its span covers.
"""

import collections
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import UTC, tzinfo
from typing import NamedTuple, Protocol

from streameval.core.histogram.codec import pack, unpack, unpack_mistakes
from streameval.core.histogram.mistakes import Mistakes
from streameval.core.histogram.sparse import EMPTY, SparseHistogram, Sum, slide
from streameval.core.windows.admission import Admitted, Coverage, admit
from streameval.core.windows.breakdowns import Breakdown, partial_in
from streameval.core.windows.delta import Delta
from streameval.core.windows.schedule import EVER, NEVER, Span
from streameval.core.windows.series import Model, Series
from streameval.core.windows.series_index import Moment, SeriesIndex

Histograms = Mapping[Series, SparseHistogram]

_PART_COST = 100  # A histogram takes as much memory as so many cells, even if it is tiny.
_MOST_UNMERGED_CHUNKS = 100
_ONE_BLOCK = 1 << 31


class Window(NamedTuple):
    name: str
    span: Span
    drift_span: Span | None = None  # Where drift is measured, if not on `span`: it does not wait for a delay.


class View(NamedTuple):
    """One window at one moment."""

    window: str
    span: Span | None  # None for `all`.
    histograms: Histograms
    recent: Histograms | None  # What drift is measured on: the same, or under a delay the twin that ends now.
    partial: Mapping[str, Span] = {}  # The breakdowns that lack some of its events, and when each is complete.
    mistakes: Mapping[Series, Mistakes] = {}  # Of the models' totals, if they were asked for.
    pending: frozenset[Model] = frozenset()  # The models whose labels are still coming.
    earlier: View | None = None  # What it is compared with. That has no histograms if its events are not all known.
    zone: tzinfo = UTC  # In which a person reads its span.


class Storage(Protocol):
    """Where panes are kept. A pane is a few packed histograms, its chunks, which add up to it."""

    def add(self, chunks: Iterable[tuple[Span, bytes]]) -> None: ...

    def overlapping(self, spans: Sequence[Span]) -> Iterable[tuple[Span, bytes]]:
        """The chunks of the panes that overlap any of these spans, each once."""

    def resolves(self, span: Span) -> bool:
        """False if a pane lies only partly inside, since its events could be on either side."""


SumKey = tuple[str, bool]  # A window's name, and whether this is the sum for its drift.


class Block[S: Storage]:
    """The panes and running sums of the series in one range of ids."""

    def __init__(self, storage: S) -> None:
        self.storage = storage
        self.sums: dict[SumKey, tuple[Span, SparseHistogram]] = {}
        self.arrivals: dict[Span, Sum] = collections.defaultdict(Sum)  # Not yet in the storage or the sums.

    def move(self, spans: Mapping[SumKey, Span]) -> bool:
        """Store the arrivals, and keep sums for exactly these spans. True if anything has changed."""
        if not self.arrivals and spans == {key: span for key, (span, _) in self.sums.items()}:
            return False
        old = [self.sums.get(key, (NEVER, EMPTY)) for key in spans]
        old = [was if was[0].overlaps(span) else (NEVER, EMPTY) for was, span in zip(old, spans.values(), strict=True)]
        moves = [(before, after) for (before, _), after in zip(old, spans.values(), strict=True)]
        # Panes that enter and leave the same windows are added together once, not once for each window.
        changes: dict[tuple[int, ...], Sum] = collections.defaultdict(Sum)
        for pane, chunk in self.storage.overlapping([part for move in moves for part in _difference(*move)]):
            signs = tuple([after.covers(pane) - before.covers(pane) for before, after in moves])
            if any(signs):
                changes[signs].add(unpack(chunk).without_mistakes)
        arrivals, self.arrivals = self.arrivals, collections.defaultdict(Sum)
        for pane, parts in arrivals.items():
            if any(signs := tuple([int(after.covers(pane)) for _, after in moves])):
                changes[signs].add(parts.total().without_mistakes)
        if arrivals:
            self.storage.add((pane, pack(parts.total())) for pane, parts in arrivals.items())
        self.sums = {
            key: (span, slide(total, list(_signed(changes, position))))
            for position, ((key, span), (_, total)) in enumerate(zip(spans.items(), old, strict=True))
        }
        return True


def _difference(before: Span, after: Span) -> list[Span]:
    """The times that are in one span and not in the other."""
    if before == NEVER:
        return [after]
    starts, ends = sorted([before.start_ms, after.start_ms]), sorted([before.end_ms, after.end_ms])
    return [Span(*bounds) for bounds in (starts, ends) if bounds[0] < bounds[1]]


def _signed(changes: dict[tuple[int, ...], Sum], position: int) -> Iterator[SparseHistogram]:
    for signs, parts in changes.items():
        if signs[position]:
            yield parts.total() if signs[position] > 0 else -parts.total()


def mistakes_in(chunks: Iterable[bytes], known: Mistakes | None = None) -> Mistakes | None:
    parts = [known] if known else []
    for part in filter(None, map(unpack_mistakes, chunks)):
        parts.append(part)
        if len(parts) > _MOST_UNMERGED_CHUNKS:
            parts = [Mistakes.merged(parts)]
    return Mistakes.merged(parts) if parts else None


def by_name(mistakes: Mistakes | None, names: Mapping[int, Series]) -> dict[Series, Mistakes]:
    return {names[id_]: own for id_, own in mistakes.by_series().items() if id_ in names} if mistakes else {}


class PaneStore[S: Storage]:
    def __init__(self, series_limit: int, new_storage: Callable[[], S], block_size: int = _ONE_BLOCK) -> None:
        """Blocks of `block_size` series keep each merge small. Past steps are small anyway, and quickest in one."""
        self.index = SeriesIndex(series_limit)
        self.blocks: dict[int, Block[S]] = collections.defaultdict(lambda: Block(new_storage()))
        self.rejected: collections.Counter[str] = collections.Counter()
        self.ignored_corrections = 0
        self.breakdowns: Mapping[str, Breakdown] = {}  # Those that a group has not counted all along.
        self.lists_mistakes = False  # Whether views have them. No running sum can, so each view reads its panes.
        self.join_wait_ms = 0  # How long labels take, if the events come from a join that says so.
        self.waiting_cells = 0  # What has been added since the last `move`, which packs it.
        self._block_size = block_size
        self._last_mistakes: dict[str, tuple[Span, Mistakes | None]] = {}  # By window.

    def add(self, delta: Delta, moment: Moment, coverage: Coverage) -> int:
        """Returns the number of events. Windows show them after the next `move`."""
        admitted = self._admit(delta, moment, coverage)
        self._insert(admitted.panes.items())
        return admitted.events

    def _admit(self, delta: Delta, moment: Moment, coverage: Coverage) -> Admitted:
        admitted = admit(delta, self.index, moment, coverage)
        self.rejected.update(admitted.rejected)
        self.ignored_corrections += admitted.ignored_corrections
        return admitted

    def _insert(self, panes: Iterable[tuple[Span, SparseHistogram]]) -> None:
        self._last_mistakes.clear()
        for pane, cells in panes:
            for number, part in cells.split(cells.series // self._block_size).items():
                self.blocks[number].arrivals[pane].add(part)
                self.waiting_cells += len(part) + _PART_COST

    def move(self, windows: Iterable[Window], ids: Collection[int] | None = None) -> list[Block[S]]:
        """Keep sums for these windows, in the blocks of these series or in all. Returns the blocks that changed."""
        spans: dict[SumKey, Span] = {}
        for name, span, drift_span in windows:
            spans[name, False] = span
            if drift_span:
                spans[name, True] = drift_span
        wanted = self.blocks.keys() if ids is None else {id_ // self._block_size for id_ in ids}
        self.waiting_cells = 0
        return [block for number, block in self.blocks.items() if block.move(spans if number in wanted else {})]

    def ids_in(self, window: Window) -> set[int]:
        """After a `move`: the series that have events in this window, or in its span for drift."""
        return self._sums((window.name, False)).keys() | self._sums((window.name, True)).keys()

    def view(self, window: Window, ids: Collection[int]) -> View | None:
        """After a `move`: this window of these series, or None if the stored panes cannot resolve it."""

        def histograms(key: SumKey, span: Span) -> Histograms | None:
            if not all(block.storage.resolves(span) for block in self.blocks.values() if block.sums):
                return None
            found = self._sums(key)
            return {self.index.names[id_]: found.get(id_, EMPTY) for id_ in ids}

        name, span, drift_span = window
        if (own := histograms((name, False), span)) is None:
            return None
        recent = histograms((name, True), drift_span) if drift_span else own
        mistakes = self._mistakes(window) if self.lists_mistakes else {}
        return View(name, None if span == EVER else span, own, recent, partial_in(self.breakdowns, span), mistakes)

    def chunks(self, span: Span) -> Iterator[bytes]:
        """After a `move`: those that hold the models' totals in a span that the panes resolve."""
        numbers = {id_ // self._block_size for id_, series in self.index.names.items() if not series.segment}
        for number in numbers & self.blocks.keys():
            yield from (chunk for _, chunk in self.blocks[number].storage.overlapping([span]))

    def _mistakes(self, window: Window) -> dict[Series, Mistakes]:
        """A window that only grows, as a running total does, reads only the panes that are new to it."""
        (start_ms, end_ms), (known, found) = window.span, self._last_mistakes.get(window.name, (NEVER, None))
        if known.start_ms != start_ms or known.end_ms > end_ms:
            known, found = Span(start_ms, start_ms), None
        if known.end_ms < end_ms:
            found = mistakes_in(self.chunks(Span(known.end_ms, end_ms)), found)
        self._last_mistakes[window.name] = window.span, found
        return by_name(found, self.index.names)

    def _sums(self, key: SumKey) -> dict[int, SparseHistogram]:
        totals = (block.sums[key][1] for block in self.blocks.values() if key in block.sums)
        return {id_: cells for total in totals for id_, cells in total.by_series.items()}
