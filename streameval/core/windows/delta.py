"""The counter turns batches into a delta: the histograms, by pane and series, of all since the last flush."""

import collections
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import compress, pairwise
from itertools import count as numbers
from typing import Any, NamedTuple

import numpy as np

from streameval.core.arrays import Ints, distinct, keep_freed_memory, run_starts
from streameval.core.batch import ARRAYS, Batch, Coded
from streameval.core.histogram.counting import count
from streameval.core.histogram.keys import SERIES_SHIFT, SUBKEY_MASK
from streameval.core.histogram.sparse import EMPTY, SparseHistogram, Sum
from streameval.core.windows import pairing
from streameval.core.windows.schedule import EVER, Placement, Span
from streameval.core.windows.series import Model, Series
from streameval.core.windows.shortlist import Shortlist

TOO_MANY_SERIES = "too_many_series"

_FEW_CODES = 1024  # Below this, finding which codes occur costs more than leaving room for them all.


class Corrections(NamedTuple):
    """Two rows for each: the event in its new class, and the one that is taken back."""

    events: Batch  # With times, signs and originals, and without names.
    panes: Coded
    series: Ints  # A column for the model's total and one for each breakdown: positions among the delta's series.
    thresholds: Sequence[float]  # Those that the counter made exact.


@dataclass(frozen=True)
class Delta:
    series: list[Series]  # Cells name a series by its position here.
    panes: dict[Span, SparseHistogram]
    rejected: dict[str, int] = field(default_factory=dict)
    earliest_ms: int = EVER.start_ms  # No event is earlier, corrections aside.
    corrections: list[Corrections] = field(default_factory=list)  # They are in the panes too.
    repeats: int = 0  # An event with several scores is counted in several models. These are the counts beyond one.
    hours: Sequence[Mapping[Model, SparseHistogram]] = ()  # Only for a past period without steps: periods/hours.py.

    def without(self, breakdowns: Collection[str]) -> Delta:
        """As if it had been counted without these."""
        kept = np.array([series.segment not in breakdowns for series in self.series], bool)
        if kept.all():
            return self
        moves = np.where(kept, kept.cumsum() - 1, -1)
        return replace(
            self,
            series=list(compress(self.series, kept)),
            panes={pane: cells.renumbered(moves) for pane, cells in self.panes.items()},
            corrections=[c._replace(series=moves[c.series[:, kept[c.series[0]]]]) for c in self.corrections],
        )


