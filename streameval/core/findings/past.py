"""The readings of past periods, and the usual level that they give.

Usual is what the same hours read on the same weekday of the last four weeks, and on the last seven days. A series
without a yesterday has its latest periods. Where a version had no events, the busiest of its kin stands in for it.
"""

import bisect
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints, Mask
from streameval.core.findings.readings import AUC, COVERAGE, RATES, Readings, Roster, steadied
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model
from streameval.units import DAY, HOUR

LAGS_MS = tuple(days * DAY for days in (1, 2, 3, 4, 5, 6, 7, 14, 21, 28))
MEMORY_MS = LAGS_MS[-1]

_WEEK = 7  # So many lags are daily. The last of them is the first weekly one.
_LATEST, _STEADY = 48, 12  # Periods: for a level without rhythm, and for the least rate that is normal.
_SERIALS = count()


class Level(NamedTuple):
    """By series and measure, as in readings. The variances are on the steadied scale."""

    values: Floats
    variances: Floats  # Of the level itself, by chance.
    unsteadiness: Floats  # The variance between periods that chance does not explain.
    knows_week: Mask  # By series: whether it has seen this day of the week before.

    def copy(self) -> Level:
        return Level(self.values.copy(), self.variances.copy(), self.unsteadiness.copy(), self.knows_week.copy())


class Outages:
    """The times at which a measure was at fault, which must not become usual."""

    def __init__(self) -> None:
        self._known: dict[tuple[int, int], tuple[Span, float]] = {}  # By kin and column; with the level before.
        self.version = 0

    def begin(self, key: tuple[int, int], since_ms: int, level: float) -> None:
        if key not in self._known or self._known[key][0].end_ms != EVER.end_ms:
            self._known[key] = Span(since_ms, EVER.end_ms), level
            self.version += 1

    def end(self, key: tuple[int, int], until_ms: int) -> None:
        if key in self._known:
            span, level = self._known[key]
            self._known[key] = Span(span.start_ms, until_ms), level
            self.version += 1

    def forget(self, before_ms: int) -> None:
        """What has lasted as long as the whole past is the new level."""
        for key in [key for key, (span, _) in self._known.items() if span.start_ms < before_ms]:
            del self._known[key]
            self.version += 1

    def among(self, kin_keys: Ints) -> tuple[Ints, Ints, Ints, Floats]:
        """The row, column, span and former level of each."""
        rows: dict[int, list[int]] = {}
        for row, key in enumerate(kin_keys.tolist() if self._known else ()):
            rows.setdefault(key, []).append(row)
        found = [(row, column, *known) for (key, column), known in self._known.items() for row in rows.get(key, ())]
        places = np.array([(row, column, *span) for row, column, span, _ in found], np.int64).reshape(-1, 4)
        return places[:, 0], places[:, 1], places[:, 2:], np.array([level for *_, level in found])


class _Period:
    """Readings as sums that add, of the series that had events. The last row stands for all others."""

    def __init__(self, span: Span, roster: Roster, sums: Floats) -> None:
        self.span, self.serial = span, next(_SERIALS)
        events = sums[:, 1, COVERAGE]
        own = (events > 0).nonzero()[0]
        own = own.take((-events.take(own)).argsort(kind="stable"))  # The first of its kin is then the busiest.
        self._keys, firsts = np.unique(np.append(roster.keys.take(own), roster.kin_keys.take(own)), return_index=True)
        self._rows = np.append(firsts % max(len(own), 1), -1).astype(np.int32)
        self._sums = np.zeros((len(own) + 1, *sums.shape[1:]), np.float32)
        self._sums[:-1], self._sums[-1, 1, RATES] = sums.take(own, axis=0), (span.end_ms - span.start_ms) / 1000
        self._roster: Roster | None = None

    def sums(self, roster: Roster, rows: Ints) -> Floats:
        """For each of these rows: its values times their sizes, and its sizes."""
        if roster is not self._roster:
            own = self._find(roster.keys)
            self._roster, self._found = roster, np.where(own < 0, self._find(roster.kin_keys), own)
        sums: Floats = self._sums.take(self._found.take(rows), axis=0)
        return sums

    def _find(self, keys: Ints) -> Ints:
        at = self._keys.searchsorted(keys)
        return np.where(np.append(self._keys, 0).take(at) == keys, self._rows.take(at), -1)


