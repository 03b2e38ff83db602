"""Files as a stream of pieces. Cutting is sequential; each piece can then be read on any thread, to the same result."""

from collections.abc import Iterator

from streameval.errors import needs_extra
from streameval.events.files import json_lines
from streameval.events.files.reading import Piece, Reading
from streameval.events.files.source import Source


def pieces(source: Source, reading: Reading) -> Iterator[Piece]:
    match source.format:
        case None:
            return iter(())
        case "jsonl":
            return json_lines.pieces(source, reading)
        case "parquet":
            with needs_extra("files", "reading Parquet"):
                from streameval.events.files import parquet
            return parquet.pieces(source, reading)
        case _:
            with needs_extra("files", "reading CSV"):
                from streameval.events.files import delimited
            return delimited.pieces(source, reading)
