"""Every metric that scikit-learn also has, weighted too."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import ks_2samp
from sklearn import calibration, metrics

from streameval import Histogram
from tests.support.witness import SHAPES, delong_variance, sample, samples, snapped

PROBABILITIES = ("probabilities", "crowded near 0", "crowded near 1", "few values")


@given(samples())
def test_auc_is_within_its_bound(data):
    scores, labels, weights = data
    found = Histogram().update(*data).metrics()
    exact = metrics.roc_auc_score(labels, scores, sample_weight=weights)
    assert abs(found["roc_auc"] - exact) <= found["roc_auc_error_bound"] + 1e-9


@pytest.mark.parametrize("shape", SHAPES)
def test_auc_needs_no_tuning(shape):
    scores, labels = sample(np.random.default_rng(1), 200_000, shape, base_rate=0.01)
    assert Histogram().update(scores, labels).roc_auc == approx(metrics.roc_auc_score(labels, scores), abs=2e-5)


@given(samples())
def test_ranking_is_exact_on_the_grid(data):
    scores, labels, weights = snapped(data[0]), *data[1:]
    histogram = Histogram().update(scores, labels, weights)
    found, curves = histogram.metrics(), histogram.curves()
    fpr, tpr, thresholds = metrics.roc_curve(labels, scores, sample_weight=weights, drop_intermediate=False)
    precision, recall, _ = metrics.precision_recall_curve(labels, scores, sample_weight=weights)
    assert found["roc_auc"] == approx(metrics.auc(fpr, tpr))
    assert found["gini"] == approx(2 * metrics.auc(fpr, tpr) - 1, abs=1e-9)
    assert found["ks"] == approx(abs(tpr - fpr).max())
    assert found["average_precision"] == approx(metrics.average_precision_score(labels, scores, sample_weight=weights))
    assert curves["threshold"].tolist() == thresholds.tolist()
    np.testing.assert_allclose([curves["false_positive_rate"], curves["recall"]], [fpr, tpr], atol=1e-9)
    np.testing.assert_allclose(curves["precision"][1:], precision[-2::-1], atol=1e-9)
    assert found["best_f1"] == approx(np.max(2 * precision * recall / np.maximum(precision + recall, 1e-300)))
    assert found["recall_at_fpr"] == approx(tpr[fpr <= 0.01].max())
    assert found["recall_at_precision"] == approx(recall[precision >= 0.9].max())


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(samples(), st.integers(0, 3))
def test_measures_are_exact_at_any_configured_threshold(data, row):
    scores, labels, weights = data
    (found,) = Histogram([scores[row]]).update(*data).metrics(fp_cost=2, fn_cost=7)["thresholds"]
    flagged = (scores >= scores[row]).astype(int)
    tn, fp, fn, tp = metrics.confusion_matrix(labels, flagged, sample_weight=weights).ravel()
    assert [found[cell] for cell in ("tp", "fp", "tn", "fn")] == approx([tp, fp, tn, fn], abs=1e-7)
    assert (found["cost"], found["unresolved_events"]) == (approx(2 * fp + 7 * fn, abs=1e-6), 0)
    for name, witness in {
        "precision": metrics.precision_score,
        "recall": metrics.recall_score,
        "accuracy": metrics.accuracy_score,
        "balanced_accuracy": metrics.balanced_accuracy_score,
        "f1": metrics.f1_score,
        "mcc": metrics.matthews_corrcoef,
    }.items():
        # scikit-learn gives 0 for an undefined MCC.
        assert (found[name] or 0) == approx(witness(labels, flagged, sample_weight=weights), abs=1e-6), name
    assert found["specificity"] == approx(metrics.recall_score(labels, flagged, sample_weight=weights, pos_label=0))


@given(samples(PROBABILITIES))
def test_probability_measures_do_not_depend_on_bins(data):
    scores, labels, weights = data
    found = Histogram().update(*data).update([0.123, 0.9]).metrics()
    loss = metrics.log_loss(labels, scores, sample_weight=weights)
    base_rate = np.average(labels, weights=weights)
    naive = metrics.log_loss(labels, np.full(len(labels), base_rate), sample_weight=weights)
    assert found["log_loss"] == approx(loss)
    assert found["brier"] == approx(metrics.brier_score_loss(labels, scores, sample_weight=weights))
    assert found["normalised_entropy"] == approx(loss / naive)
    assert found["predicted_over_observed"] == approx(np.average(scores, weights=weights) / base_rate)


def test_many_events_take_the_threaded_path_to_the_same_numbers():
    scores, labels = sample(np.random.default_rng(2), 2_600_001)
    scores[:3], labels[:3] = [0, 1, 1], [1, 0, 1]
    found = Histogram().update(scores, labels).metrics()
    assert found["log_loss"] == approx(metrics.log_loss(labels, scores), rel=1e-10)
    assert found["mean_score"] == approx(scores.mean(), rel=1e-10)
    assert found["thresholds"][0]["tp"] == np.sum((scores >= 0.5) & (labels == 1))


def test_calibration():
    scores, labels = sample(np.random.default_rng(3), 20_000)
    histogram = Histogram().update(scores, labels)
    for strategy, tolerance in (("uniform", 1e-4), ("quantile", 2e-3)):
        observed, predicted = calibration.calibration_curve(labels, scores, n_bins=10, strategy=strategy)
        found = histogram.calibration(10, strategy)
        np.testing.assert_allclose([found["observed"], found["predicted"]], [observed, predicted], atol=tolerance)
    buckets = (scores * 10).astype(int)
    gaps = [abs((scores - labels)[buckets == bucket].sum()) for bucket in range(10)]
    assert histogram.metrics()["expected_calibration_error"] == approx(sum(gaps) / len(scores), abs=1e-4)


@pytest.mark.parametrize("shape", SHAPES)
def test_standard_error_is_delongs_and_ks_is_scipys(shape):
    scores, labels = sample(np.random.default_rng(4), 600, shape)
    scores = snapped(scores)
    for weights in (None, np.where(labels, 0.25, 40)):  # A weight for a whole class adds no information.
        found = Histogram().update(scores, labels, weights).metrics()
        assert found["roc_auc_stderr"] ** 2 == approx(delong_variance(scores, labels))
        assert found["ks"] == approx(ks_2samp(scores[labels == 1], scores[labels == 0]).statistic)


def test_operating_points_and_gains_against_brute_force():
    rng = np.random.default_rng(5)
    scores = rng.permutation(1000) / 1000
    labels = (rng.random(1000) < scores**2).astype(int)
    histogram = Histogram().update(scores, labels)
    found = histogram.metrics(fn_cost=5, top_share=0.05)
    costs = {t: np.sum((scores >= t) & (labels == 0)) + 5 * np.sum((scores < t) & (labels == 1)) for t in scores}
    assert found["lowest_cost"] == costs[found["lowest_cost_threshold"]] == min(costs.values())
    assert found["best_f1"] == approx(metrics.f1_score(labels, scores >= found["best_f1_threshold"]))
    ranked = labels[np.argsort(-scores)]
    assert found["precision_at_top"] == approx(ranked[:50].mean())
    table = histogram.gains_table()
    assert table["positives"] == approx(ranked.reshape(10, -1).sum(axis=1))
    assert table["lift"] == approx(ranked.reshape(10, -1).mean(axis=1) / labels.mean())

    def area(order):
        return np.trapezoid(np.append(0, order.cumsum()))

    assert found["gains_area_ratio"] == approx(area(ranked) / area(np.sort(labels)[::-1]))


def test_champion_interval_covers_the_true_difference():
    rng, covered = np.random.default_rng(6), 0
    for _ in range(300):
        champion, challenger = (Histogram().update(*sample(rng, 300)) for _ in range(2))
        found = challenger.metrics(champion=champion)
        assert found["roc_auc_difference"] == approx(challenger.roc_auc - champion.roc_auc)
        covered += found["roc_auc_difference_low"] < 0 < found["roc_auc_difference_high"]
    assert 0.92 < covered / 300 < 0.98
