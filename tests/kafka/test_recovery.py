"""Stored counts that are repeated, damaged or lost: the results stay exact for as long as the input has the events."""

import re

import pytest

from tests.kafka import tally
from tests.support.topics import Record, create_topic, end_offsets, produce, read_all, wait_for


def skipped(replica):
    return {s.labels["reason"]: s.value for s in replica.scrape().select("skipped_deltas_total") if s.value}


def exact(site, replica, lost=0):
    scrape = site.tally.await_in(replica)
    assert (scrape.value("lost_records_total"), scrape.value("recount_records")) == (lost, 0)


def count_and_crash(site, records):
    """Those records are then in the deltas, but in no snapshot."""
    replica = site.run()
    wait_for(lambda: replica.scrape().value("snapshot_age_seconds") is not None)
    site.send(records)
    site.tally.await_in(replica)
    replica.kill()


def test_a_delta_that_comes_twice_counts_once(site):
    site.send(90)
    replica = site.run()
    site.tally.await_in(replica)
    largest = max((message.value() for message in read_all(site.brokers, site.deltas)), key=len)
    produce(site.brokers, site.deltas, [largest])
    site.send(30)
    site.tally.await_in(replica)
    assert skipped(replica) == {"repeated": 1} and "counted already" in replica.log
    assert tally.in_rows(site.query()) == site.tally.events


def test_foreign_and_damaged_records_on_the_delta_topic_stop_nothing(site):
    site.send(90)
    replica = site.run()
    site.tally.await_in(replica)
    delta = read_all(site.brokers, site.deltas)[-1].value()
    produce(site.brokers, site.deltas, [b"test", None, Record(b"test", key="key"), delta[:-1]])
    site.send(30)
    exact(site, replica)
    assert skipped(replica) == {"foreign": 3, "damaged": 1} and "not written by streameval" in replica.log
    assert tally.in_rows(site.query()) == site.tally.events
    replica.kill()
    exact(site, site.run())


def test_a_damaged_delta_among_good_ones_is_counted_again(site):
    site.send(60)
    site.count_and_stop()
    first = end_offsets(site.brokers, site.deltas)[0]
    count_and_crash(site, 300)
    deltas = [message.value() for message in read_all(site.brokers, site.deltas) if message.offset() >= first]
    site.delete_records(site.deltas)
    largest = max(deltas, key=len)
    produce(site.brokers, site.deltas, [delta[:-1] if delta is largest else delta for delta in deltas])
    site.send(30)
    replica = site.run()
    exact(site, replica)
    assert skipped(replica)["damaged"] == 1 and "counting them again" in replica.log


def test_lost_deltas_are_counted_again_as_far_as_the_input_has_them(new_site, brokers):
    site = new_site(brokers, partitions=1)
    site.send(50)
    site.count_and_stop()
    count_and_crash(site, 40)
    site.delete_records(site.deltas)
    replica = site.run()
    exact(site, replica)
    replica.stop()

    replica = site.run()
    wait_for(lambda: replica.scrape().value("snapshot_age_seconds") is not None)
    produce(brokers, site.topic, tally.Tally(1).draw(10))
    site.send(20)
    replica.scrape_after(120)
    replica.kill()
    site.delete_records(site.deltas), site.delete_records(site.topic, 100)
    exact(site, site.run(), lost=10)


def test_counts_that_are_gone_with_both_topics_are_counted_again(site):
    site.send(90)
    site.count_and_stop()
    site.delete_topic(site.deltas), site.delete_topic(site.snapshots)
    site.send(30)
    exact(site, site.run())


def test_a_delta_topic_that_is_deleted_under_a_running_monitor_is_made_again(site):
    site.send(90)
    replica = site.run()
    site.tally.await_in(replica)
    site.admin.delete_topics([site.deltas])[site.deltas].result()
    site.send(30)
    exact(site, replica)


