"""The rules that make raw columns into a batch of valid events. Topics and files share them."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from streameval.config.settings import FieldMapping
from streameval.core.arrays import Floats, Ints, Mask
from streameval.core.batch import MAX_WEIGHT, NEGATIVE, NO_LABEL, Batch, Coded, Locator
from streameval.core.windows import series
from streameval.events import join_fields, notation, times
from streameval.events.classes import ClassLabels
from streameval.events.columns import Column, length, names, numbers
from streameval.events.decoding import Columns, Rows
from streameval.events.fields import PARSED_TIME, Field, MappedFields, RecordKind
from streameval.events.labels import UNKNOWN, LabelClasses
from streameval.events.reasons import MAX_NAME_LENGTH, Check, Rejects, added
from streameval.events.scores import Scores
from streameval.events.times import RecordTimes
from streameval.units import HOUR

log = logging.getLogger(__name__)

FUTURE_ALLOWANCE_MS = HOUR
# A Kafka timestamp outside 1973 to 2100 is in the wrong unit, or is no time at all.
EARLIEST_WRITTEN_MS, _LATEST_MS = 10**11, 4_102_444_800_000


class Events(NamedTuple):
    """The rows that are wanted and valid, each as one event with only its own weight."""

    batch: Batch
    rows: Rows
    kept: Ints | slice  # Which of the rows they are.
    rejects: Rejects  # The position of a record, once for each of its events that is rejected.

    def records(self) -> Ints:
        """The position of each event's record."""
        return self.rows.records_of(self.row_numbers())

    def numbered(self, origins: Ints, locate: Locator | None = None) -> Events:
        return self._replace(batch=replace(self.batch, origins=origins, locate=locate))

    def without(self, checks: list[Check], wanted: Mask | None = None) -> Events:
        """Events that are not `wanted` are no fault. One that fails several checks is rejected for the first."""
        if wanted is None and not checks:
            return self
        good = np.ones(len(self.batch), bool) if wanted is None else wanted.copy()
        rejects = self.rejects
        for reason, failed in checks:
            if (failed := failed & good).any():
                rejects = added(rejects, reason, self.records()[failed])
                good[failed] = False
        if len(left := good.nonzero()[0]) == len(good):
            return self
        return Events(self.batch.take(left), self.rows, self.row_numbers()[left], rejects)

    def row_numbers(self) -> Ints:
        return np.arange(len(self.batch)) if isinstance(self.kept, slice) else self.kept


