"""Rows as JSON, one object a line. Undefined is null."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from streameval.core.metrics.rows import Row
from streameval.outputs.flat import Block, Sheet
from streameval.units import format_instant


def as_object(row: Row) -> dict[str, Any]:
    champion = {} if row.champion is None else {"champion": dict(row.champion)}
    return {**_place(row), **champion, **row.values, "thresholds": row.thresholds}


def lines(rows: Iterable[Row]) -> Iterator[bytes]:
    for row in rows:
        yield orjson.dumps(as_object(row), option=orjson.OPT_APPEND_NEWLINE)


def sheet_lines(sheet: Sheet) -> Iterator[bytes]:
    for block in sheet.blocks:
        place = _place(block)
        for line in block.lines:
            yield orjson.dumps(place | dict(zip(sheet.columns, line, strict=True)), option=orjson.OPT_APPEND_NEWLINE)


def _place(of: Row | Block) -> dict[str, Any]:
    series, span = of.series, of.span
    return {
        "group": dict(series.model),
        "segment": {series.segment: series.value} if series.segment else None,
        "window": of.window,
        "start": span and format_instant(span.start_ms),
        "end": span and format_instant(span.end_ms),
    }
