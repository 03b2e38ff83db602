"""Published values and scikit-learn as witnesses, through the command."""

import numpy as np
import pytest
from pytest import approx
from sklearn import metrics


def confusion(row):
    return [row["thresholds"][0][cell] for cell in ("tp", "fp", "tn", "fn")]


@pytest.mark.parametrize(
    ("score", "auc", "average_precision", "cells", "variance"),
    [
        ("s100b", 0.731368564, 0.685620923, [12, 2, 70, 29], 0.002668682457),
        ("wfns", 0.823678862, 0.680336637, [41, 72, 0, 0], 0.001469914709),
        ("ndka", 0.611957995, 0.486248723, [41, 72, 0, 0], 0.003190810549),
    ],
)
def test_asah(evaluate, reference, score, auc, average_precision, cells, variance):
    [row] = evaluate(reference / "proc_asah.csv", "--score", score, "--label", "outcome", "--positive", "Poor")
    assert [row["roc_auc"], row["average_precision"]] == approx([auc, average_precision], abs=1e-9)
    assert row["roc_auc_stderr"] ** 2 == approx(variance, abs=1e-11)
    assert confusion(row) == cells


YARDSTICK = ("--score", "Class1", "--label", "truth", "--positive", "Class1")


def test_yardstick(evaluate, reference):
    [row] = evaluate(reference / "yardstick_two_class_example.csv", *YARDSTICK)
    assert row["roc_auc"] == approx(0.939313857, abs=row["roc_auc_error_bound"] + 1e-9)
    assert row["average_precision"] == approx(0.946557024, abs=2e-5)
    assert [row["log_loss"], row["brier"]] == approx([0.328309650, 0.10561859], abs=1e-8)
    assert row["thresholds"][0]["mcc"] == approx(0.676847560, abs=1e-9)
    assert confusion(row) == [227, 50, 192, 31]


def test_yardstick_weighted(evaluate, reference):
    [row] = evaluate(reference / "yardstick_two_class_example.csv", *YARDSTICK, "--weight", "weight")
    assert row["roc_auc"] == approx(0.932440522, abs=row["roc_auc_error_bound"] + 1e-9)
    assert row["average_precision"] == approx(0.942203168, abs=2e-5)
    assert [row["log_loss"], row["thresholds"][0]["f1"]] == approx([0.348618922, 0.846854939], abs=1e-9)


def test_nfl(evaluate, reference, caplog):
    games = (reference / "fivethirtyeight_nfl_games.csv", "--score", "elo_prob1", "--label", "result1")
    [row] = evaluate(*games, "--time", "date")
    assert "316 as unknown_label" in caplog.text
    assert row["roc_auc"] == approx(0.709285804, abs=row["roc_auc_error_bound"])
    assert row["average_precision"] == approx(0.762454492, abs=5e-5)
    assert confusion(row) == [7682, 3633, 3295, 1884]
    assert evaluate(*games, "--time", "date", "--step", "1d", "--to", "1921-01-01")[0]["start"].startswith("1920-09-26")


@pytest.mark.parametrize("days", [1, 2])
def test_windows_agree_with_scikit_learn(evaluate, events, as_csv, small_pieces, days):
    header, *lines = as_csv().splitlines(keepends=True)
    shuffled = header + "".join(np.random.default_rng(2).permutation(lines))
    rows = evaluate(shuffled, "--step", "1d", "--window", f"{days}d", "--weight", "weight")
    columns = {name: np.array(values) for name, values in events.items()}
    assert len(rows) == {1: 8, 2: 10}[days]
    for row in rows:
        start, end = (np.datetime64(row[bound].rstrip("Z")) for bound in ("start", "end"))
        times = columns["timestamp"].astype("datetime64")
        inside = (times >= start) & (times < end) & (columns["model"] == row["group"]["model"])
        labels, scores, weights = (columns[name][inside] for name in ("label", "score", "weight"))
        assert end - start == np.timedelta64(days, "D")
        assert row["positives"] == labels.sum()
        assert row["roc_auc"] == approx(metrics.roc_auc_score(labels, scores, sample_weight=weights))
        assert row["log_loss"] == approx(metrics.log_loss(labels, scores, sample_weight=weights))
