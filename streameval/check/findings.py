"""A sample of the latest records of every partition, and all that `check` learns from it."""

from collections import deque
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from confluent_kafka import Consumer, Message

from streameval.check import guesses, shapes, survey
from streameval.check.dry_run import DryRun
from streameval.check.trial import Trial
from streameval.config import Config
from streameval.config.settings import Connection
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


@dataclass(frozen=True)
class Findings:
    sample: Sample
    as_given: DryRun
    trial: Trial

    @classmethod
    def of(cls, config: Config, sample: Sample, now_ms: int) -> Findings:
        as_given = DryRun(config, sample.records, now_ms)
        found = survey.of(config.input.decoding, sample.records)
        return cls(sample, as_given, shapes.recognised(Trial(config, found, guesses.candidates(found), as_given)))

    @property
    def dry_run(self) -> DryRun:
        """With the guesses."""
        return self.trial.dry_run

    @property
    def uses(self) -> dict[str, str]:
        """The option that maps each field."""
        mapping = self.dry_run.fields
        by_option = {
            "where": mapping.where, "segment": mapping.segments.values(), "by": mapping.by.values(),
            "weight": filter(None, [mapping.weight]), "time": [mapping.time], "label": [mapping.label],
            "predicted": filter(None, [mapping.predicted]), "score": mapping.scores,
        }  # fmt: skip
        return {field.text.removeprefix("[*]."): option for option, fields in by_option.items() for field in fields}

    def unmapped(self, role: str) -> list[str]:
        """The fields that could play this role and play none, best first."""
        return [name for name in self.trial.candidates[role] if name not in self.uses]
