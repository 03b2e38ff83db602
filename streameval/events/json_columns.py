"""The field tree as a msgspec type, and values of that type as columns.

The type holds only what is mapped, so msgspec skips all else without building it.
"""

from collections.abc import Callable
from functools import cache
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np

from streameval.core.arrays import Ints
from streameval.events.columns import take
from streameval.events.decoding import Rows
from streameval.events.field_tree import FieldTree, Node
from streameval.events.fields import EACH, Field

_NUMBER: Any = float | str | None
_SCALAR: Any = str | int | float | bool | None

_Lists = dict[Field, list[Any]]


class _Spread(NamedTuple):
    """The columns under one [*], and how many of their rows each event has."""

    lengths: Ints
    columns: _Lists


class EventType:
    def __init__(self, tree: FieldTree) -> None:
        self._root = tree.root
        self._blanks: dict[Node, Any] = {}  # What stands in for an object or an array that is absent.
        self.type: Any = self._type_of(tree.root).__args__[0]  # Without the None.
        self.blank = self._blanks[tree.root]

    def _type_of(self, node: Node) -> Any:
        if not node.children:
            return _SCALAR if node.is_text else _NUMBER
        if EACH in node.children:
            self._blanks[node] = ()
            return list[self._type_of(node.children[EACH])] | None  # type: ignore[misc]
        positional = isinstance(next(iter(node.children)), int)
        types = {position: self._type_of(child) for position, child in _numbered(node)}
        struct = msgspec.defstruct(
            "Event",
            [(f"f{n}", types.get(n, msgspec.Raw), None) for n in range(max(types) + 1)],
            rename=None if positional else {f"f{n}": str(step) for n, step in enumerate(node.children)},
            array_like=positional,
            gc=False,
        )
        self._blanks[node] = struct()
        return struct | None

    def rows(self, decoded: list[Any], positions: Ints | None) -> Rows:
        """Each of `decoded` is an event or a list of events. `positions` are their records', if some are left out."""
        flat: _Lists = {}
        spread: list[_Spread] = []
        try:
            self._extract(self._root, decoded, flat, spread)
        except AttributeError:  # Some records are arrays of events.
            lists = [item if isinstance(item, list) else [item] for item in decoded]
            positions = (np.arange(len(lists)) if positions is None else positions).repeat(list(map(len, lists)))
            self._extract(self._root, list(chain.from_iterable(lists)), flat, spread)
        by_event = Rows(flat, positions, {})
        return _spread_out(by_event, flat, spread) if spread else by_event

    def _extract(self, node: Node, values: list[Any], flat: _Lists, spread: list[_Spread]) -> None:
        flat.update(dict.fromkeys(node.fields, values))
        if EACH in node.children:
            arrays = [array or () for array in values]
            inner: _Lists = {}
            self._extract(node.children[EACH], list(chain.from_iterable(arrays)), inner, [])
            spread.append(_Spread(np.fromiter(map(len, arrays), np.int64, len(arrays)), inner))
            return
        for position, child in _numbered(node):
            try:
                found = _getter(position)(values)
            except AttributeError:
                if values[0] is None and values.count(None) == len(values):  # So all that is under it is absent too.
                    flat.update(dict.fromkeys(node.all_fields() if node.required else (), values))
                    return
                blank = self._blanks[node]
                values = [blank if value is None else value for value in values]
                found = _getter(position)(values)
            self._extract(child, found, flat, spread)


def _numbered(node: Node) -> list[tuple[int, Node]]:
    """Each child, with the number of its slot in the struct."""
    return [(step if isinstance(step, int) else n, child) for n, (step, child) in enumerate(node.children.items())]


@cache
def _getter(position: int) -> Callable[[list[Any]], list[Any]]:
    """The interpreter reads a slot by its literal name in 20 ns; `attrgetter` takes 50."""
    getter: Callable[[list[Any]], list[Any]] = eval(f"lambda rows: [row.f{position:d} for row in rows]")
    return getter


def _spread_out(by_event: Rows, flat: _Lists, spread: list[_Spread]) -> Rows:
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
    rejects = {} if even.all() else {"uneven_arrays": by_event.records_of((~even).nonzero()[0])}
    return Rows(columns, by_event.records_of(events), rejects)
