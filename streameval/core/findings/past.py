"""The readings of past periods, and the usual level that they give.

Usual is what the same hours read on the same weekday of the last four weeks, and on the last seven days. A series
without a yesterday has its latest periods. Where a version had no events, the busiest of its kin stands in for it.
"""

import bisect
import weakref
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import reduce
from itertools import count, groupby
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints, Mask
from streameval.core.findings.readings import AUC, COVERAGE, RATES, VOLUME, Readings, Roster, steadied
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series import Model, Series
from streameval.units import DAY, HOUR

LAGS_MS = tuple(days * DAY for days in (1, 2, 3, 4, 5, 6, 7, 14, 21, 28))
MEMORY_MS = LAGS_MS[-1]

_WEEK = 7  # So many lags are daily. The last of them is the first weekly one.
_LATEST, _STEADY = 48, 12  # Periods: for a level without rhythm, and for the least rate that is normal.
_NORMAL_PER_MEDIAN_DEVIATION = 1.4826
_LONGEST_WEEKEND_MS = 3 * DAY
_SERIALS = count()
_EVERY = slice(0, None)

type Measure = tuple[Series, int]  # The name of some kin, and a column.
type Outage = tuple[Span, float]  # With the level before.
type Samples = list[list[_Period]]  # Each is pooled from its periods.
type _Found = tuple[Floats, Floats | float]  # A level, and its unsteadiness.
type _Middle = Callable[[Floats, Floats, int], _Found]  # Of one measure's values and sizes by sample, and its column.


class Level(NamedTuple):
    """By measure and series. The variances are on the steadied scale."""

    values: Floats
    variances: Floats  # Of the level itself, by chance.
    unsteadiness: Floats  # The variance between periods that chance does not explain.


class Outages:
    """The times at which a measure was at fault, which must not become usual."""

    def __init__(self) -> None:
        self.known: dict[Measure, Outage] = {}
        self.version = 0

    def begin(self, key: Measure, since_ms: int, level: float) -> None:
        if key not in self.known or self.known[key][0].end_ms != EVER.end_ms:
            self.known[key] = Span(since_ms, EVER.end_ms), level
            self.version += 1

    def end(self, key: Measure, until_ms: int) -> None:
        if key in self.known:
            span, level = self.known[key]
            self.known[key] = Span(span.start_ms, until_ms), level
            self.version += 1

    def forget(self, before_ms: int) -> None:
        """What has lasted as long as the whole past is the new level."""
        for key in [key for key, (span, _) in self.known.items() if span.start_ms < before_ms]:
            del self.known[key]
            self.version += 1

    def among(self, roster: Roster) -> Iterable[tuple[Ints, int, Span, float]]:
        """The rows, column, span and former level of each."""
        return ((roster.kin_of(kin), column, *outage) for (kin, column), outage in self.known.items())


class _Period:
    """Readings as sums that add, of the series that had events. The last row stands for all others."""

    def __init__(self, span: Span, roster: Roster, sums: Floats) -> None:
        self.span, self.serial = span, next(_SERIALS)
        events = sums[1, COVERAGE]
        own = (events > 0).nonzero()[0]
        own = own.take((-events.take(own)).argsort(kind="stable"))  # The first of its kin is then the busiest.
        self._keys, firsts = np.unique(np.append(roster.keys.take(own), roster.kin_keys.take(own)), return_index=True)
        self._rows = np.append(firsts % max(len(own), 1), -1).astype(np.int32)
        # By measure first, so that some measures can be read without copying them.
        self._sums = np.zeros((sums.shape[1], 2, len(own) + 1), np.float32)
        self._sums[..., :-1] = sums.take(own, axis=2).swapaxes(0, 1)
        self._sums[RATES, 1, -1] = (span.end_ms - span.start_ms) / 1000
        self._roster: weakref.ref[Roster] | None = None

    def sums(self, roster: Roster, rows: Ints, columns: slice = _EVERY) -> Floats:
        """Values times their sizes, and sizes; each by measure and row."""
        if not self._roster or self._roster() is not roster:
            own = self._find(roster.keys)
            self._roster, self._found = weakref.ref(roster), np.where(own < 0, self._find(roster.kin_keys), own)
        sums: Floats = self._sums[columns].take(self._found.take(rows), axis=2).swapaxes(0, 1)
        return sums

    def _find(self, keys: Ints) -> Ints:
        at = self._keys.searchsorted(keys)
        return np.where(np.append(self._keys, 0).take(at) == keys, self._rows.take(at), -1)


