"""What `join` writes on its events under the key `streameval`, so that they are read rightly with no mapping.

A user's events may have a field of that name too, so a value counts only in the form that `join` gives it.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from streameval.core.arrays import Floats, Ints
from streameval.core.batch import CLASS_NAMES, MAX_WEIGHT, NEGATIVE, Batch, Coded
from streameval.events.classes import ClassLabels
from streameval.events.columns import Column, coded, constant, has_values, numbers, take
from streameval.events.decoding import Columns, Record, headers_of
from streameval.events.fields import REPLACED_LABEL, Field, MappedFields
from streameval.events.labels import LabelClasses

REPLACES = Field("streameval.replaces")  # The class that an earlier event with the same fields now leaves.
WEIGHT = Field("streameval.weight")  # The event's weight, with the join's --negative-weight applied.
REPLACED_WEIGHT = Field("streameval.replaced_weight")  # The same for the earlier event.
FIRST_OFFSET = Field("streameval.first_offset")  # Of the prediction's first record, in the same partition.
PREVIOUS_OFFSET = Field("streameval.previous_offset")  # Of the record that is replaced, unless that is the first.
JOIN_FIELDS = (REPLACES, WEIGHT, REPLACED_WEIGHT, FIRST_OFFSET, PREVIOUS_OFFSET)
PLAIN_WEIGHT = Field("weight")  # The join repeats WEIGHT here, which tells it from a user's field.
# On every event of a join that turns silence into negatives: its horizon in milliseconds. Until then they are missing.
WAIT_HEADER = "streameval-wait-ms"

Locate = Callable[[Ints], tuple[Floats, Floats]]  # The partition and the offset of each of these rows' records.


def join_fields_of(mapped: MappedFields) -> tuple[Field, ...]:
    """With several classes, a correction also has the label that it replaces."""
    return (*JOIN_FIELDS, REPLACED_LABEL) if mapped.targets else JOIN_FIELDS


def wait_ms(record: Record) -> int:
    """What the record's WAIT_HEADER says, or 0."""
    found = dict(headers_of(record)).get(WAIT_HEADER)
    return int(found) if isinstance(found, bytes) and found.isdigit() and len(found) <= 13 else 0


def corrected(
    batch: Batch, columns: Columns, kept: Ints | slice, locate: Locate | None, labels: LabelClasses
) -> tuple[Batch, Ints]:
    """The batch, then for each change of class an event that takes back the former one; and the rows that changed."""
    if not has_values(columns.get(REPLACES)):
        return batch, np.empty(0, np.int64)
    codes, values = coded(columns[REPLACES])
    former = np.array([CLASS_NAMES.index(v) if v in CLASS_NAMES else -1 for v in values], np.int8).take(codes[kept])
    truths = None
    if isinstance(labels, ClassLabels):
        classes, truths = labels.read(columns.get(REPLACED_LABEL, constant("", len(codes))))
        # An empty list needs no spelling out. Any other label must be there, or nothing says what to take back.
        truths = Coded(
            np.where(former == NEGATIVE, len(truths.values), truths.codes[kept].astype(int)), [*truths.values, ()]
        )
        former[(former != NEGATIVE) & (former != classes[kept])] = -1
    size, rows = len(batch), (former >= 0).nonzero()[0]
    if not len(rows):
        return batch, rows
    originals = None
    if locate:
        originals = np.full((size + len(rows), 3), -1, np.int64)
        originals[rows] = originals[size:] = _originals(columns, np.arange(len(codes))[kept][rows], locate)
    return replace(
        batch.take(np.concatenate([np.arange(size), rows])),
        classes=np.concatenate([batch.classes, former[rows].astype(np.uint8)]),
        signs=np.repeat(np.array([1, -1], np.int8), [size, len(rows)]),
        originals=originals,
        labels=batch.labels and truths and _end_to_end(batch.labels, truths.take(rows)),
    ), rows


def _end_to_end(first: Coded, second: Coded) -> Coded:
    return Coded(np.concatenate([first.codes, second.codes + len(first.values)]), [*first.values, *second.values])


def joined_weights(columns: Columns, kept: Ints | slice, changed: Ints) -> Floats | None:
    """For each row that `corrected` gave, the weight from the join, or NaN. None if no row has one."""
    if not (PLAIN_WEIGHT in columns and has_values(columns.get(WEIGHT))):
        return None
    own = _weights(columns[WEIGHT])[kept]
    if not (from_join := own == numbers(columns[PLAIN_WEIGHT])[kept]).any():
        return None
    earlier = _weights(columns[REPLACED_WEIGHT])[kept] if has_values(columns.get(REPLACED_WEIGHT)) else own
    earlier = np.where(np.isnan(earlier), own, earlier)
    return np.concatenate([np.where(from_join, own, np.nan), np.where(from_join, earlier, np.nan)[changed]])


def _weights(column: Column) -> Floats:
    found = numbers(column)
    return np.where((found >= 0) & (found <= MAX_WEIGHT), found, np.nan)


def _originals(columns: Columns, rows: Ints, locate: Locate) -> Ints:
    """`Batch.originals` for these corrections."""
    partitions, offsets = locate(rows)
    first, previous = (_numbers_at(columns.get(field), rows) for field in (FIRST_OFFSET, PREVIOUS_OFFSET))
    previous = np.where(np.isnan(previous), first, previous)
    whole = (first == np.floor(first)) & (previous == np.floor(previous))
    possible = whole & (first >= 0) & (first <= previous) & (previous < offsets)
    found = [np.nan_to_num(partitions), *np.where(possible, [first, previous], -1)]
    return np.column_stack(found).astype(np.int64)


def _numbers_at(column: Column | None, rows: Ints) -> Floats:
    """Only these rows are converted, since the gaps in the others are slow to fill."""
    if column is None or not has_values(column):
        return np.full(len(rows), np.nan)
    return numbers(take(column, rows)) if isinstance(column, list) else numbers(column)[rows]
