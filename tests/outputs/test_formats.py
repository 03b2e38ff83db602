import csv
import json

import numpy as np
import pyarrow.parquet as pq
import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from sklearn.metrics import roc_curve

from streameval.core import references
from streameval.core.batch import Batch, Coded
from streameval.errors import Failure
from streameval.outputs import sweeping
from streameval.outputs.files import opened
from streameval.outputs.prometheus import openmetrics
from streameval.outputs.terminal import WIDTH
from streameval.units import DAY, HOUR
from tests.replay.events import Events, deliver_batches

START = 20_000 * DAY
EVENTS = Events.at(START + np.random.default_rng(0).integers(0, 3 * HOUR, 2000))


@pytest.fixture
def written(tmp_path):
    def write(name, *options, batch=None):
        deliver_batches([EVENTS.batch() if batch is None else batch], *options, "--output", tmp_path / name)
        return tmp_path / name

    return write


def objects(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def records(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("show", ["results", "gains", "calibration", "curves"])
def test_json_csv_and_parquet_hold_the_same_numbers(written, show):
    options = ["--step", "1h", "--show", show, "--threshold", "0.3", "--threshold", "2", "--champion", "model=a"]
    nested = objects(written("out.json", *options, "--reference", "2h"))
    expected = [row | at for row in nested for at in row.pop("thresholds", [{}])]
    from_csv = records(written("out.csv", *options, "--reference", "2h"))
    from_parquet = pq.read_table(written("out.parquet", *options, "--reference", "2h")).to_pylist()
    assert len(expected) >= 24
    for row, text, typed in zip(expected, from_csv, from_parquet, strict=True):
        assert row.pop("group")["model"] == text["model"] == typed["model"]
        assert row.pop("champion", {"model": "a"}) == {"model": "a"}
        assert row.pop("segment") is None and typed["segment"] is None
        assert row.pop("window") == text["window"] == typed["window"]
        for bound in ("start", "end"):
            assert row.pop(bound) == text[bound] == typed[bound].strftime("%FT%TZ")
        assert row == {name: typed[name] for name in row}
        assert row == {name: float(text[name]) if text[name] else None for name in row}


def test_the_shown_tables_match_independent_counts(written):
    rows = EVENTS.models == 0
    labels, scores = EVENTS.labels[rows], EVENTS.scores[rows]
    curve, gains, calibration = (
        [row for row in objects(written("out.json", "--show", show)) if row["group"]["model"] == "a"]
        for show in ("curves", "gains", "calibration")
    )
    fpr, tpr, thresholds = roc_curve(labels, scores, drop_intermediate=False)
    assert [row["threshold"] for row in curve] == [None, *thresholds[1:]]
    assert [row["false_positive_rate"] for row in curve] == pytest.approx(fpr)
    assert [row["recall"] for row in curve] == pytest.approx(tpr)
    assert gains[4]["cumulative_precision"] == pytest.approx(labels[scores > np.median(scores)].mean(), abs=0.005)
    lowest = np.argsort(scores)[: int(calibration[0]["events"])]
    assert calibration[0]["predicted"] == pytest.approx(scores[lowest].mean())
    assert calibration[0]["observed"] == pytest.approx(labels[lowest].mean())


def test_names_stay_text_in_a_spreadsheet(written):
    names = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "-1", 'a,"b"\n=c']
    codes = np.arange(len(names))
    batch = Batch(codes / 10, codes % 2, by={"=f": Coded(codes, names), "window": Coded(0 * codes, ["w"])})
    found = records(written("out.csv", batch=batch))
    assert {row["'=f"] for row in found} == {f"'{name}" for name in names[:6]} | set(names[6:])
    assert {(row["by_window"], row["window"]) for row in found} == {("w", "all")}


def test_openmetrics_passes_a_strict_parser_however_often_it_spills(written, monkeypatch):
    names = ['"x"\\\n', "é] [,"]
    options = ["--step", "1h", "--window", "1h", "--window", "all", "--delay", "30s"]
    text = written("out.om", *options, batch=EVENTS.batch(names=names)).read_text()
    monkeypatch.setattr(openmetrics, "_MOST_WAITING_SAMPLES", 0)
    assert written("out.om", *options, batch=EVENTS.batch(names=names)).read_text() == text
    (family,) = (family for family in text_string_to_metric_families(text) if family.name == "streameval_roc_auc")
    assert [(sample.labels, float(sample.timestamp), sample.value) for sample in family.samples] == [
        ({"model": name, "window": "1h"}, end / 1000 + 30, pytest.approx(EVENTS.auc(EVENTS.rows(of, end - HOUR, end))))
        for name, of in zip(names, "ab", strict=True)
        for end in range(START + HOUR, START + 4 * HOUR, HOUR)
    ]


def test_sweeping_in_other_processes_changes_nothing(written, monkeypatch):
    options = ["--step", "10m", "--window", "1h", "--champion", "model=a", "--reference", "all"]
    alone = written("out.json", *options, "--jobs", "1", batch=EVENTS.batch(weighted=True)).read_bytes()
    monkeypatch.setattr(sweeping, "_ALONE_S", -1)
    monkeypatch.setattr(sweeping, "_TASK_CELLS", 30_000)
    assert written("out.json", *options, "--jobs", "2", batch=EVENTS.batch(weighted=True)).read_bytes() == alone


def test_a_reference_and_a_report_come_with_the_results(written, tmp_path):
    written("out.json", "--step", "1h", "--save-reference", tmp_path / "ref", "--report", tmp_path / "page.html")
    assert sum(cells.events for cells in references.load((tmp_path / "ref").read_bytes()).values()) == 2000
    assert [row["score_psi"] for row in objects(written("out.json", "--reference", tmp_path / "ref"))] == [0, 0]
    assert "<html" in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize("options", ["", "--step 1h", "--step 30m --window 2h", "--show gains", "--show curves"])
def test_tables_fit_a_terminal_and_show_no_control_characters(written, options):
    text = written("out.txt", *options.split(), batch=EVENTS.batch(names=["fraud-2024", "\x1b[2J"])).read_text()
    assert max(map(len, text.splitlines())) <= WIDTH
    assert "fraud-2024" in text and "\x1b" not in text


def test_the_card_shows_the_matrix_beside_the_majority_guess(written):
    batch = Batch(np.array([0.9, 0.4, 0.6, 0.1, 0.2]), np.array([1, 1, 0, 0, 0]))
    text = " ".join(written("out.txt", batch=batch).read_text().split())
    for part in ("2 positive, 3 negative", "AUC 0.8333", "positive 1 1", "negative 1 2", "majority guess 0.6000"):
        assert part in text


@pytest.mark.parametrize("classes", [[0, 0], [2, 2]])
def test_the_card_says_why_there_is_no_auc(written, classes):
    assert "needs both classes" in written("out.txt", batch=Batch(np.array([0.1, 7.0]), np.array(classes))).read_text()


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (path := tmp_path / "out").write_text("old")
    with pytest.raises(Failure, match="No space"), opened(str(path)) as file:
        file.write(b"new")
        raise OSError(28, "No space left on device")
    assert [found.read_text() for found in tmp_path.iterdir()] == ["old"]