def test_counting_again_undoes_no_drop_and_keeps_the_corrections_of_other_models(new_site, brokers):
    site = new_site(brokers, partitions=1)
    replica = site.run()
    wait_for(lambda: replica.scrape().value("snapshot_age_seconds") is not None)
    event = {"country": "de", "score": 0.9}
    corrections = [{"streameval": {"replaces": "unlabelled", "first_offset": n}, "label": n % 2} for n in range(20)]
    produce(brokers, site.topic, [event | {"model": "b"} | each for each in [{}] * 20 + corrections])
    produce(brokers, site.topic, [event | {"model": "dropped", "label": 1}] * 10)
    replica.scrape_after(50)
    replica.stop()
    site.command("drop", "--match", "model=dropped", "--yes")
    drop = read_all(brokers, site.deltas)[-1].value()
    site.delete_topic(site.deltas), site.delete_topic(site.snapshots)
    create_topic(brokers, name=site.deltas)
    produce(brokers, site.deltas, [drop])
    for n in range(20):
        site.tally.add("b", "de", n % 2, 0.9)
    assert tally.in_scrape(site.run().scrape_after(50)) == site.tally.counts


def test_a_group_that_began_late_neither_skips_nor_adds_events_when_it_loses_its_state(new_site, brokers):
    site = new_site(brokers, partitions=1)
    produce(brokers, site.topic, tally.Tally(1).draw(50))
    replica = site.run("--start", "latest").wait_until_ready()
    site.send(20)
    site.tally.await_in(replica)
    replica.stop()
    site.delete_records(site.deltas, 1)  # The entry that founded it.
    produce(brokers, site.snapshots, [b"junk"], key="manifest")
    site.count_and_stop("--start", "latest")

    site.delete_topic(site.deltas), site.delete_topic(site.snapshots)
    site.tally = tally.Tally(2)
    site.send(30)
    assert "has offsets but no stored counts" in site.count_and_stop("--start", "latest")[1]


def stored_snapshot(site):
    stored = {message.key(): message.value() for message in read_all(site.brokers, site.snapshots)}
    chunks = [key for key, value in stored.items() if value and not value.startswith(b"SEVL")]
    return stored, chunks


@pytest.mark.parametrize("damage", ["manifest", "chunk"])
def test_a_damaged_snapshot_is_rebuilt_if_nothing_is_lost_by_that(site, damage):
    site.send(90)
    site.count_and_stop()
    stored, chunks = stored_snapshot(site)
    key = b"manifest" if damage == "manifest" else chunks[0]
    produce(site.brokers, site.snapshots, [stored[key][:-1]], key=key)
    if damage == "manifest":
        assert tally.in_rows(site.query("--threshold", "0.5", "--threshold", "0.43218765")) == site.tally.events
    else:
        site.delete_records(site.deltas)
        assert "run the monitor" in site.command("query", status=1).stderr
    assert "rebuilding it" in site.count_and_stop()[1]
    site.delete_records(site.deltas)
    assert tally.in_rows(site.query()) == site.tally.events


def test_a_snapshot_that_cannot_be_rebuilt_is_left_as_it_is_until_the_damage_is_given_up(new_site, brokers):
    site = new_site(brokers, partitions=1)
    site.send(60, timestamp_ms=1_700_000_000_000)
    old = site.tally.events
    site.send(60)
    site.count_and_stop()
    assert "not damaged" in site.command("reset", "--damaged", "--yes", status=1).stderr
    site.delete_records(site.deltas), site.delete_records(site.topic)
    stored, chunks = stored_snapshot(site)
    manifest = stored[b"manifest"]
    for key, value, expected in (
        (b"manifest", manifest[:4] + b"\x63\0" + manifest[6:], "format version 99.*upgrade streameval"),
        (b"manifest", manifest[:-1], "checksum is wrong.*streameval reset .*--damaged"),
        (chunks[0], None, "is missing.*streameval reset .*--damaged"),
    ):
        produce(site.brokers, site.snapshots, [value], key=key)
        assert re.search(expected, site.refusal(status=1))
        assert read_all(site.brokers, site.snapshots)[-1].value() == value
        produce(site.brokers, site.snapshots, [stored[key]], key=key)

    produce(site.brokers, site.snapshots, [b"damaged"], key=chunks[0])
    assert "add --yes" in site.command("reset", "--damaged", status=2).stderr
    site.command("reset", "--damaged", "--yes")
    assert (kept := tally.in_rows(site.query())) in (old, site.tally.events - old)
    correction = {"model": "a", "score": 0.5, "label": 1, "streameval": {"replaces": "negative", "first_offset": 3}}
    produce(site.brokers, site.topic, [correction])
    assert site.run().scrape_after(121).value("ignored_corrections_total") == 1
    assert tally.in_rows(site.query()) == kept
