"""Files in the shapes that people bring. Most hold the same twelve events."""

import csv
import io
import json
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from streameval.errors import Failure, UsageError
from streameval.events.files import parquet

SCORES = [0.97, 0.91, 0.84, 0.72, 0.61, 0.58, 0.42, 0.33, 0.21, 0.12, 0.06, 0.02]
LABELS = [1, 1, 1, 0, 1, 0, 1, 0, 0, 0, 0, 0]
AUC = roc_auc_score(LABELS, SCORES)


def assert_the_twelve(rows, unlabelled=0):
    [row] = rows
    assert (row["positives"], row["negatives"], row["unlabelled"], row["roc_auc"]) == (5, 7, unlabelled, approx(AUC))
    assert [row["thresholds"][0][cell] for cell in ("tp", "fp", "tn", "fn")] == [4, 2, 5, 1]


def table_as_csv(**columns):
    csv.writer(text := io.StringIO()).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def table_as_parquet(options=None, **columns):
    pq.write_table(pa.table(columns), data := io.BytesIO(), **options or {})
    return data.getvalue()


def table_as_lines(**columns):
    return "".join(
        json.dumps(dict(zip(columns, row, strict=True))) + "\n" for row in zip(*columns.values(), strict=True)
    )


every_format = pytest.mark.parametrize("table", [table_as_csv, table_as_parquet, table_as_lines])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("json_in_string.jsonl", ["--score", "captureData.endpointOutput.data.predictions[0].score"]),
        ("array_cell.csv", ["--score", "probability[1]"]),
        ("array.json", []),
        ("time_bigquery.jsonl", []),
        ("time_jackson.jsonl", []),
        ("dbz_date.jsonl", []),
        ("pg_bool.csv", []),
        ("proto3.jsonl", ["--negative", "null"]),
    ],
)
def test_the_twelve(evaluate, inputs, name, options):
    assert_the_twelve(evaluate(inputs / name, *options))


def test_a_null_marker_is_no_negative(evaluate, inputs):
    assert_the_twelve(evaluate(inputs / "null_marker.csv", "--positive", "fraud"), unlabelled=2)


def test_values_mean_the_same_in_every_format(evaluate, inputs):
    [row] = evaluate(inputs / "bool_a.csv", inputs / "bool_b.jsonl", "--where", "is_test=false")
    assert (row["positives"], row["negatives"], row["roc_auc"]) == (2, 2, 0.75)
    assert [row["group"] for row in evaluate(inputs / "names.jsonl")] == [{"model": "caf\u00e9"}]


def test_day_numbers_are_refused_until_their_format_is_named(evaluate, inputs):
    options = [inputs / "days.csv", "--time", "date", "--step", "1d"]
    with pytest.raises(UsageError, match=r"days since 1970 \(--time-format days\)"):
        evaluate(*options)
    assert evaluate(*options, "--time-format", "days")[0]["start"].startswith("2016-07-01")


@every_format
def test_a_time_that_nothing_needs_rejects_nothing(evaluate, table):
    assert_the_twelve(evaluate(table(score=SCORES, label=LABELS, timestamp=["01/02/2024", "soon", "9999-12-31"] * 4)))


def test_base64_decimals_are_named(evaluate, inputs):
    with pytest.raises(Failure, match=r"base64.*decimal\.handling\.mode"):
        evaluate(inputs / "dbz_decimal.jsonl", "--score", "payload.after.score", "--label", "payload.after.label")


@every_format
@pytest.mark.parametrize(
    ("spell", "path"),
    [
        (lambda p: json.dumps({"p": [1 - p, p], "other": float("nan")}), "out.p[1]"),
        (lambda p: json.dumps({"body": json.dumps({"p": p})}), "out.body.p"),
        (lambda p: f"[{1 - p} {p}]", "out[1]"),
        (lambda p: f"{{{1 - p},{p}}}", "out[1]"),
        (lambda p: str({"p": p, "ok": True}), "out.p"),
    ],
)
def test_a_path_goes_on_into_text(evaluate, table, spell, path):
    assert_the_twelve(evaluate(table(label=LABELS, out=list(map(spell, SCORES))), "--score", path))


