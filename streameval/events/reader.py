"""Records to a batch: the one way in for the live monitor, replay, and files of JSON lines."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from streameval.config.settings import Input
from streameval.core.arrays import Floats, Ints
from streameval.core.batch import Batch
from streameval.core.windows.corrections import partition_key
from streameval.events.columns import numbers
from streameval.events.decoding import Record
from streameval.events.fields import Field
from streameval.events.marks import MARKS, PLAIN_WEIGHT, WEIGHT, has
from streameval.events.reasons import REASONS, Rejects
from streameval.events.records import Extractor, Table, headers, payloads_of, timestamps
from streameval.events.rules import Rules
from streameval.events.shape import is_positional, take


class Reader:
    def __init__(self, settings: Input) -> None:
        self.rules, self._topics = Rules(settings.mapping), sorted(settings.topic)
        mapping = self.rules.mapping
        self._settings, self._mapping = settings, mapping
        self._defaults = [] if mapping.time_required else [mapping.time]
        self._defaults += [] if settings.mapping.by_required else mapping.by.values()
        self._marks: tuple[Field, ...] = MARKS
        self.extractor = self._new_extractor()
        self._where_headers = [field for field in mapping.where if field.header]
        where_fields = [field for field in mapping.where if not field.header]
        self._where = Extractor(settings.decoding, [], where_fields) if where_fields else None

    def optional(self, marks: Sequence[Field]) -> list[Field]:
        """The fields that are read although no option names them, other than the score and the label."""
        mapping = self._mapping
        named = Counter([*mapping.numbers, *mapping.texts]) - Counter(self._defaults)
        return [field for field in (*self._defaults, *marks) if field not in named]

    def _new_extractor(self) -> Extractor:
        settings, mapping = self._settings, self._mapping
        optional, texts = self.optional(self._marks), mapping.texts
        if not settings.mapping.label_required and is_positional([*mapping.numbers, *texts]):
            optional.append(mapping.label)
        marks = [field for field in self._marks if field in optional]
        return Extractor(settings.decoding, mapping.numbers, [*texts, *marks], optional, mapping.only_segments)

    def table(self, payloads: list[Any], records: Sequence[Record] | None = None) -> Table:
        table = self.extractor.table(payloads, records)
        if PLAIN_WEIGHT not in self._marks and has(table.columns, WEIGHT):
            # Only a weighted join's output pays for decoding this field, which many other events have too.
            self._marks = (*MARKS, PLAIN_WEIGHT)
            self.extractor = self._new_extractor()
            return self.extractor.table(payloads, records)
        return table

    def read(self, records: Sequence[Record]) -> tuple[Batch, Rejects]:
        """The valid events, and the position of a record once for each of its events that is rejected.

        No clock is read, so a record has the same verdict whenever it is read.
        """
        payloads = payloads_of(records)
        table = self.table(payloads, records)
        written_ms = timestamps(records, table.origins)
        batch, by_row = self.rules.apply(
            table.columns, written_ms, written_ms, partial(_locate, self._topics, records, table)
        )
        return batch, self.rejects(table, by_row, payloads, records)

    def read_payloads(self, payloads: list[Any], written_ms: int) -> tuple[Batch, Rejects]:
        """The same for payloads that come without records."""
        table = self.table(payloads)
        batch, by_row = self.rules.apply(table.columns, np.array([written_ms], float))
        return batch, self.rejects(table, by_row, payloads, None)

    def rejects(self, table: Table, by_row: Rejects, payloads: list[Any], records: Sequence[Record] | None) -> Rejects:
        """The records of the rejected rows, and those that gave no rows."""
        rejects = {reason: table.records_of(rows) for reason, rows in by_row.items()}
        return rejects | self._undecoded(table, payloads, records)

    def explain(self, reason: str, payload: bytes | None) -> str:
        """The cause and the remedy, and for a wrong type which field has it. It holds nothing of the payload."""
        detail = self.extractor.type_fault(payload) if reason == "wrong_type" else ""
        return f"{REASONS[reason]} ({detail})" if detail else REASONS[reason]

    def _undecoded(self, table: Table, payloads: list[Any], records: Sequence[Record] | None) -> Rejects:
        """On a shared topic, a record that --where leaves out is no fault, whatever its shape."""
        rejects = dict(table.rejects)
        for reason, positions in rejects.items() if self.rules.mapping.where else ():
            theirs = None if records is None else [records[position] for position in positions]
            wanted = np.ones(len(positions), bool)
            if theirs and self._where_headers:
                wanted &= self.rules.wanted(headers(theirs, self._where_headers))
            if self._where and reason in ("wrong_type", "uneven_arrays"):
                second = self._where.table([payloads[position] for position in positions], theirs)
                passing = self.rules.wanted(second.columns)
                left_out = second.records_of((~passing).nonzero()[0])
                wanted[np.setdiff1d(left_out, second.records_of(passing.nonzero()[0]))] = False
            rejects[reason] = positions[wanted]
        return {reason: positions for reason, positions in rejects.items() if len(positions)}


def _locate(topics: list[str], records: Sequence[Record], table: Table, rows: Ints) -> tuple[Floats, Floats]:
    theirs, kind = take(records, table.records_of(rows)), type(records[0])
    keys = list(map(kind.partition, theirs))
    if len(topics) > 1:
        keys = list(map(partial(partition_key, topics), map(kind.topic, theirs), keys))
    return numbers(keys), numbers(list(map(kind.offset, theirs)))
