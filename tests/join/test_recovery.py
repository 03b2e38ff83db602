"""A join whose clock is wrong, whose own topics hold bad records, or that cannot write."""

import json

from confluent_kafka import OFFSET_END, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, ResourceType

from streameval.clock import now_ms
from streameval.join.formats import CHANGES
from streameval.units import DAY, HOUR, MINUTE
from tests.join import offline
from tests.join.joins import Join
from tests.support.clock import MovableClock
from tests.support.replica import QUICK_FAILOVER, Replica
from tests.support.topics import Record, alter_topic, create_topic, produce, read_all, wait_for

DAMAGED = CHANGES.seal({})[:-1] + b"?"


def skipped(replica):
    samples = replica.scrape().select("join_skipped_records_total")
    return {(sample.labels["topic"], sample.labels["reason"]): sample.value for sample in samples if sample.value}


def predict(join, *ids, **fields):
    produce(join.brokers, join.predictions, [{"id": id_, "score": 0.5, **fields} for id_ in ids])


def label(join, *ids, **fields):
    produce(join.brokers, join.labels, [{"id": id_, "label": 1, **fields} for id_ in ids])


def test_a_wrong_clock_ends_no_wait_early_and_holds_none_up(brokers, tmp_path):
    join, clock = Join(brokers, "--label-horizon", "1s", "--no-label", "negative"), MovableClock(tmp_path)
    time_ms, expected = now_ms() + 30 * MINUTE, {"pending": None}
    predict(join, "pending", timestamp=time_ms)
    clock.set(40 * DAY)
    with Replica(*join.arguments, *QUICK_FAILOVER, "--label-time", "at", env=clock.environment) as replica:
        for offset_ms in (40 * DAY, 3 * HOUR, -3 * HOUR, 0):
            clock.set(offset_ms)
            predict(join, str(offset_ms))
            expected[str(offset_ms)] = 0
            wait_for(lambda offset_ms=offset_ms: join.events()[str(offset_ms), None]["label"] == 0, retry_on=KeyError)
            assert join.events()["pending", None]["label"] is None
        label(join, "pending", at=time_ms)
        join.wait_for_labels(expected | {"pending": 1})
        assert "ahead of the broker's" in replica.log
    assert all(record.timestamp()[1] <= now_ms() for record in read_all(brokers, join.output))


def test_a_monitor_accepts_the_timestamp_of_every_output_record(brokers):
    join, start_ms = Join(brokers), now_ms()
    alter_topic(brokers, join.predictions, {"message.timestamp.after.max.ms": DAY})
    ahead = {"near": (50 * MINUTE, 100 * MINUTE), "far": (5 * HOUR, 5 * HOUR)}
    for id_, (record_ms, event_ms) in ahead.items():
        event = {"id": id_, "score": 0.5, "timestamp": start_ms + event_ms}
        produce(brokers, join.predictions, [Record(event, timestamp_ms=start_ms + record_ms)])
    produce(brokers, join.predictions, [json.dumps([{"id": "a", "score": 0.5}, {"id": "b"}]).encode()])
    with join.start() as replica:
        join.wait_for_labels({"near": None, "a": None})
        wait_for(lambda: replica.scrape().value("join_records_total") == 3)
        assert replica.scrape().value("join_events_total") == 4
        assert replica.scrape().value("join_rejected_records_total", reason="future_time") == 1
    assert all(json.loads(r.value())["timestamp"] <= r.timestamp()[1] + HOUR for r in read_all(brokers, join.output))
    admin = AdminClient({"bootstrap.servers": brokers})
    (described,) = admin.describe_configs([ConfigResource(ResourceType.TOPIC, join.output)]).values()
    assert int(described.result()["retention.ms"].value) == 21 * DAY


