"""The Decoder for payloads that have a schema: the scan, and then the way through JSON for those that it gave up."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.batch import Coded
from streameval.events.columns import Column, pruned, rows_of, take
from streameval.events.decoding import Decoder, Record, Rows, Spread, spread_out
from streameval.events.fields import Node
from streameval.events.schemas import cursor as cursors
from streameval.events.schemas.scanning import Found
from streameval.events.schemas.transcoding import Transcoder


@dataclass(frozen=True)
class SchemaDecoder:
    transcoder: Transcoder
    json: Decoder
    root: Node

    def decode(self, payloads: list[Any], records: Sequence[Record] | None) -> Rows:
        if len(payloads) < cursors.FEW:
            return self._via_json(payloads, records)
        buffer, scanned = self.transcoder.scan(payloads, records)
        rest, parts = np.ones(len(payloads), bool), []
        for positions, found in scanned:
            if len(kept := (~buffer.given_up.take(positions)).nonzero()[0]):
                parts.append((positions.take(kept), self._rows(found, len(positions), kept)))
                rest[parts[-1][0]] = False
        if len(positions := rest.nonzero()[0]):
            parts.append((positions, self._via_json(take(payloads, positions), records and take(records, positions))))
        return Rows.gathered(len(payloads), parts)

    def type_fault(self, payload: bytes | None) -> str:
        return self.json.type_fault(payload)

    def _via_json(self, payloads: list[Any], records: Sequence[Record] | None) -> Rows:
        texts, faults = self.transcoder.to_json(payloads, records)
        read = np.delete(np.arange(len(texts)), list(faults))
        return Rows.gathered(len(texts), [(read, self.json.decode(take(texts, read), None))]).with_faults(faults)

    def _rows(self, found: Found, size: int, kept: Ints) -> Rows:
        """Of the `kept` among that many payloads."""
        if len(kept) < size:
            found = {field: _kept(column, kept) for field, column in found.items()}
        required = [field for node in self.root.walk() if node.required for field in node.fields]
        # Rows are counted by their columns, so there must be one.
        absent: Found = {
            field: [None] * len(kept) for field in required or self.root.all_fields() if field not in found
        }
        return spread_out(found | absent, None)


def _kept(column: Column | Spread, rows: Ints) -> Any:
    """No trace may stay of what a damaged payload seemed to hold, or it would be logged as an unknown label."""
    if isinstance(column, Spread):
        return Spread(column.lengths.take(rows), _kept(column.column, column.rows(rows)))
    return pruned(column.take(rows)) if isinstance(column, Coded) else rows_of(column, rows)
