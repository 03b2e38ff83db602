"""Standard errors against the spread of many simulated samples, and intervals against the unbinned truth."""

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from streameval import Histogram

SAMPLES = 1500  # Their spread is then known to within 2%.


def scored(rng, count):
    labels = rng.random(count) < 0.2
    return 1 / (1 + np.exp(1.5 - 1.5 * labels - rng.normal(size=count))), labels


def sampled(rng):
    """15% of high scores and 1% of the rest are labelled."""
    scores, labels = scored(rng, 20_000)
    chances = np.where(scores >= 0.4, 0.15, 0.01)
    kept = rng.random(len(scores)) < chances
    return scores[kept], labels[kept], 1 / chances[kept]


def money(rng):
    """Skewed amounts, larger at low scores."""
    scores, labels = scored(rng, 2000)
    return scores, labels, rng.lognormal(4 - 2 * scores, 0.8)


def money_in_few_bins(rng):
    scores, labels, weights = money(rng)
    return scores.round(1), labels, weights


@pytest.mark.parametrize("draw", [sampled, money, money_in_few_bins])
def test_standard_errors_under_weights_are_the_true_spread(draw):
    rng, aucs, recalls, found = np.random.default_rng(1), [], [], []
    for number in range(SAMPLES):
        scores, labels, weights = draw(rng)
        histogram = Histogram().update(scores, labels, weights)
        aucs.append(histogram.roc_auc)
        recalls.append(np.average(scores[labels] >= 0.4, weights=weights[labels]))
        if number < 300:
            found.append(histogram.metrics([0.4]))
    errors = [(each["roc_auc_stderr"], each["thresholds"][0]["recall_stderr"]) for each in found]
    assert np.square(errors).mean(axis=0) ** 0.5 == approx([np.std(aucs), np.std(recalls)], rel=0.05)


@pytest.mark.parametrize("threshold", [0.3, 0.5, 0.0, 2.0])
def test_the_standard_error_of_recall_is_the_jackknifes(threshold):
    scores = np.array([0.1, 0.2, 0.3, 0.7, 0.9])
    for given in (None, np.array([9.0, 2, 2, 1, 5])):
        weights = np.ones(5) if given is None else given
        flagged = scores >= threshold
        left_out = [np.average(np.delete(flagged, n), weights=np.delete(weights, n)) for n in range(5)]
        moves = np.array(left_out) - np.average(flagged, weights=weights)
        (at,) = Histogram([threshold]).update(scores, [1] * 5, given).metrics()["thresholds"]
        assert at["recall_stderr"] == approx((moves @ moves * 4 / 5) ** 0.5)


def test_the_interval_of_a_difference_covers_what_binning_hides():
    scores, labels = scored(np.random.default_rng(2), 5000)
    found = Histogram().update(0.5 + scores / 1e5, labels).metrics(champion=Histogram().update(scores, labels))
    assert found["roc_auc_difference"] < -0.3
    assert found["roc_auc_difference_low"] < 0 < found["roc_auc_difference_high"]


@pytest.mark.parametrize(
    ("shown", "exact"),
    [
        (lambda s: s.round(2), True),
        (lambda s: (s * 5).round() - 7, True),
        (lambda s: s * 0 + 0.5, True),
        (lambda s: s.round(1) + s / 1e9, False),
        (lambda s: np.where(s > 0.5, 1, s / 1e20), False),
        (lambda s: np.where(s > 0.5, 1e8, 0.5 + s / 1e5), False),
    ],
)
def test_scores_that_truly_tie_do_not_widen_the_bound(shown, exact):
    scores, labels = scored(np.random.default_rng(3), 100_000)
    found = Histogram().update(shown(scores), labels).metrics()
    assert abs(found["roc_auc"] - roc_auc_score(labels, shown(scores))) <= found["roc_auc_error_bound"] + 1e-9
    assert (found["roc_auc_error_bound"] < 1e-4) == exact
