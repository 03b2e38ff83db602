"""JSON Lines: each line is read as the payload of a Kafka record would be."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np

from streameval.events import notation
from streameval.events.columns import has_values, texts
from streameval.events.fields import Field
from streameval.events.files import json_document
from streameval.events.files.input_file import InputFile
from streameval.events.files.reader import FileReader, Piece, PieceEvents

# `read_lines(ahead)` gives lines from the start, and None for one that is too large.
ReadLines = Callable[[bool], Iterator[list[bytes] | None]]


def pieces(file: InputFile, reader: FileReader) -> Iterator[Piece]:
    return line_pieces(line_reader(file, reader.settings.input.decoding.max_payload), reader)


def line_reader(file: InputFile, most_bytes: int) -> ReadLines:
    def lines(ahead: bool) -> Iterator[list[bytes] | None]:
        return (None if text is None else text.splitlines() for text in file.whole_lines(ahead=ahead))

    head = next(text for text in file.whole_lines(ahead=True) if text is None or text.strip())
    if head is not None and not json_document.is_indented(head):
        return lines
    file.unit = "event"
    return lambda ahead: json_document.events(file.text(ahead=ahead), most_bytes)


def line_pieces(read_lines: ReadLines, reader: FileReader) -> Iterator[Piece]:
    decode, time = reader.decode, reader.mapped.time
    style = reader.time_style or notation.settle(
        partial(notation.time_style_of, decimal="point"),
        (texts(decode(lines).columns.get(time, [])).values for lines in filter(None, read_lines(True))),
    )
    found: set[Field] = set()
    keys: list[str] = []
    for piece in read_lines(False):
        lines = piece or []
        rows = decode(lines)  # Decoding holds the GIL, so other threads would gain nothing by it.
        columns = rows.columns
        found.update([f for f in columns.keys() - found if has_values(columns[f])])
        keys = keys or keys_in(lines)
        batch, rejects = reader.apply(rows, style)
        if "empty" in rejects:  # A blank line is no record.
            rejects["empty"] = np.array([number for number in rejects["empty"] if lines[number].strip()], np.int64)
        yield partial(
            PieceEvents, batch, {"too_large": np.zeros(1, np.int64)} if piece is None else rejects, len(lines)
        )
    if keys:  # Any field can be absent from any one event, so only the end shows that it is absent from all.
        reader.require(found | set(map(Field, keys)), keys, "field")


def keys_in(payloads: list[bytes]) -> list[str]:
    """The fields of the first few events."""
    keys: dict[str, None] = {}
    for payload in payloads[:20]:
        try:
            event = msgspec.json.decode(payload)
            keys |= dict.fromkeys(_paths(event[0] if isinstance(event, list) and event else event, ""))
        except ValueError, RecursionError:
            continue
    return list(keys)


def _paths(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _paths(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        index = int(len(value) > 1 and isinstance(value[1], float))  # Of two classes, the second is the positive.
        yield from _paths(value[index], f"{path}[{index}]")
    elif path:
        yield path
