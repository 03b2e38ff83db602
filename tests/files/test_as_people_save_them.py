"""Each way of saving a table gives the clean file's result, or a refusal that names the remedy."""

import csv
from datetime import UTC, datetime

import pytest

from streameval.errors import UsageError

OPTIONS = ("--weight", "weight", "--step", "12h", "--max-rejected", "0")


def comma(number):
    return f"{number:,}".translate(str.maketrans(",.", ".,"))


def spelled(form):
    return lambda text: datetime.fromisoformat(text).strftime(form)


def seconds(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp())


WAYS = {
    "tabs": lambda as_csv: as_csv("\t"),
    "bars": lambda as_csv: as_csv("|"),
    "decimal commas": lambda as_csv: as_csv(";", score=comma, weight=comma, label="{},0".format),
    "quoted decimal commas": lambda as_csv: as_csv(score=comma, weight=comma),
    "thousands": lambda as_csv: as_csv(weight="{:,g}".format),
    "percentages": lambda as_csv: as_csv(score="{:.2%}".format),
    "BOM": lambda as_csv: "\ufeff" + as_csv(),
    "CRLF": lambda as_csv: as_csv().replace("\n", "\r\n"),
    "CR": lambda as_csv: as_csv().replace("\n", "\r"),
    "no last line end": lambda as_csv: as_csv().rstrip(),
    "blank rows": lambda as_csv: as_csv().replace(".5\n", '.5\n\n  \n,,,,\n"","",,,\n'),
    "title": lambda as_csv: 'Scores, "final\nscore,by model\n\n' + as_csv(),
    "header case": lambda as_csv: as_csv().replace("timestamp,model,score", "Time Stamp, MODEL ,Score"),
    "padding": lambda as_csv: as_csv().replace(",", " , "),
    "quotes": lambda as_csv: as_csv(quoting=csv.QUOTE_ALL),
    "padded quotes": lambda as_csv: as_csv(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "separator ends rows": lambda as_csv: as_csv(weight="{}@".format).replace("@", ","),
    "separator ends header": lambda as_csv: as_csv().replace("weight", "weight,"),
    "header again": lambda as_csv: as_csv().replace(
        "\n2024-01-25T05", "\ntimestamp,model,score,label,weight\n2024-01-25T05"
    ),
    "epoch seconds": lambda as_csv: as_csv(timestamp=seconds),
    "epoch nanoseconds": lambda as_csv: as_csv(timestamp=lambda text: seconds(text) * 10**9),
} | {
    form: lambda as_csv, form=form: as_csv(timestamp=spelled(form))
    for form in (
        "%d/%m/%Y %H:%M",
        "%m/%d/%Y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S",
        "%Y/%m/%d %H:%M",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
        "%Y-%m-%d %H:%M:%S.%f UTC",
        "%Y-%m-%dT%H:%M:%S+0000",
        "%Y%m%d%H%M%S",
    )
}


@pytest.mark.parametrize("way", WAYS)
def test_same_result_as_the_clean_file(evaluate, as_csv, small_pieces, way):
    def summary(text):
        return [(r["end"], r["group"], r["roc_auc"], r["thresholds"]) for r in evaluate(text, *OPTIONS)]

    clean = summary(as_csv())
    assert {group["model"] for _, group, *_ in clean} == {"007", "New York"}
    assert summary(WAYS[way](as_csv)) == clean


def dated(*times):
    return "timestamp,score,label\n" + "".join(f"{time},0.5,1\n" for time in times)


@pytest.mark.parametrize(
    ("time", "remedy", "start"),
    [
        ("01/02/2024", "day-first", "2024-02-01"),
        ("01/02/2024", "month-first", "2024-01-02"),
        ("45292.5", "excel", "2024-01-01"),
        ("45292", "epoch", "1970-01-01"),
        ("2024", "%Y", "2024-01-01"),
        ("202403", "%Y%m", "2024-03-01"),
    ],
)
def test_an_ambiguous_time_is_refused_with_the_option_that_mends_it(evaluate, time, remedy, start):
    with pytest.raises(UsageError, match=f"{time}.* is ambiguous.*--time-format.* {remedy}"):
        evaluate(dated(time), "--step", "1d")
    assert evaluate(dated(time), "--step", "1d", "--time-format", remedy)[0]["start"].startswith(start)


def test_dates_that_read_alike_in_both_orders_settle_nothing(evaluate, small_pieces):
    with pytest.raises(UsageError, match="'01/02/2024' is ambiguous"):
        evaluate(dated(*["01/01/2024"] * 100, "01/02/2024"), "--step", "1d")
    rows = evaluate(dated(*["01/01/2024"] * 100, *["01/02/2024"] * 200, "01/13/2024"), "--step", "1d")
    assert [row["start"][:10] for row in rows] == ["2024-01-01", "2024-01-02", "2024-01-13"]


def test_dates_in_both_orders_are_refused(evaluate):
    with pytest.raises(UsageError, match="opposite orders"):
        evaluate(dated("13/01/2024", "01/14/2024"), "--step", "1d")


@pytest.mark.parametrize("others", ["20240101", "1704067200", "2024-01-01"])
def test_a_date_in_digits_is_not_in_1970(evaluate, small_pieces, others):
    rows = evaluate(dated(*[others] * 100, "20240102"), "--step", "1d")
    assert [row["start"][:10] for row in rows] == ["2024-01-01", "2024-01-02"]


@pytest.mark.parametrize("text", ['score,label\n"1,234",1\n', "score;label\n1,234;1\n", "score;label\n1.234;1\n"])
def test_an_ambiguous_number_is_refused_with_the_option_that_mends_it(evaluate, text):
    with pytest.raises(UsageError, match=r"'1.234' is ambiguous.*--decimal"):
        evaluate(text)
    assert {evaluate(text, "--decimal", mark)[0]["mean_score"] for mark in ("point", "comma")} == {1.234, 1234}


def test_a_later_number_settles_the_earlier_ones(evaluate, small_pieces):
    [row] = evaluate("score;label\n" + "1,250;1\n" * 499 + "1,25;0\n")
    assert row["mean_score"] == 1.25


def test_encoding_is_an_option(evaluate):
    text = "model,score,label\nZürich,0.5,1\n"
    for encoding in ("cp1252", "utf-16"):
        assert evaluate(text.encode(encoding), "--encoding", encoding)[0]["group"] == {"model": "Zürich"}
    with pytest.raises(UsageError, match="--encoding"):
        evaluate(text.encode("utf-16"))


@pytest.mark.parametrize("missing", ["", "NA", "n/a", "#N/A"])
def test_a_missing_label_is_not_one_of_the_rest(evaluate, missing):
    [row] = evaluate(f"score,label\n0.9,fraud\n0.1,ok\n0.95,{missing}\n", "--positive", "fraud")
    assert (row["negatives"], row["unlabelled"], row["roc_auc"]) == (1, 1, 1)
