"""How long the gauges are away when the aggregator goes, with streameval's and Kafka's default timeouts."""

import time

from confluent_kafka import Producer

from tests.chaos.counting import Counting
from tests.chaos.runner import Chaos
from tests.support.topics import unique, wait_for

KAFKA_DEFAULTS = {
    "group.initial.rebalance.delay.ms": 3000,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 10_000,
}


def measure(brokers, random, say):
    scenario = Counting(brokers, random, options=[])

    def kill_in_a_flush(replica):
        # The worst moment: the next owner must wait until Kafka has given up on the open transaction.
        flush = Producer({"bootstrap.servers": brokers, "transactional.id": unique(), "transaction.timeout.ms": 10_000})
        flush.init_transactions()
        flush.begin_transaction()
        flush.produce(f"{scenario.group}-deltas", b"never committed")
        flush.flush()
        replica.kill()

    with Chaos(scenario, random, options=[]) as chaos:
        monitors = chaos.replicas["run"]
        owner = monitors.start().wait_until_ready()
        for name, target_s, end in (
            ("SIGTERM", 5, lambda replica: replica.process.terminate()),
            ("SIGKILL", 30, lambda replica: replica.kill()),
            ("SIGKILL with a transaction open", 30, kill_in_a_flush),
        ):
            heir = monitors.start().wait_until_ready()
            owner.wait_until_ready()
            end(owner)
            began = time.monotonic()
            wait_for(lambda heir=heir: heir.scrape().select("roc_auc"))
            took_s = time.monotonic() - began
            verdict = "met" if took_s <= target_s else "MISSED"
            say(f"gauges back {took_s:.1f} s after {name}; target {target_s} s {verdict}")
            monitors.remove(owner)
            owner = heir
        say(f"after the failovers: {chaos.check()}")
