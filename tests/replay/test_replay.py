import json
import subprocess
import sys

import numpy as np
import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from streameval.clock import now_ms
from streameval.periods import extent
from streameval.units import DAY, HOUR, MINUTE, format_instant
from tests.replay.events import Events, bounds
from tests.support.replica import QUICK, Replica, environment, json_rows, streameval
from tests.support.topics import Record, client_config, create_topic, produce, unique

START = now_ms() // DAY * DAY - 3 * DAY

# Small ranges, so that a small topic is shared between processes.
IN_SMALL_RANGES = """
from streameval import cli
from streameval.periods import extent
extent.RANGE_EVENTS = 700
cli.main()
"""

IN_PARTS = """
from streameval import cli
from streameval.core.windows.delta import DeltaBuilder
from streameval.offline import topic
DeltaBuilder.MOST_CELLS = topic._MOST_CELLS = -1
cli.main()
"""


def replay(brokers, topic, *options):
    return json_rows("replay", "--brokers", brokers, "--topic", topic, *options)


def delete_before(brokers, topic, partition, offset):
    admin = AdminClient(client_config(brokers))
    for deleted in admin.delete_records([TopicPartition(topic, partition, offset)]).values():
        deleted.result(60)


def test_output_is_the_same_for_any_jobs_and_from_a_file(brokers, tmp_path):
    events = Events.at(START + np.random.default_rng(1).integers(0, DAY, 6000))
    produce(brokers, topic := create_topic(brokers, 3), events.records())
    options = ["--step", "6h", "--window", "9h", "--weight", "weight", "--format", "json"]
    command = [sys.executable, "-c", IN_SMALL_RANGES, "replay", "--brokers", brokers, "--topic", topic, *options]
    one, two = (subprocess.check_output([*command, "--jobs", jobs], env=environment(), timeout=120) for jobs in "12")
    assert one == two
    rows = list(map(json.loads, one.splitlines()))
    assert len(rows) == 8
    for row in rows:
        events.check(row, *bounds(row), weighted=True)

    (path := tmp_path / "events.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in events.records()))
    options = ["--step", "6h", "--window", "9h"]
    assert replay(brokers, topic, *options) == json_rows("evaluate", path, *options)


def test_records_that_hold_many_events(brokers):
    events = Events.at(START + np.arange(3000))
    records = events.records()
    produce(brokers, topic := create_topic(brokers), [json.dumps(records[n::150]).encode() for n in range(150)])
    rows = replay(brokers, topic)
    assert len(rows) == 2
    for row in rows:
        events.check(row, START, START + DAY)


def test_events_are_found_whatever_their_kafka_timestamps(brokers):
    events = Events.at(START + MINUTE * np.arange(900))
    stamps = [lambda ms: ms, lambda ms: ms + 2 * DAY, lambda ms: ms // 1000]  # The last is in seconds by mistake.
    records = [
        Record(record, n % 3, timestamp_ms=stamps[n % 3](record["timestamp"]))
        for n, record in enumerate(events.records())
    ]
    produce(brokers, topic := create_topic(brokers, 3), records)
    period = ["--from", format_instant(START + 8 * HOUR), "--to", format_instant(START + 10 * HOUR)]
    rows = replay(brokers, topic, *period, "--step", "1h", "--window", "3h")
    assert sorted(set(map(bounds, rows))) == [(START + (h - 3) * HOUR, START + h * HOUR) for h in (9, 10)]
    for row in rows:
        events.check(row, *bounds(row))


def test_only_committed_records_count_and_an_open_transaction_holds_nothing_up(brokers):
    topic = create_topic(brokers)
    producer = Producer({**client_config(brokers), "transactional.id": unique()})
    producer.init_transactions(60)
    for count, finish in ((7, producer.commit_transaction), (100, producer.abort_transaction), (1000, producer.flush)):
        producer.begin_transaction()
        for _ in range(count):
            producer.produce(topic, b'{"score": 0.9, "label": 1}')
        producer.flush(60)
        finish(60)
    done = streameval("replay", "--brokers", brokers, "--topic", topic, "--format", "json")
    producer.abort_transaction(60)
    assert json.loads(done.stdout)["positives"] == 7
    assert "open transaction" in done.stderr


def test_steps_with_records_behind_an_open_transaction_are_withheld(brokers):
    def write(hours):
        records = [Record({"score": 0.5, "label": 1}, timestamp_ms=START + hour * HOUR) for hour in hours]
        produce(brokers, topic, records, partition=0)

    topic = create_topic(brokers)
    producer = Producer({**client_config(brokers), "transactional.id": unique()})
    producer.init_transactions(60)
    write([0, 1, 2])
    producer.begin_transaction()
    producer.produce(topic, b"{}", timestamp=START + 2 * HOUR + MINUTE)
    producer.flush(60)
    write([2, 3])
    rows = replay(brokers, topic, "--step", "1h")
    producer.abort_transaction(60)
    assert [bounds(row)[1] for row in rows] == [START + HOUR, START + 2 * HOUR]


def test_chunks_that_give_too_many_counts_are_finished_in_parts(brokers):
    events = Events.at(START + np.arange(3000) * 1000)
    produce(brokers, topic := create_topic(brokers, 2), [record | {"pad": "x" * 4000} for record in events.records()])
    command = [sys.executable, "-c", IN_PARTS, "replay", "--brokers", brokers, "--topic", topic, "--format", "json"]
    rows = subprocess.check_output(command, env=environment(), timeout=120).splitlines()
    assert len(rows) == 2
    for row in rows:
        events.check(json.loads(row), START, START + DAY)


def test_windows_that_retention_cut_into_and_the_unfinished_step_are_withheld(brokers):
    events = Events.at([*(START + MINUTE * np.arange(600)), now_ms() + 50 * MINUTE])
    produce(brokers, topic := create_topic(brokers, 2), events.records())
    delete_before(brokers, topic, 1, 75)  # The first 150 minutes.
    done = streameval(
        *("replay", "--brokers", brokers, "--topic", topic, "--format", "json"),
        *("--from", "7d", "--step", "1h", "--window", "1h", "--window", "4h"),
    )
    assert f"retains every event only from {format_instant(START + 151 * MINUTE + 1)}" in done.stderr
    rows = list(map(json.loads, done.stdout.splitlines()))
    for window in ("1h", "4h"):
        assert min(bounds(row)[0] for row in rows if row["window"] == window) == START + 3 * HOUR
    for row in rows:
        assert bounds(row)[1] < START + DAY
        events.check(row, *bounds(row))


@pytest.mark.parametrize("late_share", [0, 0.1, 1])
def test_the_newest_deleted_event_is_judged_safely_and_closely(late_share):
    rng = np.random.default_rng(4)
    for _ in range(200):
        times_ms = 1000 * np.arange(4000) - (rng.random(4000) < late_share) * rng.integers(0, 600_000, 4000)
        excess_ms = extent._latest_lost(times_ms[2000:]) - times_ms[:2000].max()
        assert 0 <= excess_ms <= (600_000 if late_share == 1 else 60_000)


def test_an_emptied_partition_is_judged_by_the_retention_time(brokers):
    topic = create_topic(brokers, 2, {"retention.ms": 2 * DAY})
    records = Events.at(START + HOUR * np.arange(70)).records()
    produce(brokers, topic, [Record(records[0], 1), *records], partition=0)
    delete_before(brokers, topic, 1, 1)
    expired_ms = now_ms() - 2 * DAY
    assert expired_ms < bounds(replay(brokers, topic, "--step", "1h")[0])[0] < now_ms() - 2 * DAY + HOUR


def test_a_partition_whose_oldest_records_are_filtered_out_is_judged_by_their_timestamps(brokers):
    topic = create_topic(brokers, 2)
    others = [Record({"score": 0.5, "model": "other"}, 1, timestamp_ms=START + HOUR * n) for n in range(10)]
    events = [{"score": 0.5, "label": 1, "model": "ours", "timestamp": START + HOUR * n} for n in range(10)]
    produce(brokers, topic, [*others, *events], partition=0)
    delete_before(brokers, topic, 1, 5)
    assert bounds(replay(brokers, topic, "--step", "1h", "--where", "model=ours")[0])[0] == START + 6 * HOUR


def test_a_group_lends_its_settings_and_is_left_alone(brokers):
    records = [{"p": 0.1 * n, "y": n % 2, "arm": "x", "timestamp": START + n} for n in range(10)]
    produce(brokers, topic := create_topic(brokers), records)
    group = ["--brokers", brokers, "--group", unique()]
    mapping = ["--score", "p", "--label", "y", "--by", "arm", "--threshold", "0.25"]
    with Replica("run", *group, "--topic", topic, *mapping, *QUICK) as monitor:
        monitor.scrape_after(10)
        live = [row for row in monitor.results() if row["window"] == "all"]
        monitor.stop()
    produce(brokers, topic, records)
    assert json_rows("replay", *group)[0]["thresholds"][0]["tp"] == 2 * live[0]["thresholds"][0]["tp"] == 8
    assert [row["positives"] for row in json_rows("query", *group) if row["window"] == "all"] == [5]


@pytest.mark.parametrize(
    ("records", "status", "said"),
    [
        ([], 0, "no events"),
        ([{"score": 1, "timestamp": now_ms() + 50 * MINUTE}], 0, "no whole window"),
        ([{"prob": 0.5}], 1, "missing_score (the first is offset 0 of"),
    ],
)
def test_a_topic_with_nothing_to_count(brokers, records, status, said):
    produce(brokers, topic := create_topic(brokers), records)
    done = streameval("replay", "--brokers", brokers, "--topic", topic, "--step", "1h", status=status)
    assert said in done.stderr and not done.stdout
