"""The same events give the same numbers, whatever holds them."""

import contextlib
import gzip
import io
import json
import os
import pty
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streameval.errors import UsageError
from streameval.events.files import parquet

OPTIONS = ("--weight", "weight", "--step", "1d", "--max-rejected", "0")
COMMAND = [sys.executable, "-m", "streameval", "evaluate"]


def as_parquet(columns):
    out = io.BytesIO()
    pq.write_table(pa.table(columns), out)
    return out.getvalue()


@pytest.fixture
def files(events, as_csv):
    lines = (json.dumps(dict(zip(events, row, strict=True))) for row in zip(*events.values(), strict=True))
    return {"csv": as_csv().encode(), "jsonl": "\n".join(lines).encode(), "parquet": as_parquet(events)}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("format_", ["csv", "jsonl", "parquet"])
def test_formats_agree(evaluate, files, format_, pack):
    assert evaluate(pack(files[format_]), *OPTIONS) == evaluate(files["csv"], *OPTIONS)


@pytest.mark.parametrize("format_", ["csv", "jsonl", "parquet"])
def test_a_pipe_agrees(evaluate, files, format_):
    done = subprocess.run([*COMMAND, "-", "--format", "json"], input=files[format_], capture_output=True, check=True)
    assert sorted(map(json.loads, done.stdout.splitlines()), key=str) == evaluate(files["csv"])
    assert done.stderr == b""


def test_several_files_add_up(evaluate, files, tmp_path, caplog):
    for name, content in (files | {"nothing": b""}).items():
        (tmp_path / name).write_bytes(content)
    rows = evaluate(*(tmp_path / name for name in [*files, "nothing"]))
    assert "nothing is empty" in caplog.text
    assert [(r["positives"], r["roc_auc"]) for r in rows] == [
        (3 * r["positives"], r["roc_auc"]) for r in evaluate(files["csv"])
    ]


@pytest.mark.parametrize("format_", ["csv", "jsonl", "parquet"])
def test_threads_change_nothing(evaluate, files, small_pieces, monkeypatch, format_):
    monkeypatch.setattr(parquet, "_BATCH_ROWS", 32)
    options = (*OPTIONS, "--segment", "timestamp", "--max-series", "20")
    assert evaluate(files[format_], *options, "--jobs", "1") == evaluate(files[format_], *options, "--jobs", "5")


@pytest.mark.parametrize(
    ("name", "types"),
    [
        ("score", [pa.float32()]),
        ("score", [pa.string()]),
        ("score", [pa.string(), pa.decimal128(10, 4)]),
        ("label", [pa.bool_()]),
        ("label", [pa.float32()]),
        ("label", [pa.string(), pa.dictionary(pa.int8(), pa.string())]),
        ("model", [pa.large_string()]),
        ("model", [pa.binary()]),
        ("timestamp", [pa.timestamp("s")]),
        ("timestamp", [pa.timestamp("ns"), pa.timestamp("ns", "Asia/Tokyo")]),
        ("timestamp", [pa.timestamp("us"), pa.int64()]),
        ("timestamp", [pa.timestamp("s"), pa.date32()]),
    ],
    ids=str,
)
def test_parquet_types_agree(evaluate, events, files, name, types):
    column = pa.array(events[name])
    for kind in types:
        column = column.cast(kind)
    assert evaluate(as_parquet(events | {name: column}), *OPTIONS) == evaluate(files["csv"], *OPTIONS)


def test_parquet_nulls(evaluate, caplog):
    columns = {
        "timestamp": [date(2024, 1, 1), None, None, None],
        "model": [None, "a", "a", None],
        "score": [Decimal("0.5"), None, Decimal("0.1"), Decimal("0.2")],
        "label": [True, True, None, False],
    }
    rows = evaluate(as_parquet(columns), "--max-rejected", "50%")
    found = [(row["group"], row["positives"], row["negatives"], row["unlabelled"]) for row in rows]
    assert found == [({"model": "a"}, 0, 0, 1), ({}, 1, 1, 0)]
    assert "1 as missing_score (the first is row 2 of" in caplog.text