class Past:
    """Periods that do not overlap, in order. There may be gaps between them."""

    def __init__(self, columns: int, outages: Outages) -> None:
        self._columns, self._outages = columns, outages
        self._periods: list[_Period] = []
        self._known: dict[Hashable, Level] = {}
        self._used: dict[Hashable, Level] = {}
        self.presence: dict[Model, Span] = {}  # From each model's first event to its last.

    @property
    def spans(self) -> list[Span]:
        return [period.span for period in self._periods]

    @property
    def end_ms(self) -> int:
        return self._periods[-1].span.end_ms if self._periods else EVER.start_ms

    def learn(self, readings: Readings) -> None:
        """It takes the place of the periods that it overlaps."""
        sums = np.stack([np.nan_to_num(readings.values) * readings.sizes, readings.sizes], axis=1)
        self._periods[self._overlapping(readings.span)] = [_Period(readings.span, readings.roster, sums)]
        self.note_presence(readings, readings.span)

    def note_presence(self, readings: Readings, span: Span) -> None:
        roster = readings.roster
        for row in ((readings.events > 0) & ~roster.is_segment).nonzero()[0].tolist():
            first_ms, last_ms = self.presence.get(model := roster.series[row].model, span)
            first_ms = span.start_ms if span.end_ms <= first_ms else first_ms  # A wide period says less of it.
            self.presence[model] = Span(first_ms, max(last_ms, span.end_ms))

    def fold(self, hour: Span, roster: Roster) -> None:
        """Pool the periods inside an hour into one."""
        inside = self._periods[at := self._overlapping(hour)]
        if len(inside) > 1 and hour.covers(span := Span(inside[0].span.start_ms, inside[-1].span.end_ms)):
            self._periods[at] = [_Period(span, roster, self._pooled(inside, roster, np.arange(len(roster.keys))))]

    def keep(self, wanted: Callable[[Span], bool]) -> None:
        self._periods = [period for period in self._periods if wanted(period.span)]
        start_ms = self._periods[0].span.start_ms if self._periods else EVER.start_ms
        self.presence = {model: span for model, span in self.presence.items() if span.end_ms >= start_ms}

    def release(self) -> None:
        """Forget the levels that have not been asked for since the last call."""
        self._known, self._used = self._used, {}

    def usual(self, roster: Roster, rows: Ints, span: Span) -> Level:
        level = self._rhythm(roster, rows, span).copy()
        if span.end_ms - span.start_ms <= HOUR:
            # Traffic can step up or down within an hour, and the clocks can change by one.
            for shift_ms in (-HOUR, HOUR):
                beside = self._rhythm(roster, rows, Span(span.start_ms + shift_ms, span.end_ms + shift_ms))
                rates = level.values[:, RATES]
                np.copyto(rates, beside.values[:, RATES], where=beside.values[:, RATES] < rates)
        if len(young := np.isnan(level.values[:, AUC]).nonzero()[0]):
            lacking = np.isnan(level.values[young])
            lacking[:, RATES] |= lacking[:, [COVERAGE]]  # It had no events, so its rates of 0 say nothing.
            for own, latest in zip(level[:3], self.latest(roster, rows.take(young), span.start_ms), strict=False):
                own[young] = np.where(lacking, latest, own[young])
        return level

    def latest(self, roster: Roster, rows: Ints, before_ms: int) -> Level:
        """The median of the latest periods, each weighing as much as its size. For rates, the least of them."""
        end = bisect.bisect_right(self._periods, before_ms, key=lambda period: period.span.end_ms)
        samples = [[period] for period in self._periods[max(end - _LATEST, 0) : end]]

        def level(values: Floats, sizes: Floats) -> Level:
            middle, least = _weighted_median(values, sizes), np.fmin.reduce(values[-_STEADY:, :, RATES])
            middle[:, RATES] = least
            middle[(sizes > 0).sum(axis=0) < 2] = np.nan
            unsteadiness = _unsteadiness(values, sizes, middle, sizes)
            unsteadiness[:, RATES] = 0
            return Level(middle, 3 / sizes.sum(axis=0), unsteadiness, np.zeros(len(rows), bool))

        return self._level(roster, rows, samples or [[]], level)

    def _rhythm(self, roster: Roster, rows: Ints, span: Span) -> Level:
        earlier = (Span(span.start_ms - lag_ms, span.end_ms - lag_ms) for lag_ms in LAGS_MS)
        samples = [self._periods[self._overlapping(each)] for each in earlier]
        length_ms = span.end_ms - span.start_ms
        samples = [each if lag_ms >= length_ms else [] for each, lag_ms in zip(samples, LAGS_MS, strict=True)]

        def level(values: Floats, sizes: Floats) -> Level:
            equal = (sizes > 0).astype(float)
            daily = _weighted_median(values[:_WEEK], equal[:_WEEK])
            votes = np.concatenate([[daily], values[_WEEK - 1 :]])
            middle = _weighted_median(votes, np.isfinite(votes).astype(float))
            # A lasting improvement is usual after a week.
            middle = np.fmax(middle, np.where(equal[:_WEEK].all(axis=0), values[:_WEEK].min(axis=0), np.nan))
            unsteadiness = _unsteadiness(values[:_WEEK], sizes[:_WEEK], daily, equal[:_WEEK])
            return Level(middle, 3 / sizes.sum(axis=0), unsteadiness, equal[_WEEK - 1 :, :, COVERAGE].sum(axis=0) > 0)

        return self._level(roster, rows, samples, level)

    @np.errstate(all="ignore")
    def _level(
        self, roster: Roster, rows: Ints, samples: list[list[_Period]], of: Callable[[Floats, Floats], Level]
    ) -> Level:
        """Each sample is pooled from its periods. `of` takes their values and sizes, by sample, row and column."""
        serials = tuple(tuple(period.serial for period in sample) for sample in samples)
        key = (of.__qualname__, roster, rows.tobytes(), serials, self._outages.version)
        if (level := self._used.get(key) or self._known.get(key)) is None:
            sums = np.array([self._pooled(sample, roster, rows) for sample in samples], float)
            totals, sizes = sums[:, :, 0], sums[:, :, 1]
            at_fault, columns, spans, former = self._outages.among(roster.kin_keys.take(rows))
            for own, sample in zip(sizes, samples if len(spans) else (), strict=False):
                if sample:
                    hit = (spans[:, 0] < sample[-1].span.end_ms) & (sample[0].span.start_ms < spans[:, 1])
                    own[at_fault[hit], columns[hit]] = 0
            level = of(np.where(sizes > 0, totals / sizes, np.nan), sizes)
            # An outage can outlast every period from before it.
            outlasted = np.isnan(level.values[at_fault, columns]) & (spans[:, 1] == EVER.end_ms) & any(samples)
            places = at_fault[outlasted], columns[outlasted]
            level.values[places], level.variances[places], level.unsteadiness[places] = former[outlasted], 0, 0
        self._used[key] = level
        return level

    def trail(self, roster: Roster, row: int, column: int) -> Iterable[tuple[Span, float, float]]:
        """One measure's value and size in each period, from the newest back to the first gap."""
        rows, start_ms = np.array([row]), self.end_ms
        for period in reversed(self._periods):
            if start_ms - period.span.end_ms > DAY:
                return
            start_ms, (total, size) = period.span.start_ms, period.sums(roster, rows)[0, :, column].tolist()
            if size:
                yield period.span, total / size, size

    def _pooled(self, periods: Sequence[_Period], roster: Roster, rows: Ints) -> Floats:
        return sum((period.sums(roster, rows) for period in periods), np.zeros((len(rows), 2, self._columns)))

    def _overlapping(self, span: Span) -> slice:
        first = bisect.bisect_right(self._periods, span.start_ms, key=lambda period: period.span.end_ms)
        return slice(first, bisect.bisect_left(self._periods, span.end_ms, key=lambda period: period.span.start_ms))


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    """Along the first axis; the lower of two middle ones. Undefined values must weigh nothing."""
    order = values.argsort(axis=0)
    running = np.take_along_axis(weights, order, 0).cumsum(axis=0)
    middle = (running >= running[-1] / 2).argmax(axis=0)
    return np.take_along_axis(values, np.take_along_axis(order, middle[None], 0), 0).squeeze(0)


def _unsteadiness(values: Floats, sizes: Floats, middle: Floats, weights: Floats) -> Floats:
    """From the median deviation, so that a weekend or an outage among the samples does not widen it."""
    columns = range(values.shape[2])
    deviations = np.stack([steadied(values[:, :, c], c) - steadied(middle[:, c], c) for c in columns], axis=2)
    excess: Floats = np.fmax(_weighted_median((1.4826 * deviations) ** 2 - 2 / sizes, weights), 0)
    return excess
