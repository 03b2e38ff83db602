"""Scores that do not rise with the positive class: confidence in a predicted class, and those where low is positive."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streameval.errors import Failure, UsageError

PREDICTED = ("--score-of", "predicted", "--predicted", "guess")
RANDOM = np.random.default_rng(0)
LABELS = RANDOM.integers(0, 2, 200)
SCORES = (0.7 * RANDOM.random(200) + 0.3 * LABELS).round(3)


@pytest.mark.parametrize(
    ("truths", "guesses", "options"),
    [
        ((0, 1), (0, 1), ()),
        ((0, 1), ("NEGATIVE", "POSITIVE"), ()),
        ((False, True), ("LABEL_0", "LABEL_1"), ()),
        (("ham", "spam"), ("ham", "spam"), ("--positive", "spam")),
        (("POSITIVE", "NEGATIVE"), ("POSITIVE", "NEGATIVE"), ("--positive", "NEGATIVE")),
    ],
)
def test_confidence_in_the_predicted_class(evaluate, truths, guesses, options):
    pairs = list(zip(LABELS.tolist(), SCORES.tolist(), strict=True))
    turned = ({"label": truths[y], "guess": guesses[p > 0.5], "score": round(max(p, 1 - p), 3)} for y, p in pairs)
    expected = evaluate("\n".join(json.dumps({"label": y, "score": p}) for y, p in pairs))
    assert evaluate("\n".join(map(json.dumps, turned)), *PREDICTED, *options) == expected


@pytest.mark.parametrize(("guess", "options"), [("", ()), ("maybe", ()), ("POSITIVE", ("--positive", "spam"))])
def test_a_prediction_is_never_guessed(evaluate, guess, options):
    with pytest.raises(Failure, match="unknown_prediction"):
        evaluate(f"label,guess,score\n1,{guess},0.9\n", *PREDICTED, *options)


@pytest.mark.parametrize("options", [PREDICTED[:2], PREDICTED[2:], ("--positive-when=low", "--score-of=negative")])
def test_options_that_do_not_go_together(evaluate, options):
    with pytest.raises(UsageError, match="--score-of"):
        evaluate("label,guess,score\n1,1,0.9\n", *options)


def test_low_scores_as_positive_are_reported_in_their_own_units(evaluate):
    scores = (850 - 500 * SCORES).round(1)
    text = "label,score\n" + "".join(f"{y},{score}\n" for y, score in zip(LABELS, scores, strict=True))
    thresholds = sorted([float(scores[0]), 600.05])
    (row,) = evaluate(text, "--positive-when", "low", *(f"--threshold={each}" for each in thresholds))
    assert row["roc_auc"] == pytest.approx(roc_auc_score(LABELS, -scores))
    assert (row["mean_score"], row["log_loss"]) == (pytest.approx(scores.mean()), None)

    def counts(threshold):
        return [int(((scores <= threshold) & (class_ == LABELS)).sum()) for class_ in (1, 0)]

    assert [[at["threshold"], at["tp"], at["fp"]] for at in row["thresholds"]] == [[t, *counts(t)] for t in thresholds]
    tp, fp = counts(row["best_f1_threshold"])
    assert row["best_f1"] == pytest.approx(2 * tp / (tp + fp + LABELS.sum()))
    for line in evaluate(text, "--positive-when", "low", "--show", "curves")[1:]:
        assert [line["tp"], line["fp"]] == counts(line["threshold"])
