"""The quality dashboard with other --by fields than the demo's, odd values, and two replicas exporting at once."""

import time
from collections import Counter

import numpy as np
import pytest

from streameval.core.batch import Batch, Coded
from streameval.core.findings.finding import Finding, Symptom
from streameval.core.findings.kinds import KINDS
from streameval.core.metrics.rows import CURVES, Plan, Reporter
from streameval.core.metrics.table import METRICS
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.outputs import findings
from streameval.outputs.prometheus import gauges
from tests.deploy.queries import assert_shape, panels, results
from tests.support.classes import NAMES, sample

ODD = 'v1.2 "new" \\ (a|b)'
QUALITY = {panel["title"]: panel for panel in panels("model-quality")}


def scrape(groups):
    rng, counter = np.random.default_rng(1), DeltaBuilder(None)
    scores = rng.random(1000)
    counter.add(Batch(scores, (rng.random(1000) < scores).astype(int)))
    (cells,) = counter.flush().panes.values()
    histograms = {Series(tuple(g.items()), *segment): cells for g in groups for segment in ((), ("country", ODD))}
    plan = Plan(champion=groups[0], reference=histograms, names={*METRICS, CURVES})
    rows = Reporter(plan).rows([View("5m", None, histograms, histograms)])
    found = [Finding(Symptom(KINDS["auc_dropped"], series, "1h", 0.7, 0.9, None), 0) for series in histograms]
    return (gauges.render(rows) + findings.render(found, {(series, "5m"): 0.9 for series in histograms})).decode()


@pytest.fixture
def serving(prometheus, promtool, tmp_path):
    """A Prometheus that holds this scrape from two replicas."""

    def start(scraped):
        now = int(time.time())
        samples = [line for line in scraped.splitlines() if line[0] != "#"]
        replicas = [f'{{job="j",instance="{name}",pod="{name}",' for name in "ab"]
        text = "".join(f"{line.replace('{', replica, 1)} {now}\n" for replica in replicas for line in samples)
        (tmp_path / "samples").write_text(f"{text}# EOF\n")
        promtool("tsdb", "create-blocks-from", "openmetrics", tmp_path / "samples", tmp_path / "data")
        return prometheus(data_dir=tmp_path / "data")

    return start


def test_the_row_for_classes(serving):
    labels, scores = sample(500)
    counter, truths = DeltaBuilder(None), Coded(labels, range(len(NAMES)))
    counter.add(Batch(scores, np.ones(500, np.uint8), targets=tuple(NAMES), labels=truths))
    view = View("5m", None, {Series(): next(iter(counter.flush().panes.values()))}, None)
    rows = Reporter(Plan(names={*METRICS, CURVES}, targets=tuple(NAMES))).rows([view])
    server = serving((gauges.render(rows) + findings.render([], {(row.series, "5m"): 0.9 for row in rows})).decode())
    found = {}
    for panel in [*panels("model-quality", of_classes=True), QUALITY["AUC"], QUALITY["ROC"]]:
        found[panel["title"]] = results(server, "model-quality", panel)
        assert_shape(panel, found[panel["title"]])
    mistakes = Counter((NAMES[a], NAMES[b]) for a, b in zip(labels, scores.argmax(axis=1), strict=True) if a != b)
    assert {(each["class"], each["predicted"]): count for each, count in found["Commonest confusions"][0]} == mistakes


@pytest.mark.parametrize(
    ("groups", "picked"),
    [
        ([{}], {}),
        ([{"group": "a", "version": "1"}, {"group": "a", "version": "2"}], {"filter": 'version="2"'}),
        ([{"model": ODD.replace(".", "x")}, {"model": ODD}], {"model": ODD}),
    ],
    ids=["none", "two fields", "odd values"],
)
def test_each_group_is_shown_once(groups, picked, serving):
    server = serving(scrape(groups))
    for title, panel in QUALITY.items():
        if len(groups) > 1 or not title.startswith("Challenger"):
            assert_shape(panel, results(server, "model-quality", panel))
    events = results(server, "model-quality", QUALITY["Events in the window"])[0]
    assert sum(value for _, value in events) == 1000 * len(groups)
    assert [labels for labels, _ in results(server, "model-quality", QUALITY["AUC"], **picked)[0]] == groups[-1:]
