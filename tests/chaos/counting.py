"""A monitor on a topic of plain events, some of them bad."""

import collections
import json
import math

from tests.chaos import tally
from tests.chaos.scenario import Miscounted, Scenario
from tests.kafka.tally import BAD, THRESHOLDS, in_scrape
from tests.support.topics import create_topic

PARTITIONS = 4
BURST_RECORDS = 100_000
# A counter is then flushing, and an aggregator snapshotting, for a good part of the time. The short window
# makes panes roll up, so that snapshots have tombstones.
BUSY = ["--flush-interval", "200ms", "--snapshot-interval", "1s", "--sweep-interval", "500ms", "--jobs", "1"]
WINDOWS = ["--window", "10s", "--window", "24h"]


class Counting(Scenario):
    def __init__(self, brokers, random, options=BUSY + WINDOWS):
        super().__init__(brokers, random)
        self.topic = create_topic(brokers, PARTITIONS, name=f"{self.group}-input")
        self.arguments["run"] = ["--topic", self.topic, "--group", self.group, *tally.OPTIONS, *options]
        self.compacted.append(f"{self.group}-snapshots")
        # Payloads are used again and again, which makes millions cheap to produce and to tally.
        self._meanings = dict(self._draw() for _ in range(5000))
        self._payloads = [*self._meanings, *list(BAD.values()) * 25]
        self._meanings |= {payload: reason for reason, payload in BAD.items()}
        self._sent = collections.Counter()

    def _draw(self):
        choice = self.random.choice
        score = choice([self.random.random(), self.random.random(), choice(THRESHOLDS)])
        event = tally.Event(choice("ab"), choice("abc"), choice([0, 0, 1, None]), score, choice(tally.WEIGHTS))
        return json.dumps(event._asdict()).encode(), event

    def produce(self):
        self._send_plain(PARTITIONS)

    def burst(self):
        self._send_plain(BURST_RECORDS)

    def _send_plain(self, count):
        payloads = self.random.choices(self._payloads, k=count)
        self._sent.update(payloads)
        for number, payload in enumerate(payloads):
            self.producer.produce(self.topic, payload, partition=number % PARTITIONS)

    def progress(self, command):
        aggregated = self.committed(f"{self.group}-aggregator", f"{self.group}-deltas", 1)
        return self.committed(self.group, self.topic, PARTITIONS) | aggregated

    def check(self, replicas):
        return self.compare(replicas["run"], collections.Counter(), 0)

    def compare(self, monitors, other_events, other_records):
        """The monitor's results against the plain events, and any that it has from another topic."""
        exporting = [scrape for replica in monitors if (scrape := replica.scrape()).value("aggregator")]
        assert len(exporting) == 1, f"{len(exporting)} replicas export results"
        (scrape,), records = exporting, self._sent.total() + other_records
        if (surplus := scrape.total("records_total") - records) > 0:
            raise Miscounted(f"{surplus:.0f} records too many are counted")
        assert surplus == 0, f"{-surplus:.0f} records are not counted"

        sent = {self._meanings[payload]: times for payload, times in self._sent.items()}
        rejects = collections.Counter({(None, None, reason): sent.pop(reason, 0) for reason in BAD})
        counts, losses = tally.expected(other_events + collections.Counter(sent))
        counts += rejects
        for window in ("all", "24h"):
            found = in_scrape(scrape, window)
            assert found == counts, f"in {window}, too high: {dict(found - counts)}; too low: {dict(counts - found)}"
            found = tally.log_losses(scrape, window)
            for series, loss in losses.items():
                same = math.isclose(found.get(series, math.nan), loss, rel_tol=1e-9)
                assert same, f"in {window}, the log loss of {series} is {found.get(series)}, not {loss}"
        return f"{records:,} records, all {len(counts)} counts and {len(losses)} log losses exact, 0 lost, 0 doubled"
