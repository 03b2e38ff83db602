"""Dashboards and alerts on a real Prometheus that scrapes one demo."""

import json

import pytest

from deploy.generate import rules
from deploy.generate.alerts import Settings
from tests.deploy.queries import DASHBOARDS, assert_shape, options, panels, results
from tests.support.prometheus import Prometheus
from tests.support.replica import Replica
from tests.support.topics import wait_for

pytestmark = pytest.mark.xdist_group("deploy-demo")

QUICK = Settings(history="5m", step="1s", offset="20s", memory="5m", recent="10s", hold="2s", long_hold="10s")
QUALITY = {panel["title"]: panel for panel in panels("model-quality")}
# The demo has no join, and rejects nothing.
PIPELINE = [panel for panel in panels("pipeline-health") if not any(w in str(panel) for w in ("_join_", "_rejected_"))]


@pytest.fixture(scope="module")
def server(promtool, tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "alerts.yml"
    path.write_text(json.dumps(rules.for_prometheus(QUICK)))
    with (
        Replica("demo", "--window", "8s", "--window", "5m") as demo,
        Prometheus([demo.address], rule_files=[path], interval="1s") as running,
    ):
        wait_for(lambda: running.query('streameval_events{class="positive"} > 100'))
        yield running


@pytest.mark.parametrize(
    ("name", "panel"),
    [("model-quality", panel) for panel in QUALITY.values()] + [("pipeline-health", panel) for panel in PIPELINE],
    ids=lambda value: value if isinstance(value, str) else value["title"],
)
def test_a_panel_gets_the_shape_it_needs(server, name, panel):
    wait_for(lambda: assert_shape(panel, results(server, name, panel)), 15)


def test_variables_offer_what_the_demo_has(server):
    offered = {
        variable["name"]: options(server, variable)
        for dashboard in DASHBOARDS.values()
        for variable in dashboard["templating"]["list"]
        if variable["type"] == "query"
    }
    assert offered == {
        "job": ["streameval"],
        "model": ["challenger", "champion"],
        "window": ["5m", "8s", "all"],
        "threshold": ["0.2", "0.5"],
        "by": ["model", "window"],
    }


def test_the_confusion_matrix_has_each_cell_in_its_place(server):
    flagged, passed = results(server, "model-quality", QUALITY["Confusion matrix"], model="champion", threshold="0.5")
    (tp, fp), (fn, tn) = (
        [value for _, value in sorted(rows, key=lambda row: row[0]["class"] != "positive")]
        for rows in (flagged, passed)
    )
    assert tn > 5 * (tp + fn) and fp < min(tp, fn)


def test_the_degrading_model_raises_an_alert_and_the_other_does_not(server):
    def fired():
        return [labels for labels, _ in server.query('max_over_time(ALERTS{alertstate="firing"}[10m])')]

    wait_for(lambda: any(labels["alertname"] == "StreamevalAucDropped" for labels in fired()), 120)
    assert {labels["model"] for labels in fired() if "model" in labels} == {"challenger"}
    assert not any("instance" in labels for labels in fired())
    assert {rule["health"] for group in server.api("rules")["groups"] for rule in group["rules"]} == {"ok"}
    worst, _ = min(results(server, "model-quality", QUALITY["Worst segments"])[0], key=lambda row: row[1])
    assert worst == {"model": "challenger", "segment": "country", "value": "br"}
