"""Offsets, topics and stored state that are changed behind the monitor's back."""

import time

import pytest
from confluent_kafka import ConsumerGroupTopicPartitions, KafkaException, TopicPartition
from confluent_kafka.admin import NewPartitions

from tests.kafka import tally
from tests.kafka.sites import error_of
from tests.support.topics import create_topic, produce, read_all, wait_for


def move_offsets(site, offset, partitions):
    moved = ConsumerGroupTopicPartitions(site.group, [TopicPartition(site.topic, p, offset) for p in partitions])
    site.admin.alter_consumer_group_offsets([moved])[site.group].result()


def test_rewound_and_expired_offsets_repeat_nothing(site):
    site.send(90)
    site.count_and_stop()
    move_offsets(site, 5, range(3))
    site.send(30)
    assert "expired or been rewound" in site.count_and_stop()[1]

    for deleted in site.admin.delete_consumer_groups([site.group, f"{site.group}-aggregator"]).values():
        deleted.result()
    site.send(30)
    scrape, log = site.count_and_stop("--start", "latest")
    assert scrape.value("lost_records_total") == 0 and "expired or been rewound" in log


def test_input_lost_to_retention_is_exported_as_lost(new_site, brokers):
    site = new_site(brokers, partitions=1)
    site.send(50)
    site.count_and_stop()
    produce(brokers, site.topic, tally.Tally().draw(25))
    site.send(25)
    site.delete_records(site.topic, 75)
    replica = site.run()
    assert site.tally.await_in(replica).value("lost_records_total") == 25
    assert f"25 offsets of {site.topic} partition 0 (from 50) were never counted" in replica.log


def test_added_partitions_are_counted_from_their_start(site):
    refresh = ["--start", "latest", "--kafka", "topic.metadata.refresh.interval.ms=1000"]
    replicas = [site.run(*refresh, read_only=read_only) for read_only in (False, True)]
    for replica in replicas:
        replica.wait_until_ready()
    site.admin.create_partitions([NewPartitions(site.topic, 5)])[site.topic].result()
    wait_for(lambda: len(site.admin.list_topics(timeout=30).topics[site.topic].partitions) == 5)
    site.send(100)
    for replica in replicas:
        assert site.tally.await_in(replica).value("lost_records_total") == 0


def test_another_topic_or_mapping_is_refused_and_so_is_a_recreated_topic(site):
    site.send(90)
    replica, read_only = site.run(), site.run(read_only=True)
    site.tally.await_in(replica), site.tally.await_in(read_only)
    second = create_topic(site.brokers)
    assert f"counts topic {site.topic}, not " in site.refusal("--topic", second)
    assert "--score was the default and is now 'p'" in site.refusal("--score", "p")

    site.delete_topic(site.topic)
    create_topic(site.brokers, 3, name=site.topic)
    produce(site.brokers, site.topic, tally.Tally(1).draw(300))
    for error in (error_of(replica, 2), error_of(read_only, 2), site.refusal()):
        assert f"topic {site.topic} has been deleted and recreated" in error
    assert tally.in_rows(site.query()) == site.tally.events


def test_a_snapshot_topic_that_is_deleted_under_a_running_monitor_is_filled_again(site):
    site.send(90)
    replica = site.run("--snapshot-interval", "200ms")
    site.tally.await_in(replica)
    wait_for(lambda: replica.scrape().value("snapshot_age_seconds") is not None)
    site.delete_records(site.deltas), site.delete_records(site.topic)
    site.admin.delete_topics([site.snapshots])[site.snapshots].result()
    wait_for(lambda: replica.log.count(f"created topic {site.snapshots}") == 2)
    wait_for(lambda: read_all(site.brokers, site.snapshots), retry_on=(KeyError, KafkaException))
    replica.stop()
    assert tally.in_rows(site.query()) == site.tally.events


@pytest.mark.parametrize(
    ("suffix", "partitions", "config", "expected"),
    [
        ("snapshots", 1, {"cleanup.policy": "compact,delete"}, "set cleanup.policy=compact"),
        (
            "deltas",
            1,
            {"retention.ms": 60_000, "max.message.bytes": 9999},
            "max.message.bytes=9999, retention.ms=60000",
        ),
        ("deltas", 2, {}, "has 2 partitions and must have 1"),
    ],
)
def test_own_topics_with_wrong_settings_are_refused(site, suffix, partitions, config, expected):
    create_topic(site.brokers, partitions, config, name=f"{site.group}-{suffix}")
    assert expected in site.refusal()


def test_a_segment_is_added_and_removed_under_the_same_group(site):
    site.send(60)
    first = site.run(fields=tally.OPTIONS[2:])
    tally.scrape_after(first, 60)
    second = site.run()
    second.wait_until_ready()
    site.send(60)  # Both count these.
    tally.scrape_after(first, 120)
    first.stop()
    before = site.tally.events
    site.send(60)
    scrape = tally.scrape_after(second, 180)
    (complete_s,) = {s.value for s in scrape.select("segment_complete_from_timestamp_seconds", window="all")}
    assert time.time() - 600 < complete_s < time.time() + 60
    second.stop()

    third = site.run(fields=tally.OPTIONS[2:])
    assert not tally.scrape_after(third, 180).select("segment_events")
    rows = site.query("--window", "all")
    past = site.query("--from", "1h")
    assert len(past) == 8 and all(bool(row["segment"]) == row.get("partial", False) for row in [*rows, *past])
    for key, count in site.tally.events.items():
        assert (count - before[key] if key[1] else count) <= tally.in_rows(rows)[key] <= count
    table, sheet, samples = (site.command("query", "--format", kind).stdout for kind in ("table", "csv", "openmetrics"))
    assert "country=de (partial)" in table and "Partial: the breakdown by country is complete only from 2" in table
    assert ",partial,complete_from,complete_to" in sheet and "streameval_segment_partial{" in samples
    assert "breakdown country is of the field country" in site.refusal("--segment", "country=x", fields=[])
