"""Fields whose path goes on into the text of a table's cell. A row's cells are read as one JSON payload would be."""

import threading
from collections.abc import Hashable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import orjson

from streameval.events.columns import Column, rows_of
from streameval.events.decoding import Rows
from streameval.events.fields import Field, FieldTree, Step, path_text
from streameval.events.files.reader import FileReader
from streameval.events.json_decoder import JsonDecoder


class Place(NamedTuple):
    """Where a table has a field."""

    column: Any
    within: tuple[Step, ...] = ()  # The steps that lie inside the column's text.


def possible_places(field: Field) -> Iterator[tuple[str, tuple[Step, ...]]]:
    """Each way to take a field as a column's name and steps into its text, the longest name first."""
    yield field.text, ()
    with suppress(ValueError):
        steps = field.steps
        for length in range(len(steps), 0, -1):
            if all(isinstance(step, str) for step in steps[:length]):
                yield ".".join(map(str, steps[:length])), steps[length:]


class CellFields:
    def __init__(self, reader: FileReader, places: Mapping[Field, Place]) -> None:
        inner = {field: place for field, place in places.items() if place.within}
        # One field of each column stands for it, so that its text is parsed once.
        holders: dict[Hashable, Field] = {place.column: field for field, place in inner.items()}
        self._holders, self._rules = list(holders.values()), reader.rules
        self.fields = {
            field: Field(path_text((list(holders).index(place.column), *place.within)))
            for field, place in inner.items()
        }
        mapped = reader.mapped
        numbers, texts = self._among(mapped.numbers), self._among([f for f in inner if f not in mapped.numbers])
        optional, segments, whole = map(self._among, (reader.optional, mapped.only_segments, mapped.whole))
        tree = FieldTree(numbers, texts, optional, segments, whole)
        self._decoder = JsonDecoder(tree) if inner else None
        self._turn = threading.Lock()  # The decoder adapts to what it meets, and holds the GIL anyway.

    def rows(self, arrays: Mapping[Field, Any], others: dict[Field, Column]) -> Rows:
        """`arrays` has the cells of these fields, and `others` the columns of the rest."""
        if not self._decoder:
            return Rows(others, None, {})
        cells = zip(*(arrays[field].to_pylist() for field in self._holders), strict=True)
        with self._turn:
            inside = self._decoder.decode([orjson.dumps(row, _text) for row in cells], None)
        rejects = inside.rejects
        if rejects and others.keys() & self._rules.fields.where:  # A row that --where leaves out is no fault.
            wanted = self._rules.wanted(others)
            rejects = {reason: positions[wanted[positions]] for reason, positions in rejects.items()}
        if inside.record_of_row is not None:
            others = {field: rows_of(column, inside.record_of_row) for field, column in others.items()}
        columns = {field: inside.columns[path] for field, path in self.fields.items() if path in inside.columns}
        return Rows(others | columns, inside.record_of_row, rejects)

    def _among(self, fields: Iterable[Field]) -> list[Field]:
        return [self.fields[field] for field in fields if field in self.fields]


def _text(cell: bytes) -> str:
    return cell.decode(errors="replace")
