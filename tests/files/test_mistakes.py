"""`evaluate --show mistakes`, against a sort of the rows that were written."""

import csv
import io
import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streameval.cli import evaluate as command
from streameval.cli.parser import parse

SHOW = ("--show", "mistakes")
DAY_MS, START_MS = 86_400_000, 1_704_067_200_000
RANDOM = random.Random(3)
EVENTS = [
    {
        "id": f"e{n}",
        "model": RANDOM.choice("ab"),
        "score": round(RANDOM.random(), 2),
        "other": RANDOM.random(),
        "label": RANDOM.choice([0, 1, 1, None]),
        "timestamp": START_MS + n * DAY_MS // 200,
        "note": RANDOM.choice(["plain"] * 30 + ["two\nlines"]),
    }
    for n in range(400)
]


def worst(events, score="score", sign=1):
    """Each event is with its place in the input already, and the sort is stable."""
    negatives = sorted((e for e in events if e["label"] == 0), key=lambda e: -sign * e[score])
    return negatives[:10] + sorted((e for e in events if e["label"] == 1), key=lambda e: sign * e[score])[:10]


def of_model(name, events=EVENTS):
    return [event for event in events if event["model"] == name]


def json_lines(events=EVENTS):
    return "".join(json.dumps(event) + "\n" for event in events)


def untidy_csv():
    """The text, and the line on which each event begins."""
    out, lines = io.StringIO(), {}
    out.write("Exported scores\n\n")
    writer = csv.DictWriter(out, EVENTS[0])
    writer.writeheader()
    for n, event in enumerate(EVENTS):
        out.write({50: "\r\n", 120: "a,b\r\n", 121: "x,a,bad,0,1,0,\r\n"}.get(n, ""))
        lines[event["id"]] = out.getvalue().count("\n") + 1
        writer.writerow(event)
    return out.getvalue().rstrip(), lines


def parquet():
    pq.write_table(pa.Table.from_pylist(EVENTS), out := io.BytesIO())
    return out.getvalue()


NUMBERED = {event["id"]: n + 1 for n, event in enumerate(EVENTS)}


@pytest.mark.parametrize("options", [(), ("--id", "id")])
@pytest.mark.parametrize("kind", ["csv", "jsonl", "parquet"])
def test_each_has_its_line_and_an_id_only_if_one_is_mapped(evaluate, small_pieces, tmp_path, kind, options):
    content, lines = untidy_csv() if kind == "csv" else (json_lines() if kind == "jsonl" else parquet(), NUMBERED)
    found = evaluate(content, *SHOW, *options)
    assert [(row["label"], row["score"], row["line"], row.get("id", "none")) for row in found] == [
        (("negative", "positive")[e["label"]], e["score"], lines[e["id"]], e["id"] if options else "none")
        for e in worst(of_model("a")) + worst(of_model("b"))
    ]
    assert {row["file"] for row in found} == {str(tmp_path / "scores")}


def test_steps_and_the_running_total_over_several_files(evaluate, tmp_path):
    (second := tmp_path / "second").write_text(json_lines(EVENTS[150:]))
    found = evaluate(
        json_lines(EVENTS[:150]), second, *SHOW, "--by", "", "--step", "1d", "--window", "1d", "--window", "all"
    )
    for window, end, events in (("24h", "02", EVENTS[:200]), ("24h", "03", EVENTS[200:]), ("all", "03", EVENTS)):
        rows = [row for row in found if (row["window"], row["end"][8:10]) == (window, end)]
        assert [row["line"] + 150 * (row["file"] == str(second)) for row in rows] == [
            NUMBERED[e["id"]] for e in worst(events)
        ]


def test_several_scores_and_low_scores_in_their_own_units(evaluate):
    found = evaluate(json_lines(), *SHOW, "--score", "score", "--score", "other", "--positive-when", "low")
    assert [(row["group"]["model"], row["score"], row["line"]) for row in found] == [
        (name, e[name], NUMBERED[e["id"]]) for name in ("other", "score") for e in worst(EVENTS, name, -1)
    ]


def test_each_class_has_its_own(evaluate):
    events = [{"p": [e["score"], e["other"], 0.5], "label": n % 3} for n, e in enumerate(EVENTS)]
    found = evaluate(json_lines(events), *SHOW, "--classes", "cat,dog,fox", "--score", "p")
    for index, name in enumerate(("cat", "dog", "fox")):
        binary = [{"score": e["p"][index], "label": e["label"] == index, "line": n + 1} for n, e in enumerate(events)]
        assert [row["line"] for row in found if row["target"] == name] == [e["line"] for e in worst(binary)]


def test_a_correction_in_a_file_takes_its_event_out(evaluate):
    events = [{"score": 0.9, "label": 0}, {"score": 0.8, "label": 0}]
    events.append({"score": 0.9, "label": 1, "streameval": {"replaces": "negative"}})
    assert [(row["label"], row["line"]) for row in evaluate(json_lines(events), *SHOW)] == [
        ("negative", 2),
        ("positive", 3),
    ]


def test_an_id_stays_text_in_every_format(tmp_path, capfd):
    (path := tmp_path / "scores.jsonl").write_text(json_lines([EVENTS[0] | {"id": "=1+1\x1b[2J", "label": 0}]))
    for output in ("out.csv", "out.parquet", "out.txt"):
        options = [*SHOW, "--id", "id", "--time", "timestamp", "--output", str(tmp_path / output)]
        command.main(parse(["evaluate", str(path), *options], {})[1])
    (line,) = csv.DictReader(io.StringIO((tmp_path / "out.csv").read_text()))
    assert (line["id"], line["time"], line["line"]) == ("'=1+1\x1b[2J", "2024-01-01T00:00:00Z", "1")
    assert pq.read_table(tmp_path / "out.parquet")["id"].to_pylist() == ["=1+1\x1b[2J"]
    assert "=1+1" in (table := (tmp_path / "out.txt").read_text()) and "\x1b" not in table
