"""A join that feeds the monitor, beside the plain events. Its witness is an offline join of what was sent."""

import collections
import itertools
import json
import time

from tests.chaos import tally
from tests.chaos.counting import Counting
from tests.chaos.scenario import Miscounted
from tests.join import offline
from tests.support.topics import create_topic, read_all

PARTITIONS = 2  # Of each of the join's topics.
BURST_IDS = 1000


class Pipeline(Counting):
    def __init__(self, brokers, random, horizon_ms=8000, **options):
        """The horizon is short, so that waits end, ids are forgotten and topics are trimmed while faults strike.

        It must outlast the time that a fault can hold the traffic up, or an id could rightly count anew.
        """
        super().__init__(brokers, random, **options)
        self._predictions, self._labels, self._output = (
            create_topic(brokers, PARTITIONS, name=f"{self.group}-input-{name}")
            for name in ("predictions", "labels", "joined")
        )
        self._join, self._horizon_ms = f"{self.group}-labels", horizon_ms
        create_topic(brokers, PARTITIONS, {"retention.ms": -1}, name=f"{self._join}-join-routed")
        self.arguments["run"] += ["--topic", self._output]
        self.arguments["join"] = [
            *("--topic", self._predictions, "--label-topic", self._labels, "--output-topic", self._output),
            *("--group", self._join, "--id", "id", "--segment", "region", "--weight", "weight", "--label-time", "at"),
            *("--label-horizon", f"{horizon_ms}ms", "--no-label", "negative", "--flush-interval", "200ms"),
        ]
        self.compacted.append(f"{self._join}-join-ledger")
        self._ids, self._waiting = itertools.count(), []
        self._events = {self._predictions: [], self._labels: []}

    def produce(self):
        super().produce()
        self._begin_ids(1)

    def burst(self):
        super().burst()
        self._begin_ids(BURST_IDS)

    def _begin_ids(self, count):
        """An id's events go out over about a second, and so in different transactions."""
        ids, now = [str(next(self._ids)) for _ in range(count)], time.time()
        predictions, labels = offline.draw(self.random, ids, int(now * 1000), 1, self._horizon_ms)
        for prediction in predictions:  # A repeat is the same object, so it gets the same weight.
            prediction["weight"] = self.random.choice(tally.WEIGHTS)
        for topic, events in ((self._predictions, predictions), (self._labels, labels)):
            self._waiting += [(now + self.random.random(), topic, event) for event in events]
        self._send_due(now)

    def _send_due(self, until):
        due = [item for item in self._waiting if item[0] <= until]
        self._waiting = [item for item in self._waiting if item[0] > until]
        for _, topic, event in due:
            self.producer.produce(topic, json.dumps(event), partition=self.random.randrange(PARTITIONS))
            self._events[topic].append(event)

    def progress(self, command):
        if command == "run":
            return super().progress(command)
        router, matcher = f"{self._join}-join-router", f"{self._join}-join-matcher"
        return (
            self.committed(router, self._predictions, PARTITIONS)
            | self.committed(router, self._labels, PARTITIONS)
            | self.committed(matcher, f"{self._join}-join-routed", PARTITIONS)
        )

    def check(self, replicas):
        self._send_due(float("inf"))
        assert self.producer.flush(10) == 0
        scrapes = [replica.scrape() for replica in replicas["join"]]
        assert sum(scrape.total("join_shards") for scrape in scrapes) == PARTITIONS, "a shard has no owner"
        assert not (pending := sum(s.total("join_pending_predictions") for s in scrapes)), f"{pending} are pending"

        written = read_all(self.brokers, self._output)
        found = offline.fold((message.key(), message.value()) for message in written)
        expected = offline.join(*self._events.values(), self._horizon_ms, silence=0)
        if strays := found.keys() - expected.keys():
            raise Miscounted(f"{len(strays)} predictions were never sent")
        wrong = [name for name in expected if found.get(name) != expected[name]]
        assert not wrong, f"{len(wrong)} predictions differ: {found.get(wrong[0])} should be {expected[wrong[0]]}"

        events = collections.Counter(tally.Event(*map(event.get, tally.Event._fields)) for event in expected.values())
        return f"{len(expected):,} predictions joined exactly; {self.compare(replicas['run'], events, len(written))}"
