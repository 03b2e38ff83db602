"""The sample as the monitor would read and count it, by the monitor's own code."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from streameval.config import Config
from streameval.core.arrays import Floats
from streameval.core.batch import Batch
from streameval.core.histogram.sparse import EMPTY
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.panes import Histograms
from streameval.core.windows.schedule import EVER
from streameval.events.columns import Column, length, names
from streameval.events.decoding import Record
from streameval.events.fields import Field
from streameval.events.reader import Reader
from streameval.events.times import KafkaTimes


class DryRun:
    def __init__(self, config: Config, records: Sequence[Record], now_ms: int) -> None:
        reader = Reader(config.input)
        events = reader.events(records)
        self.config, self.records, self.now_ms = config, records, now_ms
        self.rules, self.fields = reader.rules, reader.fields
        self.batch, self.rejects, self._columns = events.batch, events.rejects, events.rows.columns
        self._to_count = self.rules.to_count(events)
        self.written_ms = KafkaTimes(records, events.records()).written()  # Kafka's time for each event of the batch.
        self._rows = length(self._columns[self.fields.score])
        self._wanted = np.ones(self._rows, bool)
        if self.fields.where:
            self._wanted = self.rules.wanted({field: self._column(field) for field in self.fields.where})
        self.left_out = int((~self._wanted).sum())
        self.rejected = sum(map(len, self.rejects.values()))

    def _column(self, field: Field) -> Column:
        column: Column = self._columns.get(field, [None] * self._rows)
        return column

    def texts(self, field: Field) -> list[str]:
        """For each event that passes --where, valid or not. The missing is empty."""
        codes, values = names(self._column(field))
        return [values[code] for code in codes[self._wanted]]

    def scores(self) -> dict[Field, Floats]:
        """Those that the valid events have."""
        parts = np.hsplit(np.c_[self.batch.scores], len(self.fields.scores))
        return {field: part[~np.isnan(part)] for field, part in zip(self.fields.scores, parts, strict=True)}

    @property
    def reads_most(self) -> bool:
        return len(self.batch) > 9 * self.rejected

    def histograms(self) -> Histograms:
        return _counted(self._to_count)

    @cached_property
    def sweep(self) -> Sweep:
        """Of the first score, with all models together."""
        histograms = _counted(replace(self._to_count, by={}, segments={}))
        return Sweep(histograms[min(histograms)] if histograms else EMPTY, Goals())


def _counted(batch: Batch) -> Histograms:
    builder = DeltaBuilder(None)
    builder.add(batch)
    delta = builder.flush()
    return {delta.series[number]: cells for number, cells in delta.panes.get(EVER, EMPTY).by_series.items()}
