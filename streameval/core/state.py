"""All that the live monitor knows: the sum of its deltas, by pane."""

import collections
from collections.abc import Callable, Collection, Hashable, Iterator
from functools import partial

from streameval.core.admission import admit
from streameval.core.cells import EMPTY, Cells
from streameval.core.corrections import WHOLE, Coverage
from streameval.core.counter import Delta
from streameval.core.report import View
from streameval.core.schedule import ALL, EVER, Schedule, Span
from streameval.core.series import Series
from streameval.core.series_index import Moment, Position, SeriesIndex
from streameval.core.shard import SERIES_PER_SHARD, Shard
from streameval.units import DAY, HOUR

_MOST_WAITING_CELLS = 8_000_000


class State:
    def __init__(self, schedule: Schedule, series_limit: int, *, track_recent: bool = False) -> None:
        """With `track_recent`, each delayed window has a twin that ends now, for measuring drift."""
        self.schedule = schedule
        self.index = SeriesIndex(series_limit)
        self.shards: dict[int, Shard] = collections.defaultdict(Shard)
        self.rejected: collections.Counter[str] = collections.Counter()
        self.ignored_corrections = 0
        # Rolling panes up cannot be undone, so it goes no further than the input's own timestamps confirm.
        self.input_ms = EVER.start_ms
        self._track_recent = track_recent and schedule.delay_ms > 0
        self._waiting_cells = 0
        self._rolled_hour: int | None = None

    @property
    def crowded(self) -> bool:
        """Whether so much has been applied that `advance` should not wait for the next sweep."""
        return self._waiting_cells > _MOST_WAITING_CELLS

    def apply(self, delta: Delta, arrival_ms: int, input_ms: int | None = None, coverage: Coverage = WHOLE) -> None:
        """Windows show the delta after the next `advance`. `input_ms` is the Kafka time of the newest input."""
        self.input_ms = max(self.input_ms, arrival_ms if input_ms is None else input_ms)
        admitted = admit(delta, self.index, self._moment(max(arrival_ms, self.input_ms)), coverage)
        self.rejected.update(admitted.rejected)
        self.ignored_corrections += admitted.ignored_corrections
        for pane, cells in admitted.panes.items():
            parts = cells.split(cells.series // SERIES_PER_SHARD)
            self._waiting_cells += len(cells) + 100 * len(parts)
            for number, part in parts.items():
                self.shards[number].add(pane, part)

    def drop(self, unwanted: Callable[[Series], bool], position: Position) -> None:
        ids = self.index.drop(unwanted, position)
        for number in {id_ // SERIES_PER_SHARD for id_ in ids}:
            self.shards[number].drop(ids)

    def live_series(self, now_ms: int) -> int:
        """How many count toward the limit."""
        moment = self._moment(now_ms)
        return sum(not moment.is_retired(self.index.activity[id_]) for id_ in self.index.live_ids())

    def advance(self, now_ms: int) -> None:
        self._advance(now_ms, self._exported(now_ms))

    def views(self, now_ms: int, *, retired: bool = True) -> Iterator[View]:
        """Advance, and give each window that the kept panes can resolve: of all series, or of those that are live."""
        ids = list(self.index.names) if retired else self._exported(now_ms)
        shards = self._advance(now_ms, ids)
        for name, span in {**self.schedule.windows(now_ms), ALL: EVER}.items():
            if (histograms := self._histograms(name, shards, ids)) is not None:
                recent = self._histograms((name,), shards, ids) if self._track_recent and name != ALL else histograms
                yield View(name, None if name == ALL else span, histograms, recent)

    def _moment(self, now_ms: int) -> Moment:
        starts = [span.start_ms for span in self.schedule.windows(min(now_ms, self.input_ms)).values()]
        return Moment(now_ms, min(starts, default=EVER.start_ms), self.schedule.reach_ms + DAY)

    def _exported(self, now_ms: int) -> list[int]:
        moment = self._moment(now_ms)
        return [id_ for id_ in self.index.live_ids() if not moment.is_idle(self.index.activity[id_])]

    def _advance(self, now_ms: int, ids: Collection[int]) -> list[Shard]:
        """Only the shards of these series keep window sums; they are returned."""
        spans: dict[Hashable, Span] = {ALL: EVER, **self.schedule.windows(now_ms)}  # type: ignore[dict-item]
        if self._track_recent:
            spans.update({(name,): span for name, span in self.schedule.windows(now_ms, delayed=False).items()})
        confirmed_ms = min(now_ms, self.input_ms)
        place, wanted = partial(self.schedule.place, now_ms=confirmed_ms), {id_ // SERIES_PER_SHARD for id_ in ids}
        new_hour, self._rolled_hour = confirmed_ms // HOUR != self._rolled_hour, confirmed_ms // HOUR
        for number, shard in self.shards.items():
            if number in wanted:
                shard.advance(spans, place)
            else:
                shard.rest(place, roll_up=new_hour)
        self._waiting_cells = 0
        return [shard for number, shard in self.shards.items() if number in wanted]

    def _histograms(self, key: Hashable, shards: list[Shard], ids: list[int]) -> dict[Series, Cells] | None:
        windows = [shard.windows[key] for shard in shards]
        if not all(window.whole for window in windows):
            return None
        by_id = {id_: cells for window in windows for id_, cells in window.cells.by_series.items()}
        return {self.index.names[id_]: by_id.get(id_, EMPTY) for id_ in ids}
