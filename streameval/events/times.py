"""The times of events, and of the records that hold them.

An event's time is an epoch number in any usual unit, or ISO 8601, which is UTC if it names no zone.
"""

import struct
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import repeat
from operator import itemgetter, sub
from typing import Any

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.batch import Coded
from streameval.events.columns import INVALID, Column, number_of, numbers, packed, packed_ints
from streameval.events.decoding import Record
from streameval.units import EPOCH, epoch_ms

# A number's size tells its unit: seconds reach 1e11 in the year 5138, which milliseconds passed in 1973.
_UNIT_LIMITS = np.array([1e11, 1e14, 1e17])
_PER_MS = np.array([1e-3, 1, 1e3, 1e6])
_EARLIEST_MS = epoch_ms(datetime.min)


class RecordTimes:
    """When the rows' records were written, where one time goes for all: a file's is now."""

    def __init__(self, written_ms: float) -> None:
        self._written_ms = written_ms

    def written(self) -> Floats:
        """For each row, or one value for all. NaN where it is unknown."""
        return np.array([self._written_ms], float)

    def default(self) -> Floats | None:
        """What stands in for an event's missing time."""
        return None

    def none_before(self, ms: int) -> bool:
        return bool(self.written().min() >= ms)


class KafkaTimes(RecordTimes):
    """Kafka's timestamps. The client is slow to give them, so they become a column only if one is needed."""

    def __init__(self, records: Sequence[Record], record_of_row: Ints | None = None) -> None:
        self._records, self._record_of_row = records, record_of_row
        self._column: Floats | None = None

    def written(self) -> Floats:
        if self._column is None:
            whole = packed_ints([record.timestamp()[1] for record in self._records])
            found = np.where(whole < 0, np.nan, whole)
            self._column = found if self._record_of_row is None else found[self._record_of_row]
        return self._column

    def default(self) -> Floats:
        return self.written()

    def none_before(self, ms: int) -> bool:
        if self._column is not None:
            return super().none_before(ms)
        return not any(True for record in self._records if record.timestamp()[1] < ms)


def milliseconds(column: Column) -> Floats:
    """Whole epoch milliseconds; NaN where missing and infinite where invalid. Accepts datetime64 too."""
    if isinstance(column, Coded):
        return milliseconds(list(column.values)).take(column.codes)
    if isinstance(column, np.ndarray) and column.dtype.kind == "M":
        moments = column.astype("datetime64[ms]")
        return np.where(np.isnat(moments), np.nan, moments.astype(np.int64))
    if isinstance(column, list) and column and isinstance(column[0], str | datetime):
        try:
            return _uniform_moments(column)
        except ValueError, TypeError, IndexError:
            pass
    try:
        return _from_epoch(column if isinstance(column, np.ndarray) else packed(column))
    except struct.error, OverflowError:
        epochs = numbers(column, _epoch_of)
        result = _from_epoch(epochs).copy()
        rows = np.isinf(epochs).nonzero()[0]
        result[rows] = [_moment_ms(column[row]) for row in rows.tolist()]
        return result


def _from_epoch(epochs: Floats) -> Floats:
    if len(epochs) and epochs.min() >= _UNIT_LIMITS[0] and epochs.max() < _UNIT_LIMITS[1]:
        return np.floor(epochs)
    units = _UNIT_LIMITS.searchsorted(np.abs(epochs), "right")
    with np.errstate(over="ignore"):
        ms = np.floor(np.where(units == 0, epochs * 1000, epochs / _PER_MS.take(units)))
    ms[ms < _EARLIEST_MS] = INVALID
    return ms


def _uniform_moments(column: list[Any]) -> Floats:
    """The quick way, for when all values are ISO 8601 (or datetimes), all with a zone or all without."""
    moments = column
    if isinstance(column[0], str):
        if set(map(itemgetter(4), column)) != {"-"}:  # fromisoformat would take some epoch numbers for dates.
            raise ValueError
        # BigQuery writes the zone as a word.
        texts = map(str.replace, column, repeat(" UTC"), repeat("Z")) if column[0].endswith(" UTC") else column
        moments = list(map(datetime.fromisoformat, texts))
    epoch = EPOCH if moments[0].tzinfo else EPOCH.replace(tzinfo=None)
    seconds = packed(list(map(timedelta.total_seconds, map(sub, moments, repeat(epoch)))))
    ms: Floats = np.rint(seconds * 1e6) // 1000
    return ms


def _epoch_of(value: Any) -> float:
    return INVALID if isinstance(value, str) and value[4:5] == "-" else number_of(value)


def _moment_ms(value: Any) -> float:
    try:
        return epoch_ms(value if isinstance(value, datetime) else datetime.fromisoformat(value.strip().upper()))
    except ValueError, AttributeError:
        return INVALID
