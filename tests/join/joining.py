"""`streameval join` as a scenario of the fault suite: the joined topic against an offline join of what was sent."""

import itertools
import json

from streameval.clock import now_ms
from tests.chaos.scenario import Miscounted, Scenario
from tests.join import offline
from tests.join.joins import Join

# Short, so that waits end, ids are forgotten and topics are trimmed while faults strike.
HORIZON_MS = 4000


class Joining(Scenario):
    def __init__(self, brokers, random):
        super().__init__(brokers, random)
        options = f"--label-time at --label-horizon {HORIZON_MS}ms --no-label negative --segment region"
        self.join = Join(brokers, *options.split(), shards=4)
        self.arguments, self.compacted = self.join.arguments, [f"{self.join.group}-join-ledger"]
        self._ids, self._waiting = itertools.count(), []
        self._sent = {self.join.predictions: [], self.join.labels: []}

    def produce(self):
        """An id's events go out over about a second, and so in different transactions."""
        drawn = offline.draw(self.random, [str(next(self._ids))], now_ms(), 1, HORIZON_MS)
        for topic, events in zip(self._sent, drawn, strict=True):
            self._waiting += [(now_ms() + self.random.randrange(1000), topic, event) for event in events]
        self._send(now_ms())

    def _send(self, until_ms):
        due = [item for item in self._waiting if item[0] <= until_ms]
        self._waiting = [item for item in self._waiting if item[0] > until_ms]
        for _, topic, event in due:
            partition = self.random.randrange(3 if topic == self.join.predictions else 2)
            self.producer.produce(topic, json.dumps(event), partition=partition)
            self._sent[topic].append(event)

    def check(self, replicas):
        self._send(float("inf"))
        assert self.producer.flush(10) == 0
        found, expected = self.join.events(), offline.join(*self._sent.values(), HORIZON_MS, silence=0)
        if strays := found.keys() - expected.keys():
            raise Miscounted(f"{len(strays)} predictions were never sent")
        wrong = [name for name in expected if found.get(name) != expected[name]]
        assert not wrong, f"{len(wrong)} predictions differ, such as {wrong[0]}: {found.get(wrong[0])}"
        scrapes = [replica.scrape() for replica in replicas]
        assert sum(scrape.total("join_shards") for scrape in scrapes) == 4
        assert sum(scrape.total("join_pending_predictions") for scrape in scrapes) == 0
        return f"{len(expected):,} predictions and {len(self._sent[self.join.labels]):,} labels, all joined exactly"

    def progress(self):
        join, router = self.join, f"{self.join.group}-join-router"
        routed = self.committed(router, join.predictions, 3) | self.committed(router, join.labels, 2)
        return routed | self.committed(f"{join.group}-join-matcher", f"{join.group}-join-routed", 4)
