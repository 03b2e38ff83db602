"""The figures that the page is given."""

import subprocess
import sys

import numpy as np
import pytest

from streameval.core.metrics.rows import Row
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import Series
from streameval.outputs.page import report as report_module
from streameval.outputs.page.timeline import Track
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


def test_many_steps_make_few_points_that_keep_a_dip():
    track = Track(most=400)
    for step in range(20_000):
        values = {"roc_auc": {3137: 0.5, 17_000: 0.99}.get(step, 0.9)}
        track.add(Row(Series(), "1m", Span(step * 60_000, (step + 1) * 60_000), values, [], {}))
    points = track.as_object()
    by_auc = dict(zip(points["columns"]["roc_auc"], points["advance_ms"].cumsum() // 60_000 - 1, strict=True))
    assert points["thinned"] and 100 <= len(points["length_ms"]) <= 400 and set(points["length_ms"]) == {60_000}
    assert (by_auc[0.5], by_auc[0.99]) == (3137, 17_000)


def test_a_full_file_keeps_the_charts_of_totals_and_the_worst_segments(monkeypatch):
    monkeypatch.setattr(report_module, "_MOST_CONTENT_BYTES", 200_000)
    logits, labels = scored()

    def margin(series):
        return series["summaries"]["all"]["roc_auc"] - series["summaries"]["all"]["interval"][0]

    series = content_of(html_of(view_of(logits, labels, segments=np.arange(5000) % 30)))["series"]
    charted = [
        "packed_details" in s for s in sorted(series[1:], key=lambda s: s["summaries"]["all"]["roc_auc"] + margin(s))
    ]
    assert series[0]["details"] and len(series) == 31
    assert charted[0] and not charted[-1] and charted == sorted(charted, reverse=True)


def test_plotly_is_read_but_not_imported():
    code = """
import sys
from streameval.outputs.page import document, report
assert b"plotly.js v" in document.plotly_js()
assert "plotly" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True)
