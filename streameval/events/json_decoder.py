"""JSON payloads to columns. msgspec decodes nearly all of them; the few that it refuses get a second, slower look."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np

from streameval.core.windows.series import OVERFLOW
from streameval.events.decoding import PREFIX_LENGTH, Record, Rows, id_header, looks_framed
from streameval.events.field_tree import FieldTree, Node
from streameval.events.fields import EACH
from streameval.events.json_columns import EventType


class _BadPayload(Exception):
    """Its argument is the reason."""


class JsonDecoder:
    def __init__(self, tree: FieldTree) -> None:
        self._tree, self._event = tree, EventType(tree)
        event: Any = self._event.type
        self._decode = msgspec.json.Decoder(event if tree.is_positional else event | list[event]).decode
        # msgspec's message ends in the path of the value at fault. With these endings, the event can be saved.
        self._harmless_endings = tuple(
            f".{step}`" for node in tree.root.walk() for step, child in node.children.items() if not child.required
        )

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Rows:
        events: list[Any] = []
        faults: dict[int, str] = {}
        remaining = map(self._decode, payloads)
        while len(events) + len(faults) < len(payloads):
            try:
                events.extend(remaining)  # On an error it keeps what it has, and `remaining` goes on from there.
            except Exception as error:
                position = len(events) + len(faults)
                try:
                    events.append(self._second_look(payloads[position], error))
                except _BadPayload as bad:
                    names_schema = bad.args[0] == "malformed" and records and id_header(records[position])
                    faults[position] = "needs_registry" if names_schema else bad.args[0]
        positions = np.delete(np.arange(len(payloads)), list(faults)) if faults else None
        return self._event.rows(events, positions).with_faults(faults)

    def type_fault(self, payload: bytes | None) -> str:
        try:
            self._decode(payload or b"")
        except (ValueError, RecursionError) as error:
            return str(error) if isinstance(error, msgspec.ValidationError) else ""
        return ""

    def _second_look(self, payload: bytes | None, error: Exception) -> Any:
        if not payload or payload.strip() == b"null" or payload.isspace():
            raise _BadPayload("empty")
        if looks_framed(payload):
            if not (text := payload[PREFIX_LENGTH:]).startswith((b"{", b"[")):
                raise _BadPayload("needs_registry")
            try:
                return self._decode(text)
            except (ValueError, RecursionError) as second:
                payload, error = text, second
        if b"NaN" in payload or b"Infinity" in payload:
            # Not JSON, but Python's own encoder writes it; one NaN feature must not cost the event.
            try:
                return self._decode(json.dumps(json.loads(payload, parse_constant=str)))
            except (ValueError, RecursionError) as second:
                error = second
        if isinstance(error, RecursionError):
            raise _BadPayload("too_deep")
        if not isinstance(error, msgspec.ValidationError):
            raise _BadPayload("malformed")
        if "[" in str(error) or str(error).endswith(self._harmless_endings):
            with suppress(TypeError, ValueError, RecursionError):
                # Unlike msgspec, this takes whatever the unmapped fields may hold: NaN, 1e999, text that is not UTF-8.
                return self._repaired(json.loads(payload.decode(errors="surrogateescape"), parse_constant=str))
        raise _BadPayload("wrong_type")

    def _repaired(self, record: Any) -> Any:
        """One bad event must not cost the others of its record. It loses its score, and is rejected for that."""
        if self._tree.is_positional or not isinstance(record, list):
            return self._repaired_event(record)
        events = []
        for event in record:
            try:
                events.append(self._repaired_event(event))
            except (TypeError, ValueError):
                events.append(self._event.blank)
        if all(event is self._event.blank for event in events):
            raise TypeError
        return events

    def _repaired_event(self, event: Any) -> Any:
        arrays: list[list[Any]] = []
        bad: set[int] = set()
        event = _without_wrong_types(self._tree.root, event, arrays, bad)
        if bad and (not self._tree.scores_are_spread or len(bad) == max(map(len, arrays))):
            raise TypeError
        for array in arrays if bad else ():
            array[:] = [None if index in bad else element for index, element in enumerate(array)]
        return msgspec.convert(event, self._event.type)


def _without_wrong_types(node: Node, value: Any, arrays: list[list[Any]], bad: set[int]) -> Any:
    """TypeError if one is in a required field. Under [*], the array goes into `arrays` and the index into `bad`."""
    if value is None:
        return None
    if not _fits(node, value):
        if node.required:
            raise TypeError
        return OVERFLOW if node.is_segment else None
    for step, child in node.children.items():
        if step is EACH:
            arrays.append(value)
            for index, element in enumerate(value):
                try:
                    value[index] = _without_wrong_types(child, element, arrays, bad)
                except TypeError:
                    bad.add(index)
        elif step in (value if isinstance(step, str) else range(len(value))):
            value[step] = _without_wrong_types(child, value[step], arrays, bad)
    if isinstance(value, list) and EACH not in node.children:  # `convert` takes only Raw for the elements it skips.
        return [element if index in node.children else msgspec.Raw() for index, element in enumerate(value)]
    return value


def _fits(node: Node, value: Any) -> bool:
    if node.children:
        return isinstance(value, dict if isinstance(next(iter(node.children)), str) else list)
    return node.is_text if isinstance(value, bool) else not isinstance(value, list | dict)
