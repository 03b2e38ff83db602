"""The scan of Protobuf. It checks all that the library's parser does, in the fields that are not mapped too."""

from functools import cache, partial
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
_DONE = 1 << 14  # Above every tag of one or two bytes.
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
    values, rows = np.zeros(len(cursor), _VARINTS[kind]), (cursor.at < cursor.end).nonzero()[0]
    values[rows] = cursor.take(rows).varints()
    if kind in (Kind.TYPE_SINT32, Kind.TYPE_SINT64):
        values = signed(values.astype(np.uint64))
    if field.enum_type and field.enum_type.is_closed:  # To the parser, a number without a name is not there.
        cursor.give_up(~np.isin(values, list(field.enum_type.values_by_number)))
    return scalars(node, cursor, values, protobuf_values.enum_names(field.enum_type) if field.enum_type else None)


def _located(descriptor: Any, messages: Cursor, wanted: set[Any]) -> dict[Any, Places]:
    """The values of the wanted fields, and of those that need a check.

    Each step reads the lowest tag that any message has next. Writers keep to one order, so a field takes one step.
    """
    cursor, by_tag = messages.copy(), _fields_by_tag(descriptor)
    unseen, everyone = set(by_tag), np.arange(len(cursor))
    steps: dict[Any, list[Places]] = {field: [] for field in wanted}
    while len(cursor):
        tags = _tags().take(cursor.peek("<u2"))
        tags[cursor.at == cursor.end] = _DONE
        if (tag := int(tags.min())) == _DONE:
            break
        here, field = tags == tag, by_tag.get(tag)
        rows = everyone if here.all() else here.nonzero()[0]
        if len(rows) < cursors.FEW and tag not in unseen:  # The end of a long list, or junk.
            cursor.give_up((np.bincount(tags) < cursors.FEW).take(tags) & ~np.isin(tags, [*unseen, _DONE]))
            continue
        unseen.discard(tag)
        with cursor.only(rows) as some:
            if not field and not _is_passed_over(descriptor, tag):
                some.give_up()
            elif field in wanted or (field and _needs_check(field, tag)):
                values = _pass(some, tag, keep=True)
                is_packed = tag & 7 != _wire_type(field)
                steps.setdefault(field, []).append(_unpacked(field, rows, values) if is_packed else (rows, values))
            else:
                _pass(some, tag, keep=False)
    nowhere = [(everyone[:0], cursor.take(everyone[:0]))]
    places = {field: scanning.in_order(its or nowhere) for field, its in steps.items()}
    for field in wanted:
        rivals = field.containing_oneof.fields if field.containing_oneof else [field]
        if not field.is_repeated and len(met := [rows for each in rivals for rows, _ in steps.get(each, ())]) > 1:
            scanning.single(cursor, np.concatenate(met))
            rows, values = places[field]
            once = scanning.single(cursor, rows)
            places[field] = rows.take(once), values.take(once)
    return places


def _pass(cursor: Cursor, tag: int, *, keep: bool) -> Any:
    """Moves past a tag and its value. If it is to be kept, a cursor for the value."""
    tag_length, wire_type = 1 + (tag > 127), tag & 7
    if wire_type in _WIDTHS and not keep:
        return cursor.skip(tag_length + _WIDTHS[wire_type])
    cursor.skip(tag_length)
    if wire_type == _VARINT:
        start = cursor.at.copy()
        cursor.varints()
        return Cursor(cursor.buffer, start, cursor.at.copy())
    return cursor.span(_WIDTHS.get(wire_type) or cursor.within_reach(cursor.varints(most_bytes=4)))


def _unpacked(field: Any, rows: Ints, runs: Cursor) -> Places:
    lengths = runs.end - runs.at
    if width := _WIDTHS.get(_wire_type(field)):
        places = scanning.side_by_side(rows, runs, lengths // width, width)
        runs.give_up(lengths % width != 0)
        return places
    at, owners = ranges(runs.at, lengths), np.arange(len(rows)).repeat(lengths)
    # A varint begins after a byte that ends one, and a run's length is a varint too.
    begins = (runs.buffer.read(at - 1, "u1") < 128).nonzero()[0]
    values = Cursor(runs.buffer, at.take(begins), runs.end.take(owners.take(begins)))
    values.copy().varints()
    return rows.take(owners.take(begins)), values


def _needs_check(field: Any, tag: int) -> bool:
    """What it holds may be damaged, or it may unset another field."""
    return bool(field.containing_oneof or (tag & 7 == _SIZED and field.type != Kind.TYPE_BYTES))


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
