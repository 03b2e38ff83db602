"""The mapped fields as a msgspec type, and decoded events of that type as columns.

The type holds only what is mapped, so the decoder skips all else without building it.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streameval.core.arrays import Ints
from streameval.core.windows.series import OVERFLOW
from streameval.errors import UsageError
from streameval.events.fields import EACH, Field, Step

NUMBER: Any = float | str | None
SCALAR: Any = str | int | float | bool | None


class Rows(NamedTuple):
    """One row per event. A record that holds a batch gives several."""

    columns: dict[Field, list[Any]]
    origins: Ints | None  # The record that each row came from, unless rows and records correspond.
    uneven: Ints | None = None  # Records that gave no rows, since their arrays differ in length.


class _Node:
    """A place in the record, and the mapped fields at or under it."""

    def __init__(self) -> None:
        self.children: dict[Step, _Node] = {}
        self.fields: list[Field] = []
        self.leaf_type: Any = None
        self.blank: Any = None  # Stands in for a value that is absent.
        self.required = False  # A value of the wrong type here costs the event.
        self.substitute: Any = None  # Otherwise this takes its place.

    def has_room_for(self, steps: tuple[Step, ...]) -> bool:
        """A place holds a single value, an object or an array, but only one of them."""
        if not steps:
            return not self.children
        if self.fields or any(type(step) is not type(steps[0]) for step in self.children):
            return False
        return steps[0] not in self.children or self.children[steps[0]].has_room_for(steps[1:])

    def mended(self, value: Any, arrays: list[list[Any]], spoiled: set[int]) -> Any:
        """The value with its substitutes, or TypeError. It notes the [*] arrays, and where they have bad elements."""
        if value is None:
            return None
        if not self._accepts(value):
            if self.required:
                raise TypeError
            return self.substitute
        for step, child in self.children.items():
            if step is EACH:
                arrays.append(value)
                for index, element in enumerate(value):
                    try:
                        value[index] = child.mended(element, arrays, spoiled)
                    except TypeError:
                        spoiled.add(index)
            elif step in (value if isinstance(step, str) else range(len(value))):
                value[step] = child.mended(value[step], arrays, spoiled)
        return value

    def _accepts(self, value: Any) -> bool:
        if self.children:
            return isinstance(value, dict if isinstance(next(iter(self.children)), str) else list)
        return self.leaf_type is SCALAR if isinstance(value, bool) else not isinstance(value, list | dict)

    def build(self) -> Any:
        if not self.children:
            return self.leaf_type
        kinds = {type(step) for step in self.children}
        if self.fields or len(kinds) > 1:
            raise UsageError(f"the fields {', '.join(f.text for f in self.all_fields())} cannot all be in one record")
        if EACH in self.children:
            self.blank = ()
            return list[self.children[EACH].build()] | None  # type: ignore[misc]
        positional = kinds == {int}
        types = {self.position(step): child.build() for step, child in self.children.items()}
        struct = msgspec.defstruct(
            "Event",
            [(f"f{n}", types.get(n, msgspec.Raw), None) for n in range(max(types) + 1)],
            rename=None if positional else {f"f{self.position(step)}": str(step) for step in self.children},
            array_like=positional,
            gc=False,
        )
        self.blank = struct()
        return struct | None

    def position(self, step: Step) -> int:
        return step if isinstance(step, int) else list(self.children).index(step)

    def all_fields(self) -> list[Field]:
        return [*self.fields, *(field for child in self.children.values() for field in child.all_fields())]

    def extract(self, values: list[Any], flat: dict[Field, list[Any]], spread: list["_Spread"]) -> None:
        flat.update(dict.fromkeys(self.fields, values))
        for step, child in self.children.items():
            if step is EACH:
                arrays = [array or () for array in values]
                inner: dict[Field, list[Any]] = {}
                child.extract(list(chain.from_iterable(arrays)), inner, [])
                spread.append(_Spread(np.fromiter(map(len, arrays), np.int64, len(arrays)), inner))
                continue
            try:
                found = _getter(self.position(step))(values)
            except AttributeError:
                if values.count(None) == len(values):  # Absent throughout, and so is all that is under it.
                    flat.update(dict.fromkeys(self.all_fields(), values))
                    return
                values = [self.blank if value is None else value for value in values]
                found = _getter(self.position(step))(values)
            child.extract(found, flat, spread)


class _Spread(NamedTuple):
    """The columns under one [*], and how many of their rows each event has."""

    lengths: Ints
    columns: dict[Field, list[Any]]


@cache
def _getter(position: int) -> Callable[[list[Any]], list[Any]]:
    """The interpreter reads a slot by its literal name in 20 ns; `attrgetter` takes 50."""
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda rows: [row.f{position:d} for row in rows]")
    return getter


def paths_of(fields: Iterable[Field]) -> dict[Field, tuple[Step, ...]]:
    """Within one event. An array of events is a batch whether or not the mapping says so."""
    try:
        paths = {field: field.steps for field in fields if not field.header}
    except ValueError as error:
        raise UsageError(str(error)) from None
    return {field: steps[1:] if steps[0] is EACH and steps[1:] else steps for field, steps in paths.items()}


def is_positional(fields: Iterable[Field]) -> bool:
    """Whether an event with these fields is an array, not an object."""
    return any(not isinstance(steps[0], str) for steps in paths_of(fields).values())


class Shape:
    def __init__(
        self,
        numbers: Sequence[Field],
        texts: Sequence[Field],
        optional: Iterable[Field] = (),
        segments: Iterable[Field] = (),
    ) -> None:
        """`optional` fields are those that the user did not ask for, so they never cost an event or a mapping.

        One that holds the wrong type is missing, and one that clashes with another field is left out. `segments`
        may hold anything too. The first of `numbers` is the score.
        """
        self._root = _Node()
        self._root.required = True
        leaves = dict.fromkeys(numbers, NUMBER) | dict.fromkeys(texts, SCALAR)
        paths, optional, segments = paths_of(leaves), set(optional), set(segments)
        self._positional = is_positional(leaves)
        self._mendable_keys: set[str] = set()
        for field, steps in sorted(paths.items(), key=lambda item: item[0] in optional):
            if steps.count(EACH) > 1:
                raise UsageError(f"{field.text} has more than one [*]; a record can hold one level of batch")
            if field in optional and not self._root.has_room_for(steps):
                continue
            required = field not in optional and field not in segments
            node = self._root
            for step in steps:
                node = node.children.setdefault(step, _Node())
                node.required |= required
                if not required:
                    self._mendable_keys.add(f".{step}`")
            node.fields.append(field)
            node.leaf_type = node.leaf_type or leaves[field]
            node.substitute = OVERFLOW if field in segments else None
        self._scores_are_spread = not numbers or EACH in paths.get(numbers[0], ())
        event: Any = self._root.build().__args__[0]
        self.event_type: Any = event
        self.type: Any = event if self._positional else event | list[event]

    def may_repair(self, error: str) -> bool:
        """From msgspec's message, which ends in the path of the value at fault."""
        return "[" in error or error.endswith(tuple(self._mendable_keys))

    def repair(self, record: Any) -> Any:
        """One bad event must not cost the others of its record. It loses its score, and is rejected for that."""
        if self._positional or not isinstance(record, list):
            return self._repaired(record)
        events = []
        for event in record:
            try:
                events.append(self._repaired(event))
            except (TypeError, ValueError):
                events.append(self._root.blank)
        if all(event is self._root.blank for event in events):
            raise TypeError
        return events

    def _repaired(self, event: Any) -> Any:
        arrays: list[list[Any]] = []
        spoiled: set[int] = set()
        event = self._root.mended(event, arrays, spoiled)
        if spoiled and (not self._scores_are_spread or len(spoiled) == max(map(len, arrays))):
            raise TypeError
        for array in arrays if spoiled else ():
            array[:] = [None if index in spoiled else element for index, element in enumerate(array)]
        return msgspec.convert(event, self.event_type)

    def rows(self, decoded: list[Any]) -> Rows:
        origins: Ints | None = None
        flat: dict[Field, list[Any]] = {}
        spread: list[_Spread] = []
        try:
            self._root.extract(decoded, flat, spread)
        except AttributeError:  # Some records are arrays of events.
            batches = [item if isinstance(item, list) else [item] for item in decoded]
            origins = np.arange(len(batches)).repeat(list(map(len, batches)))
            self._root.extract(list(chain.from_iterable(batches)), flat, spread)
        return _spread_out(flat, spread, origins) if spread else Rows(flat, origins)


def _spread_out(flat: dict[Field, list[Any]], spread: list[_Spread], origins: Ints | None) -> Rows:
    """Parallel arrays go together element by element. One that is absent reads as missing values."""
    lengths = np.max([part.lengths for part in spread], axis=0)
    even = np.all([(part.lengths == lengths) | (part.lengths == 0) for part in spread], axis=0)
    # An event with no elements at all keeps one row, so that it is rejected rather than passed over.
    lengths = np.maximum(lengths, 1) * even
    events = np.arange(len(lengths)).repeat(lengths)
    columns = {field: take(column, events) for field, column in flat.items()}
    within = np.arange(len(events)) - (lengths.cumsum() - lengths).take(events)
    for part in spread:
        starts = part.lengths.cumsum() - part.lengths
        positions = np.where(part.lengths.take(events) > 0, starts.take(events) + within, -1)
        columns |= {field: take([*column, None], positions) for field, column in part.columns.items()}
    uneven = (~even).nonzero()[0]
    return Rows(columns, events, uneven) if origins is None else Rows(columns, origins[events], origins[uneven])


def take(values: Sequence[Any], positions: Ints) -> list[Any]:
    return list(map(values.__getitem__, positions.tolist()))