def test_foreign_and_damaged_records_stop_nothing(brokers):
    join = Join(brokers, shards=1)
    routed, state, ledger = (f"{join.group}-join-{name}" for name in ("routed", "state", "ledger"))
    create_topic(brokers, config={"retention.ms": DAY}, name=join.output)
    create_topic(brokers, name=f"{join.group}-join-clock")  # The broker does not stamp it.
    predict(join, "a", "b")
    with join.start() as replica:
        join.wait_for_labels({"a": None, "b": None})
        produce(brokers, routed, [b"test", None, DAMAGED])
        label(join, "a")
        join.wait_for_labels({"a": 1, "b": None})
        wait_for(lambda: skipped(replica) == {("routed", "foreign"): 2, ("routed", "damaged"): 1})
        assert replica.scrape().value("join_lost_records_total") == 0 and f"skipped {routed}" in replica.log
        assert f"{join.output} has retention.ms={DAY}" in replica.log and "this machine's clock alone" in replica.log
        replica.stop()
    produce(brokers, state, [b"test", Record(b"test", key="test"), DAMAGED])
    produce(brokers, ledger, [Record(b"test", key="test"), Record(b"test", key=f"{join.predictions} 0")])
    label(join, "b")
    with join.start() as replica:
        join.wait_for_labels({"a": 1, "b": 1})
        wait_for(lambda: replica.scrape().value("join_pending_predictions") == 0)
        expected = {
            ("state", "foreign"): 2,
            ("state", "damaged"): 1,
            ("ledger", "foreign"): 1,
            ("ledger", "damaged"): 1,
        }
        assert skipped(replica) == expected and replica.scrape().value("join_lost_records_total") == 1
        assert replica.scrape().value("join_records_total") == 1


def test_it_goes_on_when_its_own_records_are_deleted(brokers, tmp_path):
    join, admin = Join(brokers, shards=1), AdminClient({"bootstrap.servers": brokers})
    state, ledger = f"{join.group}-join-state", f"{join.group}-join-ledger"

    def delete_state():
        for deleted in admin.delete_records([TopicPartition(state, 0, OFFSET_END)]).values():
            deleted.result()

    predict(join, "a", "b")
    with join.start("--state-dir", tmp_path) as replica:
        join.wait_for_labels({"a": None, "b": None})
        replica.stop()
    delete_state()
    admin.delete_topics([ledger])[ledger].result()
    wait_for(lambda: create_topic(brokers, config={"cleanup.policy": "compact"}, name=ledger), retry_on=Exception)
    predict(join, "c")
    with join.start("--state-dir", tmp_path) as replica:  # Its disk has all the state, and gives it back to Kafka.
        join.wait_for_labels({"a": None, "b": None, "c": None})
        assert skipped(replica).keys() == {("state", "deleted"), ("ledger", "deleted")}
        assert replica.scrape().value("join_records_total") == 1
        replica.stop()
    label(join, "a")
    with join.start() as replica:
        join.wait_for_labels({"a": 1, "b": None, "c": None})
        assert not skipped(replica)
        replica.stop()
    delete_state()
    predict(join, "d")
    with join.start() as replica:  # Nothing is left, but nothing is written twice either.
        join.wait_for_labels({"a": 1, "b": None, "c": None, "d": None})
        assert skipped(replica).keys() == {("state", "deleted")}
    offline.assert_offsets(read_all(brokers, join.output))


def test_events_that_the_routed_topic_has_lost_are_read_again_from_the_inputs(brokers):
    join, admin = Join(brokers, "--start", "latest"), AdminClient({"bootstrap.servers": brokers})
    routed, ids = f"{join.group}-join-routed", list("abcdefgh")
    predict(join, "before the start")
    with join.start() as replica:
        replica.wait_until_ready()
        predict(join, *ids[:2])
        join.wait_for_labels(dict.fromkeys(ids[:2]))
        undo = alter_topic(brokers, join.output, {"message.timestamp.before.max.ms": 0})
        predict(join, *ids[2:])  # They are routed, but the matcher's records are refused.
        label(join, "a", "h")
        wait_for(lambda: replica.scrape().value("join_records_total") == 10)
    for deleted in admin.delete_records([TopicPartition(routed, number, OFFSET_END) for number in (0, 1)]).values():
        deleted.result()
    alter_topic(brokers, join.output, undo)
    with join.start() as replica:
        join.wait_for_labels(dict.fromkeys(ids) | {"a": 1, "h": 1})
        assert skipped(replica).keys() == {("routed", "deleted")}
        assert replica.scrape().value("join_lost_records_total") == 0


