"""Directories and globs, and the values in their folders' names."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

from streameval.errors import UsageError
from tests.files.test_real_shapes import AUC, LABELS, SCORES


@pytest.fixture
def logs(tmp_path):
    table = pa.table(
        {
            "score": SCORES + [1 - score for score in SCORES],
            "label": LABELS * 2,
            "model": ["a"] * 12 + ["b/007"] * 12,
            "day": ["2026-01-05"] * 24,
        }
    )
    pq.write_to_dataset(table, tmp_path / "logs", partition_cols=["day", "model"])
    for name in ("_SUCCESS", "README.md", "_temporary/0/part.csv", "day=2026-01-05/.part.crc"):
        (path := tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text("score,label\n0.5,1\n")
    (tmp_path / "logs" / "loop").symlink_to(tmp_path / "logs")
    return tmp_path / "logs"


@pytest.mark.parametrize("pattern", ["", "*", "day=*/*/*.parquet", "day*/**"])
def test_folders_name_the_model_and_the_time(evaluate, logs, pattern):
    rows = evaluate(logs / pattern, "--time", "day", "--step", "1d")
    assert [(row["group"]["model"], row["positives"], row["roc_auc"], row["start"][:10]) for row in rows] == [
        ("a", 5, approx(AUC), "2026-01-05"),
        ("b/007", 5, approx(1 - AUC), "2026-01-05"),
    ]


def test_a_folder_stands_in_only_where_a_row_has_no_value(evaluate, tmp_path):
    (folder := tmp_path / "Model=a" / "label=1" / "country=__HIVE_DEFAULT_PARTITION__").mkdir(parents=True)
    (folder / "1.jsonl").write_text('{"score": 0.5}\n{"score": 0.5, "model": "b"}\n')
    (folder / "2.csv").write_text("score,model\n0.5,b\n")
    (folder / "3").write_text("score\n0.5\n")
    rows = evaluate(tmp_path, "--where", "country=")
    assert [(row["group"], row["positives"]) for row in rows] == [({"model": "a"}, 2), ({"model": "b"}, 2)]


@pytest.mark.parametrize(
    ("log", "kind"),
    [("_delta_log/0.json", "Delta Lake"), (".hoodie/x", "Hudi"), ("metadata/v1.metadata.json", "Iceberg")],
)
def test_a_table_that_keeps_superseded_rows_is_refused(evaluate, logs, log, kind):
    (logs / log).parent.mkdir()
    (logs / log).write_text("{}")
    for path in (logs, logs.parent, next(logs.glob("day=*/*/*.parquet"))):
        with pytest.raises(UsageError, match=f"{kind} table.*updated or deleted"):
            evaluate(path)


def test_nothing_to_read_is_refused(evaluate, tmp_path):
    with pytest.raises(UsageError, match="holds no data files"):
        evaluate(tmp_path)
    with pytest.raises(UsageError, match="matches no data file"):
        evaluate(tmp_path / "*.csv")


def test_no_output_replaces_a_file_of_the_directory(evaluate, logs):
    with pytest.raises(UsageError, match="also an input"):
        evaluate(logs, "--output", next(logs.glob("day=*/*/*.parquet")))
