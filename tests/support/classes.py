"""Events with several classes, and scikit-learn's word on their results."""

import warnings

import numpy as np
import pytest
from sklearn import metrics

NAMES = ["spam", "abuse", "fine", "adult", "scam"]  # Not in the alphabet's order.
CLASSES = ",".join(NAMES)


def sample(size, seed=0):
    """Labels as indexes, and probabilities that lie on the grid and add up to 1."""
    random = np.random.default_rng(seed)
    labels = random.choice(len(NAMES), size, p=[0.2, 0.1, 0.4, 0.15, 0.15])
    odds = np.exp(random.normal(size=(size, len(NAMES))) + 1.5 * np.eye(len(NAMES))[labels])
    return labels, random.multinomial(1000, odds / odds.sum(axis=1, keepdims=True)) / 1000


def assert_as_scikit_learn(rows, labels, scores, weights=None, unlabelled=0, threshold=0.5):
    """`rows` are one series' results in JSON. `labels` are indexes, or a row of flags for each event."""
    by_target = {row["target"]: row for row in rows}
    assert len(rows) == len(by_target) and by_target.keys() == {None, *NAMES}
    single, weighted = labels.ndim == 1, {"sample_weight": weights}
    flags = np.eye(len(NAMES), dtype=int)[labels] if single else labels
    for name, truth, score in zip(NAMES, flags.T, scores.T, strict=True):
        row = by_target[name]
        assert (row["positives"], row["negatives"], row["unlabelled"]) == (truth.sum(), (1 - truth).sum(), unlabelled)
        assert row["roc_auc"] == pytest.approx(metrics.roc_auc_score(truth, score, **weighted))
        assert row["log_loss"] == pytest.approx(metrics.log_loss(truth, score, **weighted))
        (at,) = row["thresholds"]
        expected = metrics.confusion_matrix(truth, score >= threshold, **weighted).ravel()
        assert [at[cell] for cell in ("tn", "fp", "fn", "tp", "unresolved_events")] == pytest.approx([*expected, 0])

    summary, top = by_target[None], scores.argmax(axis=1)
    expected = {
        "labelled": len(labels),
        "unlabelled": unlabelled,
        "macro_roc_auc": metrics.roc_auc_score(flags, scores, **weighted),
        "weighted_roc_auc": metrics.roc_auc_score(flags, scores, average="weighted", **weighted),
        "macro_average_precision": metrics.average_precision_score(flags, scores, **weighted),
    }
    if single:
        with warnings.catch_warnings(action="ignore"):  # Scores need not add up to 1.
            expected["multiclass_log_loss"] = metrics.log_loss(labels, scores, **weighted)
        expected["top1_accuracy"] = metrics.accuracy_score(labels, top, **weighted)
        expected["macro_f1"] = metrics.f1_score(labels, top, average="macro", **weighted)
        assert np.array(summary["confusion_matrix"]) == pytest.approx(metrics.confusion_matrix(labels, top, **weighted))
    else:
        expected |= dict.fromkeys(["multiclass_log_loss", "top1_accuracy", "macro_f1", "confusion_matrix"])
    assert {name: summary[name] for name in expected} == pytest.approx(expected)
    return True
