"""Paired comparisons from tables of every layout."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

from streameval import evaluate
from streameval.config import Config
from tests.support.pairs import equal_models, exact_stderr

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


def test_long_rows_with_labels_apart_give_what_one_wide_table_does():
    scores, labels = equal_models(np.random.default_rng(1), 1000, models=6)
    wide = pd.DataFrame(scores, columns=list("fedcba")).assign(id=range(1000), label=labels)
    expected = challengers(wide, score=list("fedcba"))
    assert [row["model"] for row in expected] == list("abcde")  # The first score is the champion.
    assert expected[-1][STDERR] == approx(exact_stderr(scores[:, :2], labels), rel=0.02)
    long = wide.drop(columns="label").melt("id", var_name="model", value_name="score").sample(frac=1, random_state=0)
    found = challengers([long[:2500], long[2500:]], id="id", labels=wide[["id", "label"]], champion="model=f")
    assert [row[STDERR] for row in found] == approx([row[STDERR] for row in expected])


@pytest.mark.parametrize(
    ("given", "champion"),
    [
        ({"score": ["z=p", "a=q"]}, ["model=z"]),
        ({"score": ["shadow=p", "champion"]}, ["model=champion"]),
        ({"score": ["z=p", "a=q"], "champion": ["model=a"]}, ["model=a"]),
        ({"score": ["z=p"]}, None),
    ],
)
def test_a_monitor_stores_its_default_champion_for_query(given, champion):
    assert Config.of(given).monitor.stored_results.get("champion") == champion