class Rules:
    def __init__(self, settings: FieldMapping, kind: RecordKind = "event") -> None:
        self.fields = MappedFields.of(settings, kind)
        self.labels = ClassLabels(settings) if settings.classes else LabelClasses(settings)
        self.scores = Scores(settings, self.fields)
        self.time_style = notation.checked_time_style(settings.time_format)
        self._positive_when_low = settings.positive_when == "low"
        self._negative_weight = settings.negative_weight
        # The options replace the join's weights. If they multiplied, one --negative-weight for both would apply twice.
        has_options = bool(settings.weight) or settings.negative_weight != 1
        self._takes_joined_weights = not has_options or self.fields.weight in (
            join_fields.PLAIN_WEIGHT,
            join_fields.WEIGHT,
        )
        self._saw_joined_weights = False

    def apply(self, rows: Rows, record_times: RecordTimes) -> tuple[Batch, Rejects]:
        events = self.events(rows, record_times)
        return self.to_count(events.numbered(events.records())), events.rejects

    def events(self, rows: Rows, record_times: RecordTimes) -> Events:
        """Without a time column or a default time, the batch has no times."""
        fields, columns = self.fields, rows.columns
        checks: list[Check] = []
        if fields.kind == "label":
            scores = np.zeros(length(columns[fields.label]))
        else:
            scores = self.scores.read(columns, checks)
        absent = Coded(np.zeros(len(scores), np.uint8), [None])

        classes, labels = self.labels.read(absent if fields.kind == "prediction" else columns.get(fields.label, absent))
        if len(classes) and classes.max() == UNKNOWN:
            checks.append(("unknown_label", classes == UNKNOWN))
        times_ms = self._times(columns, record_times, checks)
        weights = None
        if fields.weight:
            weights = numbers(columns.get(fields.weight, absent))
            if fields.kind == "event":  # A weight such as a refund may be known only with the label.
                weights = np.where((classes == NO_LABEL) & np.isnan(weights), 1, weights)
            _checked(weights, "weight", checks)
            checks.append(("bad_weight", (weights < 0) | (weights > MAX_WEIGHT)))
        by = {name: names(columns.get(field, absent)) for name, field in fields.by.items()}
        for column in by.values():
            if not _are_names(column.values):
                bad = np.array([not _are_names([value]) for value in column.values])
                checks.append(("bad_group", bad.take(column.codes)))
        segments = {name: _segment(columns.get(field, absent)) for name, field in fields.segments.items()}

        wanted = self.wanted({f: columns.get(f, absent) for f in fields.where}) if fields.where else None
        with np.errstate(invalid="ignore"):  # The rows with invalid values are about to be left out.
            unchecked = Batch(
                scores=scores,
                classes=classes,
                times_ms=None if times_ms is None else times_ms.astype(np.int64),
                weights=weights,
                by=by,
                segments=segments,
                models=() if fields.kind == "label" else fields.models,
                targets=fields.targets,
                labels=labels,
            )
        return Events(unchecked, rows, slice(None), rows.rejects).without(checks, wanted)

    def to_count(self, events: Events, locate: join_fields.Locate | None = None) -> Batch:
        """The events with their final weights, and with the corrections that a join wrote."""
        columns, kept = events.rows.columns, events.kept
        batch, changed = join_fields.corrected(events.batch, columns, kept, locate, self.labels)
        if self._positive_when_low:  # Only now, so that a join passes on the user's own scores.
            batch = replace(batch, scores=0.0 - batch.scores)
        weights = batch.weights
        if (joined := join_fields.joined_weights(columns, kept, changed)) is not None:
            self._mention_joined_weights()
            if self._takes_joined_weights:
                weights = np.where(np.isnan(joined), 1.0 if weights is None else weights, joined)
        if self._negative_weight != 1:
            factors = np.where(batch.classes == NEGATIVE, self._negative_weight, 1.0)
            weights = factors if weights is None else weights * factors
        return batch if weights is batch.weights else replace(batch, weights=weights)

    def unjoined_segments(self, events: Events) -> set[str]:
        """Of a join's output: the segments that it was not given when it read some of these predictions.

        A join spells out a value that is missing, so the field is absent for no other reason.
        """

        def absent(field: Field) -> Mask:
            if field not in events.rows.columns:
                return np.ones(len(events.batch), bool)
            codes, values = names(events.rows.columns[field])
            empty: Mask = np.array([not value for value in values], bool).take(codes[events.kept])
            return empty

        is_new = absent(join_fields.REPLACES)
        return {name for name, field in self.fields.segments.items() if (absent(field) & is_new).any()}

    def wanted(self, columns: Columns) -> Mask:
        """The rows that pass --where, judged on the columns given; at least one must be of its fields."""
        passes = []
        for field in self.fields.where.keys() & columns.keys():
            codes, values = names(columns[field])
            passes.append(np.array([value in self.fields.where[field] for value in values], bool).take(codes))
        wanted: Mask = np.logical_and.reduce(passes)
        return wanted

    def _times(self, columns: Columns, record_times: RecordTimes, checks: list[Check]) -> Floats | None:
        optional = not self.fields.time_required
        if PARSED_TIME in columns:
            times_ms = times.milliseconds(columns[PARSED_TIME])
        elif self.fields.time in columns and self.fields.time in self.fields.numbers:
            times_ms = notation.stream_times(columns[self.fields.time], self.time_style)
        else:
            times_ms = None
        if times_ms is None:
            times_ms = record_times.default() if optional else None
        else:
            if optional and (missing := np.isnan(times_ms)).any() and (default := record_times.default()) is not None:
                times_ms = np.where(missing, default, times_ms)
        if times_ms is None or not len(times_ms):
            return times_ms
        latest_ms = times_ms.max()  # NaN if any is.
        if not (latest_ms <= _LATEST_MS and record_times.none_before(int(latest_ms) - FUTURE_ALLOWANCE_MS)):
            written_ms = record_times.written()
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


def _segment(column: Column) -> Coded:
    """An unusable segment value costs the event nothing: it counts under the overflow value."""
    codes, values = names(column)
    if all(values) and _are_names(values):
        return Coded(codes, values)
    return Coded(codes, [(v or series.MISSING) if _are_names([v]) else series.OVERFLOW for v in values])


def _are_names(values: Sequence[str]) -> bool:
    if max(map(len, values), default=0) > MAX_NAME_LENGTH:
        return False
    joined = "".join(values)
    # Half a surrogate pair can be written in JSON, but not in UTF-8.
    return joined.isascii() or joined.encode(errors="ignore").decode() == joined
