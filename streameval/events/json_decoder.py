"""JSON payloads to columns, by way of a msgspec type that holds only the mapped fields, so that all else is skipped.

The few payloads that msgspec refuses get a second, slower look. Where that finds text in place of an object or an
array, it reads the JSON inside, and the type is made again to expect such text there.
"""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from streameval.core.arrays import Ints
from streameval.core.windows.series import OVERFLOW
from streameval.events import text_values
from streameval.events.columns import coded
from streameval.events.decoding import (
    LEFT_OUT,
    PREFIX_LENGTH,
    Columns,
    Record,
    Rows,
    Spread,
    id_header,
    looks_framed,
    spread_out,
)
from streameval.events.fields import EACH, Field, FieldTree, Node
from streameval.events.reasons import MAX_NAME_LENGTH

_NUMBER: Any = float | str | None
_NOT_TEXT: Any = int | float | bool | None
_SCALAR: Any = str | _NOT_TEXT

_FEW_PAYLOADS = 500  # In a batch: too few to pay for learning their names.
_MOST_NAMES = 1000  # Of one field.


class _BadPayload(Exception):
    """Its argument is the reason."""


class JsonDecoder:
    def __init__(self, tree: FieldTree) -> None:
        self._tree = tree
        self._expect(frozenset())
        # msgspec's message ends in the path of the value at fault. With these endings, the event can be saved.
        self._harmless_endings = tuple(
            f".{step}`" for node in tree.root.walk() for step, child in node.children.items() if not child.required
        )

    def _expect(self, in_text: frozenset[Node]) -> None:
        self._in_text, self._event = in_text, _EventType(self._tree, in_text, {})
        self._decode, self._known = self._event.decode, _KnownNames(self._tree, in_text)

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Rows:
        many = len(payloads) >= _FEW_PAYLOADS
        events = self._known.decode_leading(payloads) if many else []
        faults: dict[int, str] = {}
        stop = len(events)
        remaining = islice(payloads, stop, None)
        while len(events) + len(faults) < len(payloads):
            try:
                # On an error it keeps what it has, and `remaining` goes on from there.
                events.extend(map(self._decode, remaining))
            except Exception as error:
                position = len(events) + len(faults)
                try:
                    events.append(self._second_look(payloads[position], error))
                except _BadPayload as bad:
                    names_schema = bad.args[0] == "malformed" and records and id_header(records[position])
                    faults[position] = "needs_registry" if names_schema else bad.args[0]
        positions = np.delete(np.arange(len(payloads)), list(faults)) if faults else None
        rows = self._event.rows(events, positions).with_faults(faults)
        if many and stop < len(payloads) and stop not in faults:
            self._known.learn(rows.columns)
        return rows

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
        if self._in_text or re.search(r"\[|got `str`", str(error)) or str(error).endswith(self._harmless_endings):
            with suppress(TypeError, ValueError, RecursionError):
                # Unlike msgspec, this takes whatever the unmapped fields may hold: NaN, 1e999, text that is not UTF-8.
                return self._repaired(json.loads(payload.decode(errors="surrogateescape"), parse_constant=str))
        raise _BadPayload("wrong_type")

    def _repaired(self, record: Any) -> Any:
        """One bad event must not cost the others of its record. It loses its score, and is rejected for that."""
        record = text_values.parsed(record) if isinstance(record, str) else record
        if record is None:
            raise TypeError
        if self._tree.is_positional or not isinstance(record, list):
            return self._repaired_event(record)
        events = []
        for event in record:
            try:
                events.append(self._repaired_event(event))
            except TypeError, ValueError:
                events.append(None)
        if all(event is None for event in events):
            raise TypeError
        return [self._event.blank if event is None else event for event in events]

    def _repaired_event(self, event: Any) -> Any:
        arrays, bad, in_text = found = _Repairs([], set(), set())
        event = _without_wrong_types(self._tree.root, event, found)
        if not in_text <= self._in_text:
            self._expect(self._in_text | in_text)
        if bad and (not self._tree.scores_are_spread or len(bad) == max(map(len, arrays))):
            raise TypeError
        for array in arrays if bad else ():
            array[:] = [None if index in bad else element for index, element in enumerate(array)]
        return msgspec.convert(event, self._event.type)


