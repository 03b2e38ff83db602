"""Paired comparisons from tables of every layout."""

import numpy as np
import pytest
from pytest import approx

from streameval import evaluate
from tests.support.pairs import exact_stderr

STDERR = "roc_auc_difference_stderr"


def challengers(frame, **options):
    return evaluate(frame, **options).to_pandas().dropna(subset="roc_auc_paired").to_dict("records")


@pytest.mark.parametrize("segment", [None, "host"])
def test_each_class_is_compared_in_pairs(segment):
    rng, names = np.random.default_rng(0), ["cat", "dog", "fox"]
    labels = rng.integers(3, size=1500)
    signals = rng.normal(size=(1500, 3)) + np.eye(3)[labels]
    scores = 1 / (1 + np.exp(-signals - [0.1, 0.3, 1] * rng.normal(size=(2, 1500, 3))))
    frame = {"old": scores[0].tolist(), "new": scores[1].tolist(), "label": labels, "host": ["a"] * 1500}
    found = challengers(frame, score=["old", "new"], classes=names, champion="model=old", segment=segment)
    assert len(found) == (6 if segment else 3)
    for row in found:
        target = names.index(row["target"])
        assert row[STDERR] == approx(exact_stderr(scores[:, :, target].T, labels == target), rel=0.02)