class DeltaBuilder:
    """Refuses nothing. When it is `full` its owner flushes it, so a flood of names cannot displace good ones."""

    MOST_SERIES = 20_000
    MOST_CELLS = 4_000_000

    def __init__(
        self,
        place: Callable[[Ints], Placement] | None,
        thresholds: Sequence[float] = (),
        fold_size: int = 262_144,
        champion: Mapping[str, str] | None = None,
        *,
        with_mistakes: bool = True,
    ) -> None:
        """`place` gives times their panes; without it there is one pane. Events are counted `fold_size` at once."""
        self._place = place
        self._thresholds = thresholds
        self._fold_size = fold_size
        self._champion = champion or {}
        self._with_mistakes = with_mistakes
        keep_freed_memory()
        self.clear()

    def clear(self) -> None:
        self.rejected: collections.Counter[str] = collections.Counter()
        self._series: dict[Series, int] = collections.defaultdict(numbers().__next__)
        self._panes: dict[Span, Sum] = collections.defaultdict(partial(Sum, most_unmerged=self.MOST_CELLS))
        self._cells = 0
        self._batches: list[Batch] = []
        self._waiting = 0
        self._shortlist = Shortlist()
        self._earliest_ms = EVER.end_ms
        self._corrections: list[Corrections] = []
        self._repeats = 0

    @property
    def full(self) -> bool:
        return len(self._series) > self.MOST_SERIES or self._cells > self.MOST_CELLS

    def add(self, batch: Batch) -> None:
        if not len(batch):
            return
        if batch.locate and self._with_mistakes:
            batch = self._shortlist.enter(batch, self._model_and_pane)
        elif batch.origins is not None:
            batch = replace(batch, origins=None, locate=None)
        self._batches.append(batch)
        # A distinct name costs about as much memory as four events, and an event as much as four scores.
        names = sum(len(column.values) for column in (*batch.by.values(), *batch.segments.values()))
        self._waiting += max(len(batch), batch.scores.size // 4, 4 * min(names, len(batch)))
        if self._waiting >= self._fold_size:
            self._fold()

    def flush(self) -> Delta:
        self._fold()
        panes = {pane: parts.total() for pane, parts in self._panes.items()}
        series, rejected = list(self._series), dict(self.rejected)
        delta = Delta(series, panes, rejected, self._earliest_ms, self._corrections, self._repeats)
        self.clear()
        return delta

    def _fold(self) -> None:
        if not self._batches:
            return
        batch = _joined(self._batches)
        self._batches, self._waiting = [], 0
        parts = list(pairing.each_model(batch, self._champion))
        self._repeats += sum(part.events for part in parts) - batch.events
        for part in parts:
            self._count(part)
        self._shortlist = Shortlist()

    def _placed(self, batch: Batch) -> tuple[list[Span], Ints | None]:
        return self._place(batch.times_ms) if self._place and batch.times_ms is not None else ([EVER], None)

    def _model_and_pane(self, batch: Batch) -> Coded:
        """Each event's. By the time that it is counted, its pane may be wider, but never narrower."""
        (panes, pane_codes), models = self._placed(batch), next(breakdowns_of(batch))
        return models if pane_codes is None else _paired(Coded(pane_codes, panes), models)

    def _count(self, batch: Batch) -> None:
        panes, pane_codes = self._placed(batch)
        # Number every (pane, series) that may occur, count by that number, then translate those that did.
        series: list[Series] = []
        histograms, pane_of, series_of, first = [], [], [], 0
        breakdowns = list(breakdowns_of(batch))
        for codes, names in breakdowns:
            used: Ints = np.arange(len(names))
            if pane_codes is not None:
                codes, used = _crossed(Coded(pane_codes, panes), Coded(codes, names))
            histograms.append(codes.astype(np.int32) + first if first else codes)
            pane_of.append(used // len(names))
            series_of.append(used % len(names) + len(series))
            series += names
            first += len(used)
        batch = pairing.by_id(batch, breakdowns[0], pane_codes, self._champion)
        cells = count(batch, self._thresholds, histograms if first > 1 else ())
        self._cells += len(cells)
        self._keep(cells, Coded(np.concatenate(pane_of), panes), Coded(np.concatenate(series_of), series))
        placed = Coded(np.zeros(len(batch), np.uint8) if pane_codes is None else pane_codes, panes)
        self._note_corrections(batch, placed, breakdowns)
        self._note_mistakes(batch, placed, breakdowns[0])

    def _note_mistakes(self, batch: Batch, panes: Coded, models: Coded) -> None:
        if batch.origins is None or not len(rows := (batch.origins >= 0).nonzero()[0]):
            return
        pane_codes = panes.codes.take(rows).astype(np.int64)
        pairs, order = distinct(pane_codes << SERIES_SHIFT | self._positions(models.take(rows)))
        mistakes = self._shortlist.mistakes(replace(batch, by={}, segments={}).take(rows), order)
        self._cells += 4 * len(mistakes)  # An entry takes about as much memory as so many cells.
        for first, next_ in pairwise([*run_starts(pairs >> SERIES_SHIFT).tolist(), len(pairs)]):
            part = mistakes.between(first, next_ - 1).renumbered(pairs & SUBKEY_MASK)
            self._panes[panes.values[pairs[first] >> SERIES_SHIFT]].add(replace(EMPTY, mistakes=part))

    def _note_corrections(self, batch: Batch, panes: Coded, breakdowns: list[Coded]) -> None:
        times_ms = batch.times_ms
        if times_ms is not None and batch.originals is not None:
            is_correction = batch.originals[:, 0] >= 0
            rows, times_ms = is_correction.nonzero()[0], times_ms[~is_correction]
            if len(rows):
                series = np.column_stack([self._positions(breakdown.take(rows)) for breakdown in breakdowns])
                events = replace(batch, by={}, segments={}).take(rows)
                self._corrections.append(Corrections(events, panes.take(rows), series, self._thresholds))
                self._cells += 4 * len(rows)  # A row takes about as much memory as so many cells.
        earliest_ms = EVER.start_ms if times_ms is None else times_ms.min(initial=EVER.end_ms)
        self._earliest_ms = min(self._earliest_ms, int(earliest_ms))

    def _positions(self, series: Coded) -> Ints:
        """Of each row's series, among those of the delta."""
        codes, at = distinct(series.codes)
        return np.array([self._series[series.values[code]] for code in codes.tolist()]).take(at)

    def _keep(self, cells: SparseHistogram, panes: Coded, series: Coded) -> None:
        """`panes` and `series` have a row for each histogram of `cells`."""
        if not len(cells):
            return
        owners = cells.series
        occurring = owners.take(run_starts(owners))
        ids = self._positions(series.take(occurring))
        pairs, order = distinct(panes.codes.take(occurring) << SERIES_SHIFT | ids)
        new_numbers = np.zeros(len(series.codes), np.int64)
        new_numbers[occurring] = order
        cells = cells.renumbered(new_numbers)
        owners = pairs.take(cells.series)
        keys = owners << SERIES_SHIFT | cells.keys & SUBKEY_MASK  # The shift pushes the pane out.
        for code, part in SparseHistogram(keys, cells.counts, cells.weights).split(owners >> SERIES_SHIFT).items():
            self._panes[panes.values[code]].add(part)


def breakdowns_of(batch: Batch) -> Iterator[Coded]:
    """Each event's series in its model's total, and then in each breakdown."""
    models = Coded(np.zeros(len(batch), np.uint8), [()])
    for name, column in batch.by.items():
        codes, pairs = _paired(models, column)
        models = Coded(codes, [(*model, (name, value)) if value else model for model, value in pairs])
    yield Coded(models.codes, list(map(Series, models.values)))
    for name, column in batch.segments.items():
        codes, pairs = _paired(models, column)
        yield Coded(codes, [Series(model, name, value) for model, value in pairs])


def _paired(left: Coded, right: Coded) -> Coded:
    codes, used = _crossed(left, right)
    width = len(right.values)
    return Coded(codes, [(left.values[pair // width], right.values[pair % width]) for pair in used.tolist()])


def _crossed(left: Coded, right: Coded) -> tuple[Ints, Ints]:
    """Each row's code for its two values, and for each code, `left * len(right.values) + right`."""
    width = len(right.values)
    size = len(left.values) * width
    if size in (len(left.values), width):
        return (left.codes if width == 1 else right.codes), np.arange(size)
    codes: Any = left.codes.astype(np.int32 if size < 1 << 31 else np.int64)
    codes *= width
    np.add(codes, right.codes, out=codes, casting="unsafe")
    if size <= _FEW_CODES:
        return codes, np.arange(size)
    used, codes = distinct(codes)
    return codes, used.astype(np.int64)


def _joined(batches: list[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]
    arrays: dict[str, Any] = {}
    for name in ARRAYS:
        columns = [getattr(batch, name) for batch in batches]
        if any(column is not None for column in columns):
            # Only signs and weights, which default to 1, can be in some batches and not in others.
            filled = [np.ones(len(b), np.int8) if c is None else c for b, c in zip(batches, columns, strict=True)]
            arrays[name] = np.concatenate(filled)
    if any(batch.originals is not None for batch in batches):
        originals = [np.full((len(b), 3), -1) if b.originals is None else b.originals for b in batches]
        arrays["originals"] = np.concatenate(originals)
    return Batch(
        **arrays,
        models=batches[0].models,
        targets=batches[0].targets,
        labels=batches[0].labels and _joined_column([batch.labels for batch in batches if batch.labels]),
        by={name: _joined_column([batch.by[name] for batch in batches]) for name in batches[0].by},
        segments={name: _joined_column([b.segments[name] for b in batches]) for name in batches[0].segments},
    )


def _joined_column(columns: list[Coded]) -> Coded:
    codes: dict[Any, int] = collections.defaultdict(numbers().__next__)
    parts = [np.fromiter(map(codes.__getitem__, c.values), np.int32, len(c.values)).take(c.codes) for c in columns]
    return Coded(np.concatenate(parts), list(codes))
