"""Calendar steps, --compare, pending labels and --fail-if on a join's output, in `query`, the API and `replay`."""

import json

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streameval.clock import now_ms
from streameval.units import DAY, format_instant, parse_instant
from tests.history.test_on_kafka import approximately
from tests.support.replica import QUICK, Replica, json_rows, streameval
from tests.support.topics import create_topic, produce, unique, wait_for

TODAY = now_ms() // DAY * DAY
RANDOM = np.random.default_rng(0)
# No payment is near the end of its ten days' wait, so none changes class during the test.
TIMES = TODAY - RANDOM.choice([*range(1, 8), *range(12, 31)], 1500) * DAY + RANDOM.integers(0, DAY, 1500)
LABELS = (RANDOM.random(1500) < 0.3).astype(int)
SCORES = (0.7 * RANDOM.random(1500) + 0.3 * LABELS).round(2)
# Some genuine payments are cleared at once, so that the counts of a young period alone show nothing amiss.
KNOWN = (LABELS == 1) | (RANDOM.random(1500) < 0.2)


@pytest.fixture(scope="module")
def monitor(brokers):
    payments, labels, group = create_topic(brokers, 1), create_topic(brokers, 1), unique()
    events = [{"id": n, "timestamp": time_ms} for n, time_ms in enumerate(TIMES.tolist())]
    produce(brokers, payments, [event | {"score": SCORES.item(event["id"])} for event in events])
    produce(brokers, labels, [event | {"label": LABELS.item(event["id"])} for event in events if KNOWN[event["id"]]])
    join = f"--label-topic {labels} --id id --label-time timestamp --label-horizon 10d --no-label negative"
    with Replica("run", "--brokers", brokers, "--group", group, "--topic", payments, *join.split(), *QUICK) as replica:
        counts = [LABELS.sum(), (~KNOWN & (TIMES > TODAY - 10 * DAY)).sum(), len(TIMES)]

        def counted():
            rows = [row for row in replica.results() if row["window"] == "all"]
            return counts in [
                [r["positives"], r["unlabelled"], r["positives"] + r["negatives"] + r["unlabelled"]] for r in rows
            ]

        wait_for(counted)
        yield replica, ["--brokers", brokers, "--group", group]


def served(replica, **parameters):
    status, body = replica.get("/api/results?" + "&".join(f"{key}={value}" for key, value in parameters.items()))
    assert status == 200, body
    return list(map(json.loads, body.splitlines()))


def auc_in(span):
    start_ms, end_ms = (parse_instant(span[bound], 0) for bound in ("start", "end"))
    rows = (start_ms <= TIMES) & (end_ms > TIMES)
    return roc_auc_score(LABELS[rows], SCORES[rows])


def test_local_days_are_compared_and_marked_by_every_route(monitor):
    replica, source = monitor
    span = {"from": format_instant(TODAY - 20 * DAY)[:10], "to": format_instant(TODAY - DAY)[:10]}
    rows = served(replica, **span, step="day", compare="week", time_zone="Asia/Tokyo")
    options = [f"--{key}={value}" for key, value in span.items()]
    options += ["--step=day", "--compare=week", "--time-zone=Asia/Tokyo"]
    for command in ("query", "replay"):
        assert json_rows(command, *source, *options) == approximately(rows)
    for row in rows:
        assert row["end"].endswith("T15:00:00Z")
        assert row["labels_pending"] == (row["unlabelled"] > 0)
    assert rows[1]["roc_auc_change"] == pytest.approx(auc_in(rows[1]) - auc_in(rows[1]["earlier"]))
    weeks = served(replica, **span, step="week")
    assert {parse_instant(row["start"], 0) // DAY % 7 for row in weeks} == {4}  # Mondays.


def test_the_join_tells_what_the_counts_cannot(monitor):
    replica, source = monitor
    (young,) = served(replica, **{"from": format_instant(TODAY - 7 * DAY)}, compare="14d")
    assert young["negatives"] and (young["labels_pending"], young["earlier"]["labels_pending"]) == (1, 0)
    assert replica.scrape().value("labels_pending", window="all") == 1
    for command in ("query", "replay"):
        done = streameval(command, *source, "--from", "8d", "--fail-if", "labels_pending>0", status=3)
        assert "Labels are still coming" in done.stdout and "labels_pending>0: it is 1" in done.stderr
