"""CSV and TSV. Arrow reads a clean piece straight into types; any other piece is read again as text, with care."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from streameval.core.arrays import Ints
from streameval.core.batch import Coded
from streameval.errors import UsageError
from streameval.events.columns import INVALID, Column, coded, length, numbers
from streameval.events.fields import PARSED_TIME, Field, MappedFields
from streameval.events.files.arrow import Arrays, ArrowConverter
from streameval.events.files.cells import CellFields, Place, possible_places
from streameval.events.files.csv_syntax import CsvText, QuoteScanner, as_id, cells_of, find_header
from streameval.events.files.input_file import InputFile, lines_in
from streameval.events.files.reader import FileReader, Piece, PieceEvents, positions_of

_UNDECODED = "\ufffd"


def pieces(file: InputFile, reader: FileReader) -> Iterator[Piece]:
    csv_file = _CsvFile(file, reader)
    for piece in csv_file.pieces(ahead=False):
        yield partial(csv_file.read, piece)


class _CsvFile:
    def __init__(self, file: InputFile, reader: FileReader) -> None:
        self._file, self._reader = file, reader
        head = next(filter(None, file.whole_lines(ahead=True)))
        self._header = separator, names, start, end = find_header(head, reader.fields, reader.settings)
        places = reader.locate(lambda field: _place(field, names))
        reader.require(places, names)
        self._positions = {field: place.column[0] for field, place in places.items()}
        self._twins = {twin: place.column[0] for place in places.values() for twin in place.column[1:]}
        cells = CellFields(reader, places)
        score_position = None if reader.mapped.kind == "label" else self._positions[reader.mapped.score]
        self._quotes = QuoteScanner(separator, len(names), score_position, file.most_line_bytes)
        # Rows with nothing in them, and the header again where files were joined.
        self._no_row = re.compile(
            rb'\n(?:(?:[ \t%b]|"")++|(?:\xef\xbb\xbf)?%b)(?=\n)'
            % (re.escape(separator.encode()), re.escape(head[start:end].rstrip(b"\r\n")))
        )

        def ahead() -> Iterator[Arrays]:
            return (self._as_text(piece.text)[0] for piece in self.pieces(ahead=True))

        self._converter = ArrowConverter.settled(reader, cells, ahead, point_is_usual=separator != ";")
        typed = [field for field, place in places.items() if len(place.column) == 1 and not place.within]
        self._types = dict.fromkeys(places, pa.string()) | {f: pa.float64() for f in reader.numeric if f in typed}
        if (time := reader.mapped.time) in typed and time not in reader.mapped.texts:
            self._types[time] = self._converter.time_type(next(ahead())[time])

    def pieces(self, *, ahead: bool) -> Iterator[CsvText]:
        pieces = self._file.whole_lines(ahead=ahead)
        head, end = next(filter(None, pieces)), self._header.end
        return self._quotes.whole_records(chain([b"\n" * lines_in(head[:end]) + head[end:]], pieces))

    def read(self, piece: CsvText) -> PieceEvents:
        ragged = 0
        spoiled: Ints = np.empty(0, np.int64)
        rows = None
        if pa.float64() in self._types.values():  # Without a number to fail on, Arrow takes any line for a row.
            with suppress(pa.ArrowInvalid):
                rows = self._converter.rows(arrays := self._parsed(piece.text, self._types))
                columns = dict(rows.columns)
        if rows is None:
            arrays, ragged = self._as_text(piece.text)
            rows = self._converter.rows(arrays)
            spoiled = rows.records_of(_spoil_undecoded(columns := dict(rows.columns), self._reader.mapped))
        for field, column in columns.items():
            if isinstance(column, Coded) and field != PARSED_TIME:
                columns[field] = Coded(column.codes, [self._tidy(field, value) for value in column.values])
        batch, rejects = self._reader.apply(rows._replace(columns=columns))
        if len(spoiled) and (reason := "missing_id" if self._reader.mapped.kind == "label" else "bad_score") in rejects:
            rejects["bad_encoding"] = np.intersect1d(rejects[reason], spoiled)
            rejects[reason] = np.setdiff1d(rejects[reason], spoiled)
        rejects |= {"ragged_row": np.arange(ragged), piece.reason: np.array(piece.taken_out, np.int64)}
        lines_of = partial(self._lines_of, piece, len(arrays[self._reader.mapped.score]))
        return PieceEvents(batch, rejects, lines_in(piece.text), partial(self._locate, piece), lines_of)

    def _locate(self, piece: CsvText, reason: str, position: int) -> int:
        """Arrow does not say which line a row is on, so count up to it."""
        if reason == piece.reason:
            return lines_in(piece.text[:position])
        return next(islice(self._lines(piece, ragged=reason == "ragged_row"), position, None), 0)

    def _lines_of(self, piece: CsvText, records: int, positions: Ints) -> Ints:
        """Of these among the piece's `records` that have the header's width."""
        above = len(piece.text) - len(piece.text.lstrip(b"\n"))
        if above + records == lines_in(piece.text):  # Then each is one line.
            return positions + above
        return np.fromiter(self._lines(piece, ragged=False), np.int64).take(positions, mode="clip")

    def _lines(self, piece: CsvText, *, ragged: bool) -> Iterator[int]:
        """Where each record begins: of those that have the header's width, or of the others."""
        lines = iter(self._cleaned(piece.text).splitlines()[1:])
        number = 0
        while (record := cells_of(lines, self._header.separator))[1]:
            cells, length = record
            if cells and (len(cells) != len(self._header.names)) == ragged:
                yield number
            number += length

    def _tidy(self, field: Field, cell: str) -> str:
        if field == self._reader.mapped.label and self._converter.decimal == "comma":
            cell = re.sub(r"^\s*(-?\d+),(\d+)\s*$", r"\1.\2", cell)
        return as_id(cell.strip()) if field.text == self._reader.settings.id else cell.strip()

    def _as_text(self, piece: bytes) -> tuple[Arrays, int]:
        """The cells of the rows that have the header's width, and the number of other rows."""
        ragged = 0

        def skip(_: Any) -> str:
            nonlocal ragged
            ragged += 1
            return "skip"

        return self._parsed(self._cleaned(piece), dict.fromkeys(self._positions, pa.string()), skip), ragged

    def _cleaned(self, lines: bytes) -> bytes:
        """Valid text after one more line end, in which the lines that are not rows are empty."""
        text = lines.decode(errors="replace").encode().replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        return self._no_row.sub(b"\n", b"\n" + text)

    def _parsed(self, piece: bytes, types: dict[Field, Any], on_ragged: Callable[[Any], str] | None = None) -> Arrays:
        by_name = {str(self._positions[field]): kind for field, kind in types.items()}
        by_name |= dict.fromkeys(map(str, self._twins), pa.string())
        table = csv.read_csv(
            pa.py_buffer(piece),
            csv.ReadOptions(
                use_threads=False,
                block_size=len(piece) + 1,
                column_names=list(map(str, range(len(self._header.names)))),
            ),
            csv.ParseOptions(delimiter=self._header.separator, newlines_in_values=True, invalid_row_handler=on_ragged),
            csv.ConvertOptions(
                column_types=by_name,
                include_columns=list(by_name),
                null_values=[],
                decimal_point="," if not on_ragged and self._converter.decimal == "comma" else ".",
            ),
        )
        for twin, first in self._twins.items():  # A join in SQL or pandas repeats columns.
            if not table[str(twin)].equals(table[str(first)]):
                name = self._header.names[first]
                raise UsageError(f"several columns are named {name!r}, and they differ; rename all but one")
        columns = {field: table[str(position)] for field, position in self._positions.items()}
        return {f: c.chunk(0) if c.num_chunks == 1 else c.combine_chunks() for f, c in columns.items()}


def _place(field: Field, names: list[str]) -> Place | None:
    """Its column is the positions of all that have the name."""
    places = (Place(positions_of(name, names), within) for name, within in possible_places(field))
    return next((place for place in places if place.column), None)


def _spoil_undecoded(columns: dict[Field, Column], mapped: MappedFields) -> Ints:
    """The rows with mapped text that is not in the encoding. They lose their scores, or ids, so that none counts."""
    spoiled = np.zeros(length(columns[mapped.score]), bool)
    for column in columns.values():
        if isinstance(column, Coded):
            spoiled |= np.array([_UNDECODED in str(value) for value in column.values], bool).take(column.codes)
    if mapped.kind == "label":
        codes, ids = coded(columns[mapped.score])
        codes = codes.astype(np.int64)
        codes[spoiled] = len(ids)
        columns[mapped.score] = Coded(codes, [*ids, ""])
    else:
        columns[mapped.score] = np.where(spoiled, INVALID, numbers(columns[mapped.score]).T).T
    return spoiled.nonzero()[0]
