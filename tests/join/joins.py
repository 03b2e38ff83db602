"""A join's topics on a real broker."""

import shlex

from tests.join import offline
from tests.support.replica import QUICK, QUICK_FAILOVER, Replica
from tests.support.topics import create_topic, read_all, unique, wait_for


class Join:
    def __init__(self, brokers, *options, shards=2):
        """Few shards make rebalances quick."""
        self.brokers, self.group = brokers, unique("join")
        self.predictions, self.labels = create_topic(brokers, 3), create_topic(brokers, 2)
        self.output = f"{self.group}-joined"
        create_topic(brokers, shards, {"retention.ms": -1}, name=f"{self.group}-join-routed")
        self.arguments = ["join", "--brokers", brokers, "--topic", self.predictions, "--label-topic", self.labels]
        self.arguments += ["--output-topic", self.output, "--group", self.group, "--id", "id"]
        self.arguments += ["--flush-interval", "100ms", *options]

    def start(self, *options):
        return Replica(*self.arguments, *QUICK_FAILOVER, *options)

    def events(self):
        return offline.fold((message.key(), message.value()) for message in read_all(self.brokers, self.output))

    def wait_for_labels(self, expected):
        """By id, for predictions of one model."""

        def found():
            assert {id_: event["label"] for (id_, _), event in self.events().items()} == expected
            return True

        wait_for(found, retry_on=(AssertionError, KeyError))  # The output topic may not be there yet.


def monitor_of(replica):
    """The `run` command that a join logs, started."""
    line = wait_for(lambda: replica.get("/healthz") and replica.log.partition("to monitor the output: ")[2])
    return Replica(*shlex.split(line.splitlines()[0])[1:], *QUICK)
