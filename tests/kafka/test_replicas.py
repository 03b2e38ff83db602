"""Several replicas: one result, one exporter, and a former owner that can do no harm."""

import json
import os
import signal
import time
from pathlib import Path

from confluent_kafka import Producer

from tests.kafka import tally
from tests.kafka.sites import error_of, ms_ago
from tests.support.topics import Record, end_offsets, produce, read_all, wait_for


def partitions(*replicas):
    return [replica.scrape().value("assigned_partitions") for replica in replicas]


def test_scaling_out_and_back_gives_one_global_result(new_site, brokers):
    site = new_site(brokers, partitions=2)
    first = site.run().wait_until_ready()
    second = site.run().wait_until_ready()
    wait_for(lambda: partitions(first, second) == [1, 1])
    # Each partition alone has an AUC of 1.
    events = [(0, 1, 0.9), (0, 0, 0.8), (1, 1, 0.2), (1, 0, 0.1)] * 5
    produce(brokers, site.topic, [Record(site.tally.add("a", "de", y, score), p) for p, y, score in events])
    assert site.tally.await_in(first).value("roc_auc", window="all") == 0.75
    wait_for(lambda: second.scrape().value("consumed_records_total") >= 10)

    scrape, (status, body) = second.scrape(), second.get("/api/results")
    own = {"aggregator", "broker_up", "assigned_partitions", "consumed_records_total"}
    assert {s.name for s in scrape.samples if s.name.startswith("streameval")} == {f"streameval_{n}" for n in own}
    assert scrape.value("aggregator") == 0 and status == 503 and "not the aggregator" in body
    assert json.loads(second.get("/healthz")[1])["role"] == "counter"

    first.stop()
    assert site.tally.await_in(second).total("events", window="all") == 20
    wait_for(lambda: partitions(second) == [2])


def test_failover_neither_loses_nor_repeats(site):
    site.send(60)
    site.count_and_stop()
    owner = site.run().wait_until_ready()
    heir = site.run("--jobs", "2").wait_until_ready()
    wait_for(lambda: partitions(owner, heir) == [1, 2])
    site.send(40)
    site.tally.await_in(owner)
    owner.process.kill()  # The parent alone: its counting process must follow.
    site.tally.await_in(heir)
    wait_for(lambda: partitions(heir) == [3])
    site.send(50)
    site.tally.await_in(heir)


def test_a_former_owner_neither_writes_nor_exports(site):
    site.send(100)
    former = site.run("--snapshot-interval", "100ms")
    site.tally.await_in(former)
    heir = site.run().wait_until_ready()
    site.send(100)
    former.signal(signal.SIGSTOP)
    site.send(100)
    site.tally.await_in(heir)
    wait_for(lambda: heir.scrape().value("snapshot_age_seconds") is not None)
    stored = len(read_all(site.brokers, site.snapshots))

    former.signal(signal.SIGCONT)

    def rejoined():
        if site.exporters(former):
            raise RuntimeError("the former owner exports")
        return json.loads(former.get("/readyz")[1])["role"] == "counter" and 0 < partitions(former)[0] < 3

    wait_for(rejoined, interval=0)
    assert len(read_all(site.brokers, site.snapshots)) == stored
    site.send(100)
    site.tally.await_in(heir)


def test_frozen_counters_make_a_replica_unready(site):
    replica = site.run("--jobs", "2").wait_until_ready()
    pid = replica.process.pid
    counters = " ".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")).split()
    for number, status in ((signal.SIGSTOP, 503), (signal.SIGCONT, 200)):
        for counter in counters:
            os.kill(int(counter), number)
        wait_for(lambda status=status: replica.get("/readyz")[0] == status, 25)
        assert replica.get("/healthz")[0] == 200


