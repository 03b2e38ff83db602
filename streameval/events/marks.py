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
MARKS = (REPLACES, WEIGHT, REPLACED_WEIGHT)


def marks_in(columns: Mapping[Field, Column]) -> dict[Field, Column]:
    found = {field: columns[field] for field in MARKS if field in columns}
    return {f: c for f, c in found.items() if not isinstance(c, list) or c.count(None) < len(c)}


def marked(
    batch: Batch, marks: dict[Field, Column], kept: Ints | slice, weigh: Callable[[Batch], Floats | None]
) -> Batch:
    """Add, for each change of class, an event that takes back the former one. `weigh` gives unmarked weights."""
    size = len(batch)
    rows = np.empty(0, np.int64)
    if REPLACES in marks:
        codes, values = coded(marks[REPLACES]).take(kept)
        former = np.array([CLASS_NAMES.index(v) if v in CLASS_NAMES else -1 for v in values], np.int8).take(codes)
        rows = (former >= 0).nonzero()[0]
        batch = replace(
            batch.take(np.concatenate([np.arange(size), rows])),
            classes=np.concatenate([batch.classes, former[rows].astype(np.uint8)]),
            signs=np.repeat(np.array([1, -1], np.int8), [size, len(rows)]),
        )
    weights = weigh(batch)
    if WEIGHT in marks:
        own, earlier = (numbers(marks.get(field, marks[WEIGHT]))[kept] for field in (WEIGHT, REPLACED_WEIGHT))
        given = np.concatenate([own, earlier[rows]])
        weights = np.where((given >= 0) & (given <= MAX_WEIGHT), given, 1.0 if weights is None else weights)
    return replace(batch, weights=weights)
