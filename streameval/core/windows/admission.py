"""From a counter's delta, whose series have names, to histograms under the ids of the series index.

A correction applies only to an event that was counted, and only in the series that it was counted in. A counter cannot
know which those are, so it counts every correction and also lists them in its delta. Those that do not apply are
undone here.
"""

import collections
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import compress, repeat
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Ints, Mask
from streameval.core.batch import MODEL
from streameval.core.histogram.counting import count
from streameval.core.histogram.sparse import EMPTY, SparseHistogram, merge
from streameval.core.windows.breakdowns import Breakdown
from streameval.core.windows.delta import TOO_MANY_SERIES, Corrections, Delta
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model, Series
from streameval.core.windows.series_index import Moment, Offer, Position, SeriesIndex
from streameval.core.windows.shortlist import mistakes_among

OffsetRanges = Mapping[int, Sequence[tuple[int, int]]]  # By partition: first and next offsets.


def partition_key(topics: Sequence[str], topic: str, partition: int) -> int:
    """One number for an input partition. `topics` are all the monitor's, sorted."""
    return topics.index(topic) << 32 | partition


def partition_of(topics: Sequence[str], key: int) -> tuple[str, int]:
    topic, partition = divmod(key, 1 << 32)
    return topics[topic], partition


class Coverage(NamedTuple):
    """Which of the input has been counted."""

    position: Position
    missing: OffsetRanges  # These never will be.
    has_gaps: bool = False  # Earlier offsets are still to be counted.
    out_of_turn: OffsetRanges = MappingProxyType({})  # These were gaps, so they are counted after later offsets.
    drops: Sequence[tuple[Callable[[Series], bool], Position]] = ()  # What each deleted, and up to where.
    recounted: tuple[int, int] | None = None  # If the delta at hand fills a gap, its partition and first offset.
    breakdowns: Mapping[str, Breakdown] = MappingProxyType({})  # What some of them lack.

    def dropped_until(self, series: Series, partition: int) -> int:
        return max((position.get(partition, 0) for covers, position in self.drops if covers(series)), default=0)


WHOLE = Coverage({}, {})


def _proper_ids(corrections: Corrections, names: Sequence[Series], index: SeriesIndex, coverage: Coverage) -> Ints:
    """The ids under which each correction's event was counted, or -1, in the shape of `corrections.series`."""
    events = corrections.events
    assert events.originals is not None and events.times_ms is not None
    partitions, partition_codes = np.unique(events.originals[:, 0], return_inverse=True)
    first, previous = events.originals[:, 1:2], events.originals[:, 2:3]
    located = first >= 0

    def touching(ranges: OffsetRanges, lowest: Ints, highest: Ints) -> Mask:
        found = np.zeros(first.shape, bool)
        for code, key in enumerate(partitions.tolist()):
            for start, end in ranges.get(key, ()):
                found |= (partition_codes == code)[:, None] & (lowest < end) & (highest >= start)
        return found

    out_of_turn = touching(coverage.out_of_turn, first, first)

    def counted_in(series: Sequence[Series]) -> Ints:
        ids = np.array([index.id_of(each) for each in series], np.int64)
        activities = [index.activity.get(id_) for id_ in ids.tolist()]
        froms = [(activity and activity.complete_from) or {} for activity in activities]
        offsets = np.array([[position.get(key, 0) for key in partitions.tolist()] for position in froms])
        earliest_ms = np.array([activity.earliest_ms if activity else 0 for activity in activities])
        # A correction from an earlier release does not say where its event is. All that is sure then is that an
        # event from before the first one counted was not counted.
        in_time = coverage.has_gaps | (events.times_ms[:, None] >= earliest_ms[corrections.series])  # type: ignore[index]
        counted_from = offsets[corrections.series, partition_codes[:, None]]
        if out_of_turn.any():  # Refusals at later offsets say nothing of these events, but drops do.
            dropped = np.array([[coverage.dropped_until(each, key) for key in partitions.tolist()] for each in series])
            counted_from = np.where(out_of_turn, dropped[corrections.series, partition_codes[:, None]], counted_from)
        return np.where(np.where(located, first >= counted_from, in_time), ids[corrections.series], -1)

    own, overflow = counted_in(names), counted_in([series.overflow for series in names])
    proper = np.where(touching(coverage.missing, first, previous), -1, np.where(own >= 0, own, overflow))
    for column, position in enumerate(corrections.series[0].tolist()):
        if breakdown := coverage.breakdowns.get(names[position].segment):
            proper[breakdown.lacks(events), column] = -1
    return proper