def test_a_long_sweep_does_not_cost_the_lease(site, tmp_path):
    slow = tmp_path / "slow"  # While it exists, a sweep goes on, and holds the state.
    (tmp_path / "sitecustomize.py").write_text(f"""
import os, time
from streameval.core.windows.live import LivePanes
views = LivePanes.views
def slow_views(*arguments, **options):
    while os.path.exists({str(slow)!r}):
        time.sleep(0.05)
    return views(*arguments, **options)
LivePanes.views = slow_views
""")
    site.send(50)
    replica = site.run(env={"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])})
    site.tally.await_in(replica)
    slow.touch()
    for _ in range(10):  # For twice the length of the lease.
        site.send(10)
        time.sleep(0.5)
        assert site.exporters(replica)
    slow.unlink()
    site.tally.await_in(replica)


def test_another_replicas_windows_do_not_blur_the_groups(site):
    site.send(50, timestamp_ms=ms_ago(40 * 86_400))
    old = site.tally.events
    site.send(50, timestamp_ms=ms_ago(10 * 86_400))
    site.send(50)
    site.count_and_stop("--window", "30d")
    site.send(50, timestamp_ms=ms_ago(5 * 86_400))
    site.count_and_stop()
    assert tally.in_scrape(site.count_and_stop("--window", "30d")[0], "30d") == site.tally.counts - old


def test_a_replica_joins_during_a_restore(new_site, brokers):
    site = new_site(brokers, partitions=4)
    site.send(400)
    site.count_and_stop()
    # An open transaction holds the restore up for as long as this test likes.
    blocker = Producer({"bootstrap.servers": brokers, "transactional.id": site.group})
    blocker.init_transactions()
    blocker.begin_transaction()
    blocker.produce(site.snapshots, b"never committed", b"manifest")
    blocker.flush()
    group = f"{site.group}-aggregator"

    def members():
        return len(site.admin.describe_consumer_groups([group])[group].result().members)

    ends, first = end_offsets(brokers, site.snapshots), site.run()
    wait_for(lambda: members() == 1)
    second = site.run()
    wait_for(lambda: members() == 2)
    assert not site.exporters(first, second) and end_offsets(brokers, site.snapshots) == ends
    blocker.abort_transaction()
    first.wait_until_ready(), second.wait_until_ready()
    (owner,) = wait_for(lambda: site.exporters(first, second))
    site.tally.await_in(owner)


def test_of_two_mappings_that_found_a_group_at_once_one_wins(site):
    site.send(200)
    plain, flipped = site.run(), site.run("--positive", "0", "--negative", "1")
    loser = wait_for(lambda: next((r for r in (plain, flipped) if r.process.poll() is not None), None))
    assert "another field mapping" in error_of(loser, 2)
    scrape = (plain if loser is flipped else flipped).scrape_after(200)
    positives = sum(site.tally.counts[m, None, "positive" if loser is flipped else "negative"] for m in "ab")
    assert scrape.total("events", window="all", class_="positive") == positives
    assert scrape.value("records_total") == 200


def test_a_rolling_change_of_windows_and_thresholds(site):
    thresholds = (*tally.THRESHOLDS, 0.25)
    site.tally = tally.Tally(thresholds=thresholds)
    site.send(100, timestamp_ms=ms_ago(90 * 60))
    site.send(90, timestamp_ms=ms_ago(600 * 60))
    before = site.tally.events
    site.send(10)  # Panes are rolled up only as far as the input confirms that time has passed.
    old = site.run("--window", "1h")
    old.scrape_after(200)
    new = site.run("--window", "10m", "--window", "2h", "--threshold", "0.25").wait_until_ready()
    site.send(100)
    old.scrape_after(300)
    old.stop()
    scrape = site.tally.await_in(new)
    assert tally.in_scrape(scrape, "10m") == site.tally.counts - before
    # All that was older than an hour had become one pane, which the new window would split.
    assert not scrape.select("events", window="2h") and "window 2h is withheld" in new.log
    assert not scrape.select("events", window="1h")
