import numpy as np
import pytest
from pytest import approx
from scipy.stats import ks_2samp
from sklearn import metrics

from streameval import Histogram
from tests.support.witness import snapped


def population(rng, size, mean, spread):
    """Inputs may shift, but a score of p always means a chance of p."""
    scores = 1 / (1 + np.exp(-rng.normal(mean, spread, size)))
    return scores, rng.random(size) < scores


@pytest.mark.parametrize("base", [0, -5])
@pytest.mark.parametrize(("shift", "spread"), [(0, 1.5), (1, 1.5), (-0.5, 0.8), (0.3, 2)])
@pytest.mark.parametrize("reported", [lambda p: p, lambda p: 300 + 550 * p**0.3], ids=["calibrated", "rescaled"])
def test_estimates_follow_a_shift_of_the_inputs(base, shift, spread, reported):
    rng = np.random.default_rng(0)
    then, now = population(rng, 1_000_000, base, 1.5), population(rng, 1_000_000, base + shift, spread)
    reference = Histogram().update(reported(then[0]), then[1])
    threshold = round(reported(np.quantile(now[0], 0.9)), 4)
    found = Histogram([threshold]).update(reported(now[0])).metrics(reference=reference)
    truth = Histogram([threshold]).update(reported(now[0]), now[1]).metrics()
    assert found["roc_auc"] is None
    assert found["estimated_roc_auc"] == approx(truth["roc_auc"], abs=0.01)
    for name in ("precision", "recall"):
        assert found["thresholds"][0][f"estimated_{name}"] == approx(truth["thresholds"][0][name], abs=0.02)


def test_the_estimate_cannot_see_a_change_in_what_scores_mean():
    rng = np.random.default_rng(1)
    scores, labels = population(rng, 50_000, 0, 2)
    found = Histogram().update(scores, rng.permutation(labels)).metrics(reference=Histogram().update(scores, labels))
    assert found["estimated_roc_auc"] == approx(metrics.roc_auc_score(labels, scores), abs=0.005)
    assert (found["roc_auc"], found["score_ks"]) == (approx(0.5, abs=0.01), 0)


def test_psi_and_ks_against_their_definitions():
    rng = np.random.default_rng(2)
    (then, labels), (now, _) = population(rng, 30_000, -6, 1), population(rng, 20_000, -5.6, 1.2)
    then, now = snapped(then), snapped(now)
    found = Histogram().update(now).metrics(reference=Histogram().update(then, labels))
    bounds = np.quantile(then, np.arange(1, 10) / 10)
    expected, actual = (np.bincount(np.searchsorted(bounds, scores)) / len(scores) for scores in (then, now))
    assert found["score_psi"] == approx(np.sum((actual - expected) * np.log(actual / expected)), rel=0.01)
    assert found["score_ks"] == approx(ks_2samp(now, then).statistic)


def test_drift_is_seen_from_a_reference_of_one_value():
    reference = Histogram().update([0.5] * 1000)
    psi = [Histogram().update([score] * 1000).metrics(reference=reference)["score_psi"] for score in (0.1, 0.5, 0.9)]
    assert psi[1] == 0 and min(psi[0], psi[2]) > 5
