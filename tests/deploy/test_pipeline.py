"""What the demo cannot show: a fleet whose monitor has a join and history, with rejects on both."""

import re

from streameval.outputs.prometheus.alerts import GROUPS
from tests.deploy.queries import assert_shape, panels, results
from tests.support.replica import QUICK, Replica
from tests.support.topics import create_topic, produce, unique, wait_for


def test_the_health_dashboard_and_the_alerts_find_every_series_they_ask_for(brokers, prometheus, tmp_path):
    predictions, labels, joined = (create_topic(brokers) for _ in range(3))
    keys = {"group": unique(), "topic": predictions, "label-topic": labels, "id": "id", "output-topic": joined}
    (fleet := tmp_path / "fleet.toml").write_text("[[monitor]]\n" + "".join(f'{k}="{v}"\n' for k, v in keys.items()))
    with Replica("run", "--brokers", brokers, "--config", fleet, *QUICK) as run:
        server = prometheus([run.address])
        # Rates need a sample from before the traffic.
        wait_for(lambda: server.query("streameval_join_matched_total") and server.query("streameval_records_total"))
        produce(brokers, predictions, [*({"id": n, "score": n / 100} for n in range(100)), b"{"])
        produce(brokers, labels, [{"id": n, "label": n % 2} for n in range(100)])
        produce(brokers, joined, [b"{"])
        for panel in panels("pipeline-health"):
            wait_for(lambda panel=panel: assert_shape(panel, results(server, "pipeline-health", panel)))
        # A misspelt name or label would keep an alert quiet for ever.
        queries = " ".join(alert.query for alert in GROUPS["streameval-pipeline"])
        selectors = set(re.findall(r"streameval_\w+(?:\{[^}]*\})?", queries))
        assert len(selectors) > 15
        for selector in selectors:
            wait_for(lambda selector=selector: server.query(selector))
