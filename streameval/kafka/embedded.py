"""librdkafka's mock cluster, which the demo runs on. It speaks enough of the protocol, but keeps no promises."""

from collections.abc import Iterable

from confluent_kafka import Producer

from streameval.kafka.cluster import TIMEOUT_S, Cluster, Partition, Topic


class EmbeddedBroker:
    """The cluster lives as long as the client that made it, and so as long as this object."""

    def __init__(self) -> None:
        self._host = Producer({"test.mock.num.brokers": 1, "log_level": 0})
        (broker,) = self._host.list_topics(timeout=TIMEOUT_S).brokers.values()
        self.address = f"{broker.host}:{broker.port}"

    def create_topic(self, name: str) -> None:
        self._host.list_topics(name, TIMEOUT_S)


class EmbeddedCluster(Cluster):
    """It has no controller to describe topics or groups."""

    def find(self, name: str) -> Topic:
        return Topic(name, "", len(self.admin.list_topics(name, TIMEOUT_S).topics[name].partitions))

    def newest_time(self, partitions: Iterable[Partition]) -> None:
        return None
