"""`evaluate --id`, with and without `--labels`."""

import json
import shlex
import subprocess
import sys
from random import Random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import streameval
from streameval.cli.parser import parse
from streameval.clock import now_ms
from streameval.errors import Failure
from streameval.join.router import InputReader
from streameval.offline import id_tables
from streameval.units import DAY
from tests.join import offline
from tests.join.bench import HORIZON_MS, START_MS, Record, new_bench
from tests.support.replica import environment

THE_12 = (5, 7, pytest.approx(0.914286, abs=1e-6))


def written(path, rows):
    path.write_text(rows if isinstance(rows, str) else "".join(json.dumps(row) + "\n" for row in rows))
    return path


def counts(row):
    return row["positives"], row["negatives"], row["unlabelled"]


def test_known_files(evaluate, inputs):
    for name, options in (
        ("dbz_updates.jsonl", shlex.split("--score after.score --label after.label --id after.id")),
        ("oof.csv", ["--labels", inputs / "truth.csv", "--id", "id"]),
    ):
        (row,) = evaluate(inputs / name, *options)
        assert (row["positives"], row["negatives"], row["roc_auc"]) == THE_12
    options = [
        "--labels",
        inputs / "join_labels.jsonl",
        *shlex.split("--id id --label-id after.id --label after.label"),
    ]
    assert counts(*evaluate(inputs / "join_predictions.jsonl", *options)) == (1, 1, 2)


