"""All that the live monitor knows: the sum of its deltas, by pane. Arrival order does not matter."""

import collections
from collections.abc import Callable, Hashable, Iterator
from functools import partial

from streameval.core.cells import EMPTY, Cells
from streameval.core.counter import Delta
from streameval.core.report import View
from streameval.core.schedule import ALL, EVER, Schedule, Span
from streameval.core.series import Series, SeriesIndex
from streameval.core.shard import SERIES_PER_SHARD, Shard
from streameval.units import DAY

_MOST_WAITING_CELLS = 8_000_000


class State:
    def __init__(self, schedule: Schedule, series_limit: int, *, track_recent: bool = False) -> None:
        """With `track_recent`, each delayed window has a twin that ends now, for measuring drift."""
        self.schedule = schedule
        self.index = SeriesIndex(series_limit)
        self.shards: dict[int, Shard] = collections.defaultdict(Shard)
        self.seen_ms: dict[int, int] = {}  # When each series last had an event arrive.
        self.rejected: collections.Counter[str] = collections.Counter()
        self._track_recent = track_recent and schedule.delay_ms > 0
        self._waiting_cells = 0

    @property
    def crowded(self) -> bool:
        """Whether so much has been applied that `advance` should not wait for the next sweep."""
        return self._waiting_cells > _MOST_WAITING_CELLS

    def apply(self, delta: Delta, arrival_ms: int) -> None:
        """Windows show the delta after the next `advance`."""
        ids, delta = delta.admitted(self.index)
        self.seen_ms.update(dict.fromkeys(ids[ids >= 0].tolist(), arrival_ms))
        self.rejected.update(delta.rejected)
        for pane, cells in delta.panes.items():
            parts = cells.split(cells.series // SERIES_PER_SHARD)
            self._waiting_cells += len(cells) + 100 * len(parts)
            for number, part in parts.items():
                self.shards[number].add(pane, part)

    def drop(self, unwanted: Callable[[Series], bool]) -> None:
        ids = self.index.drop(unwanted)
        for id_ in ids:
            del self.seen_ms[id_]
        for number in {id_ // SERIES_PER_SHARD for id_ in ids}:
            self.shards[number].drop(ids)

    def advance(self, now_ms: int) -> None:
        spans: dict[Hashable, Span] = {ALL: EVER, **self.schedule.windows(now_ms)}  # type: ignore[dict-item]
        if self._track_recent:
            spans.update({(name,): span for name, span in self.schedule.windows(now_ms, delayed=False).items()})
        for shard in self.shards.values():
            shard.advance(spans, partial(self.schedule.place, now_ms=now_ms))
        self._waiting_cells = 0

    def views(self, now_ms: int, *, retired: bool = True) -> Iterator[View]:
        """Advance, and give each window that the kept panes can resolve."""
        self.advance(now_ms)
        idle_ms = max(self.schedule.lengths_ms, default=0) + self.schedule.delay_ms + DAY
        ids = [id_ for id_, seen_ms in self.seen_ms.items() if retired or now_ms - seen_ms < idle_ms]
        for name, span in {**self.schedule.windows(now_ms), ALL: EVER}.items():
            if (histograms := self._histograms(name, ids)) is not None:
                recent = self._histograms((name,), ids) if self._track_recent and name != ALL else histograms
                yield View(name, None if name == ALL else span, histograms, recent)

    def _histograms(self, key: Hashable, ids: list[int]) -> dict[Series, Cells] | None:
        windows = [shard.windows[key] for shard in self.shards.values()]
        if not all(window.whole for window in windows):
            return None
        by_id = {id_: cells for window in windows for id_, cells in window.cells.by_series.items()}
        return {self.index.names[id_]: by_id.get(id_, EMPTY) for id_ in ids}
