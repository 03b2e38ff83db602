"""The sample as the monitor would read it, by the monitor's own reader."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from streameval.config import Config
from streameval.events.columns import Column, numbers, texts
from streameval.events.decoding import Record
from streameval.events.fields import Field
from streameval.events.reader import Reader
from streameval.events.records import payloads_of, timestamps


class Trial:
    def __init__(self, config: Config, records: Sequence[Record], now_ms: int) -> None:
        reader, payloads = Reader(config.input), payloads_of(records)
        table = reader.extractor.table(payloads, records)
        written_ms = timestamps(records, table.origins)
        self.config, self.now_ms, self.rules, self.mapping = config, now_ms, reader.rules, reader.rules.mapping
        self._columns = table.columns
        self.batch, kept, by_row = self.rules.read(table.columns, written_ms, written_ms)
        self.written_ms = written_ms[kept]  # Kafka's time for each event of the batch.
        self.rejects = reader.rejects(table, by_row, payloads, records)
        self._rows = len(table.columns[self.mapping.score])
        self._wanted = np.ones(self._rows, bool)
        if self.mapping.where:
            self._wanted = self.rules.wanted({field: self._column(field) for field in self.mapping.where})
        self.left_out = int((~self._wanted).sum())
        self.rejected = sum(map(len, self.rejects.values()))

    def _column(self, field: Field) -> Column:
        column: Column = self._columns.get(field, [None] * self._rows)
        return column

    def texts(self, field: Field) -> list[str]:
        """For each event that passes --where, valid or not. The missing is empty."""
        codes, values = texts(self._column(field))
        return [values[code] for code in codes[self._wanted]]

    def scores_by_label(self) -> dict[str, list[float]]:
        scores = numbers(self._column(self.mapping.score))[self._wanted]
        found = defaultdict(list)
        for label, score in zip(self.texts(self.mapping.label), scores.tolist(), strict=True):
            if abs(score) < 1e300:
                found[label].append(-score if self.config.score_of == "negative" else score)
        return found
