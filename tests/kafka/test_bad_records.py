"""Records that cannot be counted, and floods of names: the process stays up and the other totals stay right."""

import collections
import json
import os
import re
from pathlib import Path

import pytest
from confluent_kafka import Producer

from tests.kafka import tally
from tests.kafka.sites import ms_ago
from tests.support.topics import Record, create_topic, produce, read_all, wait_for

MOST_RESIDENT_MB = 600
SECRET = "4111-1111"


def peak_resident_mb(replica):
    """Of the replica's largest process."""
    pid = replica.process.pid
    children = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    peaks = [re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{p}/status").read_text())[1] for p in [pid, *children]]
    return max(map(int, peaks)) / 1024


def test_bad_records_are_counted_logged_sparingly_and_dead_lettered_once(new_site, brokers):
    site = new_site(brokers, topic_config={"max.message.bytes": 20_000_000})
    bad = [
        ("malformed", f'{{"card": "{SECRET}", "score'.encode()),
        ("malformed", b"\xff\xfe\x00"),
        ("empty", b""),
        ("empty", None),
        ("bad_score", b'{"score": "NaN", "label": 1}'),
        ("bad_score", b'{"score": NaN, "label": 1}'),
        ("unknown_label", json.dumps({"score": 0.5, "label": SECRET}).encode()),
        ("wrong_type", json.dumps({"score": [SECRET], "label": 1}).encode()),
        ("future_time", json.dumps({"score": 0.5, "label": 1, "timestamp": ms_ago(-86_400)}).encode()),
        ("too_deep", b'{"score": 0.5, "label": 1, "x": ' + b"[" * 800_000),
        ("bad_group", json.dumps({"score": 0.5, "label": 1, "model": "m" * 1000}).encode()),
    ] * 20
    bad.append(("too_large", json.dumps({"score": 0.5, "label": 1, "x": "x" * 10_000_000}).encode()))
    dead_letters = f"{site.group}-rejected"

    def send():
        records = []
        for reason, payload in bad:
            site.tally.reject(reason)
            records += [Record(payload, key="k", headers={"trace": "t"}), site.tally.add("a", "de", 1, 0.7)]
        produce(brokers, site.topic, records, config={"message.max.bytes": 20_000_000})

    send()
    options = ["--dead-letter-topic", dead_letters, "--kafka", "transaction.timeout.ms=5000"]
    first = site.run(*options)
    site.tally.await_in(first)
    assert peak_resident_mb(first) < MOST_RESIDENT_MB
    logged = re.findall(rf"rejected {site.topic} partition \d offset \d+.* as (\w+):", first.log)
    assert sorted(logged) == sorted(dict(bad)) and SECRET not in first.log
    send()
    first.kill()
    site.count_and_stop(*options)

    inputs = {(str(m.partition()), str(m.offset())): m for m in read_all(brokers, site.topic) if m.key()}
    reasons = collections.Counter()
    for letter in read_all(brokers, dead_letters):
        headers = {name.removeprefix("streameval-"): value.decode() for name, value in letter.headers()}
        original = inputs.pop((headers["partition"], headers["offset"]))
        reasons[headers["reason"]] += 1
        if "truncated" in headers:
            assert headers["reason"] == "too_large" and original.value().startswith(letter.value())
        else:
            assert (letter.key(), letter.value(), headers["trace"]) == (b"k", original.value(), "t")
    assert not inputs and reasons == collections.Counter(reason for reason, _ in bad * 2)
    site.delete_topic(site.topic)


@pytest.mark.parametrize("field", ["country", "model"])
def test_a_flood_of_distinct_names(site, field):
    flood = int(os.environ.get("STREAMEVAL_TEST_FLOOD", "200000"))  # The full trial is 1000000.
    site.send(300)
    replica = site.run("--max-series", "200", "--window", "all")
    site.tally.await_in(replica)
    producer = Producer({"bootstrap.servers": site.brokers, "queue.buffering.max.messages": flood, "linger.ms": 50})
    template = json.dumps({"model": "flood", "score": 0.7, "label": 1, field: "v%d"}).encode()
    for number in range(flood):
        producer.produce(site.topic, template % number)
    assert producer.flush(120) == 0
    site.send(300)

    scrape = tally.scrape_after(replica, flood + 600, timeout=240)
    counts = tally.in_scrape(scrape)
    assert {key: counts[key] for key in site.tally.counts} == site.tally.counts
    others = {key: count for key, count in counts.items() if key not in site.tally.counts}
    refused = others.pop((None, None, "too_many_series"), 0)
    totals, parts = (sum(n for k, n in others.items() if k[2] == "positive" and bool(k[1]) == s) for s in (False, True))
    assert totals == parts == flood - refused and bool(refused) == (field == "model")
    assert scrape.value("series") <= 200 and "limit of 200 series" in replica.log
    assert peak_resident_mb(replica) < MOST_RESIDENT_MB
    site.delete_topic(site.topic)
    site.delete_topic(site.deltas)


def test_a_delta_and_a_snapshot_larger_than_one_message(site):
    ideographs = list(map(chr, range(0x20000, 0x2A000)))  # Four bytes each, and hard to compress.
    names = ["".join(site.tally.random.choices(ideographs, k=200)) for _ in range(2200)]
    produce(site.brokers, site.topic, [site.tally.add("a", name, 1, 0.7) for name in names])
    options = ["--window", "all", "--max-series", "3000", "--flush-interval", "1h", "--sweep-interval", "1h"]
    replica = site.run(*options, quick=False)
    wait_for(lambda: tally.health(replica)["consumed_records_total"] >= len(names) and replica.get("/readyz")[0] == 200)
    replica.stop()
    assert any(message.key() for message in read_all(site.brokers, site.deltas))
    assert any(message.key().endswith(b"/1") for message in read_all(site.brokers, site.snapshots))
    site.delete_records(site.deltas)
    assert tally.in_rows(site.query()) == site.tally.events


def test_aborted_input_is_not_counted_and_leaves_no_lag(site):
    second = create_topic(site.brokers, 2)
    replicas = [site.run("--topic", second, read_only=read_only) for read_only in (False, True)]
    producer = Producer({"bootstrap.servers": site.brokers, "transactional.id": site.group})
    producer.init_transactions()
    for topic in (site.topic, second):
        for commit in (False, True, False):
            producer.begin_transaction()
            for number, payload in enumerate((site.tally if commit else tally.Tally()).draw(100)):
                producer.produce(topic, payload, partition=number % 2)
            producer.flush()
            producer.commit_transaction() if commit else producer.abort_transaction()
    site.send(1, topic=site.topic, partition=2)
    for replica in replicas:
        site.tally.await_in(replica)
        wait_for(lambda r=replica: r.scrape().value("consumer_lag_records") == 0 and r.scrape().value("caught_up"))
        assert site.tally.await_in(replica).value("lost_records_total") == 0
