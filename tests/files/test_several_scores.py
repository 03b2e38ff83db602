import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streameval.config import Config
from streameval.errors import Failure, UsageError

TWO = ("--score", "champion=p_old", "--score", "shadow=p_new")


def lines(events):
    return "".join(json.dumps(event) + "\n" for event in events)


def test_each_score_is_a_model_with_the_events_that_have_it(evaluate):
    random = np.random.default_rng(0)
    labels, weights = random.integers(0, 2, 300), random.integers(1, 9, 300)
    old, new = ((random.random(300) + lift * labels).round(2) for lift in (0.2, 0.5))
    has_new, is_eu = np.arange(300) % 3 > 0, np.arange(300) % 2 > 0
    events = [
        {"p_old": a, "p_new": b if has else None, "label": y, "w": w, "eu": eu, "model": "ignored"}
        for a, b, has, y, w, eu in zip(*(c.tolist() for c in (old, new, has_new, labels, weights, is_eu)), strict=True)
    ]
    rows = evaluate(lines(events), *TWO, "--weight", "w", "--segment", "eu", "--champion", "model=champion")
    assert len(rows) == 6
    for row in rows:
        scores, chosen = (old, np.ones(300, bool)) if row["group"] == {"model": "champion"} else (new, has_new)
        if row["segment"]:
            chosen = chosen & (is_eu == (row["segment"]["eu"] == "true"))
        assert row["positives"] + row["negatives"] == chosen.sum()
        expected = roc_auc_score(labels[chosen], scores[chosen], sample_weight=weights[chosen])
        assert row["roc_auc"] == pytest.approx(expected)
        assert ("roc_auc_difference" in row) == (scores is new)


@pytest.mark.parametrize(
    ("options", "groups"),
    [
        (["xgb", "lr"], [{"model": "lr"}, {"model": "xgb"}]),
        (["mine=xgb"], [{"model": "mine"}]),
        (["P(y=1)"], [{}]),
        (["class=1"], [{}]),
    ],
)
def test_names(evaluate, options, groups):
    rows = evaluate("label,xgb,lr,P(y=1),class=1\n1,.9,.8,.7,.6\n", *(f"--score={each}" for each in options))
    assert [row["group"] for row in rows] == groups


def test_rejects_are_counted_by_event(evaluate):
    text = "label,p_old,p_new,site\n" + "1,.9,.8,a\n" * 6 + "1,,,a\n0,.1,oops,a\n" + "0,.1,.2,b\n" * 2
    with pytest.raises(Failure, match=r"4 of 10 records(?s:.*)2 as too_many_series(?s:.*)1 as missing_score"):
        evaluate(text, *TWO, "--by", "site", "--max-series", 2)


def test_a_correction_moves_every_score_of_its_event(evaluate):
    event = {"p_old": 0.9, "p_new": 0.2, "label": None}
    rows = evaluate(lines([event, event | {"label": 1, "streameval": {"replaces": "unlabelled"}}]), *TWO)
    assert [(row["unlabelled"], row["positives"], row["mean_score"]) for row in rows] == [(0, 1, 0.9), (0, 1, 0.2)]


@pytest.mark.parametrize("options", [(*TWO, "--by", "model"), ("--score", "a=p_old", "--score", "a=p_new")])
def test_names_that_clash_are_refused(evaluate, options):
    with pytest.raises(UsageError, match="name"):
        evaluate("label,p_old,p_new,model\n1,.9,.8,m\n", *options)


def test_one_score_is_stored_as_every_release_has_stored_it():
    assert Config.of({"score": ["p"]}).monitor.stored_mapping == {"score": ["p"]}
    assert Config.of({"score": ["score"]}).monitor.stored_mapping == {}
