"""A shard on its real store, with lists for topics and a number for the clock."""

import json
import tempfile
from collections import Counter
from contextlib import closing, contextmanager
from pathlib import Path

import orjson

from streameval.config import Config
from streameval.core.batch import CLASS_NAMES
from streameval.join.formats import InputPosition, Label, Prediction, RoutedEvents
from streameval.join.local_store import LocalStore
from streameval.join.matching import Matching, TransactionTotals
from streameval.join.output import OutputBuffer
from streameval.join.shard import Shard
from tests.join import offline

START_MS, HORIZON_MS = 1_700_000_000_000, 10_000


class Record:
    def __init__(self, topic, offset, value, key=None, after_ms=0):
        self.topic, self.offset, self.key = lambda: topic, lambda: offset, lambda: key
        self.timestamp, self.headers = lambda: (1, START_MS + after_ms), lambda: None
        self._payload = None if value is None else json.dumps(value).encode()

    def value(self):
        return self._payload


class Bench:
    def __init__(self, store, no_label, settings):
        self.store, self.output = store, OutputBuffer(settings or Config(output_topic="out").join)
        self.matching = Matching(HORIZON_MS, CLASS_NAMES.index(no_label), self.output.add)
        self.shard = Shard(3, store, self.matching)
        self.now_ms, self.state, self.log, self.counts = START_MS, [], [], Counter()

    @property
    def written(self):
        return [(record.key(), record.value()) for record in self.log]

    def take(self, *events, positions=None):
        routed = RoutedEvents(positions=positions or {})
        for event in events:
            if "score" in event:
                names = (b"," + orjson.dumps({name: event[name]})[1:-1] for name in ("model", "region"))
                prediction = Prediction(event["timestamp"], event["score"], None, *names)
                routed.predictions.append((event["id"].encode(), prediction))
            else:
                label = Label(event["at"], 0, event.get("offset", 0), event["label"])
                routed.labels.append((event["id"].encode(), label))
        self.shard.take([routed], self.shard.next_offset + 1, self.now_ms)

    def commit(self):
        while self.shard.changed:
            offline.deliver(self.output, self.log)
            self.state.append(changes := self.shard.finish(len(self.state)))
            self.shard.store(changes, "topic", len(self.state))
            totals = self.matching.totals
            self.counts.update(totals.counts + totals.rejected, matched=len(totals.delays_ms))
            self.abort()
            self.shard.expire(self.now_ms)

    def abort(self):
        self.matching.totals, self.output.records = TransactionTotals(), []
        self.shard.drop()

    def rebuild(self, *, compare=True):
        """From only the part of the state topic that trimming would leave."""
        first, before = self.shard.committed.first_needed, self.keys()
        self.abort()
        self.shard.erase()
        assert self.keys() == []
        for offset, changes in enumerate(self.state[first:], first):
            self.shard.store(changes, "topic", offset + 1)
        assert not compare or self.keys() == before

    def complete(self, after_ms, **others):
        self.now_ms = max(self.now_ms, START_MS + after_ms)
        positions = {"in": {0: InputPosition(0, START_MS + after_ms)}} | {name: {0: at} for name, at in others.items()}
        self.take(positions=positions)
        self.commit()

    def keys(self):
        return list(self.store._db.items())

    def labels(self):
        return {name: event["label"] for name, event in offline.fold(self.written).items()}


@contextmanager
def new_bench(no_label="negative", settings=None):
    with tempfile.TemporaryDirectory() as directory, closing(LocalStore(Path(directory))) as store:
        yield Bench(store, no_label, settings)
