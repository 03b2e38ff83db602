"""What a decoder is given, records, and what it gives back: a column for each mapped field."""

import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from streameval.core.arrays import Ints
from streameval.errors import Failure
from streameval.events.columns import Column, interleaved, ranges, rows_of, rows_or_missing
from streameval.events.fields import Field
from streameval.events.reasons import Rejects, added

ID_HEADER = "__value_schema_id"
PREFIX_LENGTH = 5  # A zero byte, and the schema's ID in the registry.
LEFT_OUT = float("nan")  # The label of a label record that has no such field. It reads as null, but `is` can tell.

Columns = Mapping[Field, Column]  # Of equal length. A field that is optional, or a segment, may be left out.


class Record(Protocol):
    """What is used of a Kafka message."""

    def value(self) -> Any: ...
    def key(self) -> Any: ...
    def topic(self) -> Any: ...
    def headers(self) -> Any: ...
    def timestamp(self) -> tuple[int, int]: ...
    def partition(self) -> int | None: ...
    def offset(self) -> int | None: ...


class MeasuredRecords(list[Any]):
    """Kafka messages and the size of their payloads, which whoever changes the list keeps up to date."""

    def __init__(self, messages: Sequence[Any]) -> None:
        super().__init__(messages)
        self.payload_bytes = sum(map(len, messages))


class Rows(NamedTuple):
    """One row for each event, with its values as they were written. A record that holds many events gives many."""

    columns: Columns
    record_of_row: Ints | None  # None if each record gave one row.
    rejects: Rejects  # The records that could not be decoded.

    def records_of(self, rows: Ints) -> Ints:
        return rows if self.record_of_row is None else self.record_of_row[rows]

    def only_row_of_each(self, records: int) -> Ints:
        """For each of that many records its row, or -1 if it gave none or several."""
        if self.record_of_row is None:
            return np.arange(records)
        counts = np.bincount(self.record_of_row, minlength=records)
        return np.where(counts == 1, counts.cumsum() - 1, -1)

    def with_faults(self, faults: dict[int, str]) -> Rows:
        """The records at these positions gave no rows, for these reasons and no other."""
        if not faults:
            return self
        rejects = {reason: found[~np.isin(found, list(faults))] for reason, found in self.rejects.items()}
        for reason in dict.fromkeys(faults.values()):
            rejects = added(rejects, reason, np.array([at for at, its in faults.items() if its == reason]))
        return self._replace(rejects={reason: found for reason, found in rejects.items() if len(found)})

    @staticmethod
    def gathered(records: int, parts: Sequence[tuple[Ints, Rows]]) -> Rows:
        """The rows of that many records. Each part is the positions of some, in order, and the rows that they gave."""
        if len(parts[0][0]) == records:
            return parts[0][1]
        owners = [at if rows.record_of_row is None else at.take(rows.record_of_row) for at, rows in parts]
        record_of_row = np.concatenate(owners)
        order = record_of_row.argsort(kind="stable")
        places = np.empty_like(order)
        places[order] = np.arange(len(order))
        pieces: dict[Field, list[tuple[Ints, Column]]] = {}
        rejects: Rejects = {}
        for (at, rows), theirs in zip(parts, np.split(places, np.cumsum(list(map(len, owners)))[:-1]), strict=True):
            for field, column in rows.columns.items() if len(theirs) or not len(order) else ():
                pieces.setdefault(field, []).append((theirs, column))
            for reason, positions in rows.rejects.items():
                rejects = added(rejects, reason, at.take(positions))
        columns = {field: interleaved(len(order), its) for field, its in pieces.items()}
        return Rows(columns, record_of_row.take(order), rejects)


class Spread(NamedTuple):
    """A column under [*], and how many of its rows each event has."""

    lengths: Ints
    column: Column

    @staticmethod
    def interleaved(size: int, pieces: Sequence[tuple[Ints, Spread]]) -> Spread:
        """As the function of that name, where each piece says which events it has."""
        whole = Spread(np.zeros(size, np.int64), [])
        for events, piece in pieces:
            whole.lengths[events] = piece.lengths
        columns = [(whole.rows(events), piece.column) for events, piece in pieces]
        return whole._replace(column=interleaved(int(whole.lengths.sum()), columns))

    def rows(self, events: Ints) -> Ints:
        return ranges((self.lengths.cumsum() - self.lengths).take(events), self.lengths.take(events))


def spread_out(found: Mapping[Field, Column | Spread], record_of_event: Ints | None) -> Rows:
    """Parallel arrays go together element by element. One that is absent reads as missing values."""
    spread = {field: part for field, part in found.items() if isinstance(part, Spread)}
    by_event = Rows({f: column for f, column in found.items() if not isinstance(column, Spread)}, record_of_event, {})
    if not spread:
        return by_event
    lengths = np.max([part.lengths for part in spread.values()], axis=0)
    even = np.all([(part.lengths == lengths) | (part.lengths == 0) for part in spread.values()], axis=0)
    # An event with no elements at all keeps one row, so that it is rejected rather than passed over.
    lengths = np.maximum(lengths, 1) * even
    events = np.arange(len(lengths)).repeat(lengths)
    columns = {field: rows_of(column, events) for field, column in by_event.columns.items()}
    for field, part in spread.items():
        if (part.lengths == lengths).all():
            columns[field] = part.column
        else:
            rows = ranges(part.lengths.cumsum() - part.lengths, lengths)
            columns[field] = rows_or_missing(part.column, np.where(part.lengths.take(events) > 0, rows, -1))
    rejects = {} if even.all() else {"uneven_arrays": by_event.records_of((~even).nonzero()[0])}
    return Rows(columns, by_event.records_of(events), rejects)


class Decoder(Protocol):
    """Made for one FieldTree. A bad payload costs only itself, and None is an empty one."""

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Rows:
        """`records`, if there are any, correspond to `payloads`; their headers may name a schema."""

    def type_fault(self, payload: bytes | None) -> str:
        """For a payload that was rejected as wrong_type, which field has which type, if known. It holds no value."""


class RegistryDown(Failure):
    """Nothing was decoded, and the records are not at fault: they are to be read again."""

    def __init__(self, message: str, is_over: Callable[[], bool] = lambda: True) -> None:
        super().__init__(message)
        self._is_over = is_over

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args  # The registry's client stays in its own process.

    def wait(self, stop: threading.Event) -> None:
        """Until the registry answers, or `stop` is set."""
        while not stop.wait(1) and not self._is_over():
            pass


def looks_framed(payload: bytes) -> bool:
    """For when there is no registry to ask. IDs are small, so their first byte is zero too."""
    return payload.startswith(b"\0\0") and len(payload) > PREFIX_LENGTH


def headers_of(record: Record) -> list[tuple[str, Any]]:
    try:
        return list(record.headers() or ())
    except UnicodeDecodeError, SystemError:  # The client cannot give any if one name is not UTF-8.
        return []


def have_headers(records: Sequence[Record]) -> bool:
    try:
        return any(map(type(records[0]).headers, records))
    except UnicodeDecodeError, SystemError:
        return True


def id_header(record: Record) -> bytes:
    return dict(headers_of(record)).get(ID_HEADER) or b""


def payloads_of(records: Sequence[Record]) -> list[Any]:
    return list(map(type(records[0]).value, records)) if records else []
