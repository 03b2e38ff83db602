"""The scan of Protobuf. It checks all that the library's parser does, in the fields that are not mapped too."""

from bisect import bisect
from collections.abc import Iterator
from functools import cache, partial
from itertools import accumulate, takewhile
from typing import Any

import numpy as np
from google.protobuf.descriptor import FieldDescriptor as Kind

from streameval.core.arrays import Ints
from streameval.events.columns import ranges
from streameval.events.fields import EACH, NOTHING, Node
from streameval.events.schemas import cursor as cursors
from streameval.events.schemas import protobuf_values, scanning
from streameval.events.schemas.cursor import Cursor, signed
from streameval.events.schemas.scanning import NUMBER, TEXT, VALUE, Found, Items, merged, scalars, strings, unfit

_VARINT, _FIXED64, _SIZED, _FIXED32 = 0, 1, 2, 5  # The wire types, which are a tag's last three bits.
_WIDTHS = {_FIXED64: 8, _FIXED32: 4}
_FIXED = {
    Kind.TYPE_DOUBLE: "<f8",
    Kind.TYPE_FLOAT: "<f4",
    Kind.TYPE_FIXED64: "<u8",
    Kind.TYPE_FIXED32: "<u4",
    Kind.TYPE_SFIXED64: "<i8",
    Kind.TYPE_SFIXED32: "<i4",
}
_VARINTS: dict[int, Any] = {
    Kind.TYPE_INT64: np.int64,
    Kind.TYPE_UINT64: np.uint64,
    Kind.TYPE_SINT64: np.uint64,
    Kind.TYPE_INT32: np.int32,
    Kind.TYPE_UINT32: np.uint32,
    Kind.TYPE_SINT32: np.uint32,
    Kind.TYPE_ENUM: np.int32,
    Kind.TYPE_BOOL: bool,
}
_TAG_LIMIT = 1 << 14  # Tags of one or two bytes are scanned, which is field numbers below 2048.
_LONGEST_RUN = 12
_MOST_DEPTH = 32

Places = tuple[Ints, Cursor]  # The values of one field, each with the row of its message.
Within = tuple[Any, ...]  # The types of the messages around a value.


def message(descriptor: Any, cursor: Cursor, node: Node, within: Within = ()) -> Found:
    """Each row of the cursor is one whole message."""
    name, fields, around = descriptor.full_name, descriptor.fields, (*within, descriptor)
    if descriptor in within or len(within) > _MOST_DEPTH:  # Recursion could take a step for each byte.
        return unfit(cursor)
    if node and protobuf_values.stands_for_a_value(descriptor, node):
        if within and name == protobuf_values.TIMESTAMP:
            parts: Any = _fields(descriptor, cursor, {field: [NUMBER] for field in fields}, around)
            seconds, nanos = (part[VALUE] for part in parts)
            cursor.give_up(np.abs(seconds) > 2**40)  # Its milliseconds would not be exact.
            return scalars(
                node, cursor, protobuf_values.epoch_ms(seconds.clip(-(2**40), 2**40), nanos).astype(np.int64)
            )
        if within and descriptor.file.name == protobuf_values.WRAPPERS:
            return _fields(descriptor, cursor, {fields[0]: [node]}, around)[0]
        return unfit(cursor)
    if not scanning.is_object(node):
        return unfit(cursor)
    named = {key: field for field in fields for key in (field.name, field.json_name)} if node else {}
    wanted: dict[Any, list[Node]] = {}
    for key, child in node.children.items():
        if key in named:
            wanted.setdefault(named[key], []).append(child)
        else:
            scanning.note_lacking(child, cursor)
    return {field: column for found in _fields(descriptor, cursor, wanted, around) for field, column in found.items()}


def _fields(descriptor: Any, cursor: Cursor, wanted: dict[Any, list[Node]], within: Within) -> list[Found]:
    """What each of the nodes maps in its field."""
    places = _located(descriptor, cursor, set(wanted))
    for field in places.keys() - wanted.keys():
        _values(field, within, places[field][1], NOTHING)
    return [_field(field, cursor, places[field], node, within) for field, nodes in wanted.items() for node in nodes]


