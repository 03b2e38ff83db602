"""The scan of Avro. It follows the lean schema of avro.py, and so the readers of values that are named there."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from streameval.core.arrays import Ints
from streameval.events.fields import NOTHING, Node
from streameval.events.schemas import cursor as cursors
from streameval.events.schemas import scanning
from streameval.events.schemas.cursor import Cursor, signed
from streameval.events.schemas.scanning import TEXT, VALUE, Convert, Found, Items, merged, scalars, strings, unfit

WIDTHS = {"null": 0, "boolean": 1, "float": 4, "double": 8}


class AvroScan:
    def __init__(self, named: Mapping[str, Any], readers: Mapping[str, Callable[..., Any]]) -> None:
        self._named, self._readers = named, readers

    def payloads(self, schema: Any, cursor: Cursor, root: Node) -> Found:
        if isinstance(schema, list) and "null" in schema:  # Such a payload is empty.
            cursor.give_up(signed(cursor.copy().varints()) == schema.index("null"))
        found = unfit(cursor) if schema == "null" else self._read(schema, (), cursor, root)
        cursor.give_up(cursor.at != cursor.end)
        return found

    def _read(self, schema: Any, within: tuple[str, ...], cursor: Cursor, node: Node) -> Found:
        """Moves the cursor past one value. `within` names the records around it."""
        if isinstance(schema, list):
            return self._union(schema, within, cursor, node)
        schema = self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema
        values: Any
        match kind := schema["type"]:
            case "null":
                return {}
            case "record":
                return self._record(schema, within, cursor, node)
            case "array" | "map":
                return self._collection(schema, within, cursor, node)
            case "string" | "bytes":
                values = cursor.span(_sizes(cursor))
            case "int" | "long" | "enum":
                values = signed(cursor.varints())
            case "boolean" | "float" | "double" if not node:
                cursor.skip(WIDTHS[kind])
                return {}
            case "fixed" if "logicalType" not in schema:
                cursor.skip(schema["size"])
                return {}
            case "fixed":
                values = cursor.span(schema["size"])
            case "boolean":
                values = cursor.fixed("u1") != 0
            case _:
                return scalars(node, cursor, cursor.fixed(f"<f{WIDTHS[kind]}"))
        convert = self._convert(schema)
        if node:
            return scalars(node, cursor, values, convert)
        # The library reads every item of a mapped array or map, so damage in the others counts too.
        if kind == "string":
            values.require_utf8()
        elif convert:
            scalars(TEXT, cursor, values, convert)
        return {}

    def _convert(self, schema: Any) -> Convert | None:
        if "symbols" in schema:
            return lambda numbers: list(map(dict(enumerate(schema["symbols"])).get, numbers))
        if read := self._readers.get(f"{schema['type']}-{schema.get('logicalType')}"):
            return lambda values: [read(value, schema, None) for value in values]
        return strings if schema["type"] == "string" else None

    def _union(self, branches: list[Any], within: tuple[str, ...], cursor: Cursor, node: Node) -> Found:
        chosen, parts = cursor.varints(), []
        cursor.give_up((chosen >= 2 * len(branches)) | (chosen & 1 == 1))
        for index, branch in enumerate(branches):
            if branch != "null" and len(rows := (chosen == 2 * index).nonzero()[0]):
                with cursor.only(rows) as some:
                    parts.append((rows, self._read(branch, within, some, node)))
        return merged(len(cursor), parts)

    def _record(self, schema: Any, within: tuple[str, ...], cursor: Cursor, node: Node) -> Found:
        if schema["doc"] in within or not scanning.is_object(node):  # Recursion could take a step for each byte.
            return unfit(cursor)
        found: Found = {}
        lacking = dict(node.children)
        for field in schema["fields"]:
            found |= self._read(field["type"], (*within, schema["doc"]), cursor, lacking.pop(field["name"], NOTHING))
        for child in lacking.values():
            scanning.note_lacking(child, cursor)
        return found

    def _collection(self, schema: Any, within: tuple[str, ...], cursor: Cursor, node: Node) -> Found:
        """First finds where each item begins, and then reads the wanted ones all at once."""
        is_map = schema["type"] == "map"
        item = schema["values" if is_map else "items"]
        read, width = partial(self._read, item, within), None if is_map else _width(item)
        rows, going, left = np.arange(len(cursor)), cursor.copy(), np.zeros(len(cursor), np.int64)
        steps: list[tuple[Ints, Cursor]] = []
        while True:
            if len(due := (left == 0).nonzero()[0]):  # Items come in blocks, and the last block has none.
                with going.only(due) as blocks:
                    left[due] = _sizes(blocks)
                cursor.at[rows] = going.at
                more = left.nonzero()[0]
                rows, going, left = rows.take(more), going.take(more), left.take(more)
            if len(rows) < cursors.FEW:
                going.give_up()
                break
            if width:
                block = going.span(left * width)
                if node:
                    steps.append(scanning.side_by_side(rows, block, (block.end - block.at) // width, width))
                left[:] = 0
                continue
            if node:
                steps.append((rows, going.copy()))
            if is_map:
                going.span(_sizes(going)).require_utf8()
            read(going, NOTHING)
            left -= 1
        if not node:
            return {}
        items = Items(*scanning.in_order(cursor, steps), read)
        if not is_map:
            return scanning.array(node, cursor, items)
        keys: Any = self._read("string", within, items.cursor, TEXT)[VALUE]
        return scanning.members(node, cursor, keys, items)


def _sizes(cursor: Cursor) -> Ints:
    """A negative one is out of reach too."""
    zigzags = cursor.varints()
    return cursor.within_reach(zigzags >> 1 | zigzags << 63)


def _width(schema: Any) -> int | None:
    if isinstance(schema, dict):
        return schema.get("size", WIDTHS.get(schema["type"]))
    return WIDTHS.get(schema) if isinstance(schema, str) else None
