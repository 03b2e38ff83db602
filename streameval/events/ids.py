"""Rows with an id: a join's predictions and labels, and the files of `evaluate --id`.

A change event (change data capture) holds a table's row as it was, under `before`, and as it is, under `after`. So an
id under `after` has a twin under `before`, and where only that one is there, the row has been deleted.
"""

import re
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from streameval.config.settings import Input, Pairs
from streameval.core.arrays import Floats, Ints, Mask
from streameval.core.batch import NO_LABEL
from streameval.events.columns import NO_VALUE, Column, constant, has_values, length, names, rows_of, take, texts
from streameval.events.decoding import LEFT_OUT, Columns, Rows
from streameval.events.fields import EACH, PARSED_TIME, Field, MappedFields, RecordKind
from streameval.events.labels import canonical
from streameval.events.notation import stream_times
from streameval.events.reader import Reader
from streameval.events.rules import Events
from streameval.events.times import RecordTimes, milliseconds

MAX_ID_BYTES = 256
ROW = b"\xff"  # Between an id and a row's number within its record. No text holds it.

REASONS = {
    "missing_id": "the id is missing; name its field with --id, or --label-id",
    "long_id": f"the id is over {MAX_ID_BYTES} bytes; check --id and --label-id",
    "missing_label": "the record has no label; name its field with --label, or leave it out with --label-where",
}

_AFTER = re.compile(r"(?:^|(?<=\.))after(?=[.\[])")
_DELETED = Field("__deleted")  # Debezium's mark on a deleted row, once its change event is flattened.


class Deletes(NamedTuple):
    """Each takes back all that was written for its id before it."""

    ids: list[bytes]
    records: Ints  # The positions of their records.
    times_ms: Floats  # NaN where the record does not say.


class Identified(NamedTuple):
    events: Events  # A label of the class NO_LABEL is a null.
    ids: list[bytes]  # One for each event.
    expected: Mask  # The predictions that pass --label-expected.
    deletes: Deletes


def before(field: Field) -> Field | None:
    """The twin of a field that lies under `after`."""
    return Field(_AFTER.sub("before", field.text, 1)) if field.in_payload and _AFTER.search(field.text) else None


