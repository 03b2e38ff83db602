"""The rules that make raw columns into a batch of valid events. Topics and files share them."""

import logging
from collections import abc
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from streameval.config.settings import FieldMapping
from streameval.core.arrays import Floats, Ints, Mask
from streameval.core.batch import MAX_WEIGHT, NEGATIVE, Batch, Coded
from streameval.core.windows import series
from streameval.events import marks, times
from streameval.events.columns import Column, numbers, texts
from streameval.events.fields import Field, MappedFields
from streameval.events.labels import UNKNOWN, Labels
from streameval.events.reasons import MAX_NAME_LENGTH, Rejects
from streameval.units import HOUR

log = logging.getLogger(__name__)

FUTURE_ALLOWANCE_MS = HOUR
# A Kafka timestamp outside 1973 to 2100 is in the wrong unit, or is no time at all.
EARLIEST_WRITTEN_MS, _LATEST_MS = 10**11, 4_102_444_800_000

Columns = abc.Mapping[Field, Column]  # Of equal length. The score is there; any other field may be left out.
Check = tuple[str, Mask]  # A reason, and the rows that it applies to.


class Rules:
    def __init__(self, settings: FieldMapping) -> None:
        self.mapping = MappedFields.of(settings)
        self.labels = Labels(settings)
        self._score_of_negative = settings.score_of == "negative"
        self._negative_weight = settings.negative_weight
        # The options replace the join's weights. If they multiplied, one --negative-weight for both would apply twice.
        has_options = bool(settings.weight) or settings.negative_weight != 1
        self._takes_joined_weights = not has_options or self.mapping.weight in (marks.PLAIN_WEIGHT, marks.WEIGHT)
        self._saw_joined_weights = False

    def apply(
        self, columns: Columns, written_ms: Floats, default_ms: Floats | None = None, locate: marks.Locate | None = None
    ) -> tuple[Batch, Rejects]:
        """Like `read`, with corrections and final weights."""
        batch, kept, rejects = self.read(columns, written_ms, default_ms)
        batch, changed = marks.corrected(batch, columns, kept, locate)
        weights = batch.weights
        if (joined := marks.joined_weights(columns, kept, changed)) is not None:
            self._mention_joined_weights()
            if self._takes_joined_weights:
                weights = np.where(np.isnan(joined), 1.0 if weights is None else weights, joined)
        if self._negative_weight != 1:
            factors = np.where(batch.classes == NEGATIVE, self._negative_weight, 1.0)
            weights = factors if weights is None else weights * factors
        return replace(batch, weights=weights), rejects

    def read(
        self, columns: Columns, written_ms: Floats, default_ms: Floats | None = None
    ) -> tuple[Batch, Ints | slice, Rejects]:
        """One event, with only its own weight, for each wanted and valid row; which rows those are; and the rejects.

        A time is judged against `written_ms`, and `default_ms` stands in for a missing one. Each has a value for
        every row, or one for all. Without a time column or `default_ms`, the batch has no times.
        """
        mapping = self.mapping
        checks: list[Check] = []
        scores = _checked(numbers(columns[mapping.score]), "score", checks)
        size = len(scores)
        absent = Coded(np.zeros(size, np.uint8), [None])

        classes = self.labels.classes(columns.get(mapping.label, absent))
        if size and classes.max() == UNKNOWN:
            checks.append(("unknown_label", classes == UNKNOWN))
        times_ms = self._times(columns.get(mapping.time), written_ms, default_ms, checks)
        weights = None
        if mapping.weight:
            weights = _checked(numbers(columns.get(mapping.weight, absent)), "weight", checks)
            checks.append(("bad_weight", (weights < 0) | (weights > MAX_WEIGHT)))
        by = {name: texts(columns.get(field, absent)) for name, field in mapping.by.items()}
        for column in by.values():
            if not _are_names(column.values):
                bad = np.array([not _are_names([value]) for value in column.values])
                checks.append(("bad_group", bad.take(column.codes)))
        segments = {name: _segment(columns.get(field, absent)) for name, field in mapping.segments.items()}

        wanted = self.wanted({f: columns.get(f, absent) for f in mapping.where}) if mapping.where else None
        kept, rejects = _sift(wanted, checks, size)
        batch = Batch(
            scores=_complement(scores[kept]) if self._score_of_negative else scores[kept],
            classes=classes[kept],
            times_ms=None if times_ms is None else times_ms[kept].astype(np.int64),
            weights=None if weights is None else weights[kept],
            by={name: column.take(kept) for name, column in by.items()},
            segments={name: column.take(kept) for name, column in segments.items()},
        )
        return batch, kept, rejects

    def wanted(self, columns: Columns) -> Mask:
        """The rows that pass --where, judged on the columns given; at least one must be of its fields."""
        passes = []
        for field in self.mapping.where.keys() & columns.keys():
            codes, values = texts(columns[field])
            passes.append(np.array([value in self.mapping.where[field] for value in values], bool).take(codes))
        wanted: Mask = np.logical_and.reduce(passes)
        return wanted

    def _times(
        self, column: Column | None, written_ms: Floats, default_ms: Floats | None, checks: list[Check]
    ) -> Floats | None:
        default_ms = None if self.mapping.time_required else default_ms
        if column is None:
            times_ms = default_ms
        else:
            times_ms = times.milliseconds(column)
            if default_ms is not None and (missing := np.isnan(times_ms)).any():
                times_ms = np.where(missing, default_ms, times_ms)
        if times_ms is None or not len(times_ms):
            return times_ms
        if not times_ms.max() <= np.minimum(written_ms.min() + FUTURE_ALLOWANCE_MS, _LATEST_MS):
            _checked(times_ms, "time", checks)
            ahead = (written_ms >= EARLIEST_WRITTEN_MS) & (times_ms > written_ms + FUTURE_ALLOWANCE_MS)
            checks.append(("future_time", ahead | (times_ms > _LATEST_MS)))
        return times_ms

    def _mention_joined_weights(self) -> None:
        if self._negative_weight != 1 and not self._saw_joined_weights:
            log.warning(
                "the join has weighted these events already, and --negative-weight %s; leave it out to use them as is",
                "multiplies those weights" if self._takes_joined_weights else "replaces those weights",
            )
        self._saw_joined_weights = True


