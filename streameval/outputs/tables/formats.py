"""Results for programs: JSON, CSV and Parquet. Undefined is null, or in CSV an empty field."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, BinaryIO

import orjson

from streameval.core.metrics.rows import TOTALS, Row
from streameval.outputs.tables.sheets import Section, Sheet, names_of
from streameval.units import format_instant

# What starts a formula, except the sign of a plain negative number.
_FORMULA = re.compile(r"[\t\r\n]|\s*([=+@]|-(?!\d+(\.\d+)?\Z))")

_ROW_GROUP_LINES = 20_000


def as_object(row: Row) -> dict[str, Any]:
    champion = {} if row.champion is None else {"champion": dict(row.champion)}
    return {**_place(row), **champion, **row.values, "thresholds": row.thresholds}


def json_lines(rows: Iterable[Row]) -> Iterator[bytes]:
    for row in rows:
        yield orjson.dumps(as_object(row), option=orjson.OPT_APPEND_NEWLINE)


def sheet_as_json(sheet: Sheet) -> Iterator[bytes]:
    for section in sheet.sections:
        place = _place(section)
        for line in section.lines:
            yield orjson.dumps(place | dict(zip(sheet.columns, line, strict=True)), option=orjson.OPT_APPEND_NEWLINE)


def _place(of: Row | Section) -> dict[str, Any]:
    series, span = of.series, of.span
    return {
        "group": dict(series.model),
        "segment": {series.segment: series.value} if series.segment else None,
        "window": of.window,
        "start": span and format_instant(span.start_ms),
        "end": span and format_instant(span.end_ms),
    }


def csv_lines(sheet: Sheet, fields: Sequence[str]) -> Iterator[bytes]:
    """No name can run as a formula in a spreadsheet."""
    yield _encoded([map(_as_text, sheet.header(fields))])
    for section in sheet.sections:
        bounds = map(format_instant, section.span) if section.span else ("", "")
        place = [*map(_as_text, names_of(section, fields)), *bounds]
        yield _encoded([*place, *line] for line in section.lines)


def _as_text(name: str | None) -> str | None:
    return f"'{name}" if name and _FORMULA.match(name) else name


def _encoded(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()


def write_parquet(sheet: Sheet, fields: Sequence[str], file: BinaryIO) -> None:
    """Column types never depend on the values."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    # In a gains table, positives are weights.
    whole = TOTALS if set(TOTALS) <= set(sheet.columns) else ()
    numbers = [pa.int64() if name in whole else pa.float64() for name in sheet.columns]
    types = [*[pa.string()] * (len(fields) + 3), *[pa.timestamp("ms", "UTC")] * 2, *numbers]
    schema = pa.schema(zip(sheet.header(fields), types, strict=True))
    places = ((names_of(section, fields), section.span or (None, None), section.lines) for section in sheet.sections)
    lines = ((*names, *span, *line) for names, span, found in places for line in found)
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while part := list(islice(lines, _ROW_GROUP_LINES)):
            writer.write_table(pa.table(list(zip(*part, strict=True)), schema=schema))