def _field(field: Any, cursor: Cursor, places: Places, node: Node, within: Within) -> Found:
    read, (rows, values) = partial(_values, field, within), places
    if protobuf_values.is_map(field):
        key, value = field.message_type.fields
        if key.type == Kind.TYPE_BOOL:
            return unfit(cursor)
        entries = _located(field.message_type, values, {key, value})
        keys: Any = _values(key, within, _or_zeros(values, entries[key]), TEXT)[VALUE]
        items = Items(rows, _or_zeros(values, entries[value]), partial(_values, value, within))
        items.read(items.cursor, NOTHING)
        return scanning.members(node, cursor, keys, items)
    if field.is_repeated:
        if EACH not in node.children:
            read(values, NOTHING)
        return scanning.array(node, cursor, Items(rows, values, read))
    if not field.has_presence:
        return read(_or_zeros(cursor, places), node)
    return merged(len(cursor), [(rows, read(values, node))]) if len(rows) else {}


def _or_zeros(messages: Cursor, places: Places) -> Cursor:
    """A value for every message. In any type, one of no bytes reads as zero."""
    rows, values = places
    if len(rows) == len(messages):
        return values
    at, end = messages.end.copy(), messages.end.copy()
    at[rows], end[rows] = values.at, values.end
    return Cursor(values.buffer, at, end)


def _values(field: Any, within: Within, cursor: Cursor, node: Node) -> Found:
    """Each row of the cursor is just the bytes of one value. It does not move."""
    kind = field.type
    if kind == Kind.TYPE_MESSAGE:
        return message(field.message_type, cursor, node, within) if len(cursor) else {}
    if not node:
        if kind == Kind.TYPE_STRING:
            cursor.require_utf8()
        return {}
    if kind in _FIXED:
        return scalars(node, cursor, np.where(cursor.at < cursor.end, cursor.peek(_FIXED[kind]), 0))
    if kind not in _VARINTS:
        return scalars(node, cursor, cursor, strings if kind == Kind.TYPE_STRING else protobuf_values.texts)
    values = cursor.as_varints().astype(_VARINTS[kind])
    if kind in (Kind.TYPE_SINT32, Kind.TYPE_SINT64):
        values = signed(values.astype(np.uint64))
    if field.enum_type and field.enum_type.is_closed:  # To the parser, a number without a name is not there.
        cursor.give_up(~np.isin(values, list(field.enum_type.values_by_number)))
    return scalars(node, cursor, values, protobuf_values.enum_names(field.enum_type) if field.enum_type else None)


def _located(descriptor: Any, messages: Cursor, wanted: set[Any]) -> dict[Any, Places]:
    """The values of the wanted fields, and of those that need a check."""
    by_tag = _fields_by_tag(descriptor)
    passed = sorted(tag for tag, field in by_tag.items() if field not in wanted and not _needs_check(field, tag))
    steps: dict[Any, list[Places]] = {field: [] for field in wanted}
    for tag, rows, cursor in _steps(messages, set(by_tag)):
        field = by_tag.get(tag)
        if not field and not _is_passed_over(descriptor, tag):
            cursor.give_up()
        elif field in wanted or (field and _needs_check(field, tag)):
            values = _next_value(cursor, tag)
            found = (rows, values) if tag & 7 == _wire_type(field) else _unpacked(field, rows, values, field in wanted)
            steps.setdefault(field, []).append(found)
        elif tag & 7 in _WIDTHS:
            _pass_numbers(cursor, [tag, *(passed[bisect(passed, tag) :][: _LONGEST_RUN - 1])])
        else:
            values = _next_value(cursor, tag)
            if field and field.type == Kind.TYPE_STRING:
                values.require_utf8()  # Now, while its bytes are in the processor's cache.
    places = {field: scanning.in_order(messages, its) for field, its in steps.items()}
    for field in wanted:
        rivals = field.containing_oneof.fields if field.containing_oneof else [field]
        if not field.is_repeated and len(met := [rows for each in rivals for rows, _ in steps.get(each, ())]) > 1:
            rows, values = places[field]
            once = (~scanning.repeated(messages, np.concatenate(met))).take(rows).nonzero()[0]
            places[field] = rows.take(once), values.take(once)
    return places


