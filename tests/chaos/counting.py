"""`streameval run` as a scenario: every gauge that is a count, against a tally of what was sent."""

from tests.chaos.scenario import Miscounted, Scenario
from tests.kafka import tally
from tests.support.topics import create_topic

PARTITIONS = 6
# A counter is then flushing, and an aggregator snapshotting, for a good part of the time. The short window
# makes panes roll up, so that snapshots have tombstones.
BUSY = ["--flush-interval", "50ms", "--snapshot-interval", "500ms", "--sweep-interval", "500ms"]
WINDOWS = ["--window", "10s", "--window", "24h"]


class Counting(Scenario):
    def __init__(self, brokers, random, options=BUSY + WINDOWS):
        super().__init__(brokers, random)
        self.topic = create_topic(brokers, PARTITIONS)
        self.tally = tally.Tally(random.random())
        self.arguments = ["run", "--brokers", brokers, "--topic", self.topic, "--group", self.group]
        self.arguments += tally.OPTIONS + options
        self.compacted = [f"{self.group}-snapshots"]

    def produce(self):
        for partition, payload in enumerate(self.tally.draw(PARTITIONS)):
            self.producer.produce(self.topic, payload, partition=partition)

    def progress(self):
        return self.committed(self.group, self.topic, PARTITIONS)

    def check(self, replicas):
        exporting = [scrape for replica in replicas if (scrape := replica.scrape()).value("aggregator")]
        assert len(exporting) == 1, f"{len(exporting)} replicas export results"
        (scrape,), sent = exporting, self.tally
        for found, right in (
            (tally.in_scrape(scrape), sent.counts),
            (tally.in_scrape(scrape, "24h"), sent.counts),
            ({"records": scrape.value("records_total")}, {"records": sent.records}),
        ):
            if doubled := {key: count - right.get(key, 0) for key, count in found.items() if count > right.get(key, 0)}:
                raise Miscounted(f"{len(doubled)} counts are too high, by up to {max(doubled.values()):.0f}")
            assert found == right, f"{sent.records - scrape.value('records_total'):.0f} records are not counted"
        if lost := scrape.value("lost_records_total"):
            raise Miscounted(f"{lost:.0f} records are reported lost")
        return f"{sent.records:,} records, all {len(sent.counts)} counts exact, 0 lost, 0 doubled"
