"""Raw columns, and their conversion to numbers and codes.

Each conversion first tries a way that runs no Python statement per value, and falls back only if that fails.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Callable
from itertools import count
from operator import itemgetter
from typing import Any

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.batch import Coded

# Decoded values; or, from a table, numbers with NaN for the missing, or a dictionary-encoded column.
Column = list[Any] | Floats | Coded

MISSING, INVALID = math.nan, math.inf  # What `numbers` gives where there is no number.
NO_VALUE = {"", "null", "nan", "na", "n/a", "#n/a", "\\n"}  # What tools write for a missing value, in lower case.


def numbers(column: Column, read: Callable[[Any], float] | None = None) -> Floats:
    """`read` converts a value that is not a number yet."""
    read = read or number_of
    if isinstance(column, np.ndarray):
        return column
    if isinstance(column, Coded):
        return numbers(list(column.values), read).take(column.codes)
    try:
        return packed(column)
    except (struct.error, OverflowError):
        if column[0] is None and column.count(None) == len(column):
            return np.full(len(column), MISSING)
    try:
        return packed([MISSING if value is None else value for value in column])
    except (struct.error, OverflowError):
        return packed([value if type(value) is float else read(value) for value in column])


def packed(values: list[Any]) -> Floats:
    """Thrice as fast as `np.array`, and it refuses text and None."""
    return np.frombuffer(struct.pack(f"{len(values)}d", *values))


def number_of(value: Any) -> float:
    if value is None or value == "":
        return MISSING
    try:
        number = float(value)
    except (ValueError, OverflowError, TypeError):
        return INVALID
    return INVALID if math.isnan(number) else number


def coded(column: Column) -> Coded:
    if isinstance(column, Coded):
        return column
    if isinstance(column, np.ndarray):
        values, codes = np.unique(column, return_inverse=True)
        return Coded(codes, values.tolist())
    if len(column) < 2:
        return Coded(np.zeros(len(column), np.uint8), column)
    table: dict[Any, int] = defaultdict(count().__next__)
    found = itemgetter(*column)(table)
    if len(table) <= 256:
        return Coded(np.frombuffer(bytes(found), np.uint8), list(table))
    return Coded(np.frombuffer(struct.pack(f"{len(found)}q", *found), np.int64), list(table))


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


def text_of(value: Any) -> str:
    """As JSON would spell it, except that 2.0 is 2."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        return "" if math.isnan(value) else repr(value).removesuffix(".0")
    return "" if value is None else str(value)
