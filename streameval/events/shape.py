"""The mapped fields as a msgspec type, and decoded events of that type as columns.

The type holds only what is mapped, so the decoder skips all else without building it.
"""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache, reduce
from itertools import chain
from operator import getitem
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streameval.core.arrays import Ints
from streameval.core.series import OVERFLOW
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


class Shape:
    def __init__(
        self,
        numbers: Iterable[Field],
        texts: Iterable[Field],
        optional: Iterable[Field] = (),
        segments: Iterable[Field] = (),
    ) -> None:
        """`optional` fields are left out if the record is an array. `segments` may hold anything: see `repair`."""
        self._root = _Node()
        leaves = dict.fromkeys(numbers, NUMBER) | dict.fromkeys(texts, SCALAR)
        try:
            paths = {field: field.steps for field in leaves if not field.header}
        except ValueError as error:
            raise UsageError(str(error)) from None
        # An array of events is a batch whether or not the mapping says so.
        paths = {field: steps[1:] if steps[0] is EACH and steps[1:] else steps for field, steps in paths.items()}
        self._positional = any(not isinstance(steps[0], str) for steps in paths.values())
        for field, steps in paths.items():
            if steps.count(EACH) > 1:
                raise UsageError(f"{field.text} has more than one [*]; a record can hold one level of batch")
            if self._positional and field in optional:
                continue
            node = self._root
            for step in steps:
                node = node.children.setdefault(step, _Node())
            node.fields.append(field)
            node.leaf_type = leaves[field]
        self._segments = [paths[field] for field in segments if field in paths]
        self._segment_ends = [f".{s[-1]}`" if isinstance(s[-1], str) else "]`" for s in self._segments]
        event: Any = self._root.build().__args__[0]
        self.event_type: Any = event
        self.type: Any = event if self._positional else event | list[event]

    def may_repair(self, error: str) -> bool:
        """From msgspec's message, which ends in the path of the value at fault."""
        return (" at `$[" in error and not self._positional) or any(map(error.endswith, self._segment_ends))

    def repair(self, record: Any) -> Any:
        """An array or object for a segment value must not cost the event, nor one event the others of its array."""
        is_batch = isinstance(record, list) and not self._positional
        events = []
        for event in record if is_batch else [record]:
            for *steps, last in self._segments:
                with suppress(LookupError, TypeError):
                    if isinstance((parent := reduce(getitem, steps, event))[last], list | dict):
                        parent[last] = OVERFLOW
            try:
                events.append(msgspec.convert(event, self.event_type))
            except msgspec.ValidationError:
                if not is_batch:
                    raise
                events.append(self._root.blank)  # It has no score, and is rejected for that.
        if all(event is self._root.blank for event in events):
            raise ValueError
        return events if is_batch else events[0]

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


def take(values: list[Any], positions: Ints) -> list[Any]:
    return list(map(values.__getitem__, positions.tolist()))
