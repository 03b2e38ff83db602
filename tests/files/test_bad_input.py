"""A bad row costs only itself, and a bad file gets a message that names the remedy."""

import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from streameval.errors import Failure, UsageError
from streameval.events.files import input_file

GOOD = b"2024-01-01,a,0.9,1,x\n2024-01-01,a,0.1,0,x\n" * 100
HEADER = b"timestamp,model,score,label,note\n"


def counts(rows):
    return [(row["positives"], row["negatives"], row["unlabelled"]) for row in rows]


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
@pytest.mark.parametrize(
    ("line", "reason"),
    [
        (b"2024-01-01,a,0.5", "ragged_row"),
        (b"2024-01-01,a,0,5,1,\xff", "ragged_row"),
        (b"2024-01-01,a,high,1,x", "bad_score"),
        (b'2024-01-01,a,"0,5",1,x', "bad_score"),
        (b"2024-01-01,a,inf,1,x", "bad_score"),
        (b"2024-01-01,a,NA,1,x", "missing_score"),
        (b",,,,x", "missing_score"),
        (b"2024-01-01,a,0.5,0.5,x", "unknown_label"),
        (b"2024-13-45,a,0.5,1,x", "bad_time"),
        (b"01/02/2024,a,0.5,1,x", "bad_time"),
        (b"2999-01-01,a,0.5,1,x", "future_time"),
        (b'2024-01-01,"a,0.5,1,x', "stray_quote"),
        (b'2024-01-01,a,0.5,1,"x', "stray_quote"),
        (b"2024-01-01,\xfc,0.5,1,x", "bad_encoding"),
    ],
)
def test_a_bad_row_deep_in_the_file_costs_only_itself(evaluate, small_pieces, caplog, line, reason, line_end):
    text = b"A title\n" + HEADER + GOOD + b" \n" + line + b"\n" + GOOD
    assert counts(evaluate(text.replace(b"\n", line_end), "--time", "timestamp")) == [(200, 200, 0)]
    [message] = caplog.messages
    assert f"1 as {reason} (the first is line 204 of" in message
    assert "it cannot be read" not in message


def test_two_stray_quotes_do_not_swallow_the_rows_between(evaluate, small_pieces, caplog):
    text = HEADER + b'2024-01-01,a,0.5,1,"open\n' + GOOD + b'2024-01-01,a,0.5,,5"\n'
    assert counts(evaluate(text)) == [(100, 100, 1)]
    assert "1 as stray_quote" in caplog.text


@settings(suppress_health_check=list(HealthCheck))
@given(st.lists(st.text('ab,"\n\r ', max_size=40), min_size=1, max_size=60), st.integers(0, 2))
@example(notes=['\r",,'], position=2)
def test_any_quoted_text_is_one_cell(evaluate, small_pieces, notes, position):
    out = io.StringIO()
    for note, *others in [("note", "score", "label"), *((note, 0.5, 1) for note in notes * 3)]:
        csv.writer(out).writerow([*others[:position], note, *others[position:]])
    assert counts(evaluate(out.getvalue(), "--max-rejected", "0")) == [(3 * len(notes), 0, 0)]


def test_a_line_without_end_is_not_held(evaluate, small_pieces, caplog):
    event = b'{"score": 0.9, "label": 1}\n'
    assert counts(evaluate(event * 50 + b"x" * 9000 + b"\n" + event, "--max-payload", "2000")) == [(51, 0, 0)]
    assert "1 as too_large (the first is line 51" in caplog.text


def test_bad_json_lines_cost_only_themselves(evaluate, small_pieces, caplog):
    good = '{"score": 0.9, "label": 1}\n' * 100
    assert counts(evaluate(good + '\n \n{"score": 0.\n{"label": 0}\n' + good)) == [(200, 0, 0)]
    assert len(caplog.messages) == 2
    assert "1 as malformed (the first is line 103" in caplog.text
    assert "1 as missing_score (the first is line 104" in caplog.text


def test_a_time_may_be_missing_unless_it_is_asked_for(evaluate):
    text = "timestamp,score,label\n2024-01-01,0.9,1\n,0.1,0\n"
    assert counts(evaluate(text)) == [(1, 1, 0)]
    with pytest.raises(Failure, match=r"(?s)--max-rejected.*missing_time"):
        evaluate(text, "--step", "1d")


@pytest.mark.parametrize("text", ["score,label,land\n0.5,1,de\n", '{"score": 0.5, "label": 1, "land": "de"}'])
@pytest.mark.parametrize(
    "options",
    [("--score", "p"), ("--label", "p"), ("--time", "p"), ("--weight", "p"), ("--by", "p"), ("--segment", "p")],
)
def test_a_missing_column_lists_those_that_exist(evaluate, text, options):
    with pytest.raises(UsageError, match=rf"'p' \(for {options[0]}\); its \w+ are score, label, land"):
        evaluate(text, *options)


@pytest.mark.parametrize("text", ["score\n0,5\n0,7\n", '{"score": 0.5}\n{"score": 0.7}\n'])
def test_only_drift_does_without_labels(evaluate, tmp_path, text):
    with pytest.raises(UsageError, match="for --label"):
        evaluate(text)
    assert counts(evaluate(text, "--save-reference", tmp_path / "reference")) == [(0, 0, 2)]
    assert evaluate(text, "--reference", tmp_path / "reference")[0]["mean_score"] == pytest.approx(0.6)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (b"", (), "is empty"),
        (b"\n \n", (), "is empty"),
        (gzip.compress(HEADER + GOOD)[:-20], (), "cannot read"),
        (b"PAR1" + bytes(100), (), "cannot be read as Parquet"),
        (b"PK\3\4" + bytes(100), (), "save it as CSV"),
        (HEADER + GOOD, ("--encoding", "utf-99"), "there is no --encoding"),
        (HEADER + GOOD, ("--separator", ";;"), "--separator takes"),
        (HEADER + GOOD, ("--time-format", "dd/mm/yyyy"), "--time-format takes"),
        (HEADER + b"01/02/24,a,0.5,1,x\n", ("--step", "1d"), "set --time-format to"),
        (HEADER + GOOD, ("absent.csv",), "cannot read absent.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(evaluate, content, options, message):
    with pytest.raises(Failure, match=message):
        evaluate(content, *options)


def test_a_header_alone_has_no_events(evaluate, caplog):
    assert evaluate(HEADER) == []
    assert "no events" in caplog.text


def test_a_header_may_be_longer_than_the_first_look(evaluate):
    width = input_file.HEAD_BYTES // 5
    text = ",".join(f"feature{n}" for n in range(width)) + ",score,label\n" + "0," * width + "0.5,1\n"
    assert counts(evaluate(text)) == [(1, 0, 0)]
