"""Results for programs: JSON, CSV and Parquet. Undefined is null, or in CSV an empty field."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, BinaryIO

import orjson

from streameval.core.metrics.classes import TARGET, parted
from streameval.core.metrics.rows import MATRIX, Row
from streameval.outputs.tables.sheets import COMPLETENESS, Kind, Section, Sheet, completeness, names_of
from streameval.units import format_instant

# What starts a formula, except the sign of a plain negative number.
_FORMULA = re.compile(r"[\t\r\n]|\s*([=+@]|-(?!\d+(\.\d+)?\Z))")

_SAME_EARLIER = ("group", TARGET, "segment", "window")
_ROW_GROUP_LINES = 20_000

_Writers = Mapping[Kind | None, Callable[[Any], Any]]
_IN_JSON: _Writers = {"time": format_instant}
_IN_CSV: _Writers = {"time": format_instant, "flag": int, "text": lambda text: _as_text(text)}


def as_object(row: Row) -> dict[str, Any]:
    champion = {} if row.champion is None else {"champion": dict(row.champion[:-1] if row.targets else row.champion)}
    found = {**_place(row), **champion, **row.values}
    found |= {MATRIX: row.matrix} if row.is_summary else {"thresholds": row.thresholds}
    if row.earlier:
        found["earlier"] = {name: value for name, value in as_object(row.earlier).items() if name not in _SAME_EARLIER}
    return found


def json_lines(rows: Iterable[Row]) -> Iterator[bytes]:
    for row in rows:
        yield orjson.dumps(as_object(row), option=orjson.OPT_APPEND_NEWLINE)


def sheet_as_json(sheet: Sheet) -> Iterator[bytes]:
    for section in sheet.sections:
        place = _place(section)
        for line in _written(section.lines, sheet.columns, sheet.kinds, _IN_JSON):
            yield orjson.dumps(place | dict(zip(sheet.columns, line, strict=True)), option=orjson.OPT_APPEND_NEWLINE)


def _written(
    lines: Sequence[Sequence[Any]], columns: Iterable[str], kinds: Mapping[str, Kind], writers: _Writers
) -> Sequence[Sequence[Any]]:
    """With the values that are not numbers in a format's own spelling."""
    each = [writers.get(kinds.get(name)) for name in columns]
    if not any(each):
        return lines
    return [[write(x) if write and x is not None else x for write, x in zip(each, line, strict=True)] for line in lines]


def _place(of: Row | Section) -> dict[str, Any]:
    series, span = of.series, of.span
    model, target = parted(series.model) if of.targets else (series.model, None)
    place = {
        "group": dict(model),
        **({TARGET: target} if of.targets else {}),
        "segment": {series.segment: series.value} if series.segment else None,
        "window": of.window,
        "start": span and format_instant(span.start_ms),
        "end": span and format_instant(span.end_ms),
    }
    if of.complete:
        (line,) = _written([completeness(of.complete)], COMPLETENESS, COMPLETENESS, _IN_JSON)
        place.update(zip(COMPLETENESS, line, strict=True))
    return place


def csv_lines(sheet: Sheet, fields: Sequence[str]) -> Iterator[bytes]:
    """No name can run as a formula in a spreadsheet."""
    yield _encoded([map(_as_text, sheet.header(fields))])
    for section in sheet.sections:
        bounds = map(format_instant, section.span) if section.span else ("", "")
        place = [*map(_as_text, names_of(section, fields)), *bounds]
        yield _encoded([*place, *line] for line in _written(section.lines, sheet.columns, sheet.kinds, _IN_CSV))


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

    of_kind = {"whole": pa.int64(), "flag": pa.bool_(), "text": pa.string(), "time": pa.timestamp("ms", "UTC")}
    kinds = [*["text"] * (len(fields) + 3), "time", "time", *(sheet.kinds.get(name, "") for name in sheet.columns)]
    types = [of_kind.get(kind, pa.float64()) for kind in kinds]
    schema = pa.schema(zip(sheet.header(fields), types, strict=True))
    places = ((names_of(section, fields), section.span or (None, None), section.lines) for section in sheet.sections)
    lines = ((*names, *span, *line) for names, span, found in places for line in found)
    with pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while part := list(islice(lines, _ROW_GROUP_LINES)):
            writer.write_table(pa.table(list(zip(*part, strict=True)), schema=schema))
