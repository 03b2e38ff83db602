"""What the client library hands over in place of an answer: offset -1001, and a topic ID of zeros."""

import itertools
import time

import pytest

from tests.chaos.scenario import require_no_repairs
from tests.join.joins import Join
from tests.kafka import tally
from tests.support.proxy import Api
from tests.support.replica import json_rows
from tests.support.topics import TIMEOUT_S, produce, wait_for

WITHOUT_TOPIC_IDS = {Api.METADATA: 8}
SHORT_SESSION = ["--kafka", "session.timeout.ms=2000", "--kafka", "transaction.timeout.ms=2000"]


def hand_over_without_offsets(proxy, leaving, group, topic):
    """Kill a replica. No request for the topic's offsets succeeds until well after the group has rebalanced."""
    with proxy.failing(lambda request: request.matches(Api.LIST_OFFSETS, topic)) as failed:
        with proxy.at_first(lambda request: request.matches(Api.SYNC_GROUP, f"{group}[^-]")) as rebalance:
            leaving.kill()
            rebalance.result(TIMEOUT_S)
        failed.clear()
        wait_for(lambda: failed)
        time.sleep(1.5)


@pytest.mark.parametrize("which", ["topic", "deltas", "snapshots"])
def test_a_monitor_takes_over_while_offsets_cannot_be_had(site, proxy, which):
    site.connection = ["--brokers", proxy.bootstrap]
    site.send(300)
    site.count_and_stop()
    site.delete_records(site.deltas)  # So the first events are only in the snapshot, and the next only in deltas.
    leaving = site.run(*SHORT_SESSION).wait_until_ready()
    staying = site.run(*SHORT_SESSION).wait_until_ready()
    site.send(300)
    site.tally.await_in(leaving)
    time.sleep(0.5)  # For the aggregator's group to commit an offset beyond these deltas.

    group = site.group if which == "topic" else f"{site.group}-aggregator"
    hand_over_without_offsets(proxy, leaving, group, getattr(site, which))
    site.send(300)
    require_no_repairs(site.tally.await_in(staying).text)
    staying.stop()
    assert tally.in_rows(site.query()) == site.tally.events


def test_a_replay_is_whole_whichever_request_for_offsets_fails(site, proxy):
    site.send(300)
    options = ["--brokers", proxy.bootstrap, "--topic", site.topic, "--max-rejected", "50%", *tally.OPTIONS]
    for failing in itertools.count():
        asked = itertools.count()

        def is_wanted(request, asked=asked, failing=failing):
            return request.matches(Api.LIST_OFFSETS) and next(asked) == failing

        with proxy.failing(is_wanted) as failed:
            rows = json_rows("replay", *options)
        assert tally.in_rows(rows) == site.tally.events
        if not failed:
            break
    assert failing > 0


@pytest.mark.parametrize(("stage", "which"), [("router", "ledger"), ("matcher", "state")])
def test_a_join_takes_over_while_offsets_cannot_be_had(brokers, proxy, stage, which):
    join, ids = Join(proxy.bootstrap), [str(number) for number in range(40)]
    with join.start(*SHORT_SESSION) as leaving, join.start(*SHORT_SESSION) as staying:
        wait_for(lambda: [replica.scrape().total("join_shards") for replica in (leaving, staying)] == [1, 1])
        produce(brokers, join.predictions, [{"id": id_, "score": 0.5} for id_ in ids])
        join.wait_for_labels(dict.fromkeys(ids))
        hand_over_without_offsets(proxy, leaving, f"{join.group}-join-{stage}", f"{join.group}-join-{which}")
        produce(brokers, join.labels, [{"id": id_, "label": 1} for id_ in ids])
        wait_for(lambda: staying.scrape().total("join_matched_total") == len(ids))
        join.wait_for_labels(dict.fromkeys(ids, 1))
        scrape = staying.scrape()
        require_no_repairs(scrape.text)
        assert scrape.total("join_duplicate_predictions_total") == 0
        staying.stop()


def test_a_monitor_carries_on_when_topic_ids_come_and_go(site, proxy):
    site.connection = ["--brokers", proxy.bootstrap]
    proxy.cap_versions(WITHOUT_TOPIC_IDS)
    site.send(1000)
    site.count_and_stop()
    proxy.cap_versions({})
    assert tally.in_rows(site.query()) == site.tally.events

    replica = site.run().wait_until_ready()
    for caps in (WITHOUT_TOPIC_IDS, {}):
        proxy.cap_versions(caps)
        site.send(100)
        require_no_repairs(site.tally.await_in(replica).text)
    replica.stop()
    proxy.cap_versions(WITHOUT_TOPIC_IDS)
    assert tally.in_rows(site.query()) == site.tally.events


def test_a_join_carries_on_when_topic_ids_come(brokers, proxy):
    join = Join(proxy.bootstrap)
    proxy.cap_versions(WITHOUT_TOPIC_IDS)
    produce(brokers, join.predictions, [{"id": "a", "score": 0.5}])
    with join.start() as replica:
        wait_for(lambda: replica.scrape().total("join_pending_predictions") == 1)
        replica.stop()
    proxy.cap_versions({})
    produce(brokers, join.labels, [{"id": "a", "label": 1}])
    with join.start() as replica:
        wait_for(lambda: replica.scrape().total("join_matched_total") == 1)
        join.wait_for_labels({"a": 1})
