"""One replica: starting, counting, stopping, and reading what it stored."""

import socket

import pytest

from tests.kafka import tally
from tests.kafka.sites import ms_ago
from tests.support.replica import streameval
from tests.support.topics import compact, end_offsets, free_port, produce, read_all, wait_for


def test_counts_survive_sigterm_sigkill_and_compaction(site):
    site.send(300)
    scrape, log = site.count_and_stop()
    assert site.topic in log and "/metrics" in log and "WARNING Kafka" not in log
    assert scrape.value("lost_records_total") == 0
    site.delete_records(site.deltas)  # So only the last snapshot can have the counts.

    replica = site.run("--snapshot-interval", "200ms")
    for _ in range(3):
        site.send(100)
        site.tally.await_in(replica)
    assert compact(site.brokers, site.snapshots) > 0
    site.send(1000)
    replica.kill()
    site.send(100)
    scrape, _ = site.count_and_stop("--kafka", "transaction.timeout.ms=5000")
    assert scrape.value("lost_records_total") == 0


def test_query_gives_any_threshold_while_the_monitor_runs(site):
    site.tally = tally.Tally(thresholds=(0.29, 0.9001))
    site.send(500)
    site.run(fields=["--segment", "country"]).scrape_after(500)
    assert tally.in_rows(site.query("--threshold", "0.29", "--threshold", "0.9001"), "1h") == site.tally.events
    # Among the scores is 0.29, which shares this threshold's bin.
    assert "not exact" in site.command("query", "--threshold", "0.29000001").stderr
    site.group = "no-such-group"
    assert "has no stored state" in site.command("query", status=1).stderr


def test_read_only_writes_nothing_and_joins_no_group(new_site, own_broker):
    site = new_site(own_broker.bootstrap)
    site.send(300)
    replica = site.run("--jobs", "2", read_only=True)
    site.tally.await_in(replica)
    own_broker.kill()
    wait_for(lambda: replica.scrape().value("broker_up") == 0)
    own_broker.start()
    site.send(300)
    site.tally.await_in(replica)
    assert not site.admin.list_consumer_groups().result().valid
    replica.stop()
    topics = site.admin.list_topics(timeout=30).topics
    assert topics.keys() <= {site.topic, "__consumer_offsets"}
    assert sum(sum(end_offsets(site.brokers, topic).values()) for topic in topics) == 600


def test_start_places_a_new_group_only(site):
    produce(site.brokers, site.topic, tally.Tally(1).draw(50), timestamp_ms=ms_ago(3600))
    site.send(60)
    site.count_and_stop("--start", "30m")
    site.send(30)
    site.count_and_stop("--start", "latest")

    site.group, site.tally = f"{site.group}-2", tally.Tally(2)
    replicas = [site.run("--start", "latest", read_only=read_only) for read_only in (False, True)]
    for replica in replicas:
        replica.wait_until_ready()
    site.send(40)
    for replica in replicas:
        assert site.tally.await_in(replica).value("lost_records_total") == 0


def test_windows_drain_when_the_stream_is_idle_also_across_a_restart(site):
    def events(replica):
        scrape = replica.scrape()
        return [scrape.total("events", window=window) for window in ("4s", "all")]

    pair = [{"score": 0.9, "label": 1}, {"score": 0.1, "label": 0}]
    replica = site.run("--window", "4s").wait_until_ready()
    produce(site.brokers, site.topic, pair)
    wait_for(lambda: events(replica) == [2, 2])
    wait_for(lambda: events(replica) == [0, 2])
    assert replica.scrape().value("roc_auc", window="4s") is None
    produce(site.brokers, site.topic, pair)
    replica.scrape_after(4)
    replica.stop()
    replica = site.run("--window", "4s")
    wait_for(lambda: events(replica) == [0, 4] and replica.scrape().select("events", window="4s"))


def test_restored_panes_expire_and_their_keys_leave_the_topic(site):
    def live_keys():
        last = {message.key(): message.value() for message in read_all(site.brokers, site.snapshots)}
        return sum(value is not None for value in last.values())

    for age_s in range(60, 80):
        site.send(10, timestamp_ms=ms_ago(age_s))
    site.count_and_stop("--window", "10s")
    before = live_keys()
    site.send(1)  # Panes age only as far as the input's timestamps confirm.
    site.run("--window", "10s", "--snapshot-interval", "200ms")
    wait_for(lambda: live_keys() <= before // 2)
    assert tally.in_rows(site.query()) == site.tally.events


@pytest.mark.parametrize("mistake", ["broker", "topic", "port"])
def test_a_mistake_gives_one_clear_line(site, mistake):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        brokers = f"127.0.0.1:{free_port()}" if mistake == "broker" else site.brokers
        topic = site.topic[:-1] if mistake == "topic" else site.topic
        port = taken.getsockname()[1] if mistake == "port" else free_port()
        arguments = ["--brokers", brokers, "--topic", topic, "--group", site.group, "--listen", f"127.0.0.1:{port}"]
        (line,) = streameval("run", *arguments, status=1, timeout=30).stderr.splitlines()
    expected = {"broker": f"cannot reach Kafka at {brokers}", "topic": f"mean {site.topic}?", "port": "port is taken"}
    assert expected[mistake] in line
    assert site.deltas not in site.admin.list_topics(timeout=30).topics


def test_drop_forgets_a_model_and_reset_forgets_all(site):
    site.send(200)
    replica = site.run()
    site.tally.await_in(replica)
    assert "add --yes" in site.command("drop", "--match", "model=a", status=2).stderr
    assert "holds: model=a; model=b" in site.command("drop", "--match", "model=c", "--yes", status=1).stderr
    assert "stop every replica" in site.command("reset", "--yes", status=1).stderr
    site.command("drop", "--match", "model=a", "--yes")
    rest = {key: count for key, count in site.tally.counts.items() if key[0] != "a"}
    wait_for(lambda: tally.in_scrape(replica.scrape()) == rest)
    replica.stop()
    site.command("drop", "--breakdown", "country", "--yes")
    assert tally.in_rows(site.query()) == {key: count for key, count in rest.items() if key[:2] == ("b", None)}

    assert "add --yes" in site.command("reset", status=2).stderr
    site.command("reset", "--yes")
    site.count_and_stop("--unlabelled", "unknown")  # Another mapping is welcome now.


def test_drop_takes_several_values_and_patterns(site):
    models = ["a", "b", "req-1", "req-2", "kept", "req.3"]
    produce(site.brokers, site.topic, [site.tally.add(model, "de", 1, 0.7) for model in models])
    site.count_and_stop()
    assert "model=c" in site.command("drop", "--match", "model=a", "--match", "model=c", "--yes", status=1).stderr
    site.command("drop", "--match", "model=a", "--match", "model=b", "--match", "model=req-*", "--yes")
    assert {row["group"]["model"] for row in site.query()} == {"kept", "req.3"}


def test_simulate_makes_its_topic_and_traffic_that_counts(site):
    site.topic += "-simulated"
    done = streameval("simulate", *site.connection, "--topic", site.topic, "--rate", "500", "--duration", "3s")
    sent = sum(end_offsets(site.brokers, site.topic).values())
    assert sent and f"produced {sent} events" in done.stderr
    assert site.run(read_only=True).scrape_after(sent).total("events", window="all") == sent
