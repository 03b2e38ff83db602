"""The header of a delimited file: the first line that names the most of the mapped columns, under any separator."""

import csv
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from streameval.errors import UsageError
from streameval.events.files.reading import Reading, plain

_SEPARATORS = "\t,;|"  # A lone column takes the first, which leaves the comma free to be its decimal mark.
_MOST_LINES_ABOVE = 50


class Header(NamedTuple):
    separator: str
    names: list[str]
    start: int  # The offsets of its text in the first block.
    end: int


def find(block: bytes, reading: Reading) -> Header:
    lines = block.splitlines(keepends=True)[: 2 * _MOST_LINES_ABOVE]
    wanted = {plain(field.text) for field in reading.fields}

    def merit(header: Header) -> tuple[int, int]:
        known = len(wanted.intersection(map(plain, header.names)))
        # With no name to go by, the widest line is the likeliest; its columns are listed in the error.
        return known, -header.start if known else sum(map(bool, header.names))

    best = max(_candidates(lines, _separators(reading)), key=merit, default=Header(",", [], 0, 0))
    # A separator may end the header but not the rows, or the reverse.
    rows = [
        cells for line in block[best.end :][:20_000].splitlines()[:20] if (cells := cells_of([line], best.separator)[0])
    ]
    if rows and all(len(cells) == len(best.names) + 1 and not cells[-1] for cells in rows):
        return best._replace(names=[*best.names, ""])
    if rows and all(len(cells) == len(best.names) - 1 for cells in rows) and not best.names[-1]:
        return best._replace(names=best.names[:-1])
    return best


def _separators(reading: Reading) -> str:
    given = reading.settings.separator
    if given is None:
        return "\t" if reading.settings.input_format == "tsv" else _SEPARATORS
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


def cells_of(lines: Iterable[bytes], separator: str) -> tuple[list[str], int]:
    """The cells of the first record, and how many lines it takes."""
    texts = (line.decode(errors="replace") for line in lines)
    records = csv.reader(texts, delimiter=separator, skipinitialspace=separator != " ")
    try:
        return [cell.strip() for cell in next(records, [])], records.line_num
    except csv.Error:
        return [], 1