@every_format
def test_text_holds_batches_and_times(evaluate, table):
    file = table(
        scores=[json.dumps(SCORES[:5]), json.dumps(SCORES[5:]), "[0.5]"],
        truth=[json.dumps({"y": part, "at": "5 Jan 2026"}) for part in (LABELS[:5], LABELS[5:], [1])],
        kind=["real", "real", "test"],
    )
    options = ["--score", "scores[*]", "--label", "truth.y[*]", "--time", "truth.at", "--where", "kind=real"]
    assert_the_twelve(rows := evaluate(file, *options, "--step", "1d"))
    assert rows[0]["start"].startswith("2026-01-05")


@every_format
def test_text_that_is_not_json_costs_its_row_and_is_no_missing_label(evaluate, table, caplog):
    truth = ['{"y": 1', *(json.dumps({"y": label}) for label in LABELS), "", "timeout", '{"y": [1]}', "junk"]
    file = table(score=[0.5, *SCORES, 0.5, 0.5, 0.5, 0.5], truth=truth, kind=["a"] * 16 + ["b"])
    assert_the_twelve(evaluate(file, "--label", "truth.y", "--where", "kind=a", "--max-rejected", "1"), unlabelled=1)
    assert "rejected 3 as wrong_type" in caplog.text


@pytest.mark.parametrize(
    "spell",
    [
        json.dumps,
        lambda events: json.dumps(events, indent=2),
        lambda events: "[" + ",\r\n".join(map(json.dumps, events)) + "]",
        lambda events: "\n".join(json.dumps(event, indent=2) for event in events),
    ],
)
def test_json_that_is_not_one_event_a_line(evaluate, small_pieces, spell):
    events = [{"score": s, "label": y, "note": "é]}," * 30} for s, y in zip(SCORES, LABELS, strict=True)]
    assert_the_twelve(evaluate(spell(events), "--max-payload", 1000))
    with pytest.raises(UsageError, match="cut short at event 12"):
        evaluate(spell(events)[:-20], "--max-payload", 1000)


def test_columns_of_one_name_are_read_if_they_are_equal(evaluate, inputs):
    assert evaluate(inputs / "twice_named.csv")[0]["roc_auc"] == 1
    with pytest.raises(UsageError, match="named 'score', and they differ"):
        evaluate("score,label,score\n0.9,1,0.9\n0.2,0,0.3\n")


def test_an_ambiguous_number_is_refused_on_any_row(evaluate, small_pieces):
    text = "score;label\n" + "5;0\n" * 2000 + "1.234;1\n"
    with pytest.raises(UsageError, match=r"'1\.234' is ambiguous"):
        evaluate(text)
    assert evaluate(text + "0,5;0\n")[0]["roc_auc"] == 1


def test_an_int96_time_after_2262_is_in_the_future(evaluate):
    file = table_as_parquet(
        {"use_deprecated_int96_timestamps": True, "store_schema": False},
        score=[0.5],
        label=[1],
        timestamp=[datetime(9999, 12, 31)],
    )
    with pytest.raises(Failure, match="1 as future_time"):
        evaluate(file, "--step", "1d")


def test_batches_with_nanosecond_times_need_no_pandas(evaluate):
    moment = 1_767_571_200_123_456_789
    item = pa.struct({"p": pa.float64(), "y": pa.int8(), "at": pa.timestamp("ns", "UTC"), "took": pa.duration("ns")})
    items = [{"p": p, "y": y, "at": moment, "took": 5} for p, y in zip(SCORES, LABELS, strict=True)]
    columns = {"items": pa.array([items], pa.list_(item)), "timestamp": pa.array([moment], pa.timestamp("ns"))}
    options = ["--score", "items[*].p", "--label", "items[*].y", "--step", "1d"]
    assert_the_twelve(evaluate(table_as_parquet(**columns), *options))
    # Arrow gives nanoseconds only through pandas, so none may be left.
    assert b"456789" not in parquet._lines(pa.record_batch(columns))[0]


def test_an_option_names_a_model_in_any_spelling(evaluate):
    file = table_as_csv(score=SCORES * 2, label=LABELS * 2, model=["True"] * 12 + ["False"] * 12)
    challenger, champion = evaluate(file, "--champion", "model=True", "--threshold", "model=TRUE:0.9")
    assert (challenger["roc_auc_difference"], champion["thresholds"][0]["threshold"]) == (0, 0.9)
