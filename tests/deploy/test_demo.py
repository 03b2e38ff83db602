"""Dashboards, alerts and a notification, from a real Prometheus and Alertmanager that watch one demo."""

import re
import time
from urllib.parse import parse_qsl

import pytest

from streameval import simulation
from streameval.outputs.prometheus import export
from tests.deploy.queries import DASHBOARDS, assert_shape, options, panels, results
from tests.support.alertmanager import Alertmanager, why_unavailable
from tests.support.prometheus import Prometheus
from tests.support.replica import Replica
from tests.support.topics import wait_for

pytestmark = pytest.mark.xdist_group("deploy-demo")

QUALITY = {panel["title"]: panel for panel in panels("model-quality")}


@pytest.fixture(scope="module")
def alertmanager():
    if reason := why_unavailable():
        pytest.skip(reason)
    with Alertmanager() as running:
        yield running


@pytest.fixture(scope="module")
def demo():
    with Replica("demo") as running:
        yield running


@pytest.fixture(scope="module")
def server(promtool, alertmanager, demo, tmp_path_factory):
    """With the rules as they are exported. It is ready once the demo's fault is at its worst, and has been found."""
    export.write(directory := tmp_path_factory.mktemp("exported"), "http://{instance}", overwrite=False)
    rules = [directory / "prometheus/alerts.yml"]
    with Prometheus([demo.address], rule_files=rules, interval="1s", alertmanagers=[alertmanager.address]) as running:
        events = 2000 * (simulation.DEGRADES_UNTIL_S + 5)
        wait_for(lambda: running.query(f"streameval_finding and on () streameval_records_total > {events}"), 120)
        yield running


def test_the_failure_is_one_notification_that_says_what_fell_and_where(server, alertmanager, demo):
    (notification,) = wait_for(lambda: alertmanager.notifications)
    (alert,) = notification["alerts"]
    named = {"model": "challenger", "segment": "country", "value": "br"}
    rule = {"alertname": "StreamevalAucDropped", "severity": "critical", "kind": "auc_dropped", "job": "streameval"}
    assert alert["labels"] == named | rule
    summary = r"AUC fell from (.+) to (.+) for model=challenger in country=br since [-\d]{10} \d\d:\d\d UTC"
    usual, now = map(float, re.fullmatch(summary, alert["annotations"]["summary"]).groups())
    assert usual == pytest.approx(0.92, abs=0.04) and 0.5 < now < usual - 0.03
    page, view = alert["annotations"]["page"].split("#")
    view = dict(parse_qsl(view))
    assert time.time() - 600 < int(view.pop("since")) < time.time()
    assert (page, view) == (f"http://{demo.address}/", named)
    assert len(server.query("max_over_time(ALERTS{alertstate='firing'}[10m])")) == 1
    assert {rule["health"] for group in server.api("rules")["groups"] for rule in group["rules"]} == {"ok"}


@pytest.mark.parametrize("title", QUALITY)
def test_a_panel_gets_the_shape_it_needs(server, title):
    wait_for(lambda: assert_shape(QUALITY[title], results(server, "model-quality", QUALITY[title], window="15s")), 15)


def test_variables_offer_what_the_demo_has(server):
    offered = {
        variable["name"]: options(server, variable)
        for dashboard in DASHBOARDS.values()
        for variable in dashboard["templating"]["list"]
        if variable["type"] == "query"
    }
    assert offered == {
        "job": ["streameval"],
        "monitor": [],
        "model": ["challenger", "champion"],
        "window": ["15s", "1h", "5m", "all"],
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


@pytest.mark.parametrize("title", ["Worst segments", "Segments against their usual AUC"])
def test_the_dashboard_puts_the_broken_segment_first(server, title):
    worst, _ = min(results(server, "model-quality", QUALITY[title], window="15s")[0], key=lambda row: row[1])
    assert worst == {"model": "challenger", "segment": "country", "value": "br"}
