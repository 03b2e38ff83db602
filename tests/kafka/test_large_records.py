"""What is decoded at once is bounded by bytes, however well the records compress and however suddenly they grow."""

import os
import threading

import pytest
from confluent_kafka import TopicPartition

from streameval.config import Config
from streameval.errors import Failure
from streameval.kafka import ranges
from streameval.kafka.cluster import Cluster
from streameval.kafka.reading import positions
from tests.join.joins import Join
from tests.replay.test_replay import delete_before
from tests.support.replica import QUICK, Replica, json_rows, streameval
from tests.support.topics import create_topic, produce, unique, wait_for

SMALL, LARGE, PADDING = 3000, 60, 500_000
MOST_BYTES = 3 << 20
ZSTD = {"compression.type": "zstd", "linger.ms": 50}

# Every process of a command notes how many bytes it decodes at once.
SITECUSTOMIZE = """\
import pathlib
from streameval.events.reader import Reader

def decode(self, payloads, *rest, plain=Reader.decode):
    with pathlib.Path(__file__).with_name("sizes").open("a") as file:
        print(sum(map(len, payloads)), file=file)
    return plain(self, payloads, *rest)

Reader.decode = decode
"""


def fill(brokers, topic):
    sizes = [0] * SMALL + [PADDING] * LARGE
    events = ({"id": n, "score": 0.5, "label": n % 2, "padding": "x" * size} for n, size in enumerate(sizes))
    produce(brokers, topic, events, config=ZSTD)
    return topic


@pytest.fixture(scope="module")
def topic(brokers):
    return fill(brokers, create_topic(brokers, 3))


class Watch:
    def __init__(self, directory):
        (directory / "sitecustomize.py").write_text(SITECUSTOMIZE)
        self._sizes = directory / "sizes"
        self.env = {"PYTHONPATH": os.pathsep.join(filter(None, [str(directory), os.environ.get("PYTHONPATH")]))}

    def most_bytes(self):
        return max(map(int, self._sizes.read_text().split()))


@pytest.fixture
def watch(tmp_path):
    return Watch(tmp_path)


@pytest.mark.parametrize("read_only", [False, True])
def test_run(brokers, topic, watch, read_only):
    mode = ["--read-only", "--start", "earliest"] if read_only else ["--group", unique()]
    with Replica("run", "--brokers", brokers, "--topic", topic, *mode, *QUICK, env=watch.env) as replica:
        assert replica.scrape_after(SMALL + LARGE).total("events", window="all") == SMALL + LARGE
    assert watch.most_bytes() < MOST_BYTES


def test_join(brokers, watch):
    join = Join(brokers)
    fill(brokers, join.predictions)
    with Replica(*join.arguments, env=watch.env) as replica:
        wait_for(lambda: replica.scrape().total("join_pending_predictions") == SMALL + LARGE)
    assert watch.most_bytes() < MOST_BYTES


def test_replay(brokers, topic, watch):
    (row,) = json_rows("replay", "--brokers", brokers, "--topic", topic, env=watch.env)
    assert row["positives"] == row["negatives"] == (SMALL + LARGE) / 2
    assert watch.most_bytes() < MOST_BYTES


def test_check(brokers, topic, watch):
    assert "from 3 partitions" in streameval("check", "--brokers", brokers, "--topic", topic, env=watch.env).stdout
    assert watch.most_bytes() < 9 << 20


def test_a_position_is_never_past_a_record_that_is_held_back(brokers, topic):
    starts = {(topic, number): 0 for number in range(3)}
    reached, sought = dict(starts), False
    with Cluster(Config(brokers=brokers).connection).consumer() as consumer:
        consumer.assign([TopicPartition(*partition, 0) for partition in starts])
        while sum(reached.values()) < SMALL + LARGE:
            records = consumer.consume(5000, 0.2)
            for record in records:
                assert record.offset() == reached[topic, record.partition()]
                reached[topic, record.partition()] += 1
            assert positions(consumer, starts) == reached
            if not sought and records and len(records[-1]) > PADDING:
                reached[topic, records[-1].partition()], sought = 0, True
                consumer.seek(TopicPartition(topic, records[-1].partition(), 0))
    assert sought


def test_a_range_comes_in_the_same_batches_whatever_the_fetches(brokers, topic):
    def lengths(settings):
        with Cluster(Config(brokers=brokers).connection).consumer(ours=ranges.SETTINGS | settings) as consumer:
            return list(map(len, ranges.batches(consumer, ranges.Range(topic, 0, 0, (SMALL + LARGE) // 3))))

    slowly = {"fetch.max.bytes": 1000, "queued.min.messages": 1, "fetch.queue.backoff.ms": 80}
    assert lengths({}) == lengths(slowly) == [SMALL // 3 + 5, 5, 5, 5]


def test_records_are_reported_deleted_only_if_they_are(brokers):
    produce(brokers, topic := create_topic(brokers), [b"{}"] * 10)
    with Cluster(Config(brokers=brokers).connection).consumer(ours=ranges.SETTINGS) as consumer:
        # To ask past the end is what happens when a new leader is behind.
        (catch_up := threading.Timer(1, produce, (brokers, topic, [b"{}"] * 10))).start()
        (records,) = ranges.batches(consumer, ranges.Range(topic, 0, 15, 20))
        catch_up.join()
        assert len(records) == 5
        delete_before(brokers, topic, 0, 3)
        with pytest.raises(Failure, match="Kafka deleted records"):
            list(ranges.batches(consumer, ranges.Range(topic, 0, 2, 20)))
