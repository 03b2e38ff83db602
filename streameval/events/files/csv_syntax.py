"""Where the header and the rows of a delimited file are.

The header is the first line that names the most of the mapped columns, under any separator.

A quote that is not closed costs its own line and no other. A cell may hold line breaks, but two stray quotes look just
like such a cell, with all the rows between them inside it; so lines that would each do as a row are not joined.
"""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from streameval.config.settings import Files
from streameval.errors import UsageError
from streameval.events.fields import Field
from streameval.events.files.cells import possible_places
from streameval.events.files.input_file import LINE_END
from streameval.events.files.reader import loose_name

_SEPARATORS = "\t,;|"  # A lone column takes the first, which leaves the comma free to be its decimal mark.
_MOST_LINES_ABOVE = 50


class Header(NamedTuple):
    separator: str
    names: list[str]
    start: int  # The offsets of its text in the first piece.
    end: int


def find_header(piece: bytes, fields: Iterable[Field], settings: Files) -> Header:
    lines = piece.splitlines(keepends=True)[: 2 * _MOST_LINES_ABOVE]
    wanted = {loose_name(name) for field in fields for name, _ in possible_places(field)}

    def rank(header: Header) -> tuple[int, int]:
        known = len(wanted.intersection(map(loose_name, header.names)))
        # With no name to go by, the widest line is the likeliest; its columns are listed in the error.
        return known, -header.start if known else sum(map(bool, header.names))

    best = max(_candidates(lines, _separators(settings)), key=rank, default=Header(",", [], 0, 0))
    # A separator may end the header but not the rows, or the reverse.
    rows = [
        cells for line in piece[best.end :][:20_000].splitlines()[:20] if (cells := cells_of([line], best.separator)[0])
    ]
    if rows and all(len(cells) == len(best.names) + 1 and not cells[-1] for cells in rows):
        return best._replace(names=[*best.names, ""])
    if rows and all(len(cells) == len(best.names) - 1 for cells in rows) and not best.names[-1]:
        return best._replace(names=best.names[:-1])
    return best


def _separators(settings: Files) -> str:
    given = settings.separator
    if given is None:
        return "\t" if settings.input_format == "tsv" else _SEPARATORS
    given = {"tab": "\t", "\\t": "\t"}.get(given, given)
    if len(given) != 1 or not given.isascii() or given.isalnum() or given in '"\r\n':
        raise UsageError(f"--separator takes one ASCII character such as ';', or the word tab, not {given!r}")
    return given


def _candidates(lines: list[bytes], separators: str) -> Iterator[Header]:
    start = 0
    for number, line in enumerate(lines[:_MOST_LINES_ABOVE]):
        for separator in separators:
            names, length = cells_of(lines[number:], separator)
            yield Header(separator, names, start, start + sum(map(len, lines[number : number + length])))
        start += len(line)


def as_id(cell: str) -> str:
    """pandas writes the id 7 as 7.0 once its column has a gap. In JSON and Parquet those are one id too."""
    return cell[:-2] if cell.endswith(".0") and cell[:-2].isdecimal() else cell


def cells_of(lines: Iterable[bytes], separator: str) -> tuple[list[str], int]:
    """The cells of the first record, and how many lines it takes."""
    texts = (line.decode(errors="replace") for line in lines)
    records = csv.reader(texts, delimiter=separator, skipinitialspace=separator != " ")
    try:
        return [cell.strip() for cell in next(records, [])], records.line_num
    except csv.Error:
        return [], 1


_QUOTE, _CR, _LF = b'"\r\n'
_NUMBER = re.compile(rb'[-+.," ]*\d[-+\d.,eE%" ]*')


class CsvText(NamedTuple):
    """Whole records, in which every quote is closed."""

    text: bytes  # A line that was taken out leaves its line end, so that lines keep their numbers.
    taken_out: list[int]  # The offsets in `text` of such lines.
    reason: str = "stray_quote"


class QuoteScanner:
    def __init__(self, separator: str, width: int, score_position: int | None, most_bytes: int) -> None:
        self._separator, self._width, self._score_position = separator.encode(), width, score_position
        self._most_bytes = most_bytes
        self._may_precede = np.isin(np.arange(256), [_QUOTE, _CR, _LF, ord(separator)])
        between = re.escape(self._separator)
        pad = b"" if separator == " " else b" *+"
        rest = rb"[^%b\r\n]*+" % between
        bare = rb'(?!%b")%b' % (pad, rest)
        text = rb'"(?:[^"]++|"")*+"'
        short_text = rb'"(?:[^"\r\n]++|"")*+"'

        def record(cell: bytes) -> bytes:
            return rb"(?:%b%b)*+%b[\r\n]" % (cell, between, cell)

        self._usual_lines = re.compile(b"(?:%b)*+" % record(b"(?:%b%b|%b)" % (short_text, rest, bare)))
        self._record = re.compile(record(b"(?:%b%b%b|%b)" % (pad, text, pad, bare)))
        self._padded = re.compile(b"(^|%b)%b(%b)%b" % (between, pad, text, pad))
        self._unfinished = re.compile(
            rb'(?:(?:%b%b%b|%b)%b)*+%b"(?:[^"]++|"")*+\Z' % (pad, text, pad, bare, between, pad)
        )
        self._short_text = re.compile(b"(?:^|(?<=%b))%b(?=%b|$)" % (between, short_text, between))

    def whole_records(self, pieces: Iterable[bytes | None]) -> Iterator[CsvText]:
        rest = b""
        for piece in pieces:
            if piece is None:
                yield CsvText(b"", [0], "too_large")
            elif not rest and self._is_simple(piece):
                yield CsvText(piece, [])
            else:
                mended, rest = self._mended(rest + piece, last=False)
                yield mended
        if rest:
            yield self._mended(rest, last=True)[0]

    def _is_simple(self, piece: bytes) -> bool:
        """A quick test that quotes come in pairs, each at the start of a cell and within one line."""
        if _QUOTE not in piece:
            return True
        data = np.frombuffer(piece, np.uint8)
        specials = (data <= _QUOTE).nonzero()[0]
        kinds = data.take(specials)
        is_quote = kinds == _QUOTE
        inside = np.logical_xor.accumulate(is_quote)
        if (inside & ((kinds == _LF) | (kinds == _CR))).any():
            return False
        return bool(self._may_precede.take(data.take(specials[inside & is_quote] - 1)).all())

    def _mended(self, piece: bytes, *, last: bool) -> tuple[CsvText, bytes]:
        """The good records, and the start of a record that the next piece may finish."""
        kept, at = bytearray(), 0
        strays: list[int] = []
        while True:
            usual = self._usual_lines.match(piece, at)
            assert usual
            kept += usual[0]
            at = usual.end()
            found = self._record.match(piece, at)
            if found and not self._joins_rows(found[0]):
                kept += self._padded.sub(rb"\1\2", found[0])
                at = found.end()
                continue
            may_go_on = not last and len(piece) - at <= self._most_bytes and self._unfinished.match(piece, at)
            if may_go_on or not (end := LINE_END.search(piece, at)):
                return CsvText(bytes(kept), strays), piece[at:]
            strays.append(len(kept))
            at = end.start()

    def _joins_rows(self, record: bytes) -> bool:
        first, *others = record.splitlines()
        return bool(others) and self._is_row(first) and any(map(self._is_row, others))

    def _is_row(self, line: bytes) -> bool:
        cells = self._short_text.sub(lambda text: text[0].replace(self._separator, b""), line).split(self._separator)
        at = self._score_position
        return len(cells) == self._width and (at is None or bool(_NUMBER.fullmatch(cells[at])))
