"""--compare, against scikit-learn on the two spans."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from streameval.cli import evaluate as command
from streameval.cli.parser import parse


def events_of(size, days):
    random = np.random.default_rng(5)
    times = pd.Timestamp("2024-02-01", tz="UTC") + pd.to_timedelta(random.integers(0, days * 86_400, size), unit="s")
    labels = random.integers(0, 2, size)
    scores = (0.8 * random.random(size) + 0.2 * labels).round(2)
    return pd.DataFrame({"timestamp": times, "label": labels, "score": scores, "shop": random.choice(["a", "b"], size)})


EVENTS = events_of(9000, 90)


def auc_in(start, end, shop=None):
    events = EVENTS[(EVENTS.timestamp >= start) & (EVENTS.timestamp < end) & ((EVENTS.shop == shop) | (shop is None))]
    return roc_auc_score(events.label, events.score)


@pytest.mark.parametrize(
    ("options", "earlier"),
    [
        ("--step day --compare 1w --time-zone Europe/Berlin", ("2024-03-24T23:00:00Z", "2024-03-25T23:00:00Z")),
        ("--step 1d --window 36h --compare 31h", ("2024-03-30T05:00:00Z", "2024-03-31T17:00:00Z")),
        ("--step 1d --window all --compare 5h", ("2024-03-31T19:00:00Z", "2024-04-01T19:00:00Z")),
        ("--step month --compare month", ("2024-03-01T00:00:00Z", "2024-04-01T00:00:00Z")),
        ("--compare 10d", ("2024-03-22T00:00:00Z", "2024-04-21T00:00:00Z")),
    ],
)
def test_a_row_is_beside_the_same_span_earlier(evaluate, options, earlier):
    span = ("--from", "2024-04-01", "--to", "2024-05-01")
    rows = evaluate(EVENTS.to_csv(index=False), *span, "--segment", "shop", *options.split())[:3]
    for row in rows:
        shop = row["segment"] and row["segment"]["shop"]
        assert (row["earlier"]["start"], row["earlier"]["end"]) == earlier
        assert row["earlier"]["roc_auc"] == pytest.approx(auc_in(*earlier, shop))
        change = auc_in(row["start"] or span[1], row["end"] or span[3], shop) - auc_in(*earlier, shop)
        assert row["roc_auc_change"] == pytest.approx(change)


def test_the_interval_misses_no_change_one_time_in_twenty(evaluate):
    first, *rows = evaluate(events_of(80_000, 50).to_csv(index=False), "--step", "2h", "--compare", "2h")
    assert first["roc_auc_change"] is None
    assert 0.025 < np.mean([not row["roc_auc_change_low"] < 0 < row["roc_auc_change_high"] for row in rows]) < 0.075


def test_every_format_has_the_change(tmp_path):
    EVENTS.to_csv(tmp_path / "events.csv", index=False)
    for name in ("out.csv", "out.parquet", "out.txt", "out.om"):
        options = f"--step month --compare month --output {tmp_path / name}"
        command.main(parse(["evaluate", str(tmp_path / "events.csv"), *options.split()], {})[1])
    change = auc_in("2024-04-01", "2024-05-01") - auc_in("2024-03-01", "2024-04-01")
    for table in pd.read_csv(tmp_path / "out.csv"), pd.read_parquet(tmp_path / "out.parquet"):
        last = table.iloc[-1]
        assert last.roc_auc_change == pytest.approx(change) == last.roc_auc - last.earlier_roc_auc
        assert pd.Timestamp(last.earlier_start) == pd.Timestamp("2024-03-01", tz="UTC")
    assert f"{change:+.4f} ± " in (tmp_path / "out.txt").read_text()
    assert 'streameval_roc_auc_change_high{window="24h"}' in (tmp_path / "out.om").read_text()
