"""All that `check` learns from a sample."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streameval.check import guesses, survey
from streameval.check.sample import Sample
from streameval.config import Config
from streameval.errors import UsageError
from streameval.events.columns import Column, length, numbers, texts
from streameval.events.decoding import Record
from streameval.events.fields import Field
from streameval.events.reader import Reader
from streameval.events.times import KafkaTimes


class DryRun:
    """The sample as the monitor would read it, by the monitor's own reader."""

    def __init__(self, config: Config, records: Sequence[Record], now_ms: int) -> None:
        reader = Reader(config.input)
        events = reader.events(records)
        self.config, self.now_ms, self.rules, self.fields = config, now_ms, reader.rules, reader.fields
        self.batch, self.rejects, self._columns = events.batch, events.rejects, events.rows.columns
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
        codes, values = texts(self._column(field))
        return [values[code] for code in codes[self._wanted]]

    def scores_by_label(self) -> dict[str, list[float]]:
        scores = numbers(self._column(self.fields.score))[self._wanted]
        found = defaultdict(list)
        for label, score in zip(self.texts(self.fields.label), scores.tolist(), strict=True):
            if abs(score) < 1e300:
                found[label].append(-score if self.config.score_of == "negative" else score)
        return found


@dataclass(frozen=True)
class Findings:
    sample: Sample
    survey: survey.Survey
    candidates: dict[str, dict[str, float]]
    guesses: list[guesses.Guess]
    as_given: DryRun
    dry_run: DryRun  # With the guesses.

    @classmethod
    def of(cls, config: Config, sample: Sample, now_ms: int) -> "Findings":
        dry_run = as_given = DryRun(config, sample.records, now_ms)
        found = survey.of(config.input.decoding, sample.records)
        candidates = guesses.candidates(found)
        made = guesses.for_fields(config.as_given, found, candidates)
        try:
            dry_run = (
                DryRun(config.with_defaults(guesses.as_options(made)), sample.records, now_ms) if made else dry_run
            )
        except UsageError:  # The guesses cannot go together.
            made = []
        if "unknown_label" in dry_run.rejects and (
            classes := guesses.for_classes(config.mapping, dry_run.scores_by_label())
        ):
            made += classes
            dry_run = DryRun(config.with_defaults(guesses.as_options(made)), sample.records, now_ms)
        return cls(sample, found, candidates, made, as_given, dry_run)

    @property
    def uses(self) -> dict[str, str]:
        """The option that maps each field."""
        mapping = self.dry_run.fields
        by_option = {
            "where": mapping.where, "segment": mapping.segments.values(), "by": mapping.by.values(),
            "weight": filter(None, [mapping.weight]), "time": [mapping.time], "label": [mapping.label],
            "score": [mapping.score],
        }  # fmt: skip
        return {field.text.removeprefix("[*]."): option for option, fields in by_option.items() for field in fields}

    def unmapped(self, role: str) -> list[str]:
        """The fields that could play this role and play none, best first."""
        return [name for name in self.candidates[role] if name not in self.uses]
