"""Two models that score the same events, and DeLong's paired test on their exact ranks."""

import numpy as np
from scipy.special import expit
from scipy.stats import rankdata

from streameval.core.batch import MODEL, Batch
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.panes import View
from streameval.core.windows.schedule import EVER

# The base rate, and scores from a signal that is standard normal for negatives.
SHAPES = {
    "balanced": (0.5, lambda signal: expit(signal - 0.7)),
    "rare": (0.02, lambda signal: expit(1.5 * signal - 5)),
    "saturated": (0.3, lambda signal: expit(12 * (signal - 0.7))),
    "narrow": (0.3, lambda signal: 0.5 + 0.002 * signal),
    "integer": (0.3, lambda signal: np.round(600 + 60 * signal)),
    "ratings": (0.3, lambda signal: np.round(2 + signal).clip(1, 5)),
    "logits": (0.3, lambda signal: 2 * signal - 1),
}
CONTEST = ["roc_auc_paired", *(f"roc_auc_difference{end}" for end in ("", "_low", "_high", "_stderr"))]


def equal_models(rng, size, shape="balanced", correlation=0.9, models=2):
    """A column of scores for each model, and the labels."""
    base_rate, scores_of = SHAPES[shape]
    labels = (rng.random(size) < base_rate).astype(np.uint8)
    noise = correlation**0.5 * rng.normal(size=(size, 1)) + (1 - correlation) ** 0.5 * rng.normal(size=(size, models))
    return scores_of(noise + 1.5 * labels[:, None]), labels


def exact_stderr(scores, labels):
    """Of the difference between the AUCs of two columns, in which NaN is no score."""
    variance = 0
    for class_ in (0, 1):
        shares = np.zeros(scores.shape)
        for model, column in enumerate(scores.T):
            present = ~np.isnan(column)
            own = present & (labels == class_)
            outranked = rankdata(column[present])[own[present]] - rankdata(column[own])
            outranked /= present.sum() - own.sum()
            shares[own, model] = (outranked - outranked.mean()) / np.sqrt(own.sum() * (own.sum() - 1))
        variance += np.square(shares[:, 0] - shares[:, 1]).sum()
    return variance**0.5


def batch_of(scores, labels, **columns):
    return Batch(scores, labels, models=tuple("abcdefgh"[: scores.shape[1]]), **columns)


def counted(*batches, champion="a"):
    """The histograms by series."""
    builder = DeltaBuilder(None, fold_size=1, champion={MODEL: champion})
    for batch in batches:
        builder.add(batch)
    delta = builder.flush()
    return {delta.series[id_]: cells for id_, cells in delta.panes[EVER].by_series.items()}


def contests(histograms, champion="a"):
    """By the challenger's name, and its segment value if it has one."""
    rows = Reporter(Plan(champion={MODEL: champion}, names=CONTEST)).rows([View("all", None, histograms, None)])
    return {dict(row.series.model)[MODEL] + row.series.value: row.values for row in rows if row.champion}


def compared(scores, labels, **columns):
    return contests(counted(batch_of(scores, labels, **columns)))["b"]


def excludes_zero(contest):
    return not contest["roc_auc_difference_low"] <= 0 <= contest["roc_auc_difference_high"]
