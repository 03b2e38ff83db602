"""A result that is likely to be wrong comes with its likely cause, in every format."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streameval.errors import UsageError
from tests.files.test_real_shapes import LABELS, SCORES, assert_the_twelve, table_as_lines, table_as_parquet
from tests.support import classes


@pytest.mark.parametrize(
    ("name", "options", "said"),
    [
        ("predicted_class_score.csv", ["--label", "churned"], "--score-of predicted --predicted FIELD"),
        ("hf_top1.jsonl", ["--label", "truth"], "--score-of predicted --predicted FIELD"),
        ("proto3.jsonl", [], "add --negative null"),
        ("credit.csv", [], "add --positive-when low"),
        ("credit.csv", ["--score-of", "negative", "--threshold", "600"], "give --positive-when low instead"),
        (
            "sentinel.csv",
            [],
            "no log loss, Brier score or calibration, since 1 of 37 scores is outside 0 to 1, such as -1",
        ),
        ("array_cell.csv", ["--score", "probability[0]"], "Positives score lower"),
    ],
)
def test_the_likely_cause_is_named(evaluate, inputs, caplog, name, options, said):
    evaluate(inputs / name, *options)
    [message] = caplog.messages
    assert said in message


def test_sound_results_raise_no_doubt(evaluate, inputs, caplog):
    for name in ("pg_bool.csv", "narrow.csv"):
        evaluate(inputs / name)
        assert not caplog.messages


def test_an_inverted_model_is_named_among_others_and_over_steps(evaluate, caplog):
    scores = SCORES + [1 - score for score in SCORES]
    file = table_as_lines(score=scores, label=LABELS * 2, model=["a"] * 12 + ["b"] * 12, timestamp=["2026-01-05"] * 24)
    evaluate(file, "--step", "1d")
    [message] = caplog.messages
    assert message.startswith("model=b: Positives score lower")


@pytest.mark.parametrize("table", [table_as_lines, table_as_parquet])
def test_the_hint_for_a_spark_vector_is_the_positive_class(evaluate, table):
    file = table(label=LABELS, probability=[{"type": 1, "values": [1 - score, score]} for score in SCORES])
    with pytest.raises(UsageError, match=r"probability\.values\[1\]") as refusal:
        evaluate(file)
    assert "[0]" not in str(refusal.value)
    assert_the_twelve(evaluate(file, "--score", "probability.values[1]"))


def test_the_interval_of_narrow_scores_holds_their_true_auc(inputs, capfd):
    from streameval.cli import evaluate, parser

    scores, labels = np.loadtxt(inputs / "narrow.csv", delimiter=",", skiprows=1).T
    evaluate.main(parser.parse(["evaluate", str(inputs / "narrow.csv")], {})[1])
    auc, _, margin = capfd.readouterr().out.partition("AUC ")[2].split()[:3]
    assert abs(float(auc) - roc_auc_score(labels, scores)) < float(margin)


def test_classes_in_another_order_than_their_scores_are_named(evaluate, caplog):
    labels, scores = classes.sample(600)
    file = table_as_lines(score=scores.tolist(), label=[classes.NAMES[label] for label in labels])
    evaluate(file, "--classes", classes.CLASSES)
    assert not caplog.messages
    evaluate(file, "--classes", "fine,abuse,spam,adult,scam")
    [message] = caplog.messages
    assert message.startswith("The AUC is under 0.5 for fine, spam.")