class _KnownNames:
    """Decodes with the texts seen so far as literals, so that no string is made and hashed for each event."""

    def __init__(self, tree: FieldTree, in_text: frozenset[Node]) -> None:
        self._event_type = partial(_EventType, tree, in_text)
        self._names = {node: frozenset[str]() for node in tree.root.walk() if node.is_text}
        self._decode = self._event_type(self._names).decode

    def decode_leading(self, payloads: list[Any]) -> list[Any]:
        """Those before the first that has a new name, or any fault."""
        events: list[Any] = []
        with suppress(Exception):
            events.extend(map(self._decode, payloads))
        return events

    def learn(self, columns: Columns) -> None:
        """A field whose texts are not names, as ids are not, is read as plain text from then on."""
        learnt = {}
        for node, known in self._names.items():
            names = known | {value for value in coded(columns.get(node.fields[0], [])).values if type(value) is str}
            if len(names) <= _MOST_NAMES and all(len(n) <= MAX_NAME_LENGTH and n.isprintable() for n in names):
                learnt[node] = names
        if learnt != self._names:
            self._names, self._decode = learnt, self._event_type(learnt).decode


class _Repairs(NamedTuple):
    arrays: list[list[Any]]  # Those under [*],
    bad: set[int]  # and the indexes at which any of them has a wrong type.
    in_text: set[Node]  # Where an object or an array was found inside text.


def _without_wrong_types(node: Node, value: Any, found: _Repairs) -> Any:
    """TypeError if one is in a required field."""
    if node.children and isinstance(value, str) and _fits(node, value := text_values.parsed(value)):
        found.in_text.add(node)
    if value is None:
        return None
    if node.is_whole and not (node.is_text and isinstance(value, dict)):
        return value
    if not _fits(node, value):
        if node.required:
            raise TypeError
        return OVERFLOW if node.is_segment else None
    for step, child in node.children.items():
        if step is EACH:
            found.arrays.append(value)
            for index, element in enumerate(value):
                try:
                    value[index] = _without_wrong_types(child, element, found)
                except TypeError:
                    found.bad.add(index)
        elif step in (value if isinstance(step, str) else range(len(value))):
            value[step] = _without_wrong_types(child, value[step], found)
    if isinstance(value, list) and EACH not in node.children:  # `convert` takes only Raw for the elements it skips.
        return [element if index in node.children else msgspec.Raw() for index, element in enumerate(value)]
    return value


def _fits(node: Node, value: Any) -> bool:
    if node.children:
        return isinstance(value, dict if isinstance(next(iter(node.children)), str) else list)
    return node.is_text if isinstance(value, bool) else not isinstance(value, list | dict)


