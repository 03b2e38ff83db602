"""What the fault suite needs to know about a stage."""

from confluent_kafka import Consumer, Producer, TopicPartition

from tests.support.topics import unique


class Miscounted(Exception):
    """A result that no amount of waiting can put right."""


class Scenario:
    """A subclass creates its topics, sets `arguments`, and gives `produce`, `progress` and `check`."""

    arguments = ()  # The command line of one replica, without --listen.
    compacted = ()  # Topics for the broker to compact.

    def __init__(self, brokers, random):
        self.brokers, self.random, self.group = brokers, random, unique("chaos")
        # It retries through any outage and never repeats, so what was sent is what the topics hold.
        settings = {"bootstrap.servers": brokers, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.producer = Producer({**settings, "enable.idempotence": True, "message.timeout.ms": 0})
        self._settings, self._onlookers = settings, {}

    def produce(self):
        """Send a few records to every input partition with `self.producer`, and tally them. Called every 20 ms."""
        raise NotImplementedError

    def check(self, replicas):
        """Called until it returns, with the traffic halted and delivered. Returns a line that sums the result up.

        AssertionError means not yet, and `Miscounted` never.
        """
        raise NotImplementedError

    def progress(self):
        """Numbers by any key. The stage has got over a fault once every one of them has grown."""
        raise NotImplementedError

    def committed(self, group, topic, partitions):
        """A group's offsets. Not by the admin client, which can abort the process while a coordinator loads."""
        if group not in self._onlookers:
            settings = {"group.id": group, "isolation.level": "read_uncommitted", "enable.auto.commit": False}
            self._onlookers[group] = Consumer(self._settings | settings)
        found = self._onlookers[group].committed([TopicPartition(topic, n) for n in range(partitions)], 5)
        return {(topic, where.partition): where.offset for where in found}
