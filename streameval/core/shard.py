"""The panes and running window sums of a few series. Series are kept in shards so that no merge is large.

Invariant: each window's sum equals the sum of the stored panes that its span covers.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.cells import EMPTY, Cells, Sum, slide
from streameval.core.packing import pack, unpack
from streameval.core.schedule import NEVER, Placement, Span

SERIES_PER_SHARD = 16


class Window(NamedTuple):
    span: Span = NEVER
    cells: Cells = EMPTY
    whole: bool = True  # False while a pane lies partly inside: its events could be on either side.


class Shard:
    def __init__(self, panes: dict[Span, list[bytes]] | None = None) -> None:
        # A pane is a few packed chunks that add up to it. A late event adds a small chunk and leaves
        # the large ones alone, in memory and in the snapshot.
        self.panes = panes or {}
        self.windows: Mapping[Hashable, Window] = {}
        self._arrivals: dict[Span, Sum] = defaultdict(Sum)

    def add(self, pane: Span, cells: Cells) -> None:
        self._arrivals[pane].add(cells)

    def advance(self, spans: Mapping[Hashable, Span], place: Callable[[Ints], Placement]) -> None:
        """Take in the arrivals, move each window to its span, and roll up the panes that have aged."""
        old = [self.windows.get(key, Window()) for key in spans]
        moves = [(window.span, span) for window, span in zip(old, spans.values(), strict=True)]
        moved = any(before != after for before, after in moves)
        # Panes that enter and leave the same windows are added together once, not once per window.
        changes: dict[tuple[int, ...], Sum] = defaultdict(Sum)
        for pane, chunks in self.panes.items() if moved else ():
            signs = tuple([after.covers(pane) - before.covers(pane) for before, after in moves])
            for chunk in chunks if any(signs) else ():
                changes[signs].add(unpack(chunk))
        for pane, parts in self._arrivals.items():
            changes[tuple([int(after.covers(pane)) for _, after in moves])].add(parts.total())
        if not (self._store_arrivals() or moved):
            return
        self._roll_up(place)
        self.windows = {
            key: Window(
                span, slide(window.cells, list(_signed(changes, position))), not any(map(span.splits, self.panes))
            )
            for position, ((key, span), window) in enumerate(zip(spans.items(), old, strict=True))
        }

    def rest(self, place: Callable[[Ints], Placement], *, roll_up: bool) -> None:
        """In place of `advance`, while none of its series is shown: it keeps only its packed panes."""
        self.windows = {}
        if self._store_arrivals() or roll_up:
            self._roll_up(place)

    def drop(self, ids: list[int]) -> None:
        """Forget these series. The next `advance` rebuilds the windows."""
        self._store_arrivals()
        whole = ((pane, Sum(map(unpack, chunks)).total()) for pane, chunks in self.panes.items())
        kept = ((pane, cells[~np.isin(cells.series, ids)]) for pane, cells in whole)
        self.panes = {pane: [pack(cells)] for pane, cells in kept if len(cells)}
        self.windows = {}

    def _store_arrivals(self) -> bool:
        arrivals, self._arrivals = self._arrivals, defaultdict(Sum)
        for pane, parts in arrivals.items():
            self.panes.setdefault(pane, []).append(pack(parts.total()))
        return bool(arrivals)

    def _roll_up(self, place: Callable[[Ints], Placement]) -> None:
        if not self.panes:
            return
        targets, indexes = place(np.array([pane.end_ms - 1 for pane in self.panes]))
        rolled: dict[Span, list[bytes]] = defaultdict(list)
        for (pane, chunks), index in zip(self.panes.items(), indexes.tolist(), strict=True):
            # A pane made under other windows can be wider than its target. It waits for a wider one.
            rolled[targets[index] if targets[index].covers(pane) else pane] += chunks
        self.panes = {pane: _compacted(chunks) for pane, chunks in rolled.items()}


def _signed(changes: dict[tuple[int, ...], Sum], position: int) -> Iterator[Cells]:
    for signs, parts in changes.items():
        if signs[position]:
            yield parts.total() if signs[position] > 0 else -parts.total()


def _compacted(chunks: list[bytes]) -> list[bytes]:
    """Keep each chunk over twice the size of all smaller ones together: few chunks, each rarely rewritten."""
    chunks.sort(key=len, reverse=True)
    smaller = sum(map(len, chunks))
    for position, chunk in enumerate(chunks[:-1]):
        smaller -= len(chunk)
        if len(chunk) <= 2 * smaller:
            return [*chunks[:position], pack(Sum(map(unpack, chunks[position:])).total())]
    return chunks
