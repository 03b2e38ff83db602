"""The figures that the page is given."""

import subprocess
import sys
import tracemalloc

import numpy as np
import pytest

from streameval.core.metrics.rows import Plan, Reporter, Row
from streameval.core.windows.series import Series
from streameval.outputs.page import document as report_module
from streameval.outputs.page.document import Report
from streameval.outputs.page.timeline import Timeline
from tests.page.pages import brute_force, content_of, detail_of, html_of, scored, sigmoid, view_of

SHAPES = {
    "near 0": (lambda z: sigmoid(z - 9), "log-odds"),
    "near 1": (lambda z: sigmoid(z + 12), "log-odds"),
    "at both ends": (lambda z: sigmoid(4 * z + 8), "log-odds"),
    "spread out": (lambda z: sigmoid(z / 3 + 1), "linear"),
    "narrow": (lambda z: 0.5 + z / 500, "linear"),
    "logits": (lambda z: z, "linear"),
    "credit scores": (lambda z: (650 + 25 * z).round(), "linear"),
    "with outliers": (lambda z: np.append([-1e300, 1e300], z[2:]), "linear"),
    "long tail": (lambda z: np.exp(z + 8), "logarithmic"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_histograms_are_exact_and_spread_out(shape):
    logits, labels = scored(20_000)
    scores = SHAPES[shape][0](logits)
    bars = detail_of(view_of(scores, labels))["histogram"]
    assert bars["scale"] == SHAPES[shape][1]
    assert len(bars["ticks"]) >= 3
    for name, label in (("positives", 1), ("negatives", 0)):
        counts = np.histogram(scores[labels == label], [-np.inf, *bars["edges"][1:-1], np.inf])[0]
        assert bars["shares"][name] == pytest.approx(counts / counts.sum(), abs=1e-5)
        assert max(bars["shares"][name]) < 0.15


ODD = [[0.0], [1.0], [0.3], [0, 1], [-5.0], [1e-300, 2e-300], [1 - 1e-16, 1], [-1e300], [1e300], [1000.1, 1000.2]]


@pytest.mark.parametrize("scores", [*(shape(scored(3000)[0]) for shape, _ in SHAPES.values()), *ODD])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.filterwarnings("error")
def test_every_stop_has_exact_counts(scores, weighted):
    scores, labels = np.resize(np.array(scores, float), 3000), scored(3000)[1]
    weights = np.random.default_rng(1).integers(0, 8, 3000) / 4 if weighted else None
    configured = (0.5, float(scores[7]))
    stops = detail_of(view_of(scores, labels, configured, weights), thresholds=configured)["stops"]
    assert set(configured) <= set(stops["threshold"])
    assert stops["place"] == sorted(stops["place"]) and not any(stops["unresolved_events"])
    for at, threshold in enumerate(stops["threshold"]):
        expected = brute_force(scores, labels, threshold, weights if weighted else 1)
        assert {cell: stops[cell][at] for cell in expected} == expected


def test_the_stops_hold_the_lowest_cost_at_any_prices():
    logits, labels = scored(50_000)
    scores = sigmoid(logits).round(4)
    stops = detail_of(view_of(scores, labels))["stops"]
    thresholds = np.append(np.unique(scores), 2)
    fn, tn = (np.sort(scores[labels == label]).searchsorted(thresholds) for label in (1, 0))
    for price in np.geomspace(0.01, 1000, 40):
        lowest = (tn[-1] - tn + price * fn).min()
        assert (stops["fp"] + price * np.array(stops["fn"])).min() == lowest


def step(auc, series=Series()):  # noqa: B008
    return Row(series, "1m", None, {"roc_auc": auc, "roc_auc_stderr": 0.01, "roc_auc_error_bound": 0}, [], {})


def test_many_steps_make_few_points_that_keep_a_dip():
    report = Report(Reporter(Plan()), "steps")
    for number in range(100_000):
        report.add_step(number * 60_000, [step(0.5 if number == 31_337 else 0.9)])
    content = content_of(report.html([view_of([0.1, 0.9], [0, 1])]))
    ends_ms, (aucs, lows, _) = content["timeline"]["ends_ms"], content["series"][0]["history"]["1m"]
    assert 100 < len(ends_ms) == len(aucs) <= 200 and ends_ms[-1] == 99_999 * 60_000
    assert set(aucs) == {0.9}
    assert [at for at, low in enumerate(lows) if low < 0.5] == [np.searchsorted(ends_ms, 31_337 * 60_000)]


def test_live_history_forgets_old_points_and_old_series():
    timeline = Timeline(keep_ms=300)
    tracemalloc.start()
    for now in range(10_000):
        timeline.add(now, [step(0.9, Series((("model", str(now // 5)),)))])
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert 9000 < timeline.axis()["ends_ms"][0] <= 9700
    assert not timeline.of(Series((("model", "0"),))) and timeline.of(Series((("model", "1999"),)))
    assert held < 1_000_000


def test_a_full_file_keeps_the_charts_of_totals_and_the_worst_segments(monkeypatch):
    monkeypatch.setattr(report_module, "_MOST_CHART_BYTES", 150_000)
    logits, labels = scored()
    series = content_of(html_of(view_of(logits, labels, segments=np.arange(5000) % 30)))["series"]
    charted = [bool(s["details"]) for s in sorted(series[1:], key=lambda s: s["summaries"]["all"]["roc_auc"])]
    assert series[0]["details"] and len(series) == 31
    assert charted[0] and not charted[-1] and charted == sorted(charted, reverse=True)


def test_plotly_is_read_but_not_imported():
    code = """
import sys
from streameval.core.metrics.rows import Plan, Reporter
from streameval.outputs.page.document import Report
assert b"plotly.js v" in Report(Reporter(Plan()), "").html([])
assert "plotly" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
