"""What the demo cannot show: a real join that feeds a real monitor, with rejects on both."""

import re

from deploy.generate.alerts import Settings, groups
from tests.deploy.queries import assert_shape, panels, results
from tests.support.replica import QUICK, Replica
from tests.support.topics import create_topic, produce, unique, wait_for


def test_the_health_dashboard_and_the_alerts_find_every_series_they_ask_for(brokers, prometheus):
    predictions, labels, joined = (create_topic(brokers) for _ in range(3))
    join = ["--topic", predictions, "--label-topic", labels, "--id", "id", "--output-topic", joined]
    with (
        Replica("join", "--brokers", brokers, "--group", unique(), *join) as joining,
        Replica("run", "--brokers", brokers, "--group", unique(), "--topic", joined, "--reference=all", *QUICK) as run,
    ):
        server = prometheus([joining.address, run.address])
        # Rates need a sample from before the traffic.
        wait_for(lambda: server.query("streameval_join_matched_total") and server.query("streameval_records_total"))
        produce(brokers, predictions, [*({"id": n, "score": n / 100} for n in range(100)), b"{"])
        produce(brokers, labels, [{"id": n, "label": n % 2} for n in range(100)])
        produce(brokers, joined, [b"{"])
        for panel in panels("pipeline-health"):
            wait_for(lambda panel=panel: assert_shape(panel, results(server, "pipeline-health", panel)))
        # A misspelt name or label would keep an alert quiet for ever.
        queries = " ".join(alert.query for alerts in groups(Settings()).values() for alert in alerts)
        selectors = set(re.findall(r"streameval_\w+(?:\{[^}]*\})?", queries))
        assert len(selectors) > 20
        for selector in selectors:
            wait_for(lambda selector=selector: server.query(selector))
