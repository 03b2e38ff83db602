"""Lists, and NumPy, pandas, polars and Arrow columns, as the raw columns that the shared rules read."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streameval.core.batch import Coded
from streameval.events.columns import Column
from streameval.events.float32 import widened


def as_array(values: Any, name: str) -> NDArray[Any]:
    """Without a copy where the library allows. Each of them turns a null into NaN or None."""
    if hasattr(getattr(values, "type", None), "index_type"):  # In chunks, Arrow's dictionaries would lose their nulls.
        values = values.cast(values.type.value_type)
    array = np.asarray(values.tolist() if isinstance(values, np.ma.MaskedArray) else values)
    if isinstance(values, list | tuple) and array.dtype.kind == "U":
        array = np.asarray(values, object)  # Or NumPy would turn a mixed list's numbers into text.
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim > 1:
        raise ValueError(f"{name} has shape {array.shape}; pass one column, such as predict_proba(X)[:, 1]")
    return np.atleast_1d(array)


def number_column(array: NDArray[Any], thresholds: Sequence[float] = ()) -> Column:
    if array.dtype == np.float32:
        return widened(array, thresholds)
    return array.astype(np.float64, copy=False) if array.dtype.kind in "fiub" else list(array.tolist())


def label_column(array: NDArray[Any]) -> Column:
    if array.dtype.kind in "fiub" and (codes := _as_bits(array)) is not None:
        return Coded(codes, [0, 1]) if codes.min() < codes.max() else Coded(codes * 0, [int(codes[0])])
    return array if array.dtype.kind in "fiu" else list(array.tolist())


def _as_bits(array: NDArray[Any]) -> NDArray[np.uint8] | None:
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind != "f":
        return array.astype(np.uint8) if np.bitwise_or.reduce(array) in (0, 1) else None
    ones = array == 1
    return ones.view(np.uint8) if np.count_nonzero(ones) == np.count_nonzero(array) else None