class IdReader:
    def __init__(self, settings: Input, kind: RecordKind, id_field: str, expected: Pairs = ()) -> None:
        self.id, self.expected = Field(id_field), MappedFields.of(replace(settings.mapping, where=expected)).where
        self._before = {f: twin for f in (self.id, *MappedFields.of(settings.mapping).where) if (twin := before(f))}
        is_flat = self.id.in_payload and not set(id_field) & set(".[")
        self.extra = [self.id, *self.expected, *self._before.values(), *([_DELETED] if is_flat else [])]
        self.reader = Reader(settings, kind, self.extra)
        self._rules, self._fields = self.reader.rules, self.reader.fields
        spread = self._fields.label if kind == "label" else self._fields.score
        self.shares_id = _spreads(spread) and not _spreads(self.id)

    def identify(self, rows: Rows, times_of: Callable[[Rows], RecordTimes]) -> Identified:
        ids = ids_in(rows.columns.get(self.id, constant(None, length(next(iter(rows.columns.values()))))))
        deletes, gone = self._deletes(rows, ids)
        if gone.any():
            left = (~gone).nonzero()[0]
            columns = {field: rows_of(column, left) for field, column in rows.columns.items()}
            rows, ids = Rows(columns, rows.records_of(left), rows.rejects), take(ids, left)
        events = self._rules.events(rows, times_of(rows))
        lengths = np.fromiter(map(len, ids), np.int64, len(ids))[events.kept]
        events = events.without([("missing_id", lengths == 0), ("long_id", lengths > MAX_ID_BYTES)])
        if self._fields.kind == "label" and (unlabelled := events.batch.classes == NO_LABEL).any():
            null, absent = (found[events.kept] for found in _nulls(rows.columns[self._fields.label]))
            # A value that --unlabelled names says nothing, but is no fault.
            events = events.without([("missing_label", unlabelled & absent)], wanted=~unlabelled | null | absent)
        expected = _passing(rows.columns, self.expected, len(ids))
        if self.shares_id:
            numbers = self._numbers_in_record(rows, len(ids))
            ids = [b"%b%b%d" % (id_, ROW, n) if n else id_ for id_, n in zip(ids, numbers, strict=True)]
        kept = events.kept
        return Identified(events, ids if isinstance(kept, slice) else take(ids, kept), expected[kept], deletes)

    def _deletes(self, rows: Rows, ids: list[bytes]) -> tuple[Deletes, Mask]:
        """Also the rows that say nothing else. An update that changes the id deletes the former one."""
        columns, fields = rows.columns, self._fields
        gone, times_ms = np.zeros(len(ids), bool), np.full(len(ids), np.nan)
        if fields.kind == "label" and fields.time_required:
            time = columns.get(fields.time, constant(None, len(ids)))
            times_ms = (
                milliseconds(columns[PARSED_TIME])
                if PARSED_TIME in columns
                else stream_times(time, self._rules.time_style)
            )
            if (undated := np.isnan(times_ms)).any():
                # A label that is set to null often loses its time too. Only its place among the records can order it.
                label = columns[fields.label]
                gone = undated & _nulls(label)[0] & (self._rules.labels.classes(label) == NO_LABEL)
        if has_values(columns.get(_DELETED)):
            gone |= _where(columns[_DELETED], lambda value: canonical(value) == "1")
        wanted = gone & _passing(columns, fields.where, len(ids)) if gone.any() else gone
        if (twin := self._before.get(self.id)) and has_values(columns.get(twin)):
            former = ids_in(columns[twin])
            moved = np.array([bool(old) and old != new for old, new in zip(former, ids, strict=True)], bool)
            # A delete may keep only the key of its row, so a field that it lacks cannot fail --where.
            where = {self._before.get(f, f): v | {""} if f in self._before else v for f, v in fields.where.items()}
            wanted = np.where(moved, _passing(columns, where, len(ids)), wanted)
            gone = gone | (moved & np.array([not id_ for id_ in ids], bool))
            ids = [old or new for old, new in zip(former, ids, strict=True)]
        chosen = wanted.nonzero()[0]
        usable = np.array([0 < len(id_) <= MAX_ID_BYTES for id_ in take(ids, chosen)], bool)
        gone[chosen[~usable]] = False  # So that they are rejected.
        chosen = chosen[usable]
        return Deletes(take(ids, chosen), rows.records_of(chosen), times_ms[chosen]), gone

    def _numbers_in_record(self, rows: Rows, size: int) -> list[int]:
        """Rows that share their record's id are told apart by their order, within each model."""
        by = [ids_in(rows.columns[field]) for field in self._fields.by.values() if field in rows.columns]
        seen: Counter[Any] = Counter()
        numbers = []
        for key in zip(rows.records_of(np.arange(size)).tolist(), *by, strict=True):
            numbers.append(seen[key])
            seen[key] += 1
        return numbers


def ids_in(column: Column) -> list[bytes]:
    if isinstance(column, list):
        with suppress(TypeError, UnicodeEncodeError):  # Ids seldom repeat, so it would gain nothing to code them.
            return list(map(str.encode, column))
    codes, values = texts(column)
    return take([value.encode(errors="surrogatepass") for value in values], codes)


def _nulls(column: Column) -> tuple[Mask, Mask]:
    """The labels that are null, in any spelling, and those that their record leaves out."""
    absent = np.zeros(length(column), bool)
    if isinstance(column, list) and LEFT_OUT in column:
        absent = np.array([value is LEFT_OUT for value in column])
    return _where(column, lambda value: canonical(value) in NO_VALUE) & ~absent, absent


def _passing(columns: Columns, where: dict[Field, set[str]], size: int) -> Mask:
    passing = np.ones(size, bool)
    for field, values in where.items():
        passing &= _where(columns.get(field, constant(None, size)), values.__contains__)
    return passing


def _where(column: Column, holds: Callable[[str], bool]) -> Mask:
    codes, values = names(column)
    found: Mask = np.array(list(map(holds, values)), bool).take(codes)
    return found


def _spreads(field: Field) -> bool:
    return field.in_payload and "[*]" in field.text and EACH in field.steps
