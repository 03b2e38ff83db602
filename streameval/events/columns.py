"""Raw columns, and their conversion to numbers and codes.

Each conversion first tries a way that runs no Python statement per value, and falls back only if that fails.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import count
from operator import itemgetter
from types import NoneType
from typing import Any

import numpy as np
import orjson

from streameval.core.arrays import Floats, Ints
from streameval.core.batch import Coded
from streameval.core.histogram import grid
from streameval.core.windows.series import all_spelt

# Decoded values; or, from a table or a scan, numbers with NaN for the missing, or a dictionary-encoded column.
Column = list[Any] | Floats | Coded

MISSING, INVALID = math.nan, math.inf  # What `numbers` gives where there is no number.
NO_VALUE = {"", "null", "nan", "na", "n/a", "#n/a", "\\n"}  # What tools write for a missing value, in lower case.
_FLOAT32_STEP = 2.0**-23


def numbers(column: Column, read: Callable[[Any], float] | None = None) -> Floats:
    """`read` converts a value that is not a number yet."""
    read = read or number_of
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column, Coded):
        return numbers(list(column.values), read).take(column.codes)
    try:
        return packed(column)
    except struct.error, OverflowError:
        if column[0] is None and column.count(None) == len(column):
            return np.full(len(column), MISSING)
    try:
        return packed([MISSING if value is None else value for value in column])
    except struct.error, OverflowError:
        return packed([value if type(value) is float else read(value) for value in column])


def packed(values: list[Any]) -> Floats:
    """Thrice as fast as `np.array`, and it refuses text and None."""
    if values and type(values[0]) is int:
        with suppress(struct.error):  # Whole numbers, such as times, convert twice as fast in bulk.
            return packed_ints(values).astype(np.float64)
    return np.frombuffer(struct.Struct(f"{len(values)}d").pack(*values))


def packed_ints(values: Sequence[int]) -> Ints:
    return np.frombuffer(struct.Struct(f"{len(values)}q").pack(*values), np.int64)


def number_of(value: Any) -> float:
    if value is None or value == "":
        return MISSING
    try:
        number = float(value)
    except ValueError, OverflowError, TypeError:
        return INVALID
    return INVALID if math.isnan(number) else number


def coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    if isinstance(column, np.ndarray):
        values, codes = np.unique(column, return_inverse=True)
        return Coded(codes, values.tolist())
    if _is_constant(column[:: 1 + len(column) // 64]) and _is_constant(column):  # Comparing is quicker than hashing.
        return Coded(np.zeros(len(column), np.uint8), column[:1])
    table: dict[Any, int] = defaultdict(count().__next__)
    found = itemgetter(*column)(table)
    if len(table) <= 256:
        return Coded(np.frombuffer(bytearray(found), np.uint8), list(table))
    return Coded(packed_ints(found), list(table))


def _is_constant(values: list[Any]) -> bool:
    try:
        return not values or values.count(values[0]) == len(values)
    except TypeError:  # pandas' NA refuses to be compared.
        return False


def texts(column: Column) -> Coded:
    """The column as text, where the missing is empty."""
    codes, values = coded(column)
    if set(map(type, values)) <= {str}:
        return Coded(codes, values)
    if isinstance(column, list) and {0, 1} & set(values):
        kinds = set(map(type, column))
        if bool in kinds and kinds & {int, float}:  # To a dict, true is 1.
            return coded(list(map(text_of, column)))
    return Coded(codes, list(map(text_of, values)))


def names(column: Column) -> Coded:
    """The column as values of a model or a segment."""
    codes, values = texts(column)
    return Coded(codes, all_spelt(values))


def text_of(value: Any) -> str:
    """As JSON would spell it, except that 2.0 is 2."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    return "" if value is None else str(value)


def take(values: Sequence[Any], positions: Ints) -> list[Any]:
    return [values[position] for position in positions.tolist()]


def rows_of(column: Column, positions: Ints) -> Column:
    if isinstance(column, Coded):
        return Coded(column.codes.take(positions), column.values)
    return take(column, positions) if isinstance(column, list) else column.take(positions, axis=0)


def pruned(column: Coded) -> Coded:
    """Without the values that no row has."""
    used = np.bincount(column.codes, minlength=len(column.values)) > 0
    return Coded((used.cumsum() - 1).take(column.codes), take(column.values, used.nonzero()[0]))


