"""A table's columns in the form that the rules take. Python touches only distinct or unusual values."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.events.columns import Column
from streameval.events.fields import Field
from streameval.events.files import dates, notation
from streameval.events.files.arrays import coded, floats, is_number, is_text, moments
from streameval.events.files.reading import TIME, Reading
from streameval.events.float32 import widened

Arrays = dict[Field, Any]

_SAMPLE_ROWS = 500
_TIME_TYPES = (pa.int64(), pa.float64(), pa.timestamp("ns", "UTC"), pa.timestamp("ns"))


@dataclass(frozen=True)
class Converter:
    reading: Reading
    decimal: str | None
    time_style: str | None
    point_is_usual: bool

    @classmethod
    def settled(cls, reading: Reading, ahead: Callable[[], Iterator[Arrays]], *, point_is_usual: bool) -> "Converter":
        """`ahead` starts at the top of the file each time."""

        def samples(fields: list[Field]) -> Iterator[list[Any]]:
            for arrays in ahead():
                chosen = [arrays[field] for field in fields if field in arrays]
                chosen = [array for array in chosen if not pa.types.is_temporal(array.type)]
                if len(arrays[reading.mapping.score]):
                    yield [cell for array in chosen for cell in array[:_SAMPLE_ROWS].to_pylist()]
                    yield [cell for array in chosen for cell in array.unique().to_pylist()]

        decimal = reading.settings.decimal or notation.settle(
            partial(notation.decimal_of, point_is_usual=point_is_usual), samples(reading.amounts)
        )
        style = reading.time_style or notation.settle(
            partial(dates.style_of, decimal=decimal or "point"), samples([reading.mapping.time])
        )
        return cls(reading, decimal, style, point_is_usual)

    def columns(self, arrays: Arrays) -> dict[Field, Column]:
        columns: dict[Field, Column] = {}
        for field, array in arrays.items():
            if field == self.reading.mapping.time:
                columns[TIME] = self._times(array)
            if field in self.reading.amounts:
                columns[field] = self._numbers(array)
            elif field != self.reading.mapping.time or field in self.reading.mapping.texts:
                columns[field] = coded(array)
        return columns

    def time_type(self, texts: Any) -> Any:
        """The type as which Arrow itself can read all these times, if there is one."""
        for kind in _TIME_TYPES if self.time_style in dates.NATIVE else ():
            with suppress(pa.ArrowInvalid):
                texts.cast(kind)
                return kind
        return texts.type

    def _numbers(self, array: Any) -> Column:
        if pa.types.is_decimal(array.type):  # By way of text, which gives the nearest double.
            return floats(array.cast(pa.string()).cast(pa.float64()))
        if pa.types.is_float32(array.type):
            return widened(floats(array), [each.value for each in self.reading.settings.threshold])
        if not is_text(array.type):
            return floats(array) if is_number(array.type) else coded(array)
        import pyarrow.compute as pc

        texts = pc.utf8_trim_whitespace(array.cast(pa.string()))
        decimal = self.decimal or notation.decimal_of(texts.unique().to_pylist(), point_is_usual=self.point_is_usual)
        mark = "," if decimal == "comma" else "."
        usual = pc.match_substring_regex(texts, rf"^-?\d+([{mark}]\d+)?([eE][-+]?\d+)?$")
        rows = floats(usual) == 1
        found = np.empty(len(texts))
        found[rows] = floats(pc.replace_substring(texts.filter(usual), mark, ".").cast(pa.float64()))
        codes, others = coded(texts.filter(pc.invert(usual), null_selection_behavior="emit_null"))
        found[~rows] = np.array([notation.number(cell, decimal or "point") for cell in others]).take(codes)
        return found

    def _times(self, array: Any) -> Column:
        if is_text(array.type):
            texts = array.cast(pa.string())
            with suppress(pa.ArrowInvalid):
                array = texts.cast(self.time_type(texts[:_SAMPLE_ROWS]))
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            found: Column = moments(array)
            return found
        column = floats(array) if is_number(array.type) else coded(array)
        return dates.read(column, self.time_style, self.decimal or "point")
