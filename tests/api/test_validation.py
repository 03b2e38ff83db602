import numpy as np
import pandas as pd
import pytest
from pytest import approx
from sklearn import metrics, model_selection
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

import streameval

X, Y = make_classification(600, flip_y=0.2, random_state=0)


def test_k_fold_is_all_correct_over_all_samples():
    folds = model_selection.StratifiedKFold(5, shuffle=True, random_state=0)
    scores = model_selection.cross_val_predict(LogisticRegression(), X, Y, cv=folds, method="predict_proba")[:, 1]
    found = streameval.k_fold(LogisticRegression(), pd.DataFrame(X), pd.Series(Y), folds=5).metrics()
    assert found["thresholds"][0]["accuracy"] == approx(metrics.accuracy_score(Y, scores >= 0.5))
    assert found["roc_auc"] == approx(metrics.roc_auc_score(Y, scores), abs=1e-4)


def test_subsampling_is_the_mean_over_holdouts():
    splits = model_selection.StratifiedShuffleSplit(4, test_size=1 / 3, random_state=0)
    aucs = model_selection.cross_val_score(LogisticRegression(), X, Y, cv=splits, scoring="roc_auc")
    found = streameval.subsampling(LogisticRegression(), X, Y, repeats=4).metrics()
    assert found["roc_auc"] == approx(aucs.mean(), abs=1e-4)
    first = streameval.holdout(LogisticRegression(), X, Y).metrics()
    assert (first["roc_auc"], first["positives"] + first["negatives"]) == (approx(aucs[0], abs=5e-4), 200)


def test_a_decision_function_with_the_first_class_positive_and_another_splitter():
    names, folds = np.where(Y, "bad", "good"), model_selection.KFold(3)
    predicted = model_selection.cross_val_predict(LinearSVC(), X, names, cv=folds)
    (at,) = streameval.k_fold(LinearSVC(), X, names, positive="bad", splitter=folds).metrics()["thresholds"]
    assert (at["threshold"], at["recall"]) == (0, approx(metrics.recall_score(names, predicted, pos_label="bad")))
    with pytest.raises(ValueError, match="positive= must name one"):
        streameval.k_fold(LinearSVC(), X, names)


def test_weights_must_be_as_many_as_the_samples():
    with pytest.raises(ValueError, match="inconsistent numbers of samples"):
        streameval.k_fold(LogisticRegression(), X, Y, weights=np.ones(len(Y) + 1))


def test_only_a_histogram_can_be_the_champion():
    holdouts = streameval.subsampling(LogisticRegression(), X, Y, repeats=2)
    with pytest.raises(TypeError, match="one Histogram"):
        holdouts.metrics(champion=holdouts)
