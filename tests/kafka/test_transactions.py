import time

import pytest
from confluent_kafka import KafkaException

from streameval.config import Config
from streameval.kafka.cluster import Cluster
from streameval.kafka.transactions import AWAIT_DELIVERY, Outgoing, Transactor
from tests.support.topics import create_topic, unique


def test_being_fenced_while_deliveries_are_awaited_is_a_kafka_error(brokers):
    cluster, topic, name = Cluster(Config(brokers=brokers).connection), create_topic(brokers), unique()
    record = Outgoing(topic, None, b"chunk", on_delivery=lambda *_: time.time())

    def records():
        yield from (record, AWAIT_DELIVERY)
        Transactor(cluster, name, 30_000)
        yield from (record, record, record)
        time.sleep(0.5)  # So that the fatal error and the reports are served in one call.
        yield AWAIT_DELIVERY

    with pytest.raises(KafkaException):
        Transactor(cluster, name, 30_000).commit(records(), {}, None)
