"""The quality dashboard with other --by fields than the demo's, odd values, and two replicas exporting at once."""

import time
from collections import Counter
from functools import partial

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
from tests.support.prometheus import Prometheus

pytestmark = pytest.mark.xdist_group("deploy-groups")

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


LABELS, SCORES = sample(500)


def scrape_of_classes():
    counter, truths = DeltaBuilder(None), Coded(LABELS, range(len(NAMES)))
    counter.add(Batch(SCORES, np.ones(500, np.uint8), targets=tuple(NAMES), labels=truths))
    view = View("5m", None, {Series(): next(iter(counter.flush().panes.values()))}, None)
    rows = Reporter(Plan(names={*METRICS, CURVES}, targets=tuple(NAMES))).rows([view])
    return (gauges.render(rows) + findings.render([], {(row.series, "5m"): 0.9 for row in rows})).decode()


# By job: its groups, and the choice on the dashboard that leaves the last of them.
JOBS = {
    "no fields": ([{}], {}),
    "two fields": ([{"group": "a", "version": "1"}, {"group": "a", "version": "2"}], {"filter": 'version="2"'}),
    "odd values": ([{"model": ODD.replace(".", "x")}, {"model": ODD}], {"model": ODD}),
}


@pytest.fixture(scope="module")
def server(promtool, tmp_path_factory):
    """It holds a scrape of each job, from two replicas."""
    scrapes = {job: scrape(groups) for job, (groups, _) in JOBS.items()} | {"classes": scrape_of_classes()}
    now, directory = int(time.time()), tmp_path_factory.mktemp("groups")
    samples = [
        line.replace("{", f'{{job="{job}",instance="{replica}",pod="{replica}",', 1) + f" {now}\n"
        for job, scraped in scrapes.items()
        for replica in "ab"
        for line in scraped.splitlines()
        if line[0] != "#"
    ]
    (directory / "samples").write_text("".join(samples) + "# EOF\n")
    promtool("tsdb", "create-blocks-from", "openmetrics", directory / "samples", directory / "data")
    with Prometheus(data_dir=directory / "data") as running:
        yield running


def test_the_row_for_classes(server):
    found = {}
    for panel in [*panels("model-quality", of_classes=True), QUALITY["AUC"], QUALITY["ROC"]]:
        found[panel["title"]] = results(server, "model-quality", panel, job="classes")
        assert_shape(panel, found[panel["title"]])
    mistakes = Counter((NAMES[a], NAMES[b]) for a, b in zip(LABELS, SCORES.argmax(axis=1), strict=True) if a != b)
    assert {(each["class"], each["predicted"]): count for each, count in found["Commonest confusions"][0]} == mistakes


@pytest.mark.parametrize("job", JOBS)
def test_each_group_is_shown_once(job, server):
    groups, picked = JOBS[job]
    shown = partial(results, server, "model-quality", job=job)
    for title, panel in QUALITY.items():
        if len(groups) > 1 or not title.startswith("Challenger"):
            assert_shape(panel, shown(panel))
    assert sum(value for _, value in shown(QUALITY["Events in the window"])[0]) == 1000 * len(groups)
    assert [labels for labels, _ in shown(QUALITY["AUC"], **picked)[0]] == groups[-1:]


def test_a_finding_has_its_threshold_and_no_label_that_an_alert_would_replace():
    lead = Symptom(KINDS["recall_dropped"], Series((("severity", "high"),)), "1h", 0.5, 0.9, 0.25)
    labels = 'kind="recall_dropped",by_severity="high",window="1h",threshold="0.25"'
    assert f"streameval_finding{{{labels}}} 1\n" in findings.render([Finding(lead, 0)], {}).decode()