def drawn(random):
    """Predictions, and change events with every awkward case: ties, nulls, deletes and labels out of time."""
    predictions, changes = [], []
    for id_ in range(150):
        for _ in range(random.randrange(4)):
            scores = {name: round(random.random(), 2) for name in random.choice(["a", "b", "ab"])}
            own = {"timestamp": START_MS + random.randrange(3) * HORIZON_MS // 2, "site": random.choice("xy")}
            predictions.append({"id": id_, "ok": random.random() < 0.7, **scores, **own})
        for _ in range(random.randrange(5)):
            at = START_MS + random.randrange(-3, 6) * HORIZON_MS // 2
            row = {"id": id_, "label": random.choice([0, 0, 1, 1, None, "open"])}
            changes.append(
                {"before": row, "after": None, "at": at} if random.random() < 0.15 else {"after": row, "at": at}
            )
    return random.sample(predictions, len(predictions)), random.sample(changes, len(changes))


@pytest.mark.parametrize("seed", range(4))
def test_files_are_matched_as_the_join_matches_topics(evaluate, tmp_path, small_pieces, monkeypatch, seed):
    monkeypatch.setattr(id_tables, "_CHUNK_ROWS", 64)
    predictions, changes = drawn(Random(seed))
    options = "--id id --score a --score b --by site --label-id after.id --label after.label --unlabelled open"
    options += f" --label-time at --label-horizon {HORIZON_MS}ms" + " --label-expected ok=true" * (seed % 2)
    join = parse(shlex.split(f"join --brokers b --topic t --label-topic l --output-topic o --group g {options}"), {})[
        1
    ].join
    with new_bench(join.no_label, join) as bench:
        inputs = (("t", predictions), ("l", changes))
        records = [Record(topic, n, row, None, 9 * HORIZON_MS) for topic, rows in inputs for n, row in enumerate(rows)]
        reader = InputReader(join)
        for first in range(0, len(records), 25):
            routed, rejects = reader.read(records[first : first + 25], START_MS)
            assert not rejects
            bench.shard.take([routed], bench.shard.next_offset + 1, START_MS)
            bench.commit()
        bench.complete(20 * HORIZON_MS)
        output = b"\n".join(value for _, value in bench.written)
    joined = evaluate(output, *shlex.split("--score a=score.a --score b=score.b --by site"))
    labels = written(tmp_path / "labels", changes)
    matched = evaluate(written(tmp_path / "events", predictions), "--labels", labels, *shlex.split(options))
    assert len(matched) == 4 and all(min(counts(row)) > 0 for row in matched)
    for ours, theirs in zip(matched, joined, strict=True):
        names = ("group", "positives", "negatives", "unlabelled", "roc_auc", "average_precision")
        assert [ours[name] for name in names] == [theirs[name] for name in names]


def test_the_last_row_of_an_id_and_model_counts(evaluate, caplog):
    text = "id,model,score,label,w\n1,a,.9,0,1\n1,b,.8,1,1\n2,a,.3,0,2\n1,a,.7,1,3\n3,a,.8,0,1\n01,a,.2,,1\n"
    first, second = evaluate(text, *shlex.split("--id id --weight w --negative-weight 2"))
    events = [
        {"score": s, "label": y, "weight": w} for s, y, w in ((0.7, 1, 3), (0.3, 0, 4), (0.8, 0, 2), (0.2, None, 1))
    ]
    assert offline.assert_scored_alike(first, events) and counts(second) == (1, 0, 0)
    assert "left out 1 repeated rows; the last" in caplog.text


def test_a_deleted_row_is_gone_unless_it_comes_back(evaluate, tmp_path):
    rows = [{"id": n, "score": 0.5, "label": 1} for n in range(3)]
    changes = [*({"after": row} for row in rows), {"before": {"id": 0}}, {"before": {"id": 1}}, {"after": rows[1]}]
    options = shlex.split("--score after.score --label after.label --id after.id")
    assert counts(*evaluate(written(tmp_path / "changes", changes), *options)) == (2, 0, 0)


def test_a_file_of_change_events_may_have_no_rows(evaluate, tmp_path):
    header, options = "before.id,after.id,after.score,label\n", shlex.split("--score after.score --id after.id")
    assert counts(*evaluate(header, written(tmp_path / "next", f"{header},1,0.5,1\n"), *options)) == (1, 0, 0)


@pytest.mark.parametrize(("scores", "field"), [([0.1, 0.9, 0.5], "p"), ([[0.1], [0.9], [0.5]], "p[*]")])
def test_binary_ids_stay_distinct(evaluate, tmp_path, scores, field):
    ids = pa.array([b"\xff\1", b"\xfe\1", b"\xfd\1"], pa.binary(2))
    pq.write_table(pa.table({"id": ids, "p": scores, "label": [0, 1, 1]}), path := tmp_path / "scores.parquet")
    assert counts(*evaluate(path, "--id", "id", "--score", field)) == (2, 1, 0)


def test_from_python_labels_can_be_a_dict_or_several_tables():
    events, labels = {"id": [1, 2, 3], "score": [0.1, 0.9, 0.5]}, {"id": [1, 2], "label": [0, 1]}
    for given in (labels, [pa.table(labels)[:1], pa.table(labels)[1:]]):
        assert counts(*streameval.evaluate(events, labels=given, id="id").table.to_pylist()) == (1, 1, 1)


def test_clicks_in_several_files_with_a_horizon(evaluate, tmp_path):
    shown = "".join(f"{n},0.5,{now_ms() - age * DAY}\n" for n, age in enumerate([3, 3, 3, 0, 0]))
    pq.write_table(pa.table({"ref": [0, 3]}), tmp_path / "clicks.parquet")
    clicks = [
        "--labels",
        tmp_path / "clicks.parquet",
        "--labels",
        written(tmp_path / "clicks.csv", "ref\n1.0\n9.0\n9.0\n"),
    ]
    options = [*clicks, *shlex.split("--id id --label-id ref --label value:1 --no-label negative")]
    assert counts(*evaluate(f"id,score,timestamp\n{shown}", *options)) == (3, 2, 0)
    assert counts(*evaluate(f"id,score,timestamp\n{shown}", *options, "--label-horizon", "1d")) == (3, 1, 1)


@pytest.mark.parametrize(
    ("labels", "options", "cause"),
    [
        ("id,label\n1,1\n", "", "--labels needs --id"),
        ("key,label\n1,1\n", "--id id", "no column 'id' .for --id or --label-id"),
        ("id,truth\n1,1\n", "--id id", "no column 'label'"),
        ("id,label\n001,1\n", "--id id", "none of the 1 labels has the id of an event"),
        ("id,label\n1,1\n2,maybe\n", "--id id", "1 of 2 records .* unknown_label .the first is line 3 of .*labels"),
        ("id,label,at\n1,1,2024-01-31\n", "--id id --label-time at", "the label horizon needs; --time '' does without"),
        ("id,label\n1,1\n", "--id id --label-expected ok=1", "no column 'ok' .for --label-expected"),
    ],
)
def test_what_cannot_be_matched_is_refused(evaluate, tmp_path, labels, options, cause):
    scores = "id,score\n" + "".join(f"{n},0.5\n" for n in range(100))
    with pytest.raises(Failure, match="(?s)" + cause):
        evaluate(scores, "--labels", written(tmp_path / "labels", labels), *shlex.split(options))


def test_class_labels_and_low_scores_from_another_file(evaluate, tmp_path):
    events = "id,p_a,p_b,p_c\n1,.7,.2,.1\n2,.1,.8,.1\n3,.2,.2,.6\n4,.5,.1,.4\n5,.3,.3,.4\n"
    labels = written(tmp_path / "labels", "id,label\n1,a\n2,a\n3,c\n4,c\n5,b\n2,b\n5,\n")
    rows = evaluate(events, "--labels", labels, *shlex.split("--id id --classes a,b,c --score p_{class}"))
    (summary,) = (row for row in rows if row["target"] is None)
    assert summary["confusion_matrix"] == [[1, 0, 0], [0, 1, 0], [1, 0, 1]]
    arrays = "".join(f'{{"id":{n},"p":[0.5,0.4,0.1]}}\n' for n in (1, 2))
    lists = written(tmp_path / "lists", [{"id": 1, "label": ["a", "c"]}])
    options = shlex.split("--id id --classes a,b,c --score p --no-label negative")
    by_class = {row["target"]: row for row in evaluate(arrays, "--labels", lists, *options)}
    assert [counts(by_class[name]) for name in "abc"] == [(1, 1, 0), (0, 2, 0), (1, 1, 0)]
    (row,) = evaluate(events, "--labels", labels, *shlex.split("--id id --score p_a --positive b --positive-when low"))
    assert (*counts(row), row["roc_auc"]) == (1, 3, 1, 1)


def test_a_label_row_without_its_field_is_passed_over(evaluate, tmp_path, caplog):
    labels = written(tmp_path / "labels", [{"id": 1}, {"id": 2, "label": 1}, {"id": 2}, {"id": 3, "label": 0}])
    assert counts(*evaluate("id,score\n1,.5\n2,.6\n3,.4\n", "--labels", labels, "--id", "id")) == (1, 1, 1)
    assert caplog.messages == ["passed over 2 rows of --labels that have no label"]


def test_deletes_and_updates_reach_all_the_rows_that_share_an_id(evaluate, tmp_path):
    rows = [{"id": n, "p": [0.9, 0.2, 0.6], "y": [1, 0, 0]} for n in range(3)]
    changes = [*({"after": row} for row in rows), {"before": {"id": 0}}, {"after": {"id": 1, "p": [0.9], "y": [1]}}]
    file, options = written(tmp_path / "changes", changes), shlex.split("--label after.y[*] --score after.p[*]")
    assert counts(*evaluate(file, *options, "--id", "after.id")) == (2, 2, 0)
    options = shlex.split("--score p[*] --id id --label-id after.id --label after.y[*]")
    assert counts(*evaluate(written(tmp_path / "events", rows), "--labels", file, *options)) == (2, 4, 3)


def test_change_events_without_an_id_are_remarked_on(evaluate, inputs, caplog):
    evaluate(inputs / "dbz_updates.jsonl", "--score", "after.score", "--label", "after.label")
    assert "--id after.id" in caplog.text


def test_sigterm_leaves_no_temporary_files(tmp_path):
    command = [sys.executable, "-m", "streameval", "evaluate", "-", "--id", "id"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, env=environment() | {"TMPDIR": str(tmp_path)}) as process:
        process.stdin.write(b"\n" * (1 << 21))  # More than a pipe holds, so this waits until it is reading.
        assert any(tmp_path.iterdir())
        process.terminate()
    assert process.returncode == 130 and not any(tmp_path.iterdir())
