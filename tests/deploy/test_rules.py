"""The shipped rules under `promtool test rules`. Each story is a job of its own, sampled once a minute."""

import json

import pytest
import yaml

from deploy.generate.__main__ import DEPLOY

RULES = DEPLOY / "prometheus/alerts.yml"
QUERIES = {r["alert"]: r["expr"] for group in yaml.safe_load(RULES.read_text())["groups"] for r in group["rules"]}
FAULT, END = 45, 70  # Minutes.


def then(before, after):
    """`after` is None if the series ends."""
    return [before] * FAULT + [after] * (END - FAULT + 1)


def rising(before, after=None):
    steps = then(before, before if after is None else after)
    return [sum(steps[:minute]) for minute in range(len(steps))]


AUC, STDERR, POSITIVES, RECALL = "roc_auc", "roc_auc_stderr", "effective_positives", 'recall threshold="0.5"'
BOUND, RECALL_STDERR = "roc_auc_error_bound", 'recall_stderr threshold="0.5"'
UNRESOLVED, SKIPPED = 'unresolved_events threshold="0.5"', 'skipped_deltas_total reason="foreign"'
POSITIVE, NEGATIVE, UNLABELLED = (f'events class="{name}"' for name in ("positive", "negative", "unlabelled"))
REJECTS, LABEL_LAG = 'rejected_records_total reason="bad_score"', 'join_lag_records input="labels"'
RESULTS = {
    AUC: 0.9,
    STDERR: 0.01,
    BOUND: 0.0001,
    RECALL: 0.7,
    RECALL_STDERR: 0.02,
    UNRESOLVED: 0,
    "effective_negatives": 5000,
    POSITIVES: 500,
    POSITIVE: 500,
    NEGATIVE: 5000,
    UNLABELLED: 0,
    "label_coverage": 0.9,
    "score_psi": 0.01,
    "estimated_roc_auc": 0.9,
    "drift_events": 5500,
}
HEALTH = {
    "aggregator": 1,
    "caught_up": 1,
    "snapshot_age_seconds": 30,
    "lost_records_total": 0,
    "records_total": rising(1000),
    "events_read_total": rising(1000),
    "series": 100,
    "series_limit": 2000,
    SKIPPED: 0,
    REJECTS: rising(1),
    LABEL_LAG: 50,
    "join_matched_total": rising(1000),
    "join_orphan_labels_total": rising(10),
}
ODD = json.dumps('a"b\\c {{ .X }} <i>')


def replica(changes=None, *, instance="a", group='model="m"', window="1h", minutes=range(END + 1)):
    """[(name, labels, values)] of a healthy replica with these changes, scraped during `minutes`."""
    found = []
    for key, values in (RESULTS | HEALTH | (changes or {})).items():
        name, *labels = key.split()
        labels += [f'instance="{instance}"', *([f'window="{window}"', group] if key in RESULTS else [])]
        values = values if isinstance(values, list) else [values] * (END + 1)
        found.append((name, labels, [v if minute in minutes else None for minute, v in enumerate(values)]))
    return found


def handover(changes, *, at, overlap):
    old = replica(changes, minutes=range(at + overlap))
    return old + replica(changes, instance="b", minutes=range(at, END + 1))


def in_fleet(**monitors):
    return [(name, [*labels, f'monitor="{key}"'], values) for key in monitors for name, labels, values in monitors[key]]


