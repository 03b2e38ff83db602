"""How often the shipped quality alerts fire by chance, and how often they see a real fall."""

from statistics import NormalDist

import numpy as np

from deploy.generate.alerts import Settings, quality
from streameval.core.batch import Batch
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.outputs.prometheus import gauges

WINDOWS, WARM_UP, STEP_S, START_S = 1000, 20, 300, 1_700_000_100
FALLERS = 4  # Each falls in every fourth window, and is healthy in the others.
PLAN = Plan(
    names={"roc_auc", "roc_auc_stderr", "roc_auc_error_bound", "effective_positives", "recall", "recall_stderr"}
)


def histogram(rng, positives, auc):
    classes = np.repeat([1, 0], [positives, 10 * positives])
    signals = rng.normal(size=len(classes)) + classes * 2**0.5 * NormalDist().inv_cdf(auc)
    counter = DeltaBuilder(None)
    counter.add(Batch(1 / (1 + np.exp(1 - signals)), classes))
    (cells,) = counter.flush().panes.values()
    return cells


def scrapes(rng):
    for index in range(-WARM_UP, WINDOWS):
        healthy = histogram(rng, round(5 * 100 ** rng.random()), 0.9)
        models = {"healthy": healthy} | {f"faller-{n}": healthy for n in range(FALLERS)}
        if index >= 0:
            models[f"faller-{index % FALLERS}"] = histogram(rng, 500, 0.8)
        view = View("5m", None, {Series((("model", name),)): cells for name, cells in models.items()}, None)
        text = gauges.render(Reporter(PLAN).rows([view])).decode() + "streameval_caught_up 1\n"
        yield from (f"{line} {START_S + index * STEP_S}\n" for line in text.splitlines() if line[0] != "#")


def test_chance_rarely_pages_and_a_fall_nearly_always_does(prometheus, promtool, tmp_path):
    """A single window counts as a page, although a rule must also hold for a while."""
    (tmp_path / "samples").write_text("".join(scrapes(np.random.default_rng(7))) + "# EOF\n")
    blocks = ("create-blocks-from", "--max-block-duration=500h", "openmetrics", tmp_path / "samples", tmp_path / "data")
    promtool("tsdb", *blocks)
    server = prometheus(data_dir=tmp_path / "data")
    pages = {}
    for alert in quality(Settings()):
        if alert.severity == "critical":
            for labels, values in server.query_range(alert.query, START_S, START_S + (WINDOWS - 1) * STEP_S, STEP_S):
                pages[alert.name, labels["model"]] = {(at - START_S) // STEP_S for at in values}
    false = set().union(*(windows for (_, model), windows in pages.items() if model == "healthy"))
    caught = [i for i in range(WINDOWS) if i in pages.get(("AucDropped", f"faller-{i % FALLERS}"), ())]
    print(f"of {WINDOWS} windows, {len(false)} healthy ones paged and {len(caught)} falls were caught")
    assert len(false) < 0.005 * WINDOWS
    assert len(caught) > 0.95 * WINDOWS
