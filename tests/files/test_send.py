"""`send`, and its rows on their way through a join."""

import json
import shlex
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streameval.cli import send as command
from streameval.cli.parser import parse
from streameval.clock import now_ms
from streameval.errors import Failure
from streameval.events.files import input_file, json_rows
from streameval.join.router import InputReader
from streameval.kafka import once
from streameval.kafka.transactions import Transactor
from streameval.units import DAY, format_instant
from tests.join.bench import HORIZON_MS, new_bench
from tests.support.topics import create_topic, read_all, unique


def config(path, options="", brokers="127.0.0.1:1", topic="t"):
    return parse(["send", str(path), "--brokers", brokers, "--topic", topic, *shlex.split(options)], {})[1]


def rows(path, options=""):
    settings = config(path, options).send.files
    with input_file.opened(str(path), settings) as file:
        return [(n, row if isinstance(row, str) else json.loads(row)) for n, row in json_rows.rows(file, settings)]


def test_a_csv_as_people_save_it(tmp_path, small_pieces):
    lines = [
        "Export;;",
        "",
        "ref;amount;note",
        "1.234;1.234,5;",
        '007; 0,5 ;"two\nlines"',
        "x;y",
        ";;",
        "ref;amount;note",
    ]
    (path := tmp_path / "export").write_text("\r\n".join([*lines, *["a;b;c"] * 300, 'q;"open;', "z;;"]))
    found = rows(path, "--id ref --decimal comma")
    assert found[:3] == [
        (4, {"ref": "1.234", "amount": "1234.5", "note": None}),
        (6, {"ref": "007", "amount": "0.5", "note": "two\nlines"}),
        (7, "ragged_row"),
    ]
    assert (
        len(found) == 305
        and (310, "stray_quote") in found
        and (311, {"ref": "z", "amount": None, "note": None}) in found
    )


def test_parquet_values_keep_their_meaning(tmp_path):
    columns = {
        "id": [2**62 + 1],
        "score": pa.array([0.29], pa.float32()),
        "all": pa.array([[0.29]], pa.list_(pa.float32())),
        "at": pa.array([datetime(2026, 1, 2, 3)], pa.timestamp("ns")),
        "day": [date(2026, 1, 2)],
        "amount": [Decimal("1.50")],
        "label": pa.array([None], pa.bool_()),
    }
    pq.write_table(pa.table(columns), path := tmp_path / "export")
    expected = {"id": 2**62 + 1, "score": 0.29, "all": [0.29], "at": "2026-01-02T03:00:00", "day": "2026-01-02"}
    assert rows(path) == [(1, expected | {"amount": "1.50", "label": None})]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("1,0\n2,1\n", "", "does not name its columns"),
        ("a,a\n1,2\n", "", "several columns are named 'a'"),
        ("ref,label\n1,1\n", "--id id", "no row has 'id' .* ref, label"),
        ("id,label\n1,1\n", "--id kafka:key", "name the column"),
        ('{"id": 1}\n{"id"\n', "", "malformed .the first is line 2"),
        ("id,label\n1,1\n,0\n", "--id id", "missing_id .the first is line 3"),
    ],
)
def test_a_bad_file_is_refused_before_kafka_is_asked(tmp_path, text, options, cause):
    (path := tmp_path / "export").write_text(text)
    with pytest.raises(Failure, match=cause):
        command.main(config(path, options))


def test_each_row_is_sent_once_and_old_labels_find_their_predictions(brokers, tmp_path, monkeypatch):
    topic, scores, then_ms = unique(), create_topic(brokers, 2), now_ms() - 400 * DAY
    (folder := tmp_path / "export" / "source=bank").mkdir(parents=True)
    lines = [f"{n % 10}.0,{int(n >= 10)},{format_instant(then_ms + HORIZON_MS)}\n" for n in range(15)]
    (folder / "part-0.csv").write_text("".join(["id,label,at\n", *lines]))
    sending, commit, commits = config(folder.parent, "--id id", brokers, topic), Transactor.commit, []

    def cut_short(self, records, *rest):
        commits.append(len(records))
        return len(commits) != 2 and commit(self, records, *rest)

    monkeypatch.setattr(once, "_MOST_RECORDS", 6)
    monkeypatch.setattr(Transactor, "commit", cut_short)
    with pytest.raises(Failure):
        command.main(sending)
    for _ in range(2):
        command.main(sending)
    labels = read_all(brokers, topic)
    assert len(labels) == 15 and json.loads(labels[0].value())["source"] == "bank"
    assert all(label.timestamp()[1] > now_ms() - DAY and label.key().isdigit() for label in labels)

    (path := tmp_path / "scores").write_text(
        "".join(f'{{"id":{n},"score":0.5,"timestamp":{then_ms}}}\n' for n in range(11))
    )
    for options in ("", "--again"):
        command.main(config(path, options, brokers, scores))
    predictions = read_all(brokers, scores)
    options = f"--topic {scores} --label-topic {topic} --output-topic o --group g --id id --label-time at"
    with new_bench() as bench:
        reader = InputReader(parse(shlex.split(f"join --brokers b {options}"), {})[1].join)
        for records in (predictions, labels):
            routed, rejects = reader.read(records, bench_ms := now_ms())
            bench.now_ms = bench_ms
            bench.shard.take([routed], bench.shard.next_offset + 1, bench_ms)
            bench.commit()
            assert not rejects
        assert [bench.labels()[str(n), None] for n in range(11)] == [1] * 5 + [0] * 5 + [None]
        assert len(predictions) == 22 and bench.counts["duplicate_predictions"] == 11
