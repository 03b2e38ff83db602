"""Worked examples, published values, and faults that similar tools have shipped."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from streameval import Histogram


def of(positives, negatives, **options):
    return Histogram(**options).update([*positives, *negatives], [1] * len(positives) + [0] * len(negatives))


def cells(at):
    return [at[cell] for cell in ("tp", "fp", "tn", "fn")]


def test_mailing_example():
    found = of([0.9] * 66 + [0.4] + [0.1] * 184, [0.9] * 28 + [0.4] * 10 + [0.1] * 711).metrics([0.5, 0.3])
    high, low = found["thresholds"]
    assert (cells(high), cells(low)) == ([66, 28, 721, 185], [67, 38, 711, 184])
    assert [high["precision"], found["base_rate"], high["recall"], high["flagged_share"]] == approx(
        [0.7021, 0.251, 0.2629, 0.094], abs=5e-5
    )
    assert round(high["lift"], 1) == 2.8
    assert low["recall"] > high["recall"] and low["precision"] < high["precision"]


def test_calling_everyone_healthy():
    found = of([0] * 10, [0] * 90).metrics()
    (at,) = found["thresholds"]
    assert (at["accuracy"], at["recall"], at["specificity"], at["precision"]) == (0.9, 0, 1, None)
    assert found["majority_accuracy"] == 0.9


def test_the_less_accurate_credit_model_is_the_better():
    a = of([0] * 8, [0] * 92).metrics(fn_cost=50)
    b = of([0.9] * 8, [0.9] * 32 + [0.1] * 60).metrics(fn_cost=50)
    assert (a["thresholds"][0]["accuracy"], b["thresholds"][0]["accuracy"]) == (0.92, 0.68)
    assert b["gains_area_ratio"] > a["gains_area_ratio"] and b["gini"] > a["gini"] == 0
    assert (a["thresholds"][0]["cost"], b["thresholds"][0]["cost"]) == (400, 32)


def test_bins_are_fine_at_the_ends():
    assert of([5e-6, 7e-6], [1e-6, 3e-6]).roc_auc == 1
    assert of([1 - 1e-6, 1 - 3e-6], [1 - 5e-6, 1 - 7e-6]).roc_auc == 1


def test_an_edge_is_not_lost_to_rounding():
    assert cells(of([0.29], []).metrics([0.29])["thresholds"][0]) == [1, 0, 0, 0]
    narrow = Histogram([0.29, 0.12345]).update(np.array([0.29, 0.12345], np.float32), [1, 1])
    assert [at["tp"] for at in narrow.metrics()["thresholds"]] == [1, 2]
    assert cells(of([0.9], [], score_of="negative").metrics([0.1])["thresholds"][0]) == [1, 0, 0, 0]


def test_no_scale_is_guessed_from_a_batch():
    found = Histogram().update(1.4, 1).update(2.1, 1).update(0.95, 0).metrics()
    assert found["roc_auc"] == 1
    assert found["log_loss"] is found["brier"] is found["expected_calibration_error"] is None
    assert of([1.0], [0.0]).metrics()["brier"] == 0
    assert of([1.0005], [0.0]).metrics()["brier"] is of([1.0], [-1e-300]).metrics()["brier"] is None


def test_aucs_are_not_averaged():
    assert (of([0.9], [0.8]) + of([0.2], [0.1])).roc_auc == 0.75


def test_one_class_only():
    found = of([], [0.2, 0.7]).metrics()
    assert cells(found["thresholds"][0]) == [0, 1, 1, 0]
    assert found["roc_auc"] is found["thresholds"][0]["recall"] is None


def test_precision_recall_curve_does_not_start_at_one():
    assert of([0.5], [0.5] * 99).metrics()["average_precision"] == 0.01


def test_billions_do_not_overflow():
    total, power = Histogram(), of([0.9], [0.1])
    for bit in f"{4_000_000_000:b}"[::-1]:
        total, power = total + power if bit == "1" else total, power + power
    found = Histogram.from_bytes(total.to_bytes()).metrics()
    assert (found["roc_auc"], found["positives"], found["thresholds"][0]["mcc"]) == (1, 4_000_000_000, 1)
    assert found["brier"] == approx(0.01)


def test_weights_count():
    assert Histogram().update([0.9, 0.4, 0.6, 0.1], [1, 1, 0, 0], [1, 1, 10, 1]).roc_auc == approx(6 / 11)


def test_a_threshold_that_older_counts_cannot_resolve_says_so():
    old, new = of([0.43211, 0.43219], [0.9]), of([0.43211, 0.43219], [], thresholds=[0.43215])
    assert [(at["tp"], at["unresolved_events"]) for at in new.metrics()["thresholds"]] == [(1, 0)]
    (at,) = (old + new).metrics([0.43215])["thresholds"]
    assert (at["tp"], at["unresolved_events"]) == (3, 2)


@pytest.mark.parametrize(
    ("score", "auc", "average_precision", "counts", "variance"),
    [
        ("s100b", 0.731368564, 0.685620923, [12, 2, 70, 29], 0.002668682457),
        ("wfns", 0.823678862, 0.680336637, [41, 72, 0, 0], 0.001469914709),
        ("ndka", 0.611957995, 0.486248723, [41, 72, 0, 0], 0.003190810549),
    ],
)
def test_asah(reference, score, auc, average_precision, counts, variance):
    data = pd.read_csv(reference / "proc_asah.csv")
    found = Histogram(positive="Poor", negative="Good").update(data[score], data["outcome"]).metrics()
    assert [found["roc_auc"], found["average_precision"]] == approx([auc, average_precision], abs=1e-9)
    assert found["roc_auc_stderr"] ** 2 == approx(variance, abs=1e-12)
    assert cells(found["thresholds"][0]) == counts


def test_yardstick(reference):
    data = pd.read_csv(reference / "yardstick_two_class_example.csv")
    found = Histogram(positive="Class1", negative="Class2").update(data["Class1"], data["truth"]).metrics()
    assert [found["roc_auc"], found["average_precision"]] == approx([0.939313857, 0.946557024], abs=1e-4)
    assert [found["log_loss"], found["brier"]] == approx([0.328309650, 0.10561859], abs=1e-8)
    assert (cells(found["thresholds"][0]), found["thresholds"][0]["mcc"]) == ([227, 50, 192, 31], approx(0.676847560))
    weighted = Histogram(positive="Class1", negative="Class2", score_of="negative")
    found = weighted.update(data["Class2"], data["truth"], data["weight"]).metrics()
    assert [found["roc_auc"], found["average_precision"]] == approx([0.932440522, 0.942203168], abs=1e-4)
    assert [found["log_loss"], found["thresholds"][0]["f1"]] == approx([0.348618922, 0.846854939], abs=1e-8)


def test_nfl(reference):
    data = pd.read_csv(reference / "fivethirtyeight_nfl_games.csv")
    with pytest.raises(ValueError, match=r"labels\[\d+\] is 0.5"):
        Histogram().update(data["elo_prob1"], data["result1"])
    decided = data[data["result1"] != 0.5]
    found = Histogram().update(decided["elo_prob1"], decided["result1"]).metrics()
    assert abs(found["roc_auc"] - 0.709285804) <= min(found["roc_auc_error_bound"], 1e-4)
    assert found["average_precision"] == approx(0.762454492, abs=1e-4)
    assert cells(found["thresholds"][0]) == [7682, 3633, 3295, 1884]
    assert np.sum(data["result1"] == 0.5) == 316
