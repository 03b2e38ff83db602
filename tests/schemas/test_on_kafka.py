import time

import pytest
from sklearn.metrics import roc_auc_score

from tests.schemas.reading import events
from tests.support.replica import QUICK, Replica, streameval
from tests.support.topics import create_topic, produce, unique, wait_for


def monitor(brokers, topic, registry, *options):
    return Replica("run", "--brokers", brokers, "--topic", topic, "--schema-registry", registry.url, *QUICK, *options)


def test_the_same_events_in_every_format_give_identical_results(brokers, registry, writers):
    written, topic = events(500, int(time.time() * 1000)), create_topic(brokers, 2)
    formats = writers.events() | {"plain": lambda event: event}
    for name, write in formats.items():
        produce(brokers, topic, map(write, written), headers={"format": name})
    options = ["--by", "model", "--by", "header:format", "--segment", "region", "--threshold", "0.29", "--window", "1h"]
    with monitor(brokers, topic, registry, "--read-only", *options) as replica:
        assert replica.scrape_after(2000).total("rejected_records_total") == 0
        rows = replica.results()
    results = {
        name: [row | {"group": row["group"]["model"]} for row in rows if row["group"]["format"] == name]
        for name in formats
    }
    assert results["avro"] == results["protobuf"] == results["json"] == results["plain"]
    (total,) = (r for r in results["avro"] if (r["group"], r["segment"], r["window"]) == ("champion", None, "all"))
    labelled = [(e["label"], e["score"]) for e in written if e["model"] == "champion" and e["label"] is not None]
    assert total["roc_auc"] == pytest.approx(
        roc_auc_score(*zip(*labelled, strict=True)), abs=total["roc_auc_error_bound"]
    )
    assert total["thresholds"][0]["tp"] == sum(label and score >= 0.29 for label, score in labelled)


def test_an_outage_pauses_the_monitor_loses_nothing_and_lets_it_stop(brokers, registry, writers):
    written, topic = events(100, int(time.time() * 1000)), create_topic(brokers, 2)
    first, second, third = ([write(event) for event in written] for write in writers.events().values())
    produce(brokers, topic, first)
    with monitor(brokers, topic, registry, "--group", unique(), "--registry", "timeout=1") as replica:
        replica.scrape_after(100)
        registry.fault = (503, {})
        produce(brokers, topic, first + second)
        wait_for(lambda: "is not answering (HTTP 503)" in replica.log and replica.get("/readyz")[0] == 503)
        registry.fault = None
        scrape = replica.wait_until_ready().scrape_after(300)
        assert (scrape.total("events", window="all"), scrape.total("rejected_records_total")) == (300, 0)
        registry.fault = "hang"
        produce(brokers, topic, third)
        wait_for(lambda: "ReadTimeout" in replica.log)
        replica.stop()


def test_a_refused_login_ends_the_monitor(brokers, registry, writers):
    produce(brokers, topic := create_topic(brokers), map(writers.avro(), events(1)))
    registry.authorization = "Basic other"
    done = streameval(
        *("run", "--brokers", brokers, "--topic", topic, "--read-only", "--listen", "127.0.0.1:0"),
        *("--schema-registry", registry.url, "--registry", "basic.auth.user.info=me:s3cr3t"),
        status=1,
    )
    assert "refused the login" in done.stderr and "s3cr3t" not in done.stderr + done.stdout
