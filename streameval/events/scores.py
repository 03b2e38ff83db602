"""From the mapped fields to each event's scores: one, or one for each model and class."""

import struct
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import starmap
from operator import itemgetter
from typing import Any

import numpy as np
import orjson

from streameval.config.settings import FieldMapping
from streameval.core.arrays import Floats
from streameval.core.batch import NEGATIVE, POSITIVE, Coded
from streameval.events import text_values
from streameval.events.classes import LONGEST_CACHED, indexes_of
from streameval.events.columns import INVALID, MISSING, Column, constant, listed, number_of, numbers
from streameval.events.decoding import Columns
from streameval.events.fields import MappedFields
from streameval.events.labels import PredictedClasses, canonical
from streameval.events.reasons import Check


class Scores:
    def __init__(self, mapping: FieldMapping, fields: MappedFields) -> None:
        self._fields, self._width = fields, len(fields.targets)
        self._absent = [MISSING] * self._width  # The row of a model that has not scored an event.
        self._of_negative = mapping.score_of == "negative"
        self._predicted = PredictedClasses(mapping)
        indexes = indexes_of(fields.targets)
        self._index_of = lru_cache(1024)(lambda name: indexes.get(canonical(name)))

    def read(self, columns: Columns, checks: list[Check]) -> Floats:
        """As `Batch.scores` holds them, but with the invalid ones still there. `checks` gains the reasons for those."""
        fields = self._fields
        parts = [(self.of_classes if field in fields.whole else numbers)(columns[field]) for field in fields.scores]
        scores = np.column_stack(parts) if fields.models or len(parts) > 1 else parts[0]
        if not np.isfinite(scores).all():
            # A shadow may score only some of the events, but no model may score only some of the classes.
            table: Any = scores.reshape(len(scores), -1, self._width or 1)
            missing = np.isnan(table)
            checks += [
                ("missing_score", missing.all(axis=(1, 2))),
                ("bad_score", np.isinf(table).any(axis=(1, 2))),
                ("missing_class", (missing.any(axis=2) != missing.all(axis=2)).any(axis=1)),
            ]
        if fields.predicted:
            classes = self._predicted.classes(columns.get(fields.predicted, constant("", len(scores))))
            checks.append(("unknown_prediction", classes > POSITIVE))
            return np.where(classes == NEGATIVE, _complement(scores).T, scores.T).T
        return _complement(scores) if self._of_negative else scores

    def of_classes(self, column: Column) -> Floats:
        """A row for each value, which is an array, a map, a list of labels with their scores, or the text of one."""
        if isinstance(column, np.ndarray):
            return column if column.shape[1:] == (self._width,) else self.of_classes(listed(column))
        if isinstance(column, Coded):
            return self.of_classes(list(column.values)).take(column.codes, axis=0)
        if (kinds := set(map(type, column))) & {str, type(None)}:
            column = [self._absent if (value := _parsed(each)) is None else value for each in column]
            kinds = set(map(type, column))
        with suppress(struct.error, OverflowError, KeyError):
            if kinds == {dict}:
                return self._packed(map(itemgetter(*self._fields.targets), column))
            if kinds == {list}:
                return self._packed(column)
        return self._packed(map(self._row, column))

    def _packed(self, rows: Iterable[Iterable[Any]]) -> Floats:
        """It refuses a row of another length, or with anything but numbers."""
        pack = struct.Struct(f"{self._width}d").pack
        return np.frombuffer(b"".join(starmap(pack, rows))).reshape(-1, self._width)

    def _row(self, value: Any) -> list[float]:
        row = [MISSING] * self._width
        if value is self._absent:  # In any other row, NaN is an invalid score.
            return row
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            value = {str(item.get("label")): item.get("score") for item in value}
        if isinstance(value, list) and len(value) == self._width:
            return list(map(number_of, value))
        if isinstance(value, dict):
            for name, score in value.items():
                if len(name := str(name)) < LONGEST_CACHED and (index := self._index_of(name)) is not None:
                    row[index] = number_of(score)
        else:  # Text that holds no scores; or too few or too many scores, which reads as classes without one.
            row[0] = INVALID if isinstance(value, str) else 0.0
        return row


def _parsed(value: Any) -> Any:
    """JSON is the usual text, and orjson reads it far faster."""
    try:
        return orjson.loads(value or "null") if isinstance(value, str) else value
    except ValueError:
        return text_values.parsed(value)


def _complement(scores: Floats) -> Floats:
    """1 - 0.9 is just under 0.1 in floating point; rounding puts it back on the edge."""
    return np.where(np.abs(scores) <= 1, np.round(1 - scores.clip(-1, 1), 15), 1 - scores)