def _amendments(corrections: Corrections, counted_under: Ints, proper: Ints) -> Iterator[tuple[Span, SparseHistogram]]:
    """Cells that move each correction from the ids that it was counted under to the proper ones."""
    misplaced: Mask = counted_under != proper
    for ids, sign in ((counted_under, -1), (proper, 1)):
        rows, columns = (misplaced & (ids >= 0)).nonzero()
        pane_codes = corrections.panes.codes[rows]
        for code in np.unique(pane_codes).tolist():
            here = pane_codes == code
            events = corrections.events.take(rows[here])
            assert events.signs is not None
            used, numbers = np.unique(ids[rows[here], columns[here]], return_inverse=True)
            cells = count(replace(events, signs=events.signs * sign), corrections.thresholds, [numbers])
            yield corrections.panes.values[code], cells.renumbered(used)


def _withdrawals(corrections: Corrections, counted_under: Ints, proper: Ints) -> Iterator[tuple[Span, SparseHistogram]]:
    """Mistakes that undo those of the corrections that are ignored."""
    rows = ((counted_under[:, 0] >= 0) & (proper[:, 0] < 0)).nonzero()[0]
    pane_codes = corrections.panes.codes[rows]
    for code in np.unique(pane_codes).tolist():
        events = corrections.events.take(here := rows[pane_codes == code])
        assert events.signs is not None
        mistakes = mistakes_among(replace(events, signs=-events.signs), counted_under[here, 0])
        yield corrections.panes.values[code], replace(EMPTY, mistakes=mistakes)


class Admitted(NamedTuple):
    panes: dict[Span, SparseHistogram]
    events: int  # Those in models that were not refused. A correction adds none.
    rejected: dict[str, int]  # The delta's, and the events of models that were refused.
    ignored_corrections: int


def admit(delta: Delta, index: SeriesIndex, moment: Moment, coverage: Coverage) -> Admitted:
    events, latest_ms = np.zeros(len(delta.series), np.int64), np.full(len(delta.series), EVER.start_ms)
    for pane, cells in delta.panes.items():
        positions, counts = cells.events_by_series()
        events[positions] += counts
        latest_ms[positions] = np.maximum(latest_ms[positions], pane.end_ms - 1)
    # Corrections add no events, so by themselves they bring no series into being. The exception is where their
    # events may be yet to come: in another piece of a file, or in a gap that is still to be counted.
    claims = events if delta.corrections and not coverage.has_gaps else np.maximum(events, 1)
    wanted = np.ones(len(delta.series), bool)
    if coverage.recounted and coverage.drops:  # What was dropped stays dropped.
        partition, offset = coverage.recounted
        wanted[:] = [coverage.dropped_until(series, partition) <= offset for series in delta.series]
    offers = map(Offer, delta.series, claims.tolist(), repeat(delta.earliest_ms), latest_ms.tolist())
    ids = np.full(len(delta.series), -1)
    ids[wanted] = index.admit(list(compress(offers, wanted)), moment, coverage.position)

    parts: dict[Span, list[SparseHistogram]] = {pane: [cells.renumbered(ids)] for pane, cells in delta.panes.items()}
    ignored = 0
    for corrections in delta.corrections:
        proper = _proper_ids(corrections, delta.series, index, coverage)
        ignored += int((proper[:, 0] < 0).sum()) // 2
        for pane, cells in _amendments(corrections, ids[corrections.series], proper):
            parts.setdefault(pane, []).append(cells)
        for pane, cells in _withdrawals(corrections, ids[corrections.series], proper):
            if delta.panes.get(pane, EMPTY).mistakes:  # An earlier release lists none.
                parts[pane].append(cells)

    is_total = wanted & np.array([not series.segment for series in delta.series], bool)
    refused = _refused_events(delta, events * (is_total & (ids < 0)))
    return Admitted(
        {pane: cells for pane, each in parts.items() if len(cells := merge(each))},
        int(events[is_total].sum()) - delta.repeats - refused,
        dict(collections.Counter(delta.rejected) + collections.Counter({TOO_MANY_SERIES: refused})),
        ignored,
    )


def _refused_events(delta: Delta, refused: Ints) -> int:
    """From the number in each series. Where models differ only in the name of their score, they share events."""
    if not delta.repeats:
        return int(refused.sum())
    most: dict[Model, int] = collections.defaultdict(int)
    for position in refused.nonzero()[0].tolist():
        rest = tuple(pair for pair in delta.series[position].model if pair[0] != MODEL)
        most[rest] = max(most[rest], refused.item(position))
    return sum(most.values())
