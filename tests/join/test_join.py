"""`streameval join` on real Kafka."""

from random import Random

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient, NewPartitions

from streameval.clock import now_ms
from streameval.config import Config
from streameval.kafka.cluster import Cluster
from streameval.units import HOUR
from tests.join import offline
from tests.join.joins import Join, monitor_of
from tests.support.replica import streameval
from tests.support.topics import Record, alter_topic, create_topic, produce, read_all, unique, wait_for


def total(replicas, name, **labels):
    return sum(replica.scrape().total(f"join_{name}", **labels) for replica in replicas)


def test_two_replicas_give_the_offline_join_as_scikit_learn_scores_it(brokers, promtool):
    letters = unique()
    join = Join(brokers, "--label-time", "at", "--label-horizon", "1h", "--segment", "region", shards=3)
    predictions, labels = offline.draw(Random(1), map(str, range(1500)), now_ms() - 9 * HOUR, 4 * HOUR, HOUR)
    expected = offline.join(predictions, labels, HOUR)
    produce(brokers, join.labels, [*labels[::2], {"id": "1", "label": "maybe", "at": 1}])
    options = ["--dead-letter-topic", letters]
    with join.start(*options, "--jobs", "2") as first, join.start(*options) as second:
        replicas = [first.wait_until_ready(), second.wait_until_ready()]
        produce(brokers, join.predictions, [*predictions, b"{", {"score": 0.5}])
        produce(brokers, join.labels, labels[1::2])
        wait_for(lambda: join.events() == expected)
        offline.assert_offsets(read_all(brokers, join.output))

        wait_for(lambda: total(replicas, "pending_predictions") == total(replicas, "lag_records") == 0)
        matched = sum(event["label"] is not None for event in expected.values())
        assert total(replicas, "matched_total") == total(replicas, "label_delay_seconds_count") == matched
        assert total(replicas, "records_total") == len(predictions) + len(labels) + 3
        assert total(replicas, "orphan_labels_total") > 0 and total(replicas, "expired_total") > 0
        for reason in ("malformed", "missing_id", "unknown_label"):
            assert total(replicas, "rejected_records_total", reason=reason) == 1
        assert len(read_all(brokers, letters)) == 3
        promtool("check", "metrics", stdin=first.scrape().text)

        with monitor_of(first) as monitor:
            monitor.scrape_after(len(read_all(brokers, join.output)))
            rows = [row for row in monitor.results() if row["window"] == "all"]
        assert len(rows) == 6
        for row in rows:
            wanted = (row["group"] | (row["segment"] or {})).items()
            offline.assert_scored_alike(row, [event for event in expected.values() if wanted <= event.items()])
        for replica in replicas:
            replica.stop()


def test_jobs_share_a_backlog_and_their_number_can_change(brokers, tmp_path):
    join, ids = Join(brokers, "--state-dir", tmp_path), [str(n) for n in range(7000)]
    produce(brokers, join.predictions, [{"id": id_, "score": 0.5} for id_ in ids])
    with join.start("--jobs", "2") as replica:
        wait_for(lambda: total([replica], "pending_predictions") == total([replica], "records_total") == len(ids))
        assert total([replica], "shards") == 2 and len(list(tmp_path.iterdir())) == 2
        replica.stop()
    produce(brokers, join.labels, [{"id": id_, "label": 1} for id_ in ids[:50]])
    with join.start() as replica:
        wait_for(lambda: total([replica], "matched_total") == 50)
        join.wait_for_labels(dict.fromkeys(ids) | dict.fromkeys(ids[:50], 1))


def test_corrections_name_their_records_also_after_a_restart_more_partitions_and_a_new_segment(brokers):
    join, admin = Join(brokers), AdminClient({"bootstrap.servers": brokers})
    create_topic(brokers, 2, name=join.output)
    ids = [str(n) for n in range(30)]
    produce(brokers, join.predictions, [{"id": id_, "score": 0.5} for id_ in ids])
    with join.start() as replica:
        join.wait_for_labels(dict.fromkeys(ids))
        replica.stop()
    admin.create_partitions([NewPartitions(join.output, 5)])[join.output].result()
    with join.start("--segment", "region"):
        for label in (1, 0, 1):
            produce(brokers, join.labels, [{"id": id_, "label": label} for id_ in ids])
            join.wait_for_labels(dict.fromkeys(ids, label))
        produce(brokers, join.predictions, [{"id": "new", "score": 0.5, "region": "eu"}])
        join.wait_for_labels(dict.fromkeys(ids, 1) | {"new": None})
    assert {id_ for (id_, _), event in join.events().items() if "region" in event} == {"new"}
    offline.assert_offsets(read_all(brokers, join.output))


