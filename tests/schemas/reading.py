"""Reading records without a broker."""

import random
from dataclasses import dataclass
from unittest.mock import patch

from streameval.config import Config
from streameval.core.batch import CLASS_NAMES
from streameval.events.reader import Reader
from streameval.events.schemas import cursor
from tests.support.topics import Record

NOW_MS = 1_780_000_000_000


@dataclass
class Message:
    record: Record
    position: int = 0

    def value(self):
        return self.record.value

    def key(self):
        return self.record.key

    def headers(self):
        return self.record.headers and list(dict(self.record.headers).items())

    def timestamp(self):
        return 1, self.record.timestamp_ms or NOW_MS

    def topic(self):
        return "events"

    def partition(self):
        return 0

    def offset(self):
        return self.position


def messages(records):
    return [Message(r if isinstance(r, Record) else Record(r), n) for n, r in enumerate(records)]


def config(**options):
    return Config.of({name: value if isinstance(value, list) else [str(value)] for name, value in options.items()})


class Read:
    def __init__(self, records, reader=None, **options):
        batch, rejects = (reader or Reader(config(**options).input)).read(messages(records))
        self.scores = batch.scores.tolist()
        self.classes = [CLASS_NAMES[class_] for class_ in batch.classes]
        self.times_ms = batch.times_ms.tolist()
        self.by = {name: [values[code] for code in codes] for name, (codes, values) in batch.by.items()}
        self.rejects = {reason: sorted(positions.tolist()) for reason, positions in rejects.items()}


def events(count, now_ms=NOW_MS):
    rng = random.Random(count)
    labels = [rng.choice([0, 0, 0, 1, None]) for _ in range(count)]
    return [
        {
            "id": f"event-{n}",
            "timestamp": now_ms - rng.randrange(60_000),
            "model": rng.choice(["champion", "défi"]),
            "region": rng.choice(["eu", "us", ""]),
            "score": rng.choice([0.0, 0.29, 1.0]) if n % 10 == 0 else rng.betavariate(2 + 2 * (label or 0), 3),
            "label": label,
        }
        for n, label in enumerate(labels)
    ]


class ReadBothWays(Read):
    """Few records are never scanned, so these are read again as if they were many."""

    def __init__(self, records, **options):
        reader = Reader(config(**options).input)
        super().__init__(records, reader)
        with patch.object(cursor, "FEW", 1):
            assert vars(Read(records, reader)) == vars(self)
