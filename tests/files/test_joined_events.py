"""A join's output as a file, and files that merely have a field named streameval."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.fixture(params=["jsonl", "parquet", "csv"])
def precision(request, evaluate, tmp_path):
    def of(events, *options):
        table, path = pa.Table.from_pylist(events), tmp_path / "events"
        if request.param == "jsonl":
            path.write_text("\n".join(map(json.dumps, events)))
        elif request.param == "parquet":
            pq.write_table(table, path)
        else:
            table.flatten().to_pandas().to_csv(path, index=False)
        (row,) = evaluate(path, *options)
        return row["thresholds"][0]["precision"]

    return of


def test_the_joins_weights_apply_unless_options_replace_them(precision):
    events = [{"score": 0.9, "label": y, "weight": w, "streameval": {"weight": w}} for y, w in [(1, 1), (0, 9)]]
    assert precision(events) == 0.1
    assert precision(events, "--weight", "") == 0.5
    assert precision(events, "--negative-weight", "3") == 0.25


@pytest.mark.parametrize("own", ["text", 5, [5], {"weight": 5}, {"replaces": 7}, {"weight": [5]}], ids=str)
def test_a_users_own_field_changes_nothing(precision, own):
    others = {"score": 0.9, "weight": [2], "model": {"name": "m"}}
    assert precision([others | {"label": 0, "streameval": own}, others | {"label": 1, "streameval": None}]) == 0.5
