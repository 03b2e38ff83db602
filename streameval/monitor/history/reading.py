"""Reading history: from spans and a choice of series to their panes, and on to views."""

import bisect
import copy
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import NamedTuple

import numpy as np

from streameval.core.envelope import Newer
from streameval.core.histogram.codec import pack, unpack
from streameval.core.windows.panes import Block, PaneStore, View, Window
from streameval.core.windows.schedule import EVER, NEVER, Span
from streameval.core.windows.series import Series
from streameval.errors import Failure, Unreadable
from streameval.monitor.formats import Ledger
from streameval.monitor.history.formats import PAGE, Address, Piece, page_span, panes_in
from streameval.monitor.history.topic import HistoryTopic, Read
from streameval.monitor.state import GroupState
from streameval.outputs.files import Spool
from streameval.units import DAY, format_instant

_REPLAY = "use `streameval replay` while the input has the events"
_END = struct.Struct("<q")

Wanted = Callable[[Series], bool]


class NotKept(Failure):
    """History cannot give what was asked for. The message says which times it lacks, and why."""


class TooLarge(Failure):
    """Over a limit on what one request may read."""


class Catalogue(NamedTuple):
    """What history holds at one moment. Nothing in it changes, so it is read without a lock."""

    from_ms: int  # Earlier events are not all kept.
    counted_ms: int  # The monitor has not been heard from since.
    ledger: Ledger
    lost: Sequence[Span]
    names: Mapping[int, Series]
    pages: Mapping[int, Address]
    unsaved: Sequence[tuple[Span, bytes]]
    lost_input_ms: int | None  # Input that was lost held only earlier events. None if that time is not known.

    @classmethod
    def of(cls, state: GroupState) -> Catalogue:
        with state.lock:
            if not (history := state.history):
                raise NotKept("this monitor keeps no history; run it with a --group, and a --history other than 0")
            if missing := sum(gap.size for gap in history.root.ledger.gaps):
                raise NotKept(f"history lacks {missing:,} input offsets until the monitor has counted them again")
            root = history.root
            return cls(
                history.from_ms,
                root.counted_ms,
                copy.deepcopy(state.ledger),
                [Span(*span) for span in root.lost],
                dict(history.names().series),
                {number: entry.address for number, entry in root.pages.items()},
                history.unsaved(),
                root.lost_input_ms,
            )

    @property
    def first_ms(self) -> int:
        """No pane begins earlier."""
        starts_ms = [*(page_span(number).start_ms for number in self.pages), *(pane[0] for pane, _ in self.unsaved)]
        return max(min(starts_ms, default=EVER.end_ms), self.from_ms)


def require_kept(start_ms: int, from_ms: int) -> None:
    if start_ms < from_ms:
        raise NotKept(
            f"history is kept from {format_instant(from_ms)} on, not from {format_instant(start_ms)}; "
            f"ask for a later start, or {_REPLAY}"
        )


class Selection:
    """The panes of some series and times, fetched and set aside. It is a storage for the window engine."""

    def __init__(self, names: Mapping[int, Series], *, in_memory: bool) -> None:
        self.names = dict(names)
        self._ids = np.array(sorted(names), np.int64)
        self._spool = Spool(in_memory=in_memory)
        # The panes in order, with those that overlap joined: a late event's pane can be wider than the rest.
        self._starts_ms: list[int] = []
        self._ends_ms: list[int] = []

    def close(self) -> None:
        self._spool.close()

    def count_among(self, piece: Piece) -> int:
        """How many of its series can be in this piece."""
        return int(self._ids.searchsorted(piece.last_id, "right") - self._ids.searchsorted(piece.first_id))

    def add_own(self, chunks: Iterable[tuple[Span, bytes]]) -> None:
        """Of chunks that may hold other series too."""
        own = ((pane, unpack(chunk).only(self._ids)) for pane, chunk in chunks)
        self.add((pane, pack(cells)) for pane, cells in own if len(cells))

    def add(self, chunks: Iterable[tuple[Span, bytes]]) -> None:
        chunks = list(chunks)
        self._spool.put((pane.start_ms, _END.pack(pane.end_ms) + chunk) for pane, chunk in chunks)
        for pane, _ in chunks:
            (start_ms, end_ms), overlapped = self.whole_panes(pane), self._overlapped(pane)
            self._starts_ms[overlapped], self._ends_ms[overlapped] = [start_ms], [end_ms]

    def overlapping(self, spans: Sequence[Span]) -> Iterator[tuple[Span, bytes]]:
        read_to_ms = EVER.start_ms
        for span in sorted(map(self.whole_panes, spans)):
            for start_ms, data in self._spool.between(max(span.start_ms, read_to_ms), span.end_ms):
                yield Span(start_ms, *_END.unpack_from(data)), data[_END.size :]
            read_to_ms = max(read_to_ms, span.end_ms)

    def resolves(self, span: Span) -> bool:
        return self.whole_panes(span) == span

    def whole_panes(self, span: Span) -> Span:
        at = self._overlapped(span)
        if at.start >= at.stop:
            return span
        return Span(min(span.start_ms, self._starts_ms[at.start]), max(span.end_ms, self._ends_ms[at.stop - 1]))

    def first_ms(self, from_ms: int) -> int | None:
        """The earliest time, from this one on, that lies in a pane."""
        at = bisect.bisect_right(self._ends_ms, from_ms)
        return max(self._starts_ms[at], from_ms) if at < len(self._ends_ms) else None

    @property
    def end_ms(self) -> int:
        return self._ends_ms[-1] if self._ends_ms else EVER.start_ms

    def _overlapped(self, span: Span) -> slice:
        return slice(
            bisect.bisect_right(self._ends_ms, span.start_ms), bisect.bisect_left(self._starts_ms, span.end_ms)
        )


