"""What the fault suite needs to know about a pipeline."""

import re

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.topics import unique

# Samples, of the monitor or the join, that are not zero.
_REPAIRS = re.compile(r"^streameval_(?:join_)?(?:skipped|recount|lost)_.* (?!0\.0$)\S+$", re.MULTILINE)


class Miscounted(Exception):
    """A result that no amount of waiting can put right."""


def require_no_repairs(metrics):
    """A skipped delta or a recount keeps the counts right, but shows that an earlier safeguard has failed."""
    if found := _REPAIRS.findall(metrics):
        raise Miscounted(f"a replica reports {', '.join(found)}")


class Scenario:
    """A subclass creates its topics, fills `arguments`, and gives `produce`, `burst`, `progress` and `check`."""

    def __init__(self, brokers, random):
        self.brokers, self.random, self.group = brokers, random, unique("chaos")
        self.arguments = {}  # By command, the options of one replica, without --brokers and --listen.
        self.compacted = []  # Topics for the brokers to compact.
        self._settings = {"bootstrap.servers": brokers, "log_level": 0, "reconnect.backoff.max.ms": 500}
        # It retries through any outage and never repeats, so what was sent is what the topics hold.
        exact = {"enable.idempotence": True, "message.timeout.ms": 0}
        roomy = {"queue.buffering.max.messages": 0, "compression.type": "lz4", "linger.ms": 100}
        self.producer = Producer(self._settings | exact | roomy)
        self._onlookers = {}

    def produce(self):
        """Send a few records to every input partition with `self.producer`, and tally them. Called every 20 ms."""
        raise NotImplementedError

    def burst(self):
        """The same with very many records."""
        raise NotImplementedError

    def check(self, replicas):
        """Called until it returns, with the traffic halted and delivered. Returns a line that sums the result up.

        `replicas` are by command. AssertionError means not yet, and `Miscounted` never.
        """
        raise NotImplementedError

    def progress(self, command):
        """Numbers by any key. That command's replicas have got over a fault once every one of them has grown."""
        raise NotImplementedError

    def committed(self, group, topic, partitions):
        """A group's offsets. Not by the admin client, which can abort the process while a coordinator loads."""
        if group not in self._onlookers:
            settings = {"group.id": group, "isolation.level": "read_uncommitted", "enable.auto.commit": False}
            self._onlookers[group] = Consumer(self._settings | settings)
        found = self._onlookers[group].committed([TopicPartition(topic, n) for n in range(partitions)], 2)
        return {(topic, where.partition): where.offset for where in found}