def rows_or_missing(column: Column, positions: Ints) -> Column:
    """The position -1 gives a missing value."""
    if isinstance(column, list):
        return take([*column, None], positions)
    rows = (positions >= 0).nonzero()[0]
    return interleaved(len(positions), [(rows, rows_of(column, positions.take(rows)))])


def interleaved(size: int, pieces: Sequence[tuple[Ints, Column]]) -> Column:
    """One column from pieces, each with the rows that it fills, in order. The other rows are missing."""
    if len(pieces[0][0]) == size:
        return pieces[0][1]
    # The largest piece decides the form, if the others can take it without any value reading differently.
    largest, columns = max(pieces, key=lambda piece: len(piece[0]))[1], [column for _, column in pieces]
    if isinstance(largest, np.ndarray) and all(_has_shape(column, largest.shape[1:]) for column in columns):
        floats = np.full((size, *largest.shape[1:]), MISSING)
        for rows, column in pieces:
            floats[rows] = numbers(column)
        return floats
    codes, values = np.full(size, -1), list[Any]()
    for rows, column in pieces:
        its_codes, its_values = column if isinstance(column, Coded) else (np.arange(len(rows)), listed(column))
        codes[rows] = its_codes.astype(np.int64) + len(values)
        values += its_values
    if codes.min() < 0:
        codes[codes < 0] = len(values)
        values.append(None)
    can_be_coded = isinstance(largest, Coded) and set(map(type, values)) <= {str, int, bool, NoneType}
    return Coded(codes, values) if can_be_coded else take(values, codes)


def _has_shape(column: Column, shape: tuple[int, ...]) -> bool:
    """Whether each row is just numbers, in this shape."""
    if isinstance(column, np.ndarray):
        return column.shape[1:] == shape
    return not shape and isinstance(column, list) and set(map(type, column)) <= {float, NoneType}


def listed(column: Column) -> list[Any]:
    """With None for the missing."""
    if isinstance(column, np.ndarray):
        values = column.tolist()
        for row in np.isnan(column).all(axis=tuple(range(1, column.ndim))).nonzero()[0].tolist():
            values[row] = None
        return list(values)
    return take(column.values, column.codes) if isinstance(column, Coded) else column


def ranges(starts: Ints, lengths: Ints, step: int = 1) -> Ints:
    """The numbers from each start on, one range after another."""
    before = lengths.cumsum() - lengths
    found: Ints = np.arange(0, step * lengths.sum(), step) + (starts - step * before).repeat(lengths)
    return found


def constant(value: Any, size: int) -> Coded:
    return Coded(np.zeros(size, np.uint8), [value])


def length(column: Column) -> int:
    return len(column.codes if isinstance(column, Coded) else column)


def has_values(column: Column | None) -> bool:
    if not isinstance(column, list):
        return column is not None
    return bool(column) and (column[0] is not None or column.count(None) < len(column))


# A 32-bit float means the shortest decimal that gives its bits. Merely widened, 0.29 would fall below 0.29.


def float32s_as_written(values: Any) -> list[float]:
    """From an array of float32, or from floats that were widened from such."""
    narrow = np.ascontiguousarray(values, np.float32)
    decimals: list[float] = orjson.loads(orjson.dumps(narrow, option=orjson.OPT_SERIALIZE_NUMPY))
    for position in (~np.isfinite(narrow)).nonzero()[0]:  # In JSON they became null.
        decimals[position] = float(narrow[position])
    return decimals


def widened(values: Any, thresholds: Sequence[float]) -> Floats:
    """For long columns. Finding the decimal is slow, and matters only next to an edge or a threshold."""
    found = np.array(values, np.float64)
    finite = np.where(np.isfinite(found), found, 0)
    near = grid.bins_of(finite * (1 - _FLOAT32_STEP)) != grid.bins_of(finite * (1 + _FLOAT32_STEP))
    with np.errstate(over="ignore"):
        near |= np.isin(found, np.array(thresholds, np.float32))
    found[near] = float32s_as_written(found[near])
    return found


def float32_as_written(value: float) -> float:
    return float(str(np.float32(value)))