def _steps(messages: Cursor, declared: set[int]) -> Iterator[tuple[int, Ints, Cursor]]:
    """The lowest tag that any message has next, the rows that have it, and a cursor that must be moved past it.

    Writers keep to one order, so each field takes one step, or one for each of its items.
    """
    rows, cursor, unseen = np.arange(len(messages)), messages.copy(), set(declared)
    while True:
        if not (unread := cursor.at < cursor.end).all():
            going = unread.nonzero()[0]
            rows, cursor = rows.take(going), cursor.take(going)
        if not len(rows):
            return
        tags = _tags().take(cursor.peek("<u2"))
        here = tags == (tag := int(tags.min()))
        if (count := np.count_nonzero(here)) < cursors.FEW and tag not in unseen:  # The end of a long list, or junk.
            cursor.give_up((np.bincount(tags) < cursors.FEW).take(tags) & ~np.isin(tags, list(unseen)))
        elif count == len(rows):
            yield tag, rows, cursor
        else:
            with cursor.only(chosen := here.nonzero()[0]) as some:
                yield tag, rows.take(chosen), some
        unseen.discard(tag)


def _next_value(cursor: Cursor, tag: int) -> Cursor:
    cursor.skip(len(_spelt(tag)))
    if tag & 7 == _VARINT:
        return cursor.varint_span()
    return cursor.span(_WIDTHS.get(tag & 7) or cursor.within_reach(cursor.varints(most_bytes=4)))


def _pass_numbers(cursor: Cursor, tags: list[int]) -> None:
    """Features often come in runs of fixed width. Each row passes as many of these as it has, in one read."""
    tags = list(takewhile(lambda tag: tag & 7 in _WIDTHS and tag < _TAG_LIMIT, tags))
    widths = [len(_spelt(tag)) + _WIDTHS[tag & 7] for tag in tags]
    run = cursor.peek(f"V{sum(widths)}").view("u1").reshape(len(cursor), -1)
    going, lengths = np.ones(len(cursor), bool), np.full(len(cursor), widths[0], np.uint8)
    for tag, start, width in zip(tags[1:], accumulate(widths), widths[1:], strict=False):
        for at, byte in enumerate(_spelt(tag), start):
            going &= run[:, at] == byte
        lengths += going * np.uint8(width)
    cursor.skip(lengths)


def _spelt(tag: int) -> list[int]:
    return [tag] if tag < 128 else [tag & 127 | 128, tag >> 7]


def _unpacked(field: Any, rows: Ints, runs: Cursor, is_wanted: bool) -> Places:
    """The numbers of a packed field."""
    lengths = runs.end - runs.at
    if width := _WIDTHS.get(_wire_type(field)):
        counts = lengths // width
        places = scanning.side_by_side(rows, runs, counts if is_wanted else np.zeros_like(counts), width)
        runs.give_up(counts * width != lengths)
        return places
    at, owners = ranges(runs.at, lengths), np.arange(len(rows)).repeat(lengths)
    # A varint begins after a byte that ends one, and a run's length is a varint too.
    begins = (runs.buffer.read(at - 1, "u1") < 128).nonzero()[0]
    owners = owners.take(begins)
    return rows.take(owners), Cursor(runs.buffer, at.take(begins), runs.end.take(owners)).varint_span()


def _needs_check(field: Any, tag: int) -> bool:
    """What it holds may be damaged, or it may unset another field."""
    return bool(field.containing_oneof or (tag & 7 == _SIZED and field.type not in (Kind.TYPE_BYTES, Kind.TYPE_STRING)))


def _is_passed_over(descriptor: Any, tag: int) -> bool:
    """Whether the parser just skips a field that has this tag, which the message does not declare."""
    is_plain = not descriptor.GetOptions().map_entry and not descriptor.extension_ranges
    return (
        is_plain and tag >= 8 and tag & 7 in (_VARINT, _SIZED, *_WIDTHS) and tag >> 3 not in descriptor.fields_by_number
    )


def _wire_type(field: Any) -> int:
    if field.type in _FIXED:
        return _FIXED64 if _FIXED[field.type].endswith("8") else _FIXED32
    return _VARINT if field.type in _VARINTS else _SIZED


def _fields_by_tag(descriptor: Any) -> dict[int, Any]:
    return {
        field.number << 3 | wire_type: field
        for field in descriptor.fields
        if field.type != Kind.TYPE_GROUP
        for wire_type in (_wire_type(field), *([_SIZED] if field.is_repeated else []))
    }


@cache
def _tags() -> Any:
    """The tag that each pair of bytes begins with, or 0 if it is longer than that, or longer than it need be."""
    second, first = np.divmod(np.arange(1 << 16), 256)
    return np.select([first < 128, (second > 0) & (second < 128)], [first, first - 128 + second * 128]).astype(np.int16)
