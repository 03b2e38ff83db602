"""All that was counted of a past period. Panes wait on disk, so memory grows with neither the range nor disorder."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from streameval.config.settings import Period
from streameval.core.histogram.sparse import Sum
from streameval.core.windows.admission import WHOLE, Coverage
from streameval.core.windows.delta import Delta
from streameval.core.windows.maturity import Profile
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model, Series
from streameval.core.windows.series_index import Moment
from streameval.outputs.files import Spool
from streameval.periods import hours
from streameval.periods.steps import OUT_OF_RANGE
from streameval.periods.walk import PeriodPanes

_MOST_WAITING_CELLS = 3_000_000


class DiskStorage(Spool):
    """For panes that no window's bound falls inside. Each can then stand for its first millisecond."""

    def add(self, chunks: Iterable[tuple[Span, bytes]]) -> None:
        self.put((pane.start_ms, chunk) for pane, chunk in chunks)

    def overlapping(self, spans: Sequence[Span]) -> Iterator[tuple[Span, bytes]]:
        read_to_ms = EVER.start_ms
        for span in sorted(spans):
            for start_ms, chunk in self.between(max(span.start_ms, read_to_ms), span.end_ms):
                yield Span(start_ms, start_ms + 1), chunk
            read_to_ms = max(read_to_ms, span.end_ms)

    def resolves(self, span: Span) -> bool:
        return True


class PastPanes(PeriodPanes[DiskStorage]):
    def __init__(self, period: Period) -> None:
        self._storage = DiskStorage()
        super().__init__(period, lambda: self._storage)
        self.events = 0  # Valid ones, whether in the range or not.
        self.examples: dict[str, str] = {}  # By reason, where the first reject is: "line 17 of scores.csv".
        self.timed_profiles: Callable[[], Mapping[Model, Profile]] | None = None  # If times were not read.
        self._hours: dict[Model, Sum] = defaultdict(Sum)

    def __enter__(self) -> PastPanes:
        return self

    def __exit__(self, *_: object) -> None:
        self._storage.close()

    def apply(self, delta: Delta, coverage: Coverage = WHOLE) -> None:
        self.newest_ms = max([self.newest_ms, *(pane.start_ms for pane in delta.panes)])
        # As in the monitor, a series that has left every window gives up its place.
        moment = Moment(0, self.newest_ms - self.steps.longest_ms, EVER.end_ms)
        self.events += self.add(delta, moment, coverage) + self.rejected.pop(OUT_OF_RANGE, 0)
        if self.steps.step_ms and self.waiting_cells > _MOST_WAITING_CELLS:  # One pane merges as it goes.
            self.move([])
        for tally in delta.hours:
            for model, cells in tally.items():
                if self.index.id_of(Series(model)) >= 0:
                    self._hours[model].add(cells)

    def profiles(self) -> Mapping[Model, Profile]:
        if self.timed_profiles:
            return self.timed_profiles()
        if self.steps.step_ms:
            return super().profiles()
        return {model: hours.profile(parts.total()) for model, parts in self._hours.items()}

    def first_ms(self, from_ms: int) -> int | None:
        return self._storage.first_key(from_ms)

    def whole_panes(self, span: Span) -> Span:
        """Panes were cut to fit the steps. Without a need for cuts there is one, of the events in the range."""
        return span if self.steps.cuts_panes else EVER