def delete_topic(join, kind):
    admin, name = AdminClient({"bootstrap.servers": join.brokers}), f"{join.group}-join-{kind}"
    admin.delete_topics([name])[name].result()
    wait_for(lambda: name not in admin.list_topics(timeout=5).topics)


def test_a_recreated_routed_topic_is_filled_again_from_the_inputs(brokers):
    join, ids = Join(brokers), list("abcdefgh")
    predict(join, *ids[:2])
    with join.start() as replica:
        join.wait_for_labels(dict.fromkeys(ids[:2]))
        undo = alter_topic(brokers, join.output, {"message.timestamp.before.max.ms": 0})
        predict(join, *ids[2:])  # They are routed, but the matcher's records are refused.
        label(join, "a", "h")
        wait_for(lambda: replica.scrape().value("join_records_total") == 10)
    delete_topic(join, "routed")
    alter_topic(brokers, join.output, undo)
    with join.start() as replica:
        join.wait_for_labels(dict.fromkeys(ids) | {"a": 1, "h": 1})
        assert skipped(replica).keys() == {("routed", "deleted")}
        assert replica.scrape().value("join_lost_records_total") == 0 and replica.scrape().value("join_shards") == 2
        replica.stop()
    label(join, "b")
    with join.start() as replica:
        join.wait_for_labels(dict.fromkeys(ids) | {"a": 1, "b": 1, "h": 1})
        assert not skipped(replica)
    offline.assert_offsets(read_all(brokers, join.output))


def test_a_recreated_state_topic_is_filled_again_from_the_local_store_if_there_is_one(brokers, tmp_path):
    join = Join(brokers, shards=1)
    predict(join, "a", "b")
    with join.start("--state-dir", tmp_path) as replica:
        join.wait_for_labels({"a": None, "b": None})
        replica.stop()
    delete_topic(join, "state")
    predict(join, "c")
    with join.start("--state-dir", tmp_path) as replica:
        join.wait_for_labels({"a": None, "b": None, "c": None})
        assert skipped(replica).keys() == {("state", "deleted")}
        assert replica.scrape().value("join_lost_records_total") == 0
        replica.stop()
    label(join, "a")
    with join.start() as replica:
        join.wait_for_labels({"a": 1, "b": None, "c": None})
        assert not skipped(replica)
        replica.stop()
    delete_topic(join, "state")
    delete_topic(join, "routed")
    predict(join, "d")
    with join.start() as replica:  # Nothing is left, but nothing is written twice either.
        join.wait_for_labels({"a": 1, "b": None, "c": None, "d": None})
        assert ("state", "deleted") in skipped(replica) and replica.scrape().value("join_lost_records_total")
    offline.assert_offsets(read_all(brokers, join.output))


def test_it_is_not_ready_while_it_cannot_commit(brokers):
    """A compacted topic refuses records without a key."""
    joins = {half: Join(brokers, "--label-horizon", "1s", shards=1) for half in ("router", "matcher")}
    topics = {"router": f"{joins['router'].group}-join-routed", "matcher": f"{joins['matcher'].group}-join-state"}
    with joins["router"].start() as first, joins["matcher"].start() as second:
        replicas = {"router": first.wait_until_ready(), "matcher": second.wait_until_ready()}
        undo = {half: alter_topic(brokers, topic, {"cleanup.policy": "compact"}) for half, topic in topics.items()}
        for half, replica in replicas.items():
            wait_for(lambda h=half, r=replica: f"the {h} has committed nothing" in r.get("/readyz")[1], 40)
            assert (replica.get("/readyz")[0], replica.get("/healthz")[0]) == (503, 200)
            alter_topic(brokers, topics[half], undo[half])
        for replica in replicas.values():
            replica.wait_until_ready()