class HistoryReader:
    """History as it was when this was made. Use it at once: what the aggregator has replaced is deleted in time."""

    def __init__(self, topic: HistoryTopic, state: GroupState) -> None:
        self._topic, self.catalogue = topic, Catalogue.of(state)

    def series(self, wanted: Wanted) -> dict[int, Series]:
        return {id_: series for id_, series in self.catalogue.names.items() if wanted(series)}

    def views(self, windows: Sequence[Window], wanted: Wanted, most_bytes: int | None = None) -> Iterator[View]:
        """Each window in turn, widened to whole panes, with the wanted series that have events in it.

        It raises `NotKept` or `TooLarge` before the first. Windows that overlap are quickest in the order of time.
        """
        spans = [window.span for window in windows]
        require_kept(start_ms := min(spans, default=NEVER).start_ms, self.catalogue.from_ms)
        with closing(self.select(spans, wanted, most_bytes, in_memory=True)) as selection:
            require_kept(start_ms, self.whole_from_ms(selection))
            store = PaneStore(0, lambda: selection)
            self.fill(store, selection)
            for name, span, _ in windows:
                store.move([window := Window(name, selection.whole_panes(span))])
                view = store.view(window, sorted(store.ids_in(window)))
                assert view
                yield view

    def whole_from_ms(self, selection: Selection) -> int:
        """Where history begins inside a pane, that pane lacks events, and history is whole only from its end."""
        return selection.whole_panes(Span(self.catalogue.from_ms, self.catalogue.from_ms)).end_ms

    def fill(self, store: PaneStore[Selection], selection: Selection) -> None:
        """Have an empty store show this selection, as its one block."""
        store.index.names, store.breakdowns = selection.names, self.catalogue.ledger.breakdowns
        store.join_wait_ms = self.catalogue.ledger.join_wait_ms
        store.blocks[0] = Block(selection)

    def select(self, spans: Sequence[Span], wanted: Wanted, most_bytes: int | None, *, in_memory: bool) -> Selection:
        """All panes of these series that overlap the spans, and perhaps some beside them."""
        catalogue = self.catalogue
        spans = [Span(max(span.start_ms, catalogue.from_ms), span.end_ms) for span in spans]
        for lost in catalogue.lost:
            if any(map(lost.overlaps, spans)):
                raise self._damaged(lost, "its records could not be read")
        selection = Selection(self.series(wanted), in_memory=in_memory)
        try:
            days = [Span(span.start_ms // DAY * DAY, -(-span.end_ms // DAY) * DAY) for span in spans]
            selection.add_own(each for each in catalogue.unsaved if any(map(each[0].overlaps, days)))
            with self._topic.reading(nonstop=True) as read:
                self._fetch(self._pieces(spans, selection, read), spans, selection, read, most_bytes)
        except BaseException:
            selection.close()
            raise
        return selection

    def _pieces(self, spans: Sequence[Span], selection: Selection, read: Read) -> list[Piece]:
        """Those of the spans' pages that can hold the selected series, in the order of their offsets."""
        pieces = []
        for number, address in self.catalogue.pages.items():
            if any(map(page_span(number).overlaps, spans)):
                with self._explained(page_span(number)):
                    days = PAGE.unseal(read(address)).days.values()
                pieces += [piece for day in days for piece in day.pieces if selection.count_among(piece)]
        return sorted(pieces, key=lambda piece: piece.address.offsets[0])

    def _fetch(
        self, pieces: list[Piece], spans: Sequence[Span], selection: Selection, read: Read, most_bytes: int | None
    ) -> None:
        """A wide pane widens its span, which can bring in more pieces."""
        size = 0
        while True:
            spans = _joined(map(selection.whole_panes, spans))
            ends_ms = [span.end_ms for span in spans]
            rest: list[Piece] = []
            needed: list[Piece] = []
            for piece in pieces:
                at = bisect.bisect_right(ends_ms, piece.start_ms)
                (needed if at < len(spans) and spans[at].overlaps(piece.span) else rest).append(piece)
            if not needed:
                return
            pieces, size = rest, size + sum(piece.address.size for piece in needed)
            if most_bytes is not None and size > most_bytes:
                raise TooLarge(
                    f"this would read {size / 2**20:,.0f} MiB of history, over the limit of {most_bytes >> 20}"
                )
            for piece in needed:
                with self._explained(piece.span):
                    chunks = panes_in(read(piece.address))
                    all_wanted = selection.count_among(piece) > piece.last_id - piece.first_id
                    (selection.add if all_wanted else selection.add_own)(chunks)

    @contextmanager
    def _explained(self, span: Span) -> Iterator[None]:
        try:
            yield
        except Newer as error:
            raise Failure(f"cannot read {self._topic.name}: {error}; upgrade streameval") from None
        except Unreadable as damage:
            raise self._damaged(span, damage) from None

    def _damaged(self, span: Span, cause: object) -> NotKept:
        return NotKept(
            f"history from {format_instant(span.start_ms)} to {format_instant(span.end_ms)} is damaged in "
            f"{self._topic.name}: {cause}; ask for other times, or {_REPLAY}"
        )


def _joined(spans: Iterable[Span]) -> list[Span]:
    """Their union, in order."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and span.start_ms <= joined[-1].end_ms:
            joined[-1] = Span(joined[-1].start_ms, max(joined[-1].end_ms, span.end_ms))
        else:
            joined.append(span)
    return joined
