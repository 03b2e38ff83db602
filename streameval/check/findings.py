"""A sample of the latest records of every partition, and all that `check` learns from it."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np
from confluent_kafka import Consumer, Message

from streameval.check import guesses, survey
from streameval.config import Config
from streameval.config.settings import Connection
from streameval.core.arrays import Floats
from streameval.errors import UsageError
from streameval.events.columns import Column, length, numbers, texts
from streameval.events.decoding import Record
from streameval.events.fields import Field
from streameval.events.reader import Reader
from streameval.events.times import KafkaTimes
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster, partitions_of

# The whole sample is decoded at once, so of larger records it has fewer.
_BYTES_PER_RECORD, _USUAL_RECORDS = 4096, 2000


class Sample(NamedTuple):
    records: list[Message]
    partitions: int


def take_sample(connection: Connection, topics: tuple[str, ...], size: int) -> Sample:
    cluster = Cluster(connection)
    records: list[Message] = []
    with cluster.explained("sampling the topic"), cluster.consumer(ours=ranges.SETTINGS) as consumer:
        partitions = partitions_of(cluster.topics(topics))
        firsts, ends = cluster.first_offsets(partitions), cluster.end_offsets(partitions, stable=True)
        logs = sorted((ranges.Range(*p, firsts[p], ends[p]) for p in partitions), key=lambda log: log.size)
        room = _BYTES_PER_RECORD * max(size, _USUAL_RECORDS)
        # The shortest go first, so that the others can make up for them.
        for done, log in enumerate(logs):
            if room <= 0:
                return Sample(records, done)
            left = len(logs) - done
            found = _latest(consumer, log, max((size - len(records)) // left, 1), room // left)
            records += found
            room -= sum(map(len, found))
    return Sample(records, len(partitions))


def _latest(consumer: Consumer, log: ranges.Range, count: int, most_bytes: int) -> deque[Message]:
    """Markers and aborted records take up offsets, so it may have to reach further back."""
    found: deque[Message] = deque()
    reach, is_full = 0, False
    while not is_full and len(found) < count and reach < log.size:
        reach, size = min(4 * reach or count, log.size), 0
        found.clear()
        tail = ranges.Range(*log.where, log.next_offset - reach, log.next_offset)
        for record in chain.from_iterable(ranges.batches(consumer, tail)):
            found.append(record)
            size += len(record)
            while len(found) > count or (size > most_bytes and len(found) > 1):
                size -= len(found.popleft())
                is_full = True
    return found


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

    def scores(self) -> dict[Field, Floats]:
        """Those of the valid events, with a row for each event."""
        return dict(zip(self.fields.scores, np.hsplit(np.c_[self.batch.scores], len(self.fields.scores)), strict=True))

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
            "score": mapping.scores,
        }  # fmt: skip
        return {field.text.removeprefix("[*]."): option for option, fields in by_option.items() for field in fields}

    def unmapped(self, role: str) -> list[str]:
        """The fields that could play this role and play none, best first."""
        return [name for name in self.candidates[role] if name not in self.uses]
