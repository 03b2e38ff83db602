"""Arrow's columns in the form that the rules take. Python touches only distinct or unusual values.

Arrays are read from their buffers, since `to_numpy` imports pandas, which takes longer than most files.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from streameval.core.arrays import Floats, Mask
from streameval.core.batch import Coded
from streameval.events import notation
from streameval.events.columns import Column, numbers, widened
from streameval.events.decoding import Rows
from streameval.events.fields import PARSED_TIME, Field
from streameval.events.files.cells import CellFields
from streameval.events.files.reader import FileReader

Arrays = dict[Field, Any]

_SAMPLE_ROWS = 500
_TIME_TYPES = (pa.int64(), pa.float64(), pa.timestamp("ns", "UTC"), pa.timestamp("ns"))


@dataclass(frozen=True)
class ArrowConverter:
    reader: FileReader
    cells: CellFields
    decimal: str | None
    time_style: str | None
    point_is_usual: bool

    @classmethod
    def settled(
        cls, reader: FileReader, cells: CellFields, ahead: Callable[[], Iterator[Arrays]], *, point_is_usual: bool
    ) -> ArrowConverter:
        """`ahead` starts at the top of the file each time."""

        def samples(fields: list[Field]) -> Iterator[list[Any]]:
            for arrays in ahead():
                chosen = [arrays[field] for field in fields if field in arrays.keys() - cells.fields.keys()]
                chosen = [array for array in chosen if not pa.types.is_temporal(array.type)]
                if len(arrays[reader.mapped.score]):
                    yield [cell for array in chosen for cell in array[:_SAMPLE_ROWS].to_pylist()]
                    yield [cell for array in chosen for cell in array.unique().to_pylist()]

        decimal = reader.settings.decimal or notation.settle(
            partial(notation.decimal_of, point_is_usual=point_is_usual),
            samples(reader.numeric),
            is_in_doubt=not point_is_usual,
        )
        style = reader.time_style or notation.settle(
            partial(notation.time_style_of, decimal=decimal or "point"), samples([reader.mapped.time])
        )
        return cls(reader, cells, decimal, style, point_is_usual)

    def rows(self, arrays: Arrays) -> Rows:
        columns: dict[Field, Column] = {}
        for field, array in arrays.items():
            if field in self.cells.fields:
                continue
            if field == self.reader.mapped.time:
                columns[PARSED_TIME] = self._times(array)
            if field in self.reader.numeric:
                columns[field] = self._numbers(array)
            elif field in self.reader.mapped.whole:
                columns[field] = self._class_scores(array) if field in self.reader.mapped.scores else _labels(array)
            elif field != self.reader.mapped.time or field in self.reader.mapped.texts:
                columns[field] = coded(array)
        return self.cells.rows(arrays, columns)

    def time_type(self, texts: Any) -> Any:
        """The type as which Arrow itself can read all these times, if there is one."""
        for kind in _TIME_TYPES if self.time_style in notation.NATIVE_STYLES else ():
            with suppress(pa.ArrowInvalid):
                texts.cast(kind)
                return kind
        return texts.type

    def _numbers(self, array: Any) -> Column:
        if pa.types.is_decimal(array.type):  # By way of text, which gives the nearest double.
            return floats(array.cast(pa.string()).cast(pa.float64()))
        if pa.types.is_float32(array.type):
            return widened(floats(array), [each.value for each in self.reader.settings.threshold])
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

    def _class_scores(self, array: Any) -> Floats:
        import pyarrow.compute as pc

        width = len(self.reader.mapped.targets)
        of_numbers = is_list(array.type) and is_number(array.type.value_type)
        if of_numbers and (floats(pc.list_value_length(array)) == width).all():
            return numbers(self._numbers(array.flatten())).reshape(-1, width)
        values = array.to_pylist(maps_as_pydicts="lossy") if pa.types.is_nested(array.type) else coded(array)
        return self.reader.rules.scores.of_classes(values)

    def _times(self, array: Any) -> Column:
        if is_text(array.type):
            texts = array.cast(pa.string())
            with suppress(pa.ArrowInvalid):
                array = texts.cast(self.time_type(texts[:_SAMPLE_ROWS]))
        if pa.types.is_timestamp(array.type) or pa.types.is_date(array.type):
            found: Column = moments(array)
            return found
        column = floats(array) if is_number(array.type) else coded(array)
        return notation.read_times(column, self.time_style, self.decimal or "point")


def _labels(array: Any) -> Column:
    """A list as its JSON, which is how the decoder gives one."""
    if not pa.types.is_nested(array.type):
        return coded(array)
    return [None if value is None else json.dumps(value, default=str) for value in array.to_pylist()]


def is_list(kind: Any) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def is_number(kind: Any) -> bool:
    return bool(pa.types.is_floating(kind) or pa.types.is_integer(kind))


def is_text(kind: Any) -> bool:
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return bool(pa.types.is_string(kind) or pa.types.is_large_string(kind) or pa.types.is_string_view(kind))


def floats(array: Any) -> Floats:
    found: Floats = _filled(array, values(array).astype(np.float64, copy=False), np.nan)
    return found


def moments(array: Any) -> Any:
    """Of timestamps or dates, as datetime64."""
    unit = getattr(array.type, "unit", "D" if pa.types.is_date32(array.type) else "ms")
    counts = _filled(array, values(array).astype(np.int64, copy=False), np.iinfo(np.int64).min)  # That is NaT.
    return counts.view(f"M8[{unit}]")


def coded(array: Any) -> Coded:
    if (pa.types.is_integer(array.type) or pa.types.is_boolean(array.type)) and len(array) and not array.null_count:
        bits = values(array)
        if (bits.min(), bits.max()) == (0, 1):  # The usual labels are their own codes.
            return Coded(bits.astype(np.uint8), [bits.dtype.type(bit).item() for bit in (0, 1)])
    if pa.types.is_string(array.type) and len(array) and not array.null_count and (found := _alike(array)):
        return found
    if not pa.types.is_dictionary(array.type):
        array = array.dictionary_encode()
    distinct = array.dictionary.to_pylist()
    if distinct and isinstance(distinct[0], bytes):  # Binary values, such as ids, stay distinct.
        distinct = [value.decode(errors="backslashreplace") for value in distinct]
    codes = _filled(array, values(array.indices).astype(np.int32, copy=False), len(distinct))
    return Coded(codes, [*distinct, None] if array.null_count else distinct)


def values(array: Any) -> Any:
    """Of an array of fixed width. Where it is null they mean nothing."""
    kind = array.type
    if pa.types.is_boolean(kind):
        return _bits(array, 1)
    letter = "f" if pa.types.is_floating(kind) else "u" if pa.types.is_unsigned_integer(kind) else "i"
    width = kind.bit_width // 8
    return np.frombuffer(array.buffers()[1] or b"", f"{letter}{width}", len(array), array.offset * width)


def _alike(texts: Any) -> Coded | None:
    """The two usual columns of text need no hashing: one value throughout, and labels that are all 0 or 1."""
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int32, len(texts) + 1, 4 * texts.offset)
    width = int(starts[1] - starts[0])
    if not width or (starts[1:] - starts[:-1] != width).any():
        return None
    letters = np.frombuffer(data, np.uint8)[starts[0] : starts[-1]]
    if (letters[width:] == letters[:-width]).all():
        return Coded(np.zeros(len(texts), np.uint8), [texts[0].as_py()])
    if width == 1 and (bits := letters - np.uint8(ord("0"))).max() == 1:
        return Coded(bits, ["0", "1"])
    return None


def _filled(array: Any, found: Any, filler: Any) -> Any:
    return np.where(_bits(array, 0), found, filler) if array.null_count else found


def _bits(array: Any, buffer: int) -> Mask:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer] or b"", np.uint8), bitorder="little")
    return bits[array.offset :][: len(array)].view(bool)
