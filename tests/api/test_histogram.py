import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from streameval import Histogram
from tests.support.witness import sample, samples

pytestmark = pytest.mark.filterwarnings("error")


def flat(histogram):
    found = histogram.metrics()
    found = {**found.pop("thresholds")[0], **found}
    return {name: value for name, value in found.items() if value is not None}


@given(samples(), st.randoms(use_true_random=False))
def test_any_split_in_any_order_gives_the_same_result(data, random):
    threshold = [data[0][0]]
    rows = np.random.default_rng(random.randrange(99)).permutation(len(data[0]))
    parts = np.split(rows, sorted(random.randrange(len(rows)) for _ in range(5)))
    histograms = [Histogram(threshold).update(*(c if c is None else c[part] for c in data)) for part in parts]
    merged, whole = flat(sum(histograms)), flat(Histogram(threshold).update(*data))
    assert merged == approx(whole, rel=1e-9, abs=1e-9)
    if data[2] is None:
        assert sum(histograms).to_bytes() == sum(reversed(histograms)).to_bytes()


@given(samples())
def test_bytes_and_pickle_lose_nothing(data):
    histogram = Histogram([0.43218765]).update(*data).update([0.3])
    assert flat(Histogram.from_bytes(bytes(histogram), [0.43218765])) == flat(histogram)
    assert flat(pickle.loads(pickle.dumps(histogram))) == flat(histogram)


@pytest.mark.parametrize(
    "labels", [[1, 0, None, 1], [True, False, None, True], ["Yes", "no", None, "TRUE"], [1.0, 0.0, None, 1.0]]
)
@pytest.mark.parametrize(
    "column",
    [
        *(list, np.array, pd.Series, pd.array, pd.Categorical, pl.Series, pa.array),
        lambda v: pa.chunked_array([v[:2], v[2:]]),
        lambda v: pa.chunked_array([v[:2], v[2:]]).dictionary_encode(),
        lambda v: pd.Series(pd.arrays.ArrowExtensionArray(pa.array(v).dictionary_encode())),
    ],
)
def test_every_kind_of_column(column, labels):
    found = Histogram().update(column([0.9, 0.4, 0.5, 0.3]), column(labels), column([1, 1, 1, 3])).metrics()
    assert [found[name] for name in ("positives", "negatives", "unlabelled", "roc_auc")] == [2, 1, 1, 0.25]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0.1, float("nan")], [0, 1]), r"scores\[1\] is nan, which is not a finite number"),
        (([0.1, "high"], [0, 1]), r"scores\[1\] is 'high'"),
        (([0.1, 0.2], [0, -1]), r"labels\[1\] is -1, which is not a known label"),
        (([0.1, 0.2], [0, 1], [1, -1]), r"weights\[1\] is -1"),
        (([0.1, 0.2], [0]), "2 scores, 1 labels"),
        (([[0.1, 0.9]], [0]), r"predict_proba\(X\)\[:, 1\]"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(arguments, message):
    histogram = Histogram().update([0.5], [1])
    before = histogram.to_bytes()
    with pytest.raises(ValueError, match=message):
        histogram.update(*arguments)
    assert histogram.to_bytes() == before


@pytest.mark.parametrize("events", [([], []), ([0.5], [None]), ([0.5, 0.6], [0, 1], [0, 0])])
def test_nothing_to_measure_is_undefined_everywhere(events):
    histogram = Histogram().update(*events)
    found = histogram.metrics(champion=histogram, reference=histogram)
    assert {found[name] for name in ("roc_auc", "log_loss", "best_f1", "lowest_cost", "estimated_roc_auc")} == {None}
    assert np.isnan(
        [*histogram.curves()["recall"], *histogram.gains_table()["lift"], *histogram.calibration()["observed"]]
    ).all()


def test_adding_leaves_both_sides_alone():
    left, right = Histogram().update([0.9], [1]), Histogram().update([0.1], [0], [3])
    total = (left + right).update([0.2], [0])
    assert [h.metrics()["thresholds"][0]["tn"] for h in (left, right, total)] == [0, 3, 4]


def test_weighted_and_unweighted_events_mix():
    scores, labels = sample(np.random.default_rng(0), 204)
    mixed = Histogram().update(scores[:200], labels[:200]).update(scores[200:], labels[200:], [3] * 4)
    assert flat(mixed) == approx(flat(Histogram().update(scores, labels, [1] * 200 + [3] * 4)))


def test_rounding_error_in_weights_is_not_taken_for_a_flagged_event():
    rng = np.random.default_rng(0)
    events = rng.choice([0.43211, 0.1], 20_000), rng.integers(2, size=20_000), rng.random(20_000)
    (at,) = Histogram([0.43218765]).update(*events).metrics()["thresholds"]
    assert (at["tp"], at["fp"], at["precision"]) == (0, 0, None)


def test_several_positive_labels_and_masked_ones():
    labels = np.ma.array(["a", "b", "c", "a"], mask=[0, 0, 0, 1])
    found = Histogram(positive=["a", "b"], negative="c").update([0.1] * 4, labels).metrics()
    assert [found[name] for name in ("positives", "negatives", "unlabelled")] == [2, 1, 1]


@pytest.mark.filterwarnings("error")
def test_a_label_that_is_negative_only_by_default_is_named_once():
    scores, labels = [0.9, 0.1, 0.8], ["fraud", "no", "pending"]
    with pytest.warns(UserWarning, match=r"\['pending'\].*unlabelled="):
        histogram = Histogram(positive="fraud").update(scores, labels)
    assert histogram.update(scores, labels).metrics()["negatives"] == 4
    told = Histogram(positive="fraud", unlabelled="pending").update(scores, labels)
    assert repr((told + told).update(0.5, ["pending"])) == "<Histogram of 2 positives, 2 negatives, 3 unlabelled>"