DROP = {AUC: then(0.9, 0.8)}
# fmt: off
STORIES = {
    "healthy": (replica(), []),
    "healthy through a handover": (handover({}, at=55, overlap=2), []),
    "healthy beside a counter": ([*replica(), ("aggregator", ['instance="b"'], [0] * (END + 1))], []),

    "always low": (replica({AUC: 0.55}), ["AucLow"]),
    "low within the noise": (replica({AUC: 0.55, STDERR: 0.03}), []),
    "low with few positives": (replica({AUC: 0.4, POSITIVES: 10}), []),
    "low with few negatives": (replica({AUC: 0.4, NEGATIVE: 10}), []),
    "low with a few heavy negatives": (replica({AUC: 0.4, "effective_negatives": 10}), []),
    "low within the binning bound": (replica({AUC: 0.55, BOUND: 0.3}), ["AucUnresolved"]),
    "low since the start of time": (replica({AUC: 0.55}, window="all"), []),

    "drop": (replica(DROP), ["AucDropped"]),
    "drop without groups": (replica(DROP, group=""), ["AucDropped"]),
    "drop with odd groups": (replica(DROP, group=f'name={ODD}, version="7"'), ["AucDropped"]),
    "drop beside a good model": (replica(DROP, group='name="x"') + replica(group='name="y"')[:len(RESULTS)],
                                 ["AucDropped"]),
    "drop on a new instance": (handover(DROP, at=FAULT, overlap=0), ["AucDropped"]),
    "drop while two export": (handover(DROP, at=60, overlap=20), ["AucDropped"]),
    "drop while none exports": (handover(DROP, at=END + 1, overlap=-3), ["AucDropped"]),
    "drop after a gap": (replica({AUC: [0.8] * 15 + [None] * 10 + [0.8] * 20 + [0.5] * 26}), ["AucDropped", "AucLow"]),
    "drop too small": (replica({AUC: then(0.9, 0.88), STDERR: 0.001}), []),
    "drop within the noise": (replica(DROP | {STDERR: then(0.01, 0.04)}), []),
    "drop within the binning bound": (replica(DROP | {BOUND: 0.04}), []),
    "drop to a constant score": (replica({AUC: then(0.9, 0.5), BOUND: then(0.0001, 0.5)}),
                                 ["ScoresTied", "AucUnresolved"]),
    "drop with few positives": (replica(DROP | {POSITIVES: then(500, 20)}), []),
    "drop from a lucky past": (replica(DROP | {POSITIVES: then(5, 500)}), []),
    "drop for a moment": (replica({AUC: [0.9] * 67 + [0.8] * 4}), []),
    "drop while behind": (replica(DROP | {"caught_up": then(1, 0)}), ["Lagging"]),

    "AUC gone": (replica({AUC: then(0.9, None), POSITIVE: then(500, 0)}), ["AucMissing"]),
    "AUC of a rare class gone": (replica({AUC: then(0.9, None), POSITIVE: then(2, 0)}), []),

    "recall fell": (replica({RECALL: then(0.7, 0.5)}), ["RecallDropped"]),
    "recall fell to nothing": (replica({RECALL: then(0.7, 0), RECALL_STDERR: then(0.02, 0)}), ["RecallDropped"]),
    "recall missed two of thirty": (replica({RECALL: then(1, 0.933), RECALL_STDERR: then(0, 0.046), POSITIVES: 30}),
                                    []),
    "recall fell by a few heavy events": (replica({RECALL: then(0.7, 0.55), RECALL_STDERR: 0.05}), []),
    "recall fell from a past without errors": (replica({RECALL: then(0.7, 0.5), RECALL_STDERR: then(None, 0.02)}),
                                               ["RecallDropped"]),
    "recall became exact": (replica({RECALL: then(0.7, 0.5), UNRESOLVED: then(100, 0)}), []),
    "recall fell a little": (replica({RECALL: then(0.7, 0.67), RECALL_STDERR: 0.0005, POSITIVES: 1e6}), []),

    "drift": (replica({"score_psi": then(0.01, 0.4)}), ["ScoreDrift"]),
    "drift in few scores": (replica({"score_psi": then(0.01, 0.4), "drift_events": 40}), []),
    "estimate fell": (replica({"estimated_roc_auc": then(0.9, 0.8)}), ["EstimatedAucDropped"]),
    "estimate swings": (replica({"estimated_roc_auc": [0.84] * 15 + [0.96] * 15 + [0.9] * 15 + [0.8] * 26}), []),
    "coverage fell": (replica({"label_coverage": then(0.9, 0.3)}), ["LabelCoverageFell"]),
    "coverage dipped": (replica({"label_coverage": then(0.9, 0.8)}), []),
    "coverage of a few labels": (replica({"label_coverage": then(0.0002, 0)}), []),

    "only counters": ([("aggregator", ['instance="a"'], then(1, 0))], ["NoAggregator"]),
    "all replicas gone": (replica(minutes=range(FAULT)), ["NoAggregator"]),
    "seldom caught up": (replica({"caught_up": [1, 0, 0, 0] * 18}), ["Lagging"]),
    "seldom behind": (replica({"caught_up": [1, 1, 1, 0] * 18}), []),
    "rejects": (handover({REJECTS: rising(1, 50)}, at=60, overlap=1), ["RejectsHigh"]),
    "a few rejects": (replica({"events_read_total": rising(5)}), []),
    "a few rejects in batches": (replica({"records_total": rising(10), "events_read_total": rising(10_000),
                                          REJECTS: rising(20)}), []),
    "series near the limit": (handover({"series": then(100, 1700)}, at=60, overlap=1), ["SeriesNearLimit"]),
    "series near the limit for a moment": (replica({"series": [100] * 65 + [1700] * 6}), []),
    "deltas skipped": (replica({SKIPPED: then(2, 3)}), ["DeltasSkipped"]),
    "deltas skipped by a new instance": (handover({SKIPPED: then(0, 1)}, at=FAULT, overlap=0), ["DeltasSkipped"]),
    "deltas skipped long ago": (handover({SKIPPED: 3}, at=60, overlap=1), []),
    "loss found by a new instance": (handover({"lost_records_total": then(0, 25)}, at=FAULT, overlap=0),
                                     ["RecordsLost"]),
    "old loss": (handover({"lost_records_total": 25}, at=60, overlap=1), []),
    "stale snapshot": (replica({"snapshot_age_seconds": then(30, 900)}), ["SnapshotStale"]),

    "the join rejects": (replica({"join_events_total": rising(1000), "join_rejected_records_total": rising(0, 50)}),
                         ["RejectsHigh"]),
    "the join rejects a few in batches": (replica({"join_records_total": rising(10), "join_events_total": rising(9000),
                                                   "join_rejected_records_total": rising(20)}), []),
    "the join lost input": (replica({"join_lost_records_total": then(None, 25)}), ["RecordsLost"]),
    "the join lost input long ago": (replica({"join_lost_records_total": 25}), []),
    "labels pile up": (replica({LABEL_LAG: then(50, 9000)}), ["JoinLabelsLagging"]),
    "a slow feed is stuck": (replica({LABEL_LAG: 200, "join_matched_total": 7, "join_orphan_labels_total": 0}),
                             ["JoinLabelsLagging"]),
    "a busy feed has some lag": (replica({LABEL_LAG: 2000}), []),
    "orphans": (replica({"join_orphan_labels_total": rising(10, 400)}), ["JoinOrphansHigh"]),

    "a fleet drops beside a backlog": (in_fleet(x=replica(DROP), y=replica(DROP | {"caught_up": 0})),
                                       ["AucDropped", "Lagging"]),
    "a fleet has a failed monitor": (in_fleet(x=replica(), y=[("aggregator", ['instance="a"'], [0] * (END + 1))]),
                                     ["NoAggregator"]),
    "a fleet's small monitor rejects": (in_fleet(x=replica({"events_read_total": rising(10**6)}),
                                                 y=replica({REJECTS: rising(1, 100)})), ["RejectsHigh"]),
    "a fleet has had a monitor removed": (in_fleet(x=replica(), y=replica(minutes=range(FAULT))), []),
}
# fmt: on


