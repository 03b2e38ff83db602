"""Releases that share a group."""

import os

from tests.support.topics import wait_for

# A later release, as far as deltas go: it writes format version 2.
LATER_RELEASE = """
from streameval.monitor.formats import ENTRY
ENTRY.readers[2], ENTRY.version = ENTRY.readers[1], 2
"""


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
