"""A period whose labels are still coming is marked, and no other is."""

import numpy as np
import pandas as pd
import pytest

from streameval.cli import evaluate as command
from streameval.cli.parser import parse
from streameval.clock import now_ms
from streameval.units import DAY

MONDAY_MS = 1_704_067_200_000


def weeks(*shares, start_ms=MONDAY_MS, size=600):
    """For each week, the share of positives and of negatives that have their label."""
    random = np.random.default_rng(7)
    week = np.arange(len(shares)).repeat(size)
    labels = (random.random(len(week)) < 0.2).astype(int)
    known = random.random(len(week)) < np.array(shares)[week, 1 - labels]
    return pd.DataFrame(
        {
            "timestamp": start_ms + week * 7 * DAY + random.integers(0, 7 * DAY, len(week)),
            "score": (0.7 * random.random(len(week)) + 0.3 * labels).round(2),
            "label": pd.Series(labels, dtype="Int64").where(known),
        }
    )


FINAL, SAMPLED, CHARGEBACKS, NONE = (1, 1), (0.3, 0.3), (0.6, 0), (0, 0)


@pytest.mark.parametrize(
    ("shares", "marks"),
    [
        ([FINAL, FINAL, CHARGEBACKS, CHARGEBACKS], [0, 0, 1, 1]),
        ([CHARGEBACKS, CHARGEBACKS], [1, 1]),
        ([FINAL, (0.9, 0.8), (0.7, 0.4), (0.3, 0.1)], [0, 1, 1, 1]),
        ([SAMPLED, SAMPLED, SAMPLED, (0.1, 0.1), NONE], [0, 0, 0, 1, 1]),
        ([SAMPLED] * 12, [0] * 12),
        ([FINAL, NONE, FINAL], [0, 0, 0]),  # Those labels are lost, not late.
        ([NONE, NONE], [0, 0]),
    ],
)
def test_the_counts_tell(evaluate, shares, marks):
    text = weeks(*shares).to_csv(index=False)
    assert [row["labels_pending"] for row in evaluate(text, "--step", "week")] == marks
    assert [row["labels_pending"] for row in evaluate(text)] == [max(marks)]


def test_each_model_is_judged_by_its_own_past(evaluate):
    events = pd.concat([weeks(FINAL, NONE).assign(model="a"), weeks(SAMPLED, SAMPLED).assign(model="b")])
    rows = evaluate(events.assign(shop="x").to_csv(index=False), "--segment", "shop")
    assert [(row["group"]["model"], row["labels_pending"]) for row in rows] == [("a", 1), ("a", 1), ("b", 0), ("b", 0)]


@pytest.mark.parametrize("step", [(), ("--step", "week")])
def test_several_classes_are_judged_together(evaluate, step):
    def marks(*shares):
        events = weeks(*shares).assign(other=0.5).rename(columns={"score": "p_1", "other": "p_0"})
        rows = evaluate(events.to_csv(index=False), "--classes", "0,1", "--score", "p_{class}", *step)
        return [row["labels_pending"] for row in rows[-3:]]

    assert (marks(SAMPLED, SAMPLED), marks(SAMPLED, NONE)) == ([0, 0, 0], [1, 1, 1])


def test_times_that_cannot_be_read_are_no_fault(evaluate):
    (row,) = evaluate(weeks(CHARGEBACKS).assign(timestamp="01/02/2024").to_csv(index=False))
    assert (row["labels_pending"], row["positives"] + row["unlabelled"]) == (1, 600)


def test_a_delay_marks_what_it_covers_and_clears_what_it_does_not(evaluate):
    def marks(events, *options):
        return [row["labels_pending"] for row in evaluate(events.to_csv(index=False), "--step", "1w", *options)]

    start_ms = now_ms() // (7 * DAY) * 7 * DAY - 28 * DAY
    delay = ("--delay", f"{(now_ms() - start_ms) // 1000 - 25 * 86_400}s")  # It reaches into the last week.
    only_labelled = weeks(FINAL, FINAL, FINAL, FINAL, start_ms=start_ms)
    assert (marks(only_labelled), marks(only_labelled, *delay)) == ([0, 0, 0, 0], [0, 0, 0, 1])
    fewer_sampled = weeks(FINAL, SAMPLED, SAMPLED, SAMPLED, start_ms=start_ms - 700 * DAY)
    assert marks(fewer_sampled) == [0, 1, 1, 1]
    assert marks(fewer_sampled, "--delay", "1h")[:2] == [0, 0]


@pytest.mark.parametrize(
    ("options", "mark"),
    [
        ("", "Labels are still coming"),
        ("--step week", "week    pending"),
        ("--step week --show gains", "Labels are still coming"),
        ("--show curves --format json", '"labels_pending":1'),
        ("--format csv", ",1\r\n"),
        ("--step 1d --format openmetrics", 'streameval_labels_pending{window="24h"} 1'),
    ],
)
def test_every_output_says_so(tmp_path, capfd, options, mark):
    def output(*shares):
        weeks(*shares).to_csv(tmp_path / "events.csv", index=False)
        command.main(parse(["evaluate", str(tmp_path / "events.csv"), *options.split()], {})[1])
        return capfd.readouterr().out

    assert mark in output(FINAL, CHARGEBACKS)
    assert mark not in output(FINAL, FINAL)


@pytest.mark.parametrize(("newest", "mark"), [(NONE, 1), (SAMPLED, 0)])
def test_labels_in_another_file_are_judged_alike(evaluate, tmp_path, caplog, newest, mark):
    events = weeks(SAMPLED, newest).reset_index(drop=True).rename_axis("id")
    events["label"].dropna().to_csv(tmp_path / "labels.csv")
    twice = pd.concat([events, events]).drop(columns="label").to_csv()
    (row,) = evaluate(twice, "--labels", tmp_path / "labels.csv", "--id", "id")
    assert row["labels_pending"] == mark and caplog.text.count("repeated rows") == 1