def test_silence_waits_for_a_lagging_feed_but_not_an_idle_one_and_topics_are_trimmed(brokers):
    join = Join(brokers, "--label-horizon", "1s", "--no-label", "negative")
    # An open transaction keeps a label out of reach, as a slow or dead reader of its partition would.
    labeller = Producer({"bootstrap.servers": brokers, "transactional.id": unique()})
    labeller.init_transactions()
    labeller.begin_transaction()
    labeller.produce(join.labels, b'{"id": "late", "label": 1}', partition=1, timestamp=(time_ms := now_ms()))
    labeller.flush()
    produce(brokers, join.predictions, [{"id": id_, "score": 0.5, "timestamp": time_ms} for id_ in ("late", "silent")])
    with join.start() as replica:
        replica.wait_until_ready()
        join.wait_for_labels({"late": None, "silent": None})
        for n in range(5):  # Many flushes, long after the horizon.
            produce(brokers, join.labels, [Record({"id": "orphan", "label": 1}, partition=0)])
            wait_for(lambda n=n: total([replica], "records_total") == 3 + n and now_ms() > time_ms + 3000)
        assert total([replica], "pending_predictions") == 2 and total([replica], "expired_total") == 0
        assert total([replica], "lag_records", input="labels") > 0

        labeller.commit_transaction()
        join.wait_for_labels({"late": 1, "silent": 0})
        cluster = Cluster(Config(brokers=brokers).connection)
        ours = [(f"{join.group}-join-{name}", number) for name in ("routed", "state") for number in (0, 1)]
        ends = cluster.end_offsets(ours, stable=False)
        wait_for(lambda: all(first >= ends[where] for where, first in cluster.first_offsets(ours).items()))
        assert total([replica], "orphan_labels_total") == 5 and total([replica], "expired_total") == 1


def test_state_comes_from_kafka_whatever_is_on_disk(brokers, tmp_path):
    join, admin = Join(brokers), AdminClient({"bootstrap.servers": brokers})
    ids = [str(n) for n in range(20)]
    produce(brokers, join.predictions, [{"id": id_, "score": 0.5} for id_ in ids])
    with join.start("--state-dir", tmp_path) as replica:
        replica.wait_until_ready()
        join.wait_for_labels(dict.fromkeys(ids))
        replica.stop()
    # As if the offsets had expired; and there is a new partition.
    for deleted in admin.delete_consumer_groups([f"{join.group}-join-{r}" for r in ("router", "matcher")]).values():
        deleted.result()
    admin.create_partitions([NewPartitions(join.labels, 3)])[join.labels].result()
    produce(brokers, join.labels, [{"id": id_, "label": 1} for id_ in ids[:15]])
    with join.start() as replica:  # With an empty disk.
        join.wait_for_labels(dict.fromkeys(ids) | dict.fromkeys(ids[:15], 1))
        wait_for(lambda: total([replica], "pending_predictions") == 5)
        assert total([replica], "records_total") == 15
        replica.stop()
    produce(brokers, join.labels, [{"id": id_, "label": 0} for id_ in ids])
    with join.start("--state-dir", tmp_path) as replica:  # With the first disk, which is now behind.
        join.wait_for_labels(dict.fromkeys(ids, 0))
        replica.stop()

    def refusal(*options):
        return streameval(*join.arguments, "--listen", replica.address, *options, status=2).stderr

    assert "--label-horizon was '7d' and is now '2d'" in refusal("--label-horizon", "2d")
    anew = [f"{word}-2" if word == join.group else word for word in join.arguments]
    assert "already holds events" in streameval(*anew, "--listen", replica.address, status=2).stderr
    state = f"{join.group}-join-state"
    undo = alter_topic(brokers, state, {"retention.ms": 30 * 24 * HOUR})
    assert "retention.ms" in refusal()
    alter_topic(brokers, state, undo)
    admin.delete_topics([join.labels])[join.labels].result()
    wait_for(lambda: create_topic(brokers, name=join.labels), retry_on=Exception)
    assert f"topic {join.labels} has been deleted and recreated" in refusal()
