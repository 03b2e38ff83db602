"""Calendar steps and time zones, against pandas' idea of local periods."""

from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from streameval.cli import evaluate as command
from streameval.cli.parser import parse
from streameval.core.windows.calendar import Calendar
from streameval.errors import UsageError
from streameval.units import DAY, HOUR, parse_instant

# Clocks that change at midnight, by half an hour, or over midnight; and offsets that are no whole hour.
ZONES = ["Europe/Berlin", "America/Havana", "America/Santiago", "Australia/Lord_Howe", "Asia/Kathmandu"]


@pytest.fixture(scope="module")
def year():
    random = np.random.default_rng(3)
    times = pd.to_datetime(random.integers(1_704_067_200, 1_735_689_600, 20_000), unit="s", utc=True)
    labels = random.integers(0, 2, len(times))
    scores = (0.8 * random.random(len(times)) + 0.2 * labels).round(2)
    return pd.DataFrame({"timestamp": times, "label": labels, "score": scores})


@pytest.mark.parametrize(
    ("step", "zone"), [("day", ZONES[1]), ("week", ZONES[3]), ("month", ZONES[4]), ("week", "UTC")]
)
def test_each_local_period_is_one_row(evaluate, year, step, zone):
    rows = evaluate(year.to_csv(index=False), "--step", step, "--time-zone", zone)
    periods = year.groupby(year.timestamp.dt.tz_convert(zone).dt.tz_localize(None).dt.to_period(step[0].upper()))
    for row, (period, events) in zip(rows, periods, strict=True):
        assert row["window"] == step
        assert pd.Timestamp(row["start"]).tz_convert(zone).date() == period.start_time.date()
        assert (row["positives"], row["negatives"]) == (events.label.sum(), len(events) - events.label.sum())
    assert row["roc_auc"] == pytest.approx(roc_auc_score(events.label, events.score))


@pytest.mark.parametrize("zone", [*ZONES, "America/St_Johns", "Pacific/Apia"])
@pytest.mark.parametrize("step", [6 * HOUR, "day", 7 * DAY, "week", "month"])
def test_steps_leave_no_gap_and_never_overlap(zone, step):
    calendar = Calendar(step, ZoneInfo(zone))
    span = calendar.step_at(parse_instant("2010-10-01", 0))
    while span.end_ms < parse_instant("2012-01-10", 0):
        assert calendar.step_at(span.start_ms) == calendar.step_at(span.end_ms - 1) == span
        before, span = span, calendar.step_at(span.end_ms)
        assert span.start_ms == before.end_ms


def test_a_duration_keeps_its_meaning_and_follows_the_zone(evaluate, year):
    def spans(*options):
        return [(row["start"], row["end"]) for row in evaluate(year.to_csv(index=False), *options)]

    assert spans("--step", "1w")[1][0] == "2024-01-04T00:00:00Z"  # A Thursday, as the epoch was.
    short_day = ("--from", "2024-03-31", "--to", "2024-04-01", "--time-zone")
    assert spans("--step", "1d", *short_day, "Europe/Berlin") == [("2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z")]
    assert spans("--step", "12h", *short_day, "+05:30")[0] == ("2024-03-30T18:30:00Z", "2024-03-31T06:30:00Z")


def test_the_table_shows_local_dates(tmp_path, capfd):
    (tmp_path / "a.csv").write_text(
        "score,label,timestamp\n0.9,1,2026-01-04T20:00Z\n0.1,0,2026-01-12\n0.2,0,0001-01-01\n"
    )
    command.main(parse(["evaluate", str(tmp_path / "a.csv"), "--step", "week", "--time-zone", "Asia/Tokyo"], {})[1])
    header, _, *lines = capfd.readouterr().out.splitlines()
    assert header.startswith("start (Asia/Tokyo)")
    assert [line[:10] for line in lines[:2]] == ["2026-01-05", "2026-01-12"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--step weeks", "or day, week or month"),
        ("--time-zone Europe/Berln", "did you mean Europe/Berlin"),
        ("--time-zone ../zone", "is not a time zone"),
        ("--step 36h --time-zone Europe/Berlin", "whole number of days"),
        ("--compare 1w", "add --from, or a --step"),
        ("--compare month --step day", "needs --step month"),
    ],
)
def test_a_mistake_is_named(evaluate, options, message):
    with pytest.raises(UsageError, match=message):
        evaluate("score,label,timestamp\n", *options.split())
