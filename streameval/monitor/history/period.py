"""A past period from history, walked step by step as `replay` walks what it has counted."""

from collections.abc import Iterator
from functools import cached_property

from confluent_kafka import KafkaException

from streameval.clock import now_ms
from streameval.config.settings import Period
from streameval.core.windows.breakdowns import partial_in
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import EVER, Span
from streameval.errors import Failure
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster, partitions_of
from streameval.kafka.faults import error_of, lasting
from streameval.kafka.ranges import Range
from streameval.kafka.source import same_id
from streameval.monitor import ledger
from streameval.monitor.formats import Ledger
from streameval.monitor.history.reading import Catalogue, HistoryReader, NotKept, Selection, Wanted, require_kept
from streameval.outputs.destination import StepViews
from streameval.periods.extent import record_times
from streameval.periods.walk import PeriodPanes
from streameval.units import MINUTE, format_instant

_FEW_OFFSETS = 20
_WIDTHS = "history keeps panes of 5m for 2 days, of 1h for 35 days, and then of a UTC day"


class KeptPanes(PeriodPanes[Selection]):
    def __init__(
        self, period: Period, reader: HistoryReader, wanted: Wanted, until_ms: int, most_bytes: int | None = None
    ) -> None:
        """Events from `until_ms` on may not be counted yet. Under a limit, the panes wait in memory, not on disk."""
        super().__init__(period, lambda: self._selection)
        # Without --from, it is enough that the last moment is kept.
        start_ms = self.steps.range.end_ms - 1 if period.from_ is None else period.from_
        require_kept(start_ms, reader.catalogue.from_ms)
        if self.steps.range.start_ms >= until_ms:
            raise NotKept(f"the monitor has counted only up to {format_instant(until_ms)}; ask for an earlier start")
        self._selection = reader.select([self.steps.needed], wanted, most_bytes, in_memory=most_bytes is not None)
        reader.fill(self, self._selection)
        self._read = self._selection.whole_panes(self.steps.needed)  # No row reaches beyond it.
        self.complete = Span(reader.whole_from_ms(self._selection), until_ms)
        self.newest_ms = self._selection.end_ms - 1
        require_kept(start_ms, self.complete.start_ms)
        self._catalogue = reader.catalogue
        self._stepping, self._too_coarse, self._has_rows = True, False, False

    def close(self) -> None:
        self._selection.close()

    def step_views(self) -> StepViews:
        lost_ms = self._catalogue.lost_input_ms
        lacks_input = lost_ms is not None and self._read.start_ms < lost_ms
        return StepViews(
            self.views(),
            self.total,
            list(self.index.names.values()),
            self.ends(),
            partial=lacks_input or bool(partial_in(self.breakdowns, self._read)),
            between=self.between,
            lost_before_ms=lost_ms,
        )

    def first_ms(self, from_ms: int) -> int | None:
        return self._selection.first_ms(from_ms)

    def whole_panes(self, span: Span) -> Span:
        """A sample for Prometheus cannot carry its true bounds, so its window stays as it is, and is withheld."""
        if span == self.steps.range and not self._stepping:
            return self._bounds
        whole = self._selection.whole_panes(span)
        self._too_coarse |= whole != span
        return span if self.period.for_prometheus else whole

    def total(self) -> View:
        """With its true bounds."""
        self._stepping = False
        view = super().total()
        return view._replace(span=self._bounds)

    def views(self) -> Iterator[list[View]]:
        """Steps that lie within one pane are widened to the same spans, which are given once."""
        latest: list[Span | None] = []
        for views in super().views():
            if latest != (latest := [view.span for view in views]):
                self._has_rows |= any(view.histograms for view in views)
                yield views
        if self._too_coarse and self.period.for_prometheus and not self._has_rows:
            raise NotKept(f"no window can be exact: {_WIDTHS}; give a --step and --window that are multiples of those")

    def remarks(self) -> Iterator[str]:
        """After the walk: how the results differ from what was asked for."""
        (from_ms, until_ms), asked = self.complete, self.steps.range
        yield from about_lost_input(self._catalogue.ledger, self._catalogue.lost_input_ms, self._read.start_ms)
        if self._too_coarse:
            effect = "windows are left out" if self.period.for_prometheus else "spans are widened, as their rows show"
            yield f"some {effect}: {_WIDTHS}"
        if EVER.start_ms < self.steps.needed.start_ms < from_ms:
            yield f"history is kept from {format_instant(from_ms)} on, so windows that begin earlier are left out"
        if until_ms < min(asked.end_ms, now_ms() - MINUTE):
            yield f"the monitor has counted only up to {format_instant(until_ms)}, so the results end there"
        if not self._has_rows:
            yield (
                "no whole window with events has ended in the range" if self.steps.step_ms else "the span has no events"
            )

    @cached_property
    def _bounds(self) -> Span:
        """Those of `all`. Where none was given, they are those of what is kept."""
        (start_ms, end_ms), (from_ms, until_ms) = self.steps.range, self.complete
        end_ms = min(end_ms, until_ms)
        if start_ms == EVER.start_ms:
            first_ms = self.first_ms(from_ms)
            start_ms = min(end_ms - 1 if first_ms is None else first_ms, end_ms - 1)
        whole = self._selection.whole_panes(Span(start_ms, end_ms))
        self._too_coarse |= not self.steps.step_ms and (
            whole.start_ms < start_ms or self.steps.range.end_ms < whole.end_ms
        )
        return whole


def about_lost_input(kept: Ledger, found_ms: int | None, start_ms: int) -> Iterator[str]:
    """For results from `start_ms` on. `found_ms` is when input was last found to be lost, if that is known."""
    if (lost := kept.lost_records) and (found_ms is None or start_ms < found_ms):
        before = f" before {format_instant(found_ms)}" if found_ms else ""
        yield f"results{before} can lack events: {lost:,} input offsets were deleted before they were counted"


def counted_until_ms(cluster: Cluster, catalogue: Catalogue) -> int:
    """Where the uncounted part of the input begins, by Kafka's timestamps, as for a monitor that is stopped or behind.

    Without the input, all that is known is when the monitor was last heard from.
    """
    unknown_ms = min(now_ms(), catalogue.counted_ms)
    try:
        return min(_uncounted_times_ms(cluster, catalogue.ledger, unknown_ms), default=now_ms())
    except Failure:  # Reading a group needs no right to its input.
        return unknown_ms
    except KafkaException as exception:
        if lasting(error_of(exception), ""):
            return unknown_ms
        raise


def _uncounted_times_ms(cluster: Cluster, kept: Ledger, unknown_ms: int) -> Iterator[int]:
    """One for each partition that is not counted to its end."""
    counted, topics = ledger.counted(kept), []
    for name, id_ in kept.source.topic_ids.items() if kept.source else ():
        if (topic := cluster.find(name)) and same_id(topic.id, id_):
            topics.append(topic)
        else:
            yield unknown_ms
    partitions = partitions_of(topics)
    firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions, stable=True)
    with cluster.consumer(ours=ranges.SETTINGS) as consumer:
        for where in partitions:
            if (first := counted.get(where, 0)) < firsts[where]:
                yield unknown_ms
            elif first < ends[where]:  # The very first record may be a late one, so a few are asked.
                times_ms = record_times(consumer, Range(*where, first, min(first + _FEW_OFFSETS, ends[where])))
                yield min(max(times_ms, default=EVER.end_ms), now_ms())
