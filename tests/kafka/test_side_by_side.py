"""Monitors that share a process, and releases that share a group."""

import os
import threading

from streameval.cli.parser import parse
from streameval.kafka.cluster import Cluster
from streameval.monitor.replica import Replica
from streameval.monitor.store import Store
from streameval.outputs.prometheus.gauges import render
from tests.kafka import tally
from tests.support.replica import Scrape
from tests.support.topics import wait_for

# A later release, as far as deltas go: it writes format version 2.
LATER_RELEASE = """
from streameval.monitor.formats import ENTRY
ENTRY.readers[2], ENTRY.version = ENTRY.readers[1], 2
"""


def test_several_monitors_live_in_one_process(new_site, brokers):
    sites, stop, running = [new_site(brokers), new_site(brokers)], threading.Event(), []
    for site, records in zip(sites, (50, 80), strict=True):
        site.send(records)
        settings = parse(site.arguments("--jobs", "1"), {})[1].monitor
        Store(cluster := Cluster(settings.connection), site.group).create()
        replica = Replica(settings, cluster)
        running.append((replica, thread := threading.Thread(target=replica.run, args=[stop])))
        thread.start()
    try:
        for site, (replica, _) in zip(sites, running, strict=True):
            wait_for(lambda r=replica, s=site: r.health().figures.get("records_total") == s.tally.records)
            assert tally.in_scrape(Scrape(render(replica.publication().rows).decode())) == site.tally.events
    finally:
        stop.set()
        for _, thread in running:
            thread.join()


def test_an_aggregator_hands_over_to_a_release_whose_deltas_it_cannot_read(site, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(LATER_RELEASE)
    site.send(100)
    older = site.run()
    site.tally.await_in(older)
    newer = site.run(env={"PYTHONPATH": os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])})
    wait_for(lambda: site.exporters(newer))
    consumed = older.wait_until_ready().scrape().value("consumed_records_total")
    site.send(100)
    site.tally.await_in(newer)
    wait_for(lambda: older.scrape().value("consumed_records_total") > consumed)
    assert not site.exporters(older) and "leaves the aggregating to newer ones" in older.log
    older.stop()
