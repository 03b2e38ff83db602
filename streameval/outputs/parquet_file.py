"""A sheet as Parquet, a row group at a time. Column types never depend on the values."""

from collections.abc import Sequence
from itertools import islice
from typing import BinaryIO

from streameval.core.metrics.rows import TOTALS
from streameval.errors import needs_extra
from streameval.outputs.flat import Sheet, names_of

with needs_extra("files", "--format parquet"):
    import pyarrow as pa
    import pyarrow.parquet as pq

_GROUP_LINES = 20_000


def write(sheet: Sheet, fields: Sequence[str], file: BinaryIO) -> None:
    # In a gains table, positives are weights.
    whole = TOTALS if set(TOTALS) <= set(sheet.columns) else ()
    numbers = [pa.int64() if name in whole else pa.float64() for name in sheet.columns]
    types = [*[pa.string()] * (len(fields) + 3), *[pa.timestamp("ms", "UTC")] * 2, *numbers]
    schema = pa.schema(zip(sheet.header(fields), types, strict=True))
    places = ((names_of(block, fields), block.span or (None, None), block.lines) for block in sheet.blocks)
    lines = ((*names, *span, *line) for names, span, found in places for line in found)
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while group := list(islice(lines, _GROUP_LINES)):
            writer.write_table(pa.table(list(zip(*group, strict=True)), schema=schema))
