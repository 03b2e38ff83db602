"""Files as a stream of pieces. Cutting is sequential; each piece can then be read on any thread, to the same result."""

from collections.abc import Iterator

from streameval.errors import needs_extra
from streameval.events.files import json_lines
from streameval.events.files.input_file import InputFile
from streameval.events.files.listing import partition_values
from streameval.events.files.reader import FileReader, Piece


def pieces(file: InputFile, reader: FileReader) -> Iterator[Piece]:
    reader = reader.in_folders(partition_values(file.name))
    match file.format:
        case None:
            return iter(())
        case "jsonl":
            return json_lines.pieces(file, reader)
        case "parquet":
            with needs_extra("files", "reading Parquet"):
                from streameval.events.files import parquet
            return parquet.pieces(file, reader)
        case _:
            with needs_extra("files", "reading CSV"):
                from streameval.events.files import delimited
            return delimited.pieces(file, reader)