class _EventType:
    """The field tree as a msgspec type, and values of that type as rows."""

    def __init__(self, tree: FieldTree, in_text: frozenset[Node], names: Mapping[Node, frozenset[str]]) -> None:
        """A node in `names` takes no other text than those."""
        self._root, self._in_text, self._names = tree.root, in_text, names
        self._blanks: dict[Node, Any] = {}  # What stands in for an object or an array that is absent.
        self.type: Any = self._type_of(tree.root).__args__[0]  # Without the None.
        self.blank = self._blanks[tree.root]
        self.decode = msgspec.json.Decoder(self.type if tree.is_positional else self.type | list[self.type]).decode  # type: ignore[name-defined]

    def _type_of(self, node: Node) -> Any:
        if node.is_whole:
            return self._scalar(node) | list[Any] if node.is_text else Any
        if not node.children:
            return self._scalar(node) if node.is_text else _NUMBER
        if EACH in node.children:
            self._blanks[node] = ()
            return list[self._type_of(node.children[EACH])] | None  # type: ignore[misc]
        positional = isinstance(next(iter(node.children)), int)
        types = {position: self._type_of(child) for position, child in _numbered(node)}
        inner, defaults = {}, {}
        for position, child in _numbered(node):
            if child.tells_null:
                defaults[position] = msgspec.field(default_factory=partial(self._left_out, child))
            if child in self._in_text:
                inner[f"f{position}"] = msgspec.json.Decoder(types[position]).decode
                types[position] |= str
        struct = msgspec.defstruct(
            "Event",
            [(f"f{n}", types.get(n, msgspec.Raw), defaults.get(n)) for n in range(max(types) + 1)],
            rename=None if positional else {f"f{n}": str(step) for n, step in enumerate(node.children)},
            array_like=positional,
            namespace={"__post_init__": _opener(inner)} if inner else None,
            gc=False,
        )
        self._blanks[node] = struct() if node is self._root else struct(*[None] * (max(types) + 1))
        return struct | None

    def _scalar(self, node: Node) -> Any:
        if node not in self._names:
            return _SCALAR
        return Literal[*names] | _NOT_TEXT if (names := self._names[node]) else _NOT_TEXT

    def _left_out(self, node: Node) -> Any:
        if EACH in node.children:
            return [self._left_out(node.children[EACH])]
        return type(self._blanks[node])() if node.children else LEFT_OUT

    def rows(self, decoded: list[Any], positions: Ints | None) -> Rows:
        """Each of `decoded` is an event or a list of events. `positions` are their records', if some are left out."""
        columns: dict[Field, Any] = {}
        try:
            self._extract(self._root, decoded, columns)
        except AttributeError:  # Some records are arrays of events.
            lists = [item if isinstance(item, list) else [item] for item in decoded]
            positions = (np.arange(len(lists)) if positions is None else positions).repeat(list(map(len, lists)))
            self._extract(self._root, list(chain.from_iterable(lists)), columns)
        return spread_out(columns, positions)

    def _extract(self, node: Node, values: list[Any], columns: dict[Field, Any]) -> None:
        if node.is_whole and node.is_text and list in set(map(type, values)):  # As text, a list can be coded.
            values = [json.dumps(value) if type(value) is list else value for value in values]
        columns.update(dict.fromkeys(node.fields, values))
        if EACH in node.children:
            arrays = [array or () for array in values]
            inner: dict[Field, Any] = {}
            self._extract(node.children[EACH], list(chain.from_iterable(arrays)), inner)
            lengths = np.fromiter(map(len, arrays), np.int64, len(arrays))
            columns.update({field: Spread(lengths, column) for field, column in inner.items()})
            return
        for position, child in _numbered(node):
            try:
                found = _getter(position)(values)
            except AttributeError:
                if values[0] is None and values.count(None) == len(values):  # So all that is under it is absent too.
                    columns.update(dict.fromkeys(node.all_fields() if node.required else (), values))
                    return
                blank = self._blanks[node]
                values = [blank if value is None else value for value in values]
                found = _getter(position)(values)
            self._extract(child, found, columns)


def _opener(decoders: Mapping[str, Callable[[str], Any]]) -> Callable[[Any], None]:
    """It replaces text in these slots of a struct by the JSON that the text holds."""

    def open_texts(struct: Any) -> None:
        for slot, decode in decoders.items():
            if type(value := getattr(struct, slot)) is str:
                try:
                    setattr(struct, slot, decode(value))
                except msgspec.DecodeError:  # msgspec would pass this on as if the payload itself were malformed.
                    raise ValueError("a text does not hold the JSON that a field's path goes on into") from None

    return open_texts


def _numbered(node: Node) -> list[tuple[int, Node]]:
    """Each child, with the number of its slot in the struct."""
    return [(step if isinstance(step, int) else n, child) for n, (step, child) in enumerate(node.children.items())]


@cache
def _getter(position: int) -> Callable[[list[Any]], list[Any]]:
    """The interpreter reads a slot by its literal name in 20 ns; `attrgetter` takes 50."""
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda rows: [row.f{position:d} for row in rows]")
    return getter
