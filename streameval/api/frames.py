"""Data frames as Parquet files, so that they are read by the same rules as any other input."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq


def is_frame(value: object) -> bool:
    """pandas, polars, Arrow and DuckDB all have Arrow's stream interface. So do their single columns."""
    return hasattr(value, "__arrow_c_stream__") and (hasattr(value, "columns") or hasattr(value, "schema"))


def write(frame: Any, path: Path) -> None:
    if hasattr(frame, "iloc"):
        table = _from_pandas(frame)
    elif isinstance(frame, Mapping):
        table = pa.table({str(name): _column(name, values) for name, values in frame.items()})
    else:  # polars would stream its text in a form that Parquet does not take.
        table = pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    pq.write_table(table, path, compression="none", write_statistics=False)


def _column(name: object, values: Any) -> Any:
    if isinstance(values, str) or not hasattr(values, "__len__"):
        raise TypeError(f"{name!r} holds one value, not a column; make a data frame of a list of records first")
    if isinstance(values, np.ndarray) and values.ndim == 2:  # As `predict_proba` gives.
        return pa.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
    return _array(values) if hasattr(values, "isna") else values


def _from_pandas(frame: Any) -> pa.Table:
    """A named level of the index is a column too."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    return pa.table([_array(values) for _, values in columns], names=[str(name) for name, _ in columns])


def _array(values: Any) -> Any:
    """What Arrow has no type for, such as numbers mixed with text, is read as it would be from a CSV file."""
    with suppress(pa.ArrowException, TypeError, OverflowError):
        array = pa.array(values, from_pandas=True)
        kind = array.type.value_type if pa.types.is_dictionary(array.type) else array.type
        if not getattr(kind, "extension_name", "").startswith("pandas."):  # Its intervals and periods.
            return array
    return pa.array([str(value) for value in values], mask=pa.array(values.isna()))