NESTED = {
    "out": [{"p": [0.1, 0.9], "id": 1}, {"p": [0.3], "id": 2}, None, {"p": None, "id": 3}, {"p": [0.8, 0.2], "id": 4}],
    "classes": pa.array(
        [{"yes": 0.9}, {"no": 1.0}, None, {}, {"no": 0.8, "yes": 0.2}], pa.map_(pa.string(), pa.float64())
    ),
    "out.id": [0.9, None, None, None, 0.2],
    "label": [1, 1, 1, 1, 0],
}


@pytest.mark.parametrize("score", ["out.p[1]", "Out.P[1]", "classes.yes", "out.id"])
def test_parquet_paths(evaluate, caplog, score):
    [row] = evaluate(as_parquet(NESTED), "--score", score, "--max-rejected", "60%")
    assert (row["roc_auc"], row["mean_score"]) == (1, pytest.approx(0.55))
    assert "3 as missing_score" in caplog.text


def test_parquet_rows_may_hold_batches(evaluate):
    columns = {"model": ["a", "a"], "p": [[0.9, 0.2], [0.1]], "y": [[1, 0], [1]]}
    [row] = evaluate(as_parquet(columns), "--score", "p[*]", "--label", "y[*]")
    assert (row["group"], row["positives"], row["negatives"], row["roc_auc"]) == ({"model": "a"}, 2, 1, 0.5)


def test_parquet_paths_that_lead_nowhere(evaluate):
    with pytest.raises(UsageError, match=r"its columns are out.p\[1\], out.id, classes.KEY"):
        evaluate(as_parquet(NESTED), "--score", "out.q")
    for options in (("--score", "out.p"), ("--score", "out.id", "--segment", "classes")):
        with pytest.raises(UsageError, match="name a single value"):
            evaluate(as_parquet(NESTED), *options)


@pytest.mark.parametrize("threshold", ["0.29", "7e-9", "0.4321876"])
def test_a_32_bit_score_meets_the_threshold_that_it_is_written_as(evaluate, threshold):
    columns = {"score": pa.array([float(threshold)], pa.float32()), "label": [1]}
    assert evaluate(as_parquet(columns), "--threshold", threshold)[0]["thresholds"][0]["tp"] == 1


def test_a_time_can_also_be_a_segment(evaluate):
    rows = evaluate("day,score,label\n20240102,0.5,1\n", "--time", "day", "--segment", "day", "--step", "1d")
    assert [(row["start"][:10], row["segment"]) for row in rows] == [
        ("2024-01-02", None),
        ("2024-01-02", {"day": "20240102"}),
    ]


@pytest.mark.parametrize(("format_", "status"), [("jsonl", 0), ("csv", 2)])
def test_only_json_lines_do_without_the_extra(files, format_, status):
    program = "import sys; sys.modules['pyarrow'] = None; from streameval.cli import main; main()"
    done = subprocess.run([sys.executable, "-c", program, "evaluate", "-"], input=files[format_], capture_output=True)
    assert done.returncode == status
    assert b"'files' extra" in done.stderr if status else b"New York" in done.stdout


def test_a_terminal_shows_progress(files, tmp_path):
    (tmp_path / "scores.csv").write_bytes(files["csv"])
    terminal, stderr = pty.openpty()
    subprocess.run([*COMMAND, tmp_path / "scores.csv"], stderr=stderr, env=os.environ | {"TERM": "xterm"}, check=True)
    os.close(stderr)
    shown = b""
    with os.fdopen(terminal, "rb", 0) as screen, contextlib.suppress(OSError):
        while more := screen.read(4096):
            shown += more
    assert b"100%" in shown


def test_periods_are_not_taken_for_seconds_into_1970(evaluate, tmp_path):
    path = tmp_path / "periods.parquet"
    pd.DataFrame({"score": 0.5, "label": 1, "timestamp": pd.period_range("2024-03-01", periods=2)}).to_parquet(path)
    with pytest.raises(UsageError, match="to_timestamp"):
        evaluate(path, "--step", "1d")
    without_pandas = subprocess.run([*COMMAND, path, "--step", "1d"], capture_output=True)
    assert b"to_timestamp" in without_pandas.stderr