class Past:
    """Periods that do not overlap, in order. There may be gaps between them."""

    def __init__(self, columns: int, outages: Outages) -> None:
        self._columns, self._outages = columns, outages
        self._periods: list[_Period] = []
        self._known: dict[Hashable, tuple[Floats, Mask]] = {}
        self._used: dict[Hashable, tuple[Floats, Mask]] = {}
        self.presence: dict[Model, Span] = {}  # From each model's first event to its last.

    @property
    def spans(self) -> list[Span]:
        return [period.span for period in self._periods]

    @property
    def end_ms(self) -> int:
        return self._periods[-1].span.end_ms if self._periods else EVER.start_ms

    def learn(self, readings: Readings) -> None:
        """It takes the place of the periods that it overlaps."""
        sums = np.stack([np.where(readings.sizes > 0, readings.values * readings.sizes, 0).T, readings.sizes.T])
        self._periods[self._overlapping(readings.span)] = [_Period(readings.span, readings.roster, sums)]
        self.note_presence(readings, readings.span)

    def note_presence(self, readings: Readings, span: Span) -> None:
        roster = readings.roster
        for row in ((readings.events > 0) & ~roster.is_segment).nonzero()[0].tolist():
            first_ms, last_ms = self.presence.get(model := roster.series[row].model, span)
            first_ms = span.start_ms if span.end_ms <= first_ms else first_ms  # A wide period says less of it.
            self.presence[model] = Span(first_ms, max(last_ms, span.end_ms))

    def fold(self, before_ms: int, roster: Roster) -> None:
        """Pool the periods of each hour that has ended by then, so that short ones do not pile up."""
        old = self._periods[: bisect.bisect_right(self._periods, before_ms // HOUR * HOUR, key=_end_ms)]
        folded = []
        for hour, group in groupby(old, lambda period: period.span.start_ms // HOUR):
            periods = list(group)
            if len(periods) > 1 and (end_ms := periods[-1].span.end_ms) <= (hour + 1) * HOUR:
                sums = self._pooled(periods, roster, roster.rows, _EVERY)
                periods = [_Period(Span(periods[0].span.start_ms, end_ms), roster, sums)]
            folded += periods
        self._periods[: len(old)] = folded

    def keep(self, wanted: Callable[[Span], bool]) -> None:
        self._periods = [period for period in self._periods if wanted(period.span)]
        start_ms = self._periods[0].span.start_ms if self._periods else EVER.start_ms
        self.presence = {model: span for model, span in self.presence.items() if span.end_ms >= start_ms}

    def release(self) -> None:
        """Forget the levels that have not been asked for since the last call."""
        self._known, self._used = self._used, {}

    def usual(self, roster: Roster, span: Span, large: Mask) -> Level:
        """A series without a yesterday has only its rates, unless it is `large`: the rest take time to find."""
        level = Level(*self._level(roster, self._lagged(span), _by_rhythm).copy())
        # Traffic can step up or down within an hour, and the clocks can change by one.
        for shift_ms in (-HOUR, HOUR) if span.end_ms - span.start_ms <= HOUR else ():
            samples = self._lagged(Span(span.start_ms + shift_ms, span.end_ms + shift_ms))
            beside = self._level(roster, samples, _by_rhythm, RATES)[0]
            np.copyto(level.values[RATES], beside, where=beside < level.values[RATES])
        lacking = np.isnan(level.values)
        lacking[RATES] |= lacking[COVERAGE]  # It had no events, so its rates of 0 say nothing.
        if (young := lacking[AUC] & large).any() or lacking[VOLUME].any():
            for own, latest in zip(level, self.latest(roster, span.start_ms, young), strict=True):
                np.copyto(own, latest, where=lacking)
        return level

    def latest(self, roster: Roster, before_ms: int, wanted: Mask) -> Level:
        """The least rates of the latest periods; and for the `wanted` series, the median of their other measures."""
        end = bisect.bisect_right(self._periods, before_ms, key=_end_ms)
        samples = [[period] for period in self._periods[max(end - _LATEST, 0) : end]] or [[]]
        rates = self._level(roster, samples[-_STEADY:], _least, RATES)
        others = self._level(roster, samples, _by_size, slice(RATES.stop, None), wanted)
        return Level(*np.concatenate([rates, np.where(wanted, others, np.nan)], axis=1))

    def knows_week(self, span: Span) -> bool:
        """Whether it has seen this time of the week before."""
        return any(self._lagged(span)[_WEEK - 1 :])

    def _lagged(self, span: Span) -> Samples:
        (start_ms, end_ms), samples = span, []
        for number, lag_ms in enumerate(LAGS_MS):
            periods = self._periods[self._overlapping(Span(start_ms - lag_ms, end_ms - lag_ms))]
            # Where the past begins, a week may have only the Monday of a span that is mostly a Sunday.
            is_cut = number >= _WEEK - 1 and periods and periods[0].span.start_ms > start_ms - lag_ms + HOUR
            samples.append([] if is_cut or end_ms - lag_ms > start_ms else periods)
        return samples

    def _level(
        self, roster: Roster, samples: Samples, of: _Middle, columns: slice = _EVERY, wanted: Mask | bool = True
    ) -> Floats:
        """The parts of a `Level`. Each series' is computed when it is first wanted, and then kept."""
        serials = tuple(tuple(period.serial for period in sample) for sample in samples)
        key = (of, roster, columns.start, columns.stop, serials, self._outages.version)
        shape = 3, len(range(self._columns)[columns]), len(roster.rows)
        known = self._used.get(key) or self._known.get(key) or (np.full(shape, np.nan), np.ones(shape[-1], bool))
        level, missing = self._used[key] = known
        if len(rows := (wanted & missing).nonzero()[0]):
            level[..., rows], missing[rows] = self._computed(roster, rows, samples, of, columns), False
        return level

    @np.errstate(all="ignore")
    def _computed(self, roster: Roster, rows: Ints, samples: Samples, of: _Middle, columns: slice) -> Level:
        totals, sizes = np.stack([self._pooled(sample, roster, rows, columns) for sample in samples], axis=2)
        numbers = range(self._columns)[columns]
        former = self._leave_out_outages(sizes, roster, rows, samples, numbers, rhythmic=of is _by_rhythm)
        level = Level(*np.full((3, len(numbers), len(rows)), np.nan))
        for at in sizes.any(axis=(1, 2)).nonzero()[0].tolist():
            found = of(np.where(sizes[at] > 0, totals[at] / sizes[at], np.nan), sizes[at], numbers[at])
            level.values[at], level.unsteadiness[at] = found
            level.variances[at] = 3 / sizes[at].sum(axis=0)
        # An outage can outlast every period from before it.
        outlasted = np.isnan(level.values) & ~np.isnan(former)
        level.values[outlasted] = former[outlasted]
        level.variances[outlasted] = level.unsteadiness[outlasted] = 0
        return level

    def _leave_out_outages(
        self, sizes: Floats, roster: Roster, rows: Ints, samples: Samples, columns: range, *, rhythmic: bool
    ) -> Floats:
        """Their sizes become 0. Gives the level from before each one that has not ended."""
        former = np.full((len(columns), len(rows)), np.nan)
        places = np.full(len(roster.rows), -1)
        places[rows] = np.arange(len(rows))
        spans = {at: Span(own[0].span.start_ms, own[-1].span.end_ms) for at, own in enumerate(samples) if own}
        for kin, column, outage, level in self._outages.among(roster) if spans else ():
            if column in columns:
                own = places[kin][places[kin] >= 0]
                for at in (at for at, span in spans.items() if span.overlaps(outage)):
                    # The first weekend may be taken for an outage. The second must not be, for want of the first.
                    if not (rhythmic and at >= _WEEK - 1 and outage.end_ms - outage.start_ms <= _LONGEST_WEEKEND_MS):
                        sizes[column - columns.start, at, own] = 0
                if outage.end_ms == EVER.end_ms:
                    former[column - columns.start, own] = level
        return former

    def trail(self, roster: Roster, row: int, column: int) -> Iterable[tuple[Span, float, float]]:
        """One measure's value and size in each period, from the newest back to the first gap."""
        rows, start_ms = np.array([row]), self.end_ms
        for period in reversed(self._periods):
            if start_ms - period.span.end_ms > DAY:
                return
            start_ms, (total, size) = period.span.start_ms, period.sums(roster, rows)[:, column, 0].tolist()
            if size:
                yield period.span, total / size, size

    def _pooled(self, periods: Sequence[_Period], roster: Roster, rows: Ints, columns: slice) -> Floats:
        if not periods:
            return np.zeros((2, len(range(self._columns)[columns]), len(rows)), np.float32)
        return reduce(np.add, (period.sums(roster, rows, columns) for period in periods))

    def _overlapping(self, span: Span) -> slice:
        first = bisect.bisect_right(self._periods, span.start_ms, key=_end_ms)
        return slice(first, bisect.bisect_left(self._periods, span.end_ms, key=lambda period: period.span.start_ms))


def _end_ms(period: _Period) -> int:
    return period.span.end_ms


def _by_rhythm(values: Floats, sizes: Floats, column: int) -> _Found:
    """The last seven days have one vote together, and the same day of each earlier week has one."""
    week = values[:_WEEK]
    daily = _median(week)
    middle = _median(np.vstack([daily, values[_WEEK - 1 :]]))
    # A lasting improvement is usual after a week.
    return np.fmax(middle, week.min(axis=0)), np.fmax(_median(_excesses(week, sizes[:_WEEK], daily, column)), 0)


def _by_size(values: Floats, sizes: Floats, column: int) -> _Found:
    middle = np.where((sizes > 0).sum(axis=0) < 2, np.nan, _weighted_median(values, sizes))
    return middle, np.fmax(_weighted_median(_excesses(values, sizes, middle, column), sizes), 0)


def _least(values: Floats, sizes: Floats, _: int) -> _Found:
    return np.where((sizes > 0).sum(axis=0) < 2, np.nan, np.fmin.reduce(values)), 0


def _excesses(values: Floats, sizes: Floats, middle: Floats, column: int) -> Floats:
    """Their median is the unsteadiness, so a weekend or an outage among the samples does not widen it."""
    return (_NORMAL_PER_MEDIAN_DEVIATION * (steadied(values, column) - steadied(middle, column))) ** 2 - 2 / sizes


def _median(values: Floats) -> Floats:
    """Of the defined values along the first axis; the lower of two middle ones."""
    middle = (len(values) - 1 - np.isnan(values).sum(axis=0)) // 2
    return np.sort(values, axis=0)[middle, np.arange(len(middle))]


def _weighted_median(values: Floats, weights: Floats) -> Floats:
    """Undefined values must weigh nothing."""
    rows = np.arange(values.shape[1])
    order = np.where(np.isnan(values), np.inf, values).argsort(axis=0) * len(rows) + rows
    running = weights.take(order).cumsum(axis=0)
    return values.take(order[(running >= running[-1] / 2).argmax(axis=0), rows])
