"""Other tests trust these helpers to do what they say, so each claim is checked once."""

import json
import time

import pytest

from tests.support.topics import Record, compact, create_topic, produce, read_all, wait_for


def test_records_come_back_as_they_were_sent(brokers):
    topic = create_topic(brokers, 2)
    produce(brokers, topic, [{"a": 1}, b"", None, Record(b"x", 1, "k", {"h": b"v"}, timestamp_ms=1234)])

    first, null, empty, full = read_all(brokers, topic)

    assert (json.loads(first.value()), null.value(), empty.value()) == ({"a": 1}, None, b"")
    assert (full.partition(), full.key(), full.headers()) == (1, b"k", [("h", b"v")])
    assert full.timestamp()[1] == 1234


def test_compaction_leaves_the_last_value_of_each_key(brokers):
    topic = create_topic(brokers, 1, {"cleanup.policy": "compact"})
    produce(brokers, topic, [Record(b"%d" % n, key=b"%d" % (n % 2)) for n in range(10)])

    assert compact(brokers, topic) == 8
    assert [m.value() for m in read_all(brokers, topic) if m.value()] == [b"8", b"9"]


def test_waiting_in_vain_shows_the_last_value():
    with pytest.raises(AssertionError, match=r"last value was \[\]"):
        wait_for(list, timeout=0)


def test_prometheus_evaluates_rules(prometheus, promtool, tmp_path):
    rules = tmp_path / "rules.yml"
    rules.write_text("groups: [{name: test, rules: [{alert: Always, expr: vector(1)}]}]")
    assert "SUCCESS" in promtool("check", "rules", rules)

    server = prometheus(rule_files=[rules], remote_write=True, out_of_order_window="1d")

    (alert,) = wait_for(lambda: server.alerts("firing"))
    assert alert["labels"] == {"alertname": "Always"}
    assert server.query("vector(2)", time.time()) == [({}, 2)]
    assert server.query_range("time()", 10, 20, 10) == [({}, {10: 10, 20: 20})]
