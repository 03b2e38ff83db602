"""Data frames as Parquet files, so that they are read by the same rules as any other input."""

from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq


def is_frame(value: object) -> bool:
    """pandas, polars, Arrow and DuckDB all have Arrow's stream interface. So do their single columns."""
    return hasattr(value, "__arrow_c_stream__") and (hasattr(value, "columns") or hasattr(value, "schema"))


def write(frame: Any, path: Path) -> None:
    if hasattr(frame, "iloc"):
        table = _from_pandas(frame)
    else:  # polars would stream its text in a form that Parquet does not take.
        table = pa.table(frame.to_arrow() if hasattr(frame, "to_arrow") else frame)
    pq.write_table(table, path, compression="none", write_statistics=False)


def _from_pandas(frame: Any) -> pa.Table:
    """A named level of the index is a column too."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [*((name, frame.index.get_level_values(name)) for name in levels), *frame.items()]
    return pa.table([_array(values) for _, values in columns], names=[str(name) for name, _ in columns])


def _array(values: Any) -> Any:
    """What Arrow has no type for, such as numbers mixed with text, is read as it would be from a CSV file."""
    try:
        return pa.array(values, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError:
        return pa.array([str(value) for value in values], mask=pa.array(values.isna()))
