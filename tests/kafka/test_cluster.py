"""Answers of the client library that only look like answers."""

import gc
import weakref
from concurrent.futures import Future
from types import SimpleNamespace

import msgspec
import pytest
from confluent_kafka import OFFSET_INVALID, KafkaException

from streameval.config import Config
from streameval.kafka.cluster import Cluster
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor.formats import ENTRY, Counts
from tests.support.topics import create_topic, produce, unique, wait_for


class LeaderAway:
    """An admin client whose requests for offsets fail as librdkafka's do, so many times."""

    def __init__(self, admin, failures):
        self._admin, self._failures = admin, failures

    def __getattr__(self, name):
        return getattr(self._admin, name)

    def list_offsets(self, wanted, **options):
        if not self._failures:
            return self._admin.list_offsets(wanted, **options)
        self._failures -= 1
        failed = Future()
        failed.set_result(SimpleNamespace(offset=OFFSET_INVALID, timestamp=-1))
        return dict.fromkeys(wanted, failed)


def test_a_failed_request_for_offsets_is_never_taken_for_an_offset(brokers):
    cluster, where = Cluster(Config.of({"brokers": [brokers]}).connection), (create_topic(brokers), 0)
    produce(brokers, where[0], [b"x"] * 3)
    admin = cluster.admin
    for ask, right in (
        (lambda: cluster.first_offsets([where]), 0),
        (lambda: cluster.end_offsets([where], stable=True), 3),
        (lambda: cluster.offsets_at([where], 1), 0),
        (lambda: cluster.offsets_at([where], 1 << 50), 3),
    ):
        cluster.admin = LeaderAway(admin, 1)
        assert ask() == {where: right}
        cluster.admin = LeaderAway(admin, 99)
        with pytest.raises(KafkaException, match="did not give its offsets"):
            ask()


def test_start_up_outlasts_a_failed_request(brokers):
    cluster, where = Cluster(Config.of({"brokers": [brokers]}).connection), (create_topic(brokers), 0)
    cluster.admin = LeaderAway(cluster.admin, 2)
    assert cluster.start_up(lambda: cluster.first_offsets([where])) == {where: 0}


def test_what_could_not_be_read_back_is_not_written():
    with pytest.raises(msgspec.ValidationError):
        ENTRY.seal(Counts(Source({}, {}), [Range("scores", 0, OFFSET_INVALID, 5)], 0))


def test_a_failed_rebalance_keeps_nothing_alive(brokers):
    cluster, held = Cluster(Config(brokers=brokers).connection), weakref.WeakSet()

    def on_assign(*_):
        held.add(state := Future())  # Any object would do.
        raise LookupError(id(state))

    with pytest.raises(LookupError), cluster.consumer(unique()) as consumer:
        consumer.subscribe([create_topic(brokers)], on_assign)
        wait_for(lambda: consumer.consume(1, 0.1) and False)
    gc.collect()
    assert not held
