"""`streameval.evaluate` on data frames."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx
from sklearn import metrics

from streameval import evaluate
from tests.support.pairs import equal_models, exact_stderr

SIZE = 600


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(3)
    scores, labels = equal_models(rng, SIZE)
    columns = {"old": scores[:, 0].round(4), "new": scores[:, 1].round(4), "fraud": labels.astype(bool)}
    columns["country"] = pd.Categorical(rng.choice(["br", "de"], SIZE))
    columns["amount"] = rng.lognormal(3, 1, SIZE)
    return pd.DataFrame(columns | {"at": pd.date_range("2026-01-01", periods=SIZE, freq="10min", tz="UTC")})


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.from_pandas, pa.table, lambda frame: frame.set_index("at")])
def test_steps_and_segments_of_every_kind_of_frame(kind, frame):
    options = {"score": "old", "label": "fraud", "segment": "country", "time": "at", "step": timedelta(days=1)}
    found = evaluate(kind(frame), **options, from_=datetime(2026, 1, 2, tzinfo=UTC)).to_pandas()
    later = frame[frame["at"] >= "2026-01-02"]
    expected = {
        (day, country): metrics.roc_auc_score(rows["fraud"], rows["old"])
        for (day, country), rows in later.groupby([later["at"].dt.floor("D"), "country"], observed=True)
    }
    assert found.dropna(subset="value").set_index(["start", "value"])["roc_auc"].to_dict() == approx(expected)


def test_two_models_in_pairs_by_money_and_by_count(frame):
    options = {"score": {"live": "old", "shadow": "new"}, "label": "fraud", "champion": {"model": "live"}}
    _, shadow = evaluate(frame, **options).to_polars().to_dicts()
    expected = exact_stderr(frame[["old", "new"]].to_numpy(), frame["fraud"].to_numpy())
    assert (shadow["roc_auc_paired"], shadow["roc_auc_difference_stderr"]) == (1, approx(expected, rel=0.02))

    threshold = float(frame["new"].iloc[0]) + 1e-7  # Off the grid, and in a bin that has an event.
    _, by_money = evaluate(frame, **options, weight="amount", threshold=threshold).table.to_pylist()
    labels, flagged = frame["fraud"], frame["new"] >= threshold
    assert by_money["roc_auc"] == approx(metrics.roc_auc_score(labels, frame["new"], sample_weight=frame["amount"]))
    assert by_money["roc_auc_by_count"] == approx(metrics.roc_auc_score(labels, frame["new"]))
    assert by_money["precision_by_count"] == approx(metrics.precision_score(labels, flagged))
    assert by_money["recall_by_count"] == approx(metrics.recall_score(labels, flagged))


def test_untidy_columns_several_inputs_and_the_commands_own_files(tmp_path):
    untidy = pd.DataFrame({"score": [0.9, 0.2, 0.5], "label": [1, "no", None], 7: [object(), {}, 2**70]})
    (tmp_path / "more.csv").write_text("score,label\n0.1,1\n")
    inputs = [untidy, tmp_path / "more.csv", {"score": [0.3], "label": [0]}]
    found = evaluate(inputs, threshold=np.array([0.25, 0.5]), output=tmp_path / "a.json", report=tmp_path / "a.html")
    assert found.table.select(["roc_auc", "unlabelled", "fp"]).to_pydict() == {
        "roc_auc": [0.5, 0.5], "unlabelled": [1, 1], "fp": [1, 0]
    }  # fmt: skip
    assert json.loads((tmp_path / "a.json").read_text())["roc_auc"] == 0.5
    assert (tmp_path / "a.html").read_text("utf-8") == found.html


def test_mistakes_are_named(frame):
    with pytest.raises(ValueError, match=r"^frame.parquet: .*'score'.*old, new"):
        evaluate(frame, label="fraud")
    with pytest.raises(TypeError, match="did you mean segment"):
        evaluate(frame, segments="country")
    with pytest.raises(TypeError, match="collect"):
        evaluate(pl.LazyFrame({"score": [1]}))
    with pytest.raises(TypeError, match="cannot evaluate a Series"):
        evaluate(frame["old"])
    with pytest.raises(ValueError, match="length"):
        evaluate({"score": [0.1, 0.2], "label": [1]})
    with pytest.raises(TypeError, match="name of a column"):
        evaluate(frame, score=frame["old"])
    with pytest.raises(TypeError, match="list of records"):
        evaluate([{"score": 0.1, "label": 1}])
    with pytest.raises(ValueError, match="comma"):
        evaluate(frame, classes=["a,b", "c"])


def test_bands_and_periods_are_segments(frame):
    banded = frame.assign(band=pd.cut(frame["old"].rank(), [0, 300, 600]), month=pd.Period("2026-01"))
    table = evaluate(banded, score="old", label="fraud", segment=["band", "month"]).table
    assert table["value"].to_pylist() == [None, "(0, 300]", "(300, 600]", "2026-01"]


def test_a_matrix_of_probabilities_and_its_mistakes():
    columns = {"score": np.array([[0.1, 0.2, 0.7], [0.5, 0.4, 0.1]]), "label": np.array([2, 1])}
    worst = evaluate(columns, classes=["a", "b", "c"], show="mistakes").table.to_pylist()[0]
    assert [worst[name] for name in ("target", "score", "file", "line")] == ["a", 0.5, "frame.parquet", 2]
