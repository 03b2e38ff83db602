"""A file's rows as JSON records, with all their columns. No value is interpreted: that is for whoever reads them."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain

import orjson

from streameval.config.settings import Files
from streameval.errors import UsageError, needs_extra
from streameval.events.fields import Field
from streameval.events.files import json_lines
from streameval.events.files.csv_syntax import Header, QuoteScanner, as_id, find_header
from streameval.events.files.input_file import InputFile, lines_in
from streameval.events.files.reader import loose_name

Row = tuple[int, bytes | str]  # Its line or number, from 1; and its JSON, or the reason why it is rejected.

_USUAL_NAMES = ("id", "label", "score", "timestamp")
_WITH_COMMA = re.compile(r"-?(?:\d+,\d+|[1-9]\d{0,2}(?:\.\d{3})+(?:,\d+)?)")


def rows(file: InputFile, settings: Files) -> Iterator[Row]:
    match file.format:
        case None:
            return iter(())
        case "jsonl":
            pieces = json_lines.line_reader(file, settings.input.decoding.max_payload)(False)
        case "parquet":
            with needs_extra("files", "reading Parquet"):
                from streameval.events.files import parquet
            pieces = parquet.whole_rows(file)
        case _:
            return _delimited(file, settings)
    lines = chain.from_iterable([None] if piece is None else piece for piece in pieces)
    return ((n, line or "too_large") for n, line in enumerate(lines, 1) if line is None or line.strip())


def _delimited(file: InputFile, settings: Files) -> Iterator[Row]:
    pieces = file.whole_lines()
    head = next(filter(None, pieces))
    separator, names, _, end = _header(head, settings)
    csv.field_size_limit(file.most_line_bytes)
    quotes, above = QuoteScanner(separator, len(names), None, file.most_line_bytes), lines_in(head[:end])
    for piece in quotes.whole_records(chain([head[end:]], pieces)):
        yield from ((above + lines_in(piece.text[:at]) + 1, piece.reason) for at in piece.taken_out)
        records = csv.reader(io.StringIO(piece.text.decode(errors="replace"), newline=""), delimiter=separator)
        for record in records:
            cells = [cell.strip() for cell in record]
            if any(cells) and [cells[0].removeprefix("\ufeff"), *cells[1:]] != names:  # Files may have been joined.
                yield above + records.line_num, _json(names, cells, settings)
        above += records.line_num


def _header(head: bytes, settings: Files) -> Header:
    """The line with the --id or a usual name. With none to go by, only the first line can be taken for it."""
    known = [Field(name) for name in ([settings.id] if settings.id else _USUAL_NAMES)]
    header = find_header(head, known, settings)
    if not {loose_name(field.text) for field in known} & set(map(loose_name, header.names)):
        first = re.match(rb"\s*[^\r\n]*(?:\r\n?|\n)", head)
        header = find_header(first[0] if first else head, (), settings)
        if not all(header.names[1:-1]) or any(re.fullmatch(r"[-+.,\d]+", name) for name in header.names):
            raise UsageError("its first line does not name its columns; if a later one does, name one with --id")
    named = list(filter(None, header.names))
    if twice := next((name for name in named if named.count(name) > 1), None):
        raise UsageError(f"several columns are named {twice!r}; rename all but one")
    return header


def _json(names: list[str], cells: list[str], settings: Files) -> bytes | str:
    """Cells stay text, so that an id such as 007 stays what it is. An empty one is null."""
    if len(cells) != len(names):
        return "ragged_row"
    if settings.decimal == "comma":
        cells = [
            cell.replace(".", "").replace(",", ".") if name != settings.id and _WITH_COMMA.fullmatch(cell) else cell
            for name, cell in zip(names, cells, strict=True)
        ]
    row = {name: cell or None for name, cell in zip(names, cells, strict=True) if name}
    if settings.id and (id_ := row.get(settings.id)):
        row[settings.id] = as_id(id_)
    text = orjson.dumps(row)
    return "bad_encoding" if "\ufffd".encode() in text else text
