"""What the fault suite needs to know about a stage."""

from confluent_kafka import ConsumerGroupTopicPartitions, Producer
from confluent_kafka.admin import AdminClient

from tests.support.topics import unique


class Miscounted(Exception):
    """A result that no amount of waiting can put right."""


class Scenario:
    """A subclass creates its topics, sets `arguments`, and gives `produce` and `check`."""

    arguments = ()  # The command line of one replica, without --listen.
    compacted = ()  # Topics for the broker to compact.

    def __init__(self, brokers, random):
        self.brokers, self.random, self.group = brokers, random, unique("chaos")
        # It retries through any outage and never repeats, so what was sent is what the topics hold.
        settings = {"bootstrap.servers": brokers, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.producer = Producer({**settings, "enable.idempotence": True, "message.timeout.ms": 0})
        self._admin = AdminClient(settings)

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
        (asked,) = self._admin.list_consumer_group_offsets([ConsumerGroupTopicPartitions(self.group)]).values()
        return {(where.topic, where.partition): where.offset for where in asked.result().topic_partitions}
