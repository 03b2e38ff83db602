"""JSON Lines: each line is read as the payload of a Kafka record would be."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import msgspec
import numpy as np

from streameval.errors import UsageError
from streameval.events.fields import Field
from streameval.events.files import dates
from streameval.events.files.notation import settle
from streameval.events.files.reading import TIME, Part, Piece, Reading
from streameval.events.files.source import Source


def pieces(source: Source, reading: Reading) -> Iterator[Piece]:
    def lines(ahead: bool) -> Iterator[list[bytes] | None]:
        return (None if block is None else block.splitlines() for block in source.blocks(ahead=ahead))

    if next(filter(None, lines(True)))[0].strip() in (b"[", b"{", b"[{"):
        raise UsageError("this is JSON over many lines; write one event a line, as `jq -c '.[]'` does")
    return line_pieces(lines, reading)


def line_pieces(blocks: Callable[[bool], Iterator[list[bytes] | None]], reading: Reading) -> Iterator[Piece]:
    """`blocks(ahead)` gives lines from the start, and None for one that is too large."""
    reader, time = reading.reader, reading.mapping.time
    style = reading.time_style or settle(
        partial(dates.style_of, decimal="point"),
        (reader.table(lines).columns.get(time, []) for lines in filter(None, blocks(True))),
    )
    found: set[Field] = set()
    keys: list[str] = []
    for block in blocks(False):
        lines = block or []
        table = reader.table(lines)  # Decoding holds the GIL, so other threads would gain nothing by it.
        columns = table.columns
        found.update([f for f in columns.keys() - found if columns[f].count(None) < len(columns[f])])
        keys = keys or _keys_in(lines)
        if time in columns:
            columns[TIME] = dates.read(columns[time], style)
        batch, by_row = reading.apply(columns)
        rejects = reader.rejects(table, by_row, lines, None)
        if "empty" in rejects:  # A blank line is no record.
            rejects["empty"] = np.array([number for number in rejects["empty"] if lines[number].strip()], np.int64)
        yield partial(Part, batch, {"too_large": np.zeros(1, np.int64)} if block is None else rejects, len(lines))
    if keys:  # Any field can be absent from any one event, so only the end shows that it is absent from all.
        reading.require(found | set(map(Field, keys)), keys, "field")


def _keys_in(payloads: list[bytes]) -> list[str]:
    """The fields of the first few events."""
    keys: dict[str, None] = {}
    for payload in payloads[:20]:
        try:
            event = msgspec.json.decode(payload)
            keys |= dict.fromkeys(_paths(event[0] if isinstance(event, list) and event else event, ""))
        except (ValueError, RecursionError):
            continue
    return list(keys)


def _paths(value: Any, path: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _paths(inner, f"{path}.{key}" if path else key)
    elif isinstance(value, list) and value:
        yield from _paths(value[0], f"{path}[0]")
    elif path:
        yield path
