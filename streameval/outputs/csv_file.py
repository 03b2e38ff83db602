"""A sheet as CSV. Undefined is an empty cell, and no name can run as a formula in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from streameval.outputs.flat import Sheet, names_of
from streameval.units import format_instant

# What starts a formula, except the sign of a plain negative number.
_FORMULA = re.compile(r"[\t\r\n]|\s*([=+@]|-(?!\d+(\.\d+)?\Z))")


def lines(sheet: Sheet, fields: Sequence[str]) -> Iterator[bytes]:
    yield _encoded([map(_as_text, sheet.header(fields))])
    for block in sheet.blocks:
        bounds = map(format_instant, block.span) if block.span else ("", "")
        place = [*map(_as_text, names_of(block, fields)), *bounds]
        yield _encoded([*place, *line] for line in block.lines)


def _as_text(name: str | None) -> str | None:
    return f"'{name}" if name and _FORMULA.match(name) else name


def _encoded(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue().encode()
