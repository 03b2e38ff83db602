"""What the scans of Avro and Protobuf share: from a cursor at some values to the columns that a node maps in them.

A scan never rejects a payload. It reads it just as the format's library and the JSON decoder would, or gives it up.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.core.arrays import Ints, Mask
from streameval.core.batch import Coded
from streameval.events.columns import Column, float32s_as_written, interleaved, packed, ranges, texts
from streameval.events.decoding import Spread
from streameval.events.fields import EACH, Field, Node
from streameval.events.schemas.cursor import Cursor, distinct

Found = dict[Field, Column | Spread]  # With one row for each of a cursor's. A field that no row has is left out.
Part = tuple[Ints, Found]  # Some rows, in order, and what they hold.
Read = Callable[[Cursor, Node], Found]
Convert = Callable[[list[Any]], list[Any]]  # One value out for each that goes in.

VALUE = Field("value")  # Of the two nodes below, by which a scan asks for a value for its own use.


def _leaf(*, is_text: bool) -> Node:
    node = Node()
    node.fields, node.is_text = [VALUE], is_text
    return node


NUMBER, TEXT = _leaf(is_text=False), _leaf(is_text=True)


@dataclass(frozen=True)
class Items:
    """The elements of each row's array, or the values of its map."""

    owners: Ints  # The row of each, in order.
    cursor: Cursor
    read: Read

    def part(self, chosen: Ints, node: Node) -> Part:
        return self.owners.take(chosen), self.read(self.cursor.take(chosen), node)


def unfit(cursor: Cursor) -> Found:
    """The values are not of the shape that is mapped. The JSON decoder knows what to make of that."""
    cursor.give_up()
    return {}


def merged(size: int, parts: Iterable[Part]) -> Found:
    by_field: dict[Field, list[tuple[Ints, Any]]] = {}
    for rows, found in parts:
        for field, column in found.items() if len(rows) else ():
            by_field.setdefault(field, []).append((rows, column))
    return {
        field: (Spread.interleaved if isinstance(pieces[0][1], Spread) else interleaved)(size, pieces)
        for field, pieces in by_field.items()
    }


def scalars(node: Node, cursor: Cursor, values: Any, convert: Convert | None = None) -> Found:
    """From an array of numbers or booleans, or a cursor of bytes. `convert` says how each distinct one reads."""
    if node.children:
        return unfit(cursor)
    if isinstance(values, Cursor):
        codes, examples = values.distinct()
        raw = values.take(examples).values()
    else:
        if values.dtype.kind == "f":
            cursor.give_up(~np.isfinite(values))
            values = packed(float32s_as_written(values)) if values.itemsize == 4 else values
        if not (node.is_text or convert):
            return unfit(cursor) if values.dtype == bool else dict.fromkeys(node.fields, values.astype(np.float64))
        codes, examples = distinct((values if values.itemsize == 8 else values.astype(np.int64)).view("u8")[:, None])
        raw = values.take(examples).tolist()
    read = _converted(convert, raw) if convert else raw
    if None in read:
        cursor.give_up(np.array([value is None for value in read]).take(codes))
    return dict.fromkeys(node.fields, read if len(read) == len(codes) > 1 else Coded(codes, read))


def _converted(convert: Convert, values: list[Any]) -> list[Any]:
    """None where one cannot be read."""
    try:
        return convert(values)
    except Exception:  # Of whatever kind, as in `transcode_each`.
        half = len(values) // 2
        return _converted(convert, values[:half]) + _converted(convert, values[half:]) if half else [None]


def strings(values: list[bytes]) -> list[str]:
    return list(map(bytes.decode, values))


def is_object(node: Node) -> bool:
    """Whether an object may stand here."""
    return not node.fields and all(isinstance(step, str) for step in node.children)


def note_lacking(node: Node, cursor: Cursor, have: Ints | None = None) -> None:
    """Only the rows in `have` hold this member at all. For some fields, that is not the same as a null."""
    if node.tells_null:
        cursor.give_up(None if have is None else np.bincount(have, minlength=len(cursor)) == 0)


def array(node: Node, cursor: Cursor, items: Items) -> Found:
    lengths = np.bincount(items.owners, minlength=len(cursor))
    if node.is_whole and not node.is_text:
        return _table(node, cursor, items, lengths)
    if node.fields or is_object(node):
        return unfit(cursor)
    if EACH in node.children:
        found: Any = items.read(items.cursor, node.children[EACH]) if len(items.cursor) else {}
        return {field: Spread(lengths, found.get(field, [None] * len(items.cursor))) for field in node.all_fields()}
    starts, parts = lengths.cumsum() - lengths, []
    for index, child in node.children.items():
        assert isinstance(index, int)
        note_lacking(child, cursor, rows := (lengths > index).nonzero()[0])
        if len(rows):
            parts.append(items.part(starts.take(rows) + index, child))
    return merged(len(cursor), parts)


def _table(node: Node, cursor: Cursor, items: Items, lengths: Ints) -> Found:
    """The scores of several classes, from the arrays of the usual length."""
    width = int(np.median(lengths))
    rows = (lengths == width).nonzero()[0]
    chosen = items.cursor.take(ranges((lengths.cumsum() - lengths).take(rows), lengths.take(rows)))
    if not len(chosen) or not isinstance(scores := items.read(chosen, NUMBER).get(VALUE), np.ndarray):
        return unfit(cursor)
    cursor.give_up(lengths != width)
    chosen.give_up(np.isnan(scores))
    return merged(len(cursor), [(rows, dict.fromkeys(node.fields, scores.reshape(-1, width)))])


def members(node: Node, cursor: Cursor, keys: Column, items: Items) -> Found:
    """Of maps."""
    if not is_object(node):
        return unfit(cursor)
    codes, names = texts(keys)
    parts = []
    for key, child in node.children.items():
        chosen = np.array([name == key for name in names], bool).take(codes).nonzero()[0]
        note_lacking(child, cursor, rows := items.owners.take(chosen))
        if len(chosen := chosen[~repeated(cursor, rows).take(rows)]):
            parts.append(items.part(chosen, child))
    return merged(len(cursor), parts)


def repeated(cursor: Cursor, rows: Ints) -> Mask:
    """The cursor's rows that are listed twice. They are given up, since a later value may override another."""
    cursor.give_up(twice := np.bincount(rows, minlength=len(cursor)) > 1)
    return twice


def in_order(owners: Cursor, steps: list[tuple[Ints, Cursor]]) -> tuple[Ints, Cursor]:
    """Values that were met in several steps, each with its owner's row, as one cursor in the order of the rows."""
    if len(steps) < 2:
        return steps[0] if steps else (np.arange(0), owners.take(np.arange(0)))
    rows, at, end = map(np.concatenate, zip(*((rows, each.at, each.end) for rows, each in steps), strict=True))
    order = rows.argsort(kind="stable")
    return rows.take(order), Cursor(owners.buffer, at, end).take(order)


def side_by_side(rows: Ints, cursor: Cursor, counts: Ints, width: int) -> tuple[Ints, Cursor]:
    """That many values of one width at each of the cursor's places, each with its row."""
    at = ranges(cursor.at, counts, width)
    return rows.repeat(counts), Cursor(cursor.buffer, at, at + width)
