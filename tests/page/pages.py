"""Reports made straight from arrays, and ways to read them."""

import json
import re

import numpy as np

from streameval.config import Config
from streameval.core.batch import Batch, Coded
from streameval.core.metrics.rows import CONFUSION_COUNTS, Plan, Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import EVER
from streameval.outputs.page.report import Report
from streameval.outputs.page.scope import Scope
from streameval.outputs.tables.mistakes import Sources

UNLABELLED = 2


def scored(size=5000, gap=1.8, base_rate=0.1, seed=0):
    """Calibrated logits and their labels."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(size) < base_rate).astype(np.int64)
    return gap * (rng.normal(size=size) + labels * gap) - gap**2 / 2 + np.log(base_rate / (1 - base_rate)), labels


def sigmoid(logits):
    return 1 / (1 + np.exp(-logits))


def view_of(scores, labels, thresholds=(), weights=None, models=None, segments=None):
    def column(name, values):
        if values is None:
            return {}
        names, codes = np.unique(values, return_inverse=True)
        return {name: Coded(codes, names.tolist())}

    counter = DeltaBuilder(None, thresholds)
    by, segments = column("model", models), column("country", segments)
    counter.add(Batch(np.asarray(scores, float), np.asarray(labels), weights=weights, by=by, segments=segments))
    delta = counter.flush()
    histograms = {delta.series[id_]: cells for id_, cells in delta.panes[EVER].by_series.items()}
    return View("all", None, histograms, histograms)


def report_of(plan, title="scores.csv"):
    return Report(Reporter(plan), Scope(title, Config.of({}).results), Sources((), (), with_ids=False), series=1)


def html_of(view, thresholds=(0.5,), title="scores.csv", **plan):
    return report_of(Plan(lambda _: thresholds, **plan), title).html([view])


def content_of(html):
    return json.loads(re.search(rb'id="given">(.*?)</script>', html)[1])["content"]


def detail_of(view, **options):
    return content_of(html_of(view, **options))["series"][0]["details"]["all"]


def brute_force(scores, labels, threshold, weights=1):
    flagged = scores >= threshold
    cells = {"tp": (flagged, 1), "fp": (flagged, 0), "tn": (~flagged, 0), "fn": (~flagged, 1)}
    return {name: ((side & (labels == label)) * weights).sum() for name, (side, label) in cells.items()}


def shown_counts(page):
    """The threshold and the confusion matrix, read at one moment."""
    threshold, *counts = page.evaluate(
        """() => [document.querySelector("#threshold").value,
                  ...["#tp", "#fp", "#tn", "#fn"].map((id) => document.querySelector(id).textContent)]"""
    )
    return float(threshold), dict(zip(CONFUSION_COUNTS, (int(count.replace(",", "")) for count in counts), strict=True))


def figure(page, section, name):
    return page.locator(f"#{section} [data-metric={name}]")
