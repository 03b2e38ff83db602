"""Arrow arrays to the raw columns that the rules take. Python touches only distinct or unusual values."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.core.arrays import Floats
from streameval.core.batch import Coded
from streameval.errors import UsageError
from streameval.events.columns import Column
from streameval.events.fields import Field
from streameval.events.files import dates, notation
from streameval.events.files.reading import TIME, Reading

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

        decimal = reading.config.decimal or notation.settle(
            partial(notation.decimal_of, point_is_usual=point_is_usual), samples(reading.amounts)
        )
        style = reading.time_style or notation.settle(
            partial(dates.style_of, decimal=decimal or "point"), samples([reading.mapping.time])
        )
        return cls(reading, decimal, style, point_is_usual)

    def columns(self, arrays: Arrays) -> dict[Field, Column]:
        columns: dict[Field, Column] = {}
        for field, array in arrays.items():
            if pa.types.is_nested(array.type):
                raise UsageError(f"{field.text} holds {array.type}; name a single value, such as scores[1] or a.b")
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
            return _floats(array.cast(pa.string()).cast(pa.float64()))
        if not _is_text(array.type):
            return _floats(array) if _is_number(array.type) else coded(array)
        import pyarrow.compute as pc

        texts = pc.utf8_trim_whitespace(array.cast(pa.string()))
        decimal = self.decimal or notation.decimal_of(texts.unique().to_pylist(), point_is_usual=self.point_is_usual)
        mark = "," if decimal == "comma" else "."
        usual = pc.match_substring_regex(texts, rf"^-?\d+([{mark}]\d+)?([eE][-+]?\d+)?$")
        rows = usual.to_numpy(zero_copy_only=False).astype(bool)
        values = np.empty(len(texts))
        values[rows] = _floats(pc.replace_substring(texts.filter(usual), mark, ".").cast(pa.float64()))
        codes, others = coded(texts.filter(pc.invert(usual), null_selection_behavior="emit_null"))
        values[~rows] = np.array([notation.number(cell, decimal or "point") for cell in others]).take(codes)
        return values

    def _times(self, array: Any) -> Column:
        if _is_text(array.type):
            texts = array.cast(pa.string())
            with suppress(pa.ArrowInvalid):
                array = texts.cast(self.time_type(texts[:_SAMPLE_ROWS]))
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            moments: Column = array.to_numpy(zero_copy_only=False)
            return moments
        column = _floats(array) if _is_number(array.type) else coded(array)
        return dates.read(column, self.time_style, self.decimal or "point")


def coded(array: Any) -> Coded:
    if (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)) and not array.null_count and len(array):
        values = array.to_numpy(zero_copy_only=False)
        if (values.min(), values.max()) == (0, 1):  # The usual labels are their own codes.
            return Coded(values.astype(np.uint8), [values.dtype.type(bit).item() for bit in (0, 1)])
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    found = array.dictionary.to_pylist()
    if found and isinstance(found[0], bytes):
        found = [value.decode(errors="replace") for value in found]
    codes = array.indices.to_numpy(zero_copy_only=False)
    if array.null_count:
        return Coded(np.nan_to_num(codes, nan=len(found)).astype(np.int32), [*found, None])
    return Coded(codes, found)


def _floats(array: Any) -> Floats:
    found = array.to_numpy(zero_copy_only=False)
    values: Floats = found.astype(np.float64, copy=False)
    if found.dtype != np.float32:
        return values
    # The float32 for 0.29 lies just under the threshold 0.29. In a CSV file it would be 0.29, and so it is here.
    short = values.round(6)
    return np.where(short.astype(np.float32) == found, short, values)


def _is_number(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def _is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))