def series(job, name, labels, values):
    labels = ", ".join(filter(None, [f'job="{job}"', *labels]))
    return {
        "series": f"streameval_{name}{{{labels}}}",
        "values": " ".join("stale" if value is None else str(value) for value in values),
    }


@pytest.fixture
def check(promtool, tmp_path):
    def run(inputs, rule_files=(RULES,), interval="1m", **expectations):
        test = {"interval": interval, "input_series": inputs, **expectations}
        (tmp_path / "test.yml").write_text(json.dumps({"rule_files": list(map(str, rule_files)), "tests": [test]}))
        assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.yml")

    return run


def counted(query, at, labels):
    samples = [{"labels": one, "value": 1} for one in labels]
    return {"expr": query, "eval_time": at, "exp_samples": samples}


def test_each_story_fires_its_alerts_once_and_no_others(check):
    expected = [(job, f"Streameval{name}") for job, (_, names) in STORIES.items() for name in names]
    assert {name for _, name in expected} == set(QUERIES)
    firing = 'count by (job, alertname) (ALERTS{alertstate="firing"})'
    told = f'count(ALERTS{{alertname="StreamevalAucDropped", name={ODD}, version="7", instance=""}})'
    check(
        [series(job, *one) for job, (replicas, _) in STORIES.items() for one in replicas],
        promql_expr_test=[
            counted(firing, f"{END}m", [f'{{job="{job}", alertname="{name}"}}' for job, name in expected]),
            counted(told, f"{END}m", ["{}"]),
        ],
    )


def test_a_monitor_that_was_never_scraped_is_missed(check):
    annotations = {"summary": "No replica is exporting results", "runbook": "docs/alerts.md#streamevalnoaggregator"}
    alert = {"exp_labels": {"severity": "critical"}, "exp_annotations": annotations}
    check([], alert_rule_test=[{"alertname": "StreamevalNoAggregator", "eval_time": "6m", "exp_alerts": [alert]}])


def test_a_lasting_drop_stays_a_drop_for_days(check):
    day = 24 * 12
    values = {AUC: [0.9] * 7 * day + [0.8] * 4 * day, STDERR: 0.01, POSITIVES: 500, NEGATIVE: 5000, "caught_up": 1}
    values[BOUND] = 0
    values = {key: value if isinstance(value, list) else [value] * 11 * day for key, value in values.items()}
    inputs = [series("j", *one) for one in replica(values, minutes=range(11 * day))]
    query = f"count({QUERIES['StreamevalAucDropped']})"
    moments = [counted(query, "6d23h", []), counted(query, "10d11h", ["{}"]), counted(query, "10d14h", [])]
    check(inputs, rule_files=[], interval="5m", promql_expr_test=moments)
