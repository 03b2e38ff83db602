"""The commands agree on what a record means."""

import time

from streameval.units import HOUR, MINUTE
from tests.support.clock import MovableClock
from tests.support.replica import QUICK, Replica, json_rows, streameval
from tests.support.topics import Record, create_topic, produce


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
