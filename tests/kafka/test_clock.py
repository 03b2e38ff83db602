"""Clocks that are wrong, for a while or for good."""

from tests.kafka import tally
from tests.kafka.sites import ms_ago
from tests.support.clock import MovableClock
from tests.support.topics import produce, wait_for

DAY_MS = 86_400_000


def test_a_clock_that_jumps_ahead_leaves_no_trace(site, tmp_path):
    clock = MovableClock(tmp_path)
    site.send(100)
    clock.set(40 * DAY_MS)  # Wrong from the very start, so that there is no jump to notice.
    replica = site.run("--snapshot-interval", "100ms", env=clock.environment)
    site.send(100)
    wait_for(
        lambda: (scrape := replica.scrape()).value("records_total") == 200 and scrape.value("snapshot_age_seconds")
    )
    clock.set(0)
    wait_for(lambda: tally.in_scrape(replica.scrape(), "5m") == site.tally.counts, 20)
    replica.stop()
    scrape = site.count_and_stop()[0]
    assert tally.in_scrape(scrape, "5m") == tally.in_scrape(scrape, "24h") == site.tally.counts


def test_a_producer_whose_clock_is_ahead_is_named(site):
    produce(site.brokers, site.topic, [{"score": 0.5, "label": 1, "timestamp": ms_ago(-1800)}] * 10)
    replica = site.run()
    assert replica.scrape_after(10).total("events", window="5m") == 0
    assert "ahead of this machine's clock, by up to 30m" in replica.log
