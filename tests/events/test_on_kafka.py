"""The commands agree on what a record means."""

import time

import pytest

from streameval.config import Config
from streameval.kafka import topics
from streameval.kafka.cluster import Cluster
from streameval.kafka.source import Source
from streameval.monitor.formats import ENTRY, Counts
from streameval.monitor.store import Store
from streameval.simulation import EmbeddedBroker
from streameval.units import HOUR, MINUTE
from tests.support.clock import MovableClock
from tests.support.replica import QUICK, Replica, json_rows, streameval
from tests.support.topics import Record, create_topic, produce, unique


def test_a_verdict_does_not_depend_on_the_readers_clock(brokers, tmp_path):
    topic, now_ms, clock = create_topic(brokers), int(time.time() * 1000), MovableClock(tmp_path)
    good = [{"score": n / 20, "label": n % 2, "timestamp": now_ms} for n in range(20)]
    early = good[0] | {"timestamp": now_ms - 4 * HOUR + 61 * MINUTE}
    produce(brokers, topic, [*good, Record(early, timestamp_ms=now_ms - 4 * HOUR)])
    options = ["--brokers", brokers, "--topic", topic]
    clock.set(-2 * HOUR)
    with Replica("run", *options, "--read-only", *QUICK, env=clock.environment) as replica:
        scrape = replica.scrape_after(21)
    assert scrape.total("events", window="all") == 20
    assert "20 events would be counted, and 1 rejected" in streameval("check", *options, env=clock.environment).stdout
    (row,) = json_rows("replay", *options)
    assert (row["positives"], row["negatives"]) == (10, 10)


def weighted_output(count):
    """As a join with --negative-weight 10 writes it."""
    return [{"score": 0.9, "label": y, "weight": w, "streameval": {"weight": w}} for y, w in [(1, 1), (0, 10)] * count]


def test_an_empty_weight_gives_the_unweighted_result(brokers):
    produce(brokers, topic := create_topic(brokers), weighted_output(5))
    group = ["--brokers", brokers, "--group", unique()]
    with Replica("run", *group, "--topic", topic, "--weight", "", *QUICK) as replica:
        assert replica.scrape_after(10).value("precision", window="all") == 0.5
        replica.stop()
    assert precision("replay", *group) == 0.5
    assert precision("replay", "--brokers", brokers, "--topic", topic) == pytest.approx(1 / 11)


def test_a_group_that_stored_an_empty_weight_keeps_its_meaning(brokers):
    produce(brokers, topic := create_topic(brokers), weighted_output(5))
    cluster, group = Cluster(Config.of({"brokers": [brokers]}).connection), unique()
    (store := Store(cluster, group)).create()
    source = Source({found.name: found.id for found in cluster.topics([topic])}, {"weight": [""]})
    founding = Counts(source, [], int(time.time() * 1000), 0)
    produce(brokers, store.delta_topic, [ENTRY.seal(founding)])
    options = ["--brokers", brokers, "--group", group]
    with Replica("run", *options, "--topic", topic, "--weight", "", *QUICK) as replica:
        assert replica.scrape_after(10).value("precision", window="all") == pytest.approx(1 / 11)
        replica.stop()
    assert precision("replay", *options) == pytest.approx(1 / 11)
    assert precision("replay", *options, "--weight", "") == 0.5


def precision(*arguments):
    (row,) = json_rows(*arguments)
    return row["thresholds"][0]["precision"]


def test_a_compacted_input_is_named_at_the_start(brokers):
    topic, plain = create_topic(brokers, 1, {"cleanup.policy": "compact,delete"}), create_topic(brokers)
    produce(brokers, topic, [Record({"score": 0.5, "label": 1}, key="a")])
    options = ["--brokers", brokers, "--topic", topic, "--topic", plain]
    with Replica("run", *options, "--read-only") as replica:
        log = replica.wait_until_ready().log
    for said in (log, streameval("check", *options).stdout, streameval("replay", *options).stderr):
        assert f"{topic} is compacted" in said and f"{plain} is compacted" not in said


def test_topic_settings_that_kafka_does_not_give_are_no_fault(brokers):
    embedded = EmbeddedBroker()  # It never answers; the real broker answers with an error.
    for address in (embedded.address, brokers):
        assert topics.compaction_risks(Cluster(Config.of({"brokers": [address]}).connection), [unique()]) == []