def _checked(values: Floats, what: str, checks: list[Check]) -> Floats:
    if not np.isfinite(values).all():
        checks += [(f"missing_{what}", np.isnan(values)), (f"bad_{what}", np.isinf(values))]
    return values


def _sift(wanted: Mask | None, checks: list[Check], size: int) -> tuple[Ints | slice, Rejects]:
    """A row that fails several checks is rejected once, for the first."""
    rejects: Rejects = {}
    for reason, failed in checks:
        wanted = np.ones(size, bool) if wanted is None else wanted
        if len(rows := (failed & wanted).nonzero()[0]):
            rejects[reason] = np.union1d(rejects[reason], rows) if reason in rejects else rows
            wanted[rows] = False
    return slice(None) if wanted is None or wanted.all() else wanted.nonzero()[0], rejects


def _complement(scores: Floats) -> Floats:
    """1 - 0.9 is just under 0.1 in floating point; rounding puts it back on the edge."""
    return np.where(np.abs(scores) <= 1, np.round(1 - scores.clip(-1, 1), 15), 1 - scores)


def _segment(column: Column) -> Coded:
    """An unusable segment value costs the event nothing: it counts under the overflow value."""
    codes, values = texts(column)
    if all(values) and _are_names(values):
        return Coded(codes, values)
    return Coded(codes, [(v or series.MISSING) if _are_names([v]) else series.OVERFLOW for v in values])


def _are_names(values: Sequence[str]) -> bool:
    if max(map(len, values), default=0) > MAX_NAME_LENGTH:
        return False
    joined = "".join(values)
    # Half a surrogate pair can be written in JSON, but not in UTF-8.
    return joined.isascii() or joined.encode(errors="ignore").decode() == joined
