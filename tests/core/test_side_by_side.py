"""Series that are swept together have, to the last bit, the results that each has alone."""

import numpy as np
import pytest

from streameval.core.batch import NO_LABEL, Batch
from streameval.core.histogram import counting
from streameval.core.histogram.sparse import EMPTY, SparseHistogram, merge
from streameval.core.metrics import table, tidying
from streameval.core.metrics.curves import FIXED_CURVES
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.sweep import Sweep

THRESHOLDS = (0.5, 0.123456)


def histogram(rng, size, weight):
    labels = rng.choice([0, 1, NO_LABEL], size).astype(np.uint8)
    plain = rng.random(size)
    scores = rng.choice([plain, plain.round(1), 0.1234 + plain / 10_000, 8 * plain - 4, 4e9 * plain - 2e9])
    return counting.count(Batch(scores, labels, None, weight and weight * rng.lognormal(size=size)), THRESHOLDS)


def results(sweep):
    found = [metric.compute(sweep) for metric in table.OF_WINDOW]
    for threshold in THRESHOLDS:
        found += [metric.compute(sweep.at(threshold)) for metric in table.OF_THRESHOLD]
        found += [metric.compute((sweep, threshold)) for metric in table.OF_THRESHOLD_NOISE]
    return np.concatenate([found, *(curve.compute(sweep, curve.points) for curve in FIXED_CURVES)])


@pytest.mark.parametrize("weights", [[None], [1e15, 1e-12, 1.0]], ids=["counts", "weights far apart"])
def test_a_series_has_the_same_results_beside_any_others(weights):
    rng = np.random.default_rng(0)
    histograms = [histogram(rng, size, weight) for size in (3000, 1, 2, 30, 30, 200, 200) for weight in weights]
    histograms.append(merge([histograms[0], -histograms[-1]]))  # Overdrawn.
    if weights == [None]:  # Together, their counts would overflow a running sum.
        huge = SparseHistogram(np.array([200_000, 200_003]), np.array([2**61, 2**60]))
        histograms = [huge, EMPTY, huge, huge, *histograms, EMPTY]
    alone = [results(Sweep(each, Goals())) for each in histograms]
    np.testing.assert_array_equal(results(Sweep(histograms, Goals())).T, alone)


def test_columns_are_rounded_as_single_values_are():
    rng = np.random.default_rng(0)
    halves = (rng.integers(10**11, 10**12, 3000) + 0.5) / 10.0 ** rng.integers(20, size=3000)
    spread = rng.normal(size=3000) * 10.0 ** rng.integers(-30, 30, 3000)
    tens = np.nextafter(10.0 ** np.arange(-15, 15), [[0], [np.inf]]).ravel()
    values = np.concatenate([halves, spread, tens, [0, 5e-324, np.nan, np.inf, -np.inf, 123456789012345.0]])
    assert tidying.tidied(values[None]) == [list(map(tidying.tidy, values.tolist()))]
