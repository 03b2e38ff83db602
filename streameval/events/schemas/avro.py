"""Avro. Payloads are read with a lean schema, which has the writer's bytes but does less work.

The lean schema also bounds the work: in it nothing is recursive, and no array's items are of no length.
"""

import json
import uuid
from collections.abc import Callable, Iterable
from datetime import date, timedelta
from functools import partial
from io import BytesIO
from typing import Any

import fastavro
from fastavro.read import LOGICAL_READERS

from streameval.events.columns import float32_as_written
from streameval.events.fields import Node
from streameval.events.schemas import transcoding
from streameval.events.schemas.avro_scan import WIDTHS, AvroScan
from streameval.events.schemas.transcoding import BadSchema, Codec, encode, transcode_each

MAX_DEPTH = 64  # Of records within records. fastavro would recurse until the process crashed.

_UNREADABLE: list[Any] = []  # A union with no branches.
_SKIPPED = "-"  # No Avro field can have this name. Skipped values overwrite one another under it.


def _decimal(value: bytes, schema: Any, _: object) -> float | str:
    return transcoding.decimal(value, schema["places"])


_READERS: dict[str, Callable[..., Any]] = {
    "float-streameval": lambda value, *_: transcoding.double(float32_as_written(value)),
    "double-streameval": transcoding.double,
    "int-streameval-date": lambda days, *_: str(date(1970, 1, 1) + timedelta(days)),
    "bytes-streameval": transcoding.text,
    "fixed-streameval": transcoding.text,
    "fixed-streameval-uuid": lambda value, *_: str(uuid.UUID(bytes=value)),
    "bytes-streameval-decimal": _decimal,
    "fixed-streameval-decimal": _decimal,
}
LOGICAL_READERS.update(_READERS)


def reader(source: str, references: Iterable[str], wanted: Node) -> tuple[str, Codec]:
    """The schema's name, and its reader. Each of the references comes after those that it uses."""
    named: dict[str, Any] = {}
    lean_named: dict[str, Any] = {}
    writer: Any = None
    try:
        for text in (*references, source):
            # Defaults play no part in reading, and registries hold schemas whose defaults are wrong.
            writer = fastavro.parse_schema(json.loads(text), named, _write_hint=False, _ignore_default_error=True)
        lean = _LeanSchema(named).of(writer, wanted, 0)
        # Only a record is marked as parsed, and any other schema would be parsed again for each payload.
        root = {"type": "record", "name": "Root", "fields": [{"name": "root", "type": lean}]}
        schema = fastavro.parse_schema(root, lean_named)
    except Exception as error:
        raise BadSchema(f"it is not an Avro schema ({type(error).__name__}: {str(error)[:200]})") from None
    read: Any = fastavro.schemaless_reader

    def to_json(payload: bytes) -> bytes:
        stream = BytesIO(payload)
        value = read(stream, schema)["root"]
        if stream.tell() != len(payload):
            raise ValueError("bytes are left over, so another schema wrote them")
        return encode(value)

    name = str(writer.get("name", writer["type"])) if isinstance(writer, dict) else "union"
    scan = partial(AvroScan(lean_named, _READERS).payloads, lean, root=wanted)
    return name, Codec(partial(transcode_each, to_json), scan)


class _LeanSchema:
    def __init__(self, named: dict[str, Any]) -> None:
        self._named = named
        self._records: dict[tuple[str, Node, int], str] = {}
        self._names = 0

    def of(self, schema: Any, wanted: Node, depth: int) -> Any:
        if isinstance(schema, list):
            return [self.of(branch, wanted, depth) for branch in schema]
        schema = self._resolved(schema)
        match kind := schema["type"]:
            case "record" | "error":
                return self._record(schema, wanted, depth)
            case "array":
                endless = self._width(schema["items"]) == 0  # A few bytes could declare 2**62 of them.
                return {"type": kind, "items": _UNREADABLE if endless else self.of(schema["items"], wanted, depth)}
            case "map":
                return {"type": kind, "values": self.of(schema["values"], wanted.under(None), depth)}
            case "enum":
                return {"type": kind, "name": self._name(), "symbols": schema["symbols"]} if wanted else "long"
        plain = self._fixed(schema["size"]) if kind == "fixed" else {"type": kind}
        logical = schema.get("logicalType")
        if not wanted:
            return plain if kind == "fixed" else "bytes" if kind == "string" else kind
        if f"{kind}-streameval-{logical}" in _READERS:
            return plain | {"logicalType": f"streameval-{logical}", "places": schema.get("scale", 0)}
        # A timestamp stays a number, whose size tells its unit.
        return plain | {"logicalType": "streameval"} if f"{kind}-streameval" in _READERS else kind

    def _record(self, schema: Any, wanted: Node, depth: int) -> Any:
        if depth >= MAX_DEPTH:
            return _UNREADABLE
        if (key := (schema["name"], wanted, depth)) in self._records:
            return self._records[key]
        self._records[key] = name = self._name()
        fields: list[tuple[str, Any]] = []
        gap = 0  # Skipped fields of known width are passed over in one read.
        for field in schema["fields"]:
            inner = wanted.under(field["name"])
            if not inner and (width := self._width(field["type"])) is not None:
                gap += width
                continue
            fields += [(_SKIPPED, self._fixed(gap))] if gap else []
            fields.append((field["name"] if inner else _SKIPPED, self.of(field["type"], inner, depth + 1)))
            gap = 0
        fields += [(_SKIPPED, self._fixed(gap))] if gap else []
        if wanted and _SKIPPED in dict(fields):
            fields.append((_SKIPPED, "null"))
        members = [{"name": key, "type": kind} for key, kind in fields]
        return {"type": "record", "name": name, "doc": schema["name"], "fields": members}

    def _width(self, schema: Any, within: tuple[str, ...] = ()) -> int | None:
        """In bytes, if every value has the same."""
        if isinstance(schema, list):
            return None
        schema = self._resolved(schema)
        if schema["type"] in ("record", "error") and schema["name"] not in within:
            widths = [self._width(field["type"], (*within, schema["name"])) for field in schema["fields"]]
            return None if None in widths else sum(filter(None, widths))
        return schema["size"] if schema["type"] == "fixed" else WIDTHS.get(schema["type"])

    def _resolved(self, schema: Any) -> Any:
        return self._named.get(schema, {"type": schema}) if isinstance(schema, str) else schema

    def _fixed(self, size: int) -> dict[str, Any]:
        if not isinstance(size, int) or not 0 <= size < 1 << 31:
            raise ValueError(f"a fixed type has the size {size!r}")
        return {"type": "fixed", "name": self._name(), "size": size}

    def _name(self) -> str:
        self._names += 1
        return f"T{self._names}"
