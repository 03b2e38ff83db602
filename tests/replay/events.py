"""Seeded events, and what scikit-learn makes of any window of them."""

from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pytest
from sklearn.metrics import log_loss, roc_auc_score

from streameval.cli.parser import parse
from streameval.core.batch import Batch, Coded
from streameval.offline.results import deliver, prepare
from streameval.units import epoch_ms

MODELS = ["a", "b"]


@dataclass
class Events:
    times_ms: np.ndarray
    scores: np.ndarray
    labels: np.ndarray
    models: np.ndarray
    weights: np.ndarray

    @classmethod
    def at(cls, times_ms, seed=0):
        rng, count = np.random.default_rng(seed), len(times_ms)
        labels = (rng.random(count) < 0.4).astype(np.uint8)
        scores = np.round(1 / (1 + np.exp(0.5 - labels - rng.normal(size=count))), 3).clip(0.001, 0.999)
        return cls(np.array(times_ms), scores, labels, rng.integers(2, size=count), rng.uniform(0.1, 3, count))

    def batch(self, *, weighted=False, names=MODELS):
        by = {"model": Coded(self.models, names)}
        return Batch(self.scores, self.labels, self.times_ms, self.weights if weighted else None, by=by)

    def records(self):
        columns = (column.tolist() for column in (self.times_ms, self.scores, self.labels, self.models, self.weights))
        return [
            {"timestamp": time, "score": score, "label": label, "model": MODELS[model], "weight": weight}
            for time, score, label, model, weight in zip(*columns, strict=True)
        ]

    def rows(self, model, start_ms, end_ms):
        return (self.models == MODELS.index(model)) & (self.times_ms >= start_ms) & (self.times_ms < end_ms)

    def auc(self, rows, weights=None):
        both = len(set(self.labels[rows])) == 2
        return roc_auc_score(self.labels[rows], self.scores[rows], sample_weight=weights) if both else None

    def check(self, result, start_ms, end_ms, *, weighted=False):
        """That a line of JSON output is right for this window."""
        rows = self.rows(result["group"]["model"], start_ms, end_ms)
        labels, scores, weights = self.labels[rows], self.scores[rows], self.weights[rows] if weighted else None
        assert (result["positives"], result["negatives"]) == (labels.sum(), len(labels) - labels.sum())
        assert result["roc_auc"] == pytest.approx(self.auc(rows, weights), abs=1e-9)
        assert result["log_loss"] == pytest.approx(log_loss(labels, scores, sample_weight=weights, labels=[0, 1]))


def bounds(row):
    return tuple(epoch_ms(datetime.fromisoformat(row[name])) for name in ("start", "end"))


def config_of(*options):
    return parse(["replay", "--brokers", "unused", *map(str, options)], {})[1]


def deliver_batches(batches, *options):
    """What `evaluate` and `replay` do once they have batches."""
    config = config_of(*options)
    with prepare(config.period, config.outputs) as panes:
        for batch in batches:
            builder = panes.steps.builder()
            builder.add(batch)
            panes.apply(builder.flush())
        deliver(panes, config.outputs)
