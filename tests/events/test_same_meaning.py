"""A value means on a topic what it means in a file."""

from datetime import UTC, datetime

import pytest

from streameval.core.batch import NEGATIVE, NO_LABEL, POSITIVE
from tests.events.test_reader import KAFKA_TIME, read, texts


def ms(*parts):
    return round(datetime(*parts, tzinfo=UTC).timestamp() * 1000)


def lines(path):
    return path.read_bytes().splitlines()


@pytest.mark.parametrize(
    ("name", "options", "first_ms"),
    [
        ("time_bigquery.jsonl", {}, ms(2026, 1, 2, 23, 30, 0, 123_000)),
        ("time_jackson.jsonl", {"time": ""}, KAFKA_TIME),
        ("dbz_date.jsonl", {"time": ""}, KAFKA_TIME),
        ("dbz_date.jsonl", {"time_format": "days"}, ms(2026, 1, 1)),
    ],
)
def test_the_twelve_on_a_topic(inputs, name, options, first_ms):
    batch, rejects = read(lines(inputs / name), **options)
    assert (len(batch), rejects, batch.times_ms[0]) == (12, {}, first_ms)


def test_day_numbers_are_rejected_until_their_format_is_named(inputs):
    assert read(lines(inputs / "dbz_date.jsonl"))[1] == {"bad_time": list(range(12))}


def test_spellings_of_a_time():
    clear = ["2026/01/05 13:00", "5 Jan 2026 13:00", "January 5, 2026 1:00 PM", 202601051300, "20260105130000"]
    values = [*clear, ms(2026, 1, 5, 13), None, "NA", "05/01/2026", "25/01/2026", "soon"]
    batch, rejects = read([{"score": 1, "timestamp": value} for value in values])
    assert batch.times_ms.tolist() == [ms(2026, 1, 5, 13)] * 6 + [KAFKA_TIME] * 2
    assert rejects == {"bad_time": [8, 9, 10]}  # Were only the 25th read, days 1 to 12 would be missing from results.

    batch, _ = read([{"score": 1, "timestamp": value} for value in values], time_format="day-first")
    assert batch.times_ms[-2:].tolist() == [ms(2026, 1, 5), ms(2026, 1, 25)]


def test_names_have_one_spelling_and_codes_keep_theirs():
    values = [False, "False", " FALSE", "cafe\u0301 ", "007", "1.10", "NA", "F", "\\N"]
    batch, _ = read([{"score": 1, "model": value} for value in values], segment="model")
    kept = ["false"] * 3 + ["caf\u00e9", "007", "1.10", "NA", "F"]
    assert (texts(batch.by["model"]), texts(batch.segments["model"])) == ([*kept, ""], [*kept, "(missing)"])
    assert len(read([{"score": 1, "model": value} for value in values], where="model=False")[0]) == 3


@pytest.mark.parametrize("options", [{}, {"positive": "true"}, {"positive": "t", "negative": "f"}])
def test_t_and_f_are_true_and_false(options):
    batch, _ = read([{"score": 1, "label": label} for label in ("t", "F", "\\N")], **options)
    assert batch.classes.tolist() == [POSITIVE, NEGATIVE, NO_LABEL]


def test_null_can_be_negative_beside_false():
    events = [{"score": 1}, *({"score": 1, "label": label} for label in (None, False, True, "N/A"))]
    assert read(events, negative="null")[0].classes.tolist() == [NEGATIVE] * 3 + [POSITIVE, NO_LABEL]


def test_only_labelled_events_need_a_weight():
    batch, rejects = read([{"score": 1}, {"score": 1, "label": 0}, {"score": 1, "label": 1, "w": 3}], weight="w")
    assert (batch.weights.tolist(), rejects) == ([1, 3], {"missing_weight": [1]})


@pytest.mark.parametrize("wanted", ["2", "2.0"])
def test_a_whole_number_is_matched_however_it_is_written(wanted):
    events = [{"score": 1, "tier": value} for value in (2, 2.0, "2", "2.0", "02", 2.5)]
    assert len(read(events, where=f"tier={wanted}")[0]) == 4
