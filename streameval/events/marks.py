"""What `join` writes on its events under the key `streameval`, so that they are read rightly with no mapping."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.batch import MAX_WEIGHT, Batch
from streameval.core.slots import CLASS_NAMES
from streameval.events.columns import Column, coded, numbers
from streameval.events.fields import Field

REPLACES = Field("streameval.replaces")  # The class that an earlier event with the same fields now leaves.
WEIGHT = Field("streameval.weight")  # The event's final weight, which stands in for --weight and --negative-weight.
REPLACED_WEIGHT = Field("streameval.replaced_weight")  # The same for the earlier event.
FIRST_OFFSET = Field("streameval.first_offset")  # Of the prediction's first record, in the same partition.
PREVIOUS_OFFSET = Field("streameval.previous_offset")  # Of the record that is replaced, unless that is the first.
MARKS = (REPLACES, WEIGHT, REPLACED_WEIGHT, FIRST_OFFSET, PREVIOUS_OFFSET)

Locate = Callable[[Ints], tuple[Ints, Ints]]  # The partition and the offset of each of these rows' records.


def marks_in(columns: Mapping[Field, Column]) -> dict[Field, Column]:
    found = {field: columns[field] for field in MARKS if field in columns}
    return {f: c for f, c in found.items() if not isinstance(c, list) or c.count(None) < len(c)}


def marked(
    batch: Batch,
    marks: dict[Field, Column],
    kept: Ints | slice,
    weigh: Callable[[Batch], Floats | None],
    locate: Locate | None,
) -> Batch:
    """Add, for each change of class, an event that takes back the former one. `weigh` gives unmarked weights."""
    size = len(batch)
    rows = np.empty(0, np.int64)
    if REPLACES in marks:
        replaces = coded(marks[REPLACES])
        codes, values = replaces.take(kept)
        former = np.array([CLASS_NAMES.index(v) if v in CLASS_NAMES else -1 for v in values], np.int8).take(codes)
        rows = (former >= 0).nonzero()[0]
        batch = replace(
            batch.take(np.concatenate([np.arange(size), rows])),
            classes=np.concatenate([batch.classes, former[rows].astype(np.uint8)]),
            signs=np.repeat(np.array([1, -1], np.int8), [size, len(rows)]),
        )
        if locate and len(rows):
            originals = np.full((len(batch), 3), -1, np.int64)
            originals[rows] = originals[size:] = _originals(marks, np.arange(len(replaces.codes))[kept][rows], locate)
            batch = replace(batch, originals=originals)
    weights = weigh(batch)
    if WEIGHT in marks:
        own, earlier = (numbers(marks.get(field, marks[WEIGHT]))[kept] for field in (WEIGHT, REPLACED_WEIGHT))
        given = np.concatenate([own, earlier[rows]])
        weights = np.where((given >= 0) & (given <= MAX_WEIGHT), given, 1.0 if weights is None else weights)
    return replace(batch, weights=weights)


def _originals(marks: dict[Field, Column], rows: Ints, locate: Locate) -> Ints:
    """`Batch.originals` for these corrections."""
    partitions, offsets = locate(rows)
    absent = np.full(len(rows), np.nan)
    first, previous = (numbers(marks[f])[rows] if f in marks else absent for f in (FIRST_OFFSET, PREVIOUS_OFFSET))
    previous = np.where(np.isnan(previous), first, previous)
    whole = (first == np.floor(first)) & (previous == np.floor(previous))
    possible = whole & (first >= 0) & (first <= previous) & (previous < offsets)
    return np.column_stack([partitions, *np.where(possible, [first, previous], -1).astype(np.int64)])
