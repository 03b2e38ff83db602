import time
from collections import Counter

from confluent_kafka import Producer
from confluent_kafka.admin import AdminClient

from streameval.check.sample import take_sample
from tests.schemas.reading import config, events
from tests.schemas.standin import StandIn
from tests.schemas.writers import Writers, avro_record
from tests.support.replica import QUICK, Replica, streameval
from tests.support.topics import Record, client_config, create_topic, end_offsets, produce, unique


def test_the_sample_is_the_latest_committed_records_of_every_partition(brokers):
    topic = create_topic(brokers, 4)
    produce(brokers, topic, [Record({"n": n}, p) for p, count in enumerate([100, 100, 4]) for n in range(count)])
    producer = Producer(client_config(brokers) | {"transactional.id": unique()})
    producer.init_transactions(60)
    producer.begin_transaction()
    for _ in range(50):
        producer.produce(topic, b"aborted", partition=0)
    producer.flush(60)
    producer.abort_transaction(60)
    records = take_sample(config(brokers=brokers).connection, (topic,), 44).records
    assert Counter(record.partition() for record in records) == {0: 20, 1: 20, 2: 4}
    assert {record.offset() for record in records if record.partition() < 2} == set(range(80, 100))


def test_run_accepts_the_whole_output_and_check_leaves_no_trace(brokers, tmp_path):
    topic, group = create_topic(brokers, 2), unique()
    with StandIn() as registry:
        write = Writers(registry.url).avro(avro_record(probability="float", outcome="string"))
        written = [e for e in events(300, int(time.time() * 1000)) if e["label"] is not None]
        values = ({"probability": e["score"], "outcome": ("ok", "fraud")[e["label"]]} for e in written)
        produce(brokers, topic, map(write, values))
        ends = end_offsets(brokers, topic)
        options = ["--brokers", brokers, "--topic", topic, "--group", group, "--schema-registry", registry.url]
        printed = streameval("check", *options).stdout
        admin = AdminClient(client_config(brokers))
        assert group not in {found.group_id for found in admin.list_consumer_groups().result(60).valid}
        assert end_offsets(brokers, topic) == ends and not any(group in t for t in admin.list_topics(timeout=60).topics)
        (tmp_path / "streameval.toml").write_text(printed)
        with Replica("run", "--config", tmp_path / "streameval.toml", *QUICK) as replica:
            scrape = replica.scrape_after(len(written))
        registry.fault = (503, {})
        assert "is not answering" in streameval("check", *options, status=1).stderr
    assert f"{len(written)} events would be counted" in printed
    assert scrape.total("events", window="all") == len(written)
    assert scrape.total("events", window="all", class_="positive") == sum(event["label"] for event in written)


def test_an_empty_topic_and_a_missing_one(brokers):
    topic = create_topic(brokers)
    assert "no committed records" in streameval("check", "--brokers", brokers, "--topic", topic).stdout
    assert "does not exist" in streameval("check", "--brokers", brokers, "--topic", topic + "x", status=1).stderr
