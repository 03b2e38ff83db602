"""Rows as JSON, one object a line. Undefined is null."""

from collections.abc import Iterable, Iterator
from typing import Any

import orjson

from streameval.core.report import Row
from streameval.units import format_instant


def as_object(row: Row) -> dict[str, Any]:
    series, span = row.series, row.span
    return {
        "group": dict(series.group),
        "segment": {series.segment: series.value} if series.segment else None,
        "window": row.window,
        "start": span and format_instant(span.start_ms),
        "end": span and format_instant(span.end_ms),
        **row.values,
        "thresholds": row.thresholds,
    }


def lines(rows: Iterable[Row]) -> Iterator[bytes]:
    for row in rows:
        yield orjson.dumps(as_object(row), option=orjson.OPT_APPEND_NEWLINE)
