"""The quality dashboard with other --by fields than the demo's, odd values, and two replicas exporting at once."""

import time

import numpy as np
import pytest

from streameval.core.batch import Batch
from streameval.core.metrics.rows import CURVES, Plan, Reporter
from streameval.core.metrics.table import METRICS
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.outputs.prometheus import gauges
from tests.deploy.queries import assert_shape, panels, results

ODD = 'v1.2 "new" \\ (a|b)'
QUALITY = {panel["title"]: panel for panel in panels("model-quality")}


def scrape(groups):
    rng, counter = np.random.default_rng(1), DeltaBuilder(None)
    scores = rng.random(1000)
    counter.add(Batch(scores, (rng.random(1000) < scores).astype(int)))
    (cells,) = counter.flush().panes.values()
    histograms = {Series(tuple(g.items()), *segment): cells for g in groups for segment in ((), ("country", ODD))}
    plan = Plan(champion=groups[0], reference=histograms, names={*METRICS, CURVES})
    return gauges.render(Reporter(plan).rows([View("5m", None, histograms, histograms)])).decode()


@pytest.mark.parametrize(
    ("groups", "picked"),
    [
        ([{}], {}),
        ([{"group": "a", "version": "1"}, {"group": "a", "version": "2"}], {"filter": 'version="2"'}),
        ([{"model": ODD.replace(".", "x")}, {"model": ODD}], {"model": ODD}),
    ],
    ids=["none", "two fields", "odd values"],
)
def test_each_group_is_shown_once(groups, picked, prometheus, promtool, tmp_path):
    now = int(time.time())
    samples = [line for line in scrape(groups).splitlines() if line[0] != "#"]
    replicas = [f'{{job="j",instance="{name}",pod="{name}",' for name in "ab"]
    text = "".join(f"{line.replace('{', replica, 1)} {now}\n" for replica in replicas for line in samples)
    (tmp_path / "samples").write_text(f"{text}# EOF\n")
    promtool("tsdb", "create-blocks-from", "openmetrics", tmp_path / "samples", tmp_path / "data")
    server = prometheus(data_dir=tmp_path / "data")
    for title, panel in QUALITY.items():
        if len(groups) > 1 or not title.startswith("Challenger"):
            assert_shape(panel, results(server, "model-quality", panel))
    events = results(server, "model-quality", QUALITY["Events in the window"])[0]
    assert sum(value for _, value in events) == 1000 * len(groups)
    assert [labels for labels, _ in results(server, "model-quality", QUALITY["AUC"], **picked)[0]] == groups[-1:]
