"""What is stored on the history topic: a root, which lists pages, which list pieces, which hold the panes.

Only the root is ever replaced. Every other value is written once and found by its offset, which compaction keeps.
docs/formats.md describes the bytes; golden files pin them.
"""

from collections.abc import Iterator
from typing import Annotated

import msgspec

from streameval.core.envelope import Count, Format, reader
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Series
from streameval.monitor.formats import Ledger, Time, span
from streameval.units import DAY

ROOT_KEY = b"root"
DAYS_PER_PAGE = 8
# History numbers the series itself, and uses no number twice. Models' totals come first, so that they lie together.
FIRST_SEGMENT_ID = 1 << 30

Id = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
Number = Annotated[int, msgspec.Meta(ge=-(1 << 32), le=1 << 32)]  # Of a day or a page, from the epoch.


class Address(msgspec.Struct, array_like=True, gc=False):
    """Where a value is: in a record for each of its parts, keyed `NAME/0`, `NAME/1` and so on."""

    name: str
    offsets: Annotated[list[Count], msgspec.Meta(min_length=1)]
    size: Count

    @property
    def record_keys(self) -> list[bytes]:
        return [f"{self.name}/{number}".encode() for number in range(len(self.offsets))]


class Chunks(msgspec.Struct, tag="chunks"):
    panes: list[tuple[Time, Time, bytes]]


class Piece(msgspec.Struct, array_like=True, gc=False):
    """Says where some `Chunks` are, and which times and series they hold."""

    address: Address
    start_ms: Time
    end_ms: Time
    first_id: Id
    last_id: Id
    cells: Count

    @property
    def span(self) -> Span:
        return Span(self.start_ms, self.end_ms)


Run = list[Piece]  # What was written for one day at one time.


class Day(msgspec.Struct, array_like=True):
    """Its pieces add up to its panes."""

    runs: list[Run]
    due_ms: Time = EVER.end_ms  # When it next needs merging, rolling up or deleting.
    width_ms: Count = 0  # That the panes of its runs have been rolled up to.
    stale: list[Piece] = []  # To be written again: their panes are narrower, or they may hold dropped series.

    @property
    def pieces(self) -> Iterator[Piece]:
        return (piece for run in (*self.runs, self.stale) for piece in run)


class Page(msgspec.Struct, tag="page"):
    days: dict[Number, Day]


class PageEntry(msgspec.Struct, array_like=True):
    address: Address
    size: Count  # Of the page and its pieces.
    due_ms: Time  # The earliest of its days'.


class Names(msgspec.Struct, tag="names"):
    """Cells whose series is not here have been dropped."""

    series: list[tuple[Id, Series]]
    next_model_id: Id = 0
    next_segment_id: Id = FIRST_SEGMENT_ID


class Root(msgspec.Struct, tag="root"):
    """History covers exactly the deltas below `next_delta_offset`, as a snapshot does."""

    prefix: str  # Of every address's name. A history that begins again takes a new one.
    delta_topic_id: str = ""
    next_delta_offset: Count = 0
    ledger: Ledger = msgspec.field(default_factory=Ledger)
    from_ms: Time = EVER.start_ms  # Earlier events are not all here.
    counted_ms: Time = EVER.start_ms  # When the newest delta was written.
    lost: list[tuple[Time, Time]] = []  # Spans whose records could not be read.
    names: Address | None = None
    pages: dict[Number, PageEntry] = {}
    written: Count = 0  # Addresses so far, which gives the next its name.
    purge: bool = False  # Series have been dropped, so the next update marks every piece as stale.
    litter: tuple[Count, Count] | None = None  # Offsets among which are records that nothing lists.
    lost_input_ms: Time | None = None  # When input was last found to be lost. Later events are not among it.

    @property
    def size(self) -> int:
        return sum(entry.size for entry in self.pages.values()) + (self.names.size if self.names else 0)


ROOT = Format[Root]({1: reader(Root)})
NAMES = Format[Names]({1: reader(Names)})
PAGE = Format[Page]({1: reader(Page)})
CHUNKS = Format[Chunks]({1: reader(Chunks)})


def day_span(number: int) -> Span:
    return Span(number * DAY, (number + 1) * DAY)


def page_span(number: int) -> Span:
    return Span(number * DAYS_PER_PAGE * DAY, (number + 1) * DAYS_PER_PAGE * DAY)


def panes_in(value: bytes) -> list[tuple[Span, bytes]]:
    """Of a piece: each chunk with its pane."""
    return [(span(start_ms, end_ms), chunk) for start_ms, end_ms, chunk in CHUNKS.unseal(value).panes]
