"""The shipped rules under `promtool test rules`. Each story is a job of its own, sampled once a minute."""

import json
from urllib.parse import urlencode

import pytest
import yaml

from streameval.core.findings.kinds import KINDS
from streameval.outputs.prometheus import rules
from tests.deploy.queries import DEPLOY

RULES = DEPLOY / "prometheus/alerts.yml"
NAMES = {rule["alert"] for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]}
FAULT, END = 45, 70  # Minutes.


def then(before, after):
    """`after` is None if the series ends."""
    return [before] * FAULT + [after] * (END - FAULT + 1)


def rising(before, after=None):
    steps = then(before, before if after is None else after)
    return [sum(steps[:minute]) for minute in range(len(steps))]


SKIPPED, START = 'skipped_deltas_total reason="foreign"', "history_start_timestamp_seconds"
REJECTS, LABEL_LAG = 'rejected_records_total reason="bad_score"', 'join_lag_records input="labels"'
DAY = 86_400
HEALTH = {
    "aggregator": 1,
    "caught_up": 1,
    "snapshot_age_seconds": 30,
    "lost_records_total": 0,
    "records_total": rising(1000),
    "events_read_total": rising(1000),
    START: 100 * DAY,
    "history_bytes": 10**6,
    "history_lost_seconds": 0,
    "history_readable": 1,
    "failures_total": 0,
    "series": 100,
    "series_limit": 2000,
    SKIPPED: 0,
    REJECTS: rising(1),
    LABEL_LAG: 50,
    "join_matched_total": rising(1000),
    "join_orphan_labels_total": rising(10),
}


def replica(changes=None, *, instance="a", minutes=range(END + 1)):
    """[(name, labels, values)] of a healthy replica with these changes, scraped during `minutes`."""
    found = []
    for key, values in (HEALTH | (changes or {})).items():
        name, *labels = key.split(" ", 1)
        labels += [f'instance="{instance}"', f'pod="pod-{instance}"']
        values = values if isinstance(values, list) else [values] * (END + 1)
        found.append((name, labels, [v if minute in minutes else None for minute, v in enumerate(values)]))
    return found


def finding(labels=None, *, kind="auc_dropped", window="5m", value=0.8, baseline=0.9, since=2700, until=END + 1):
    """Changes that make a replica export it from the minute of the fault on."""
    labels = {"kind": kind, "window": window} | (labels or {})
    named = ", ".join(f"{name}={json.dumps(text)}" for name, text in labels.items())
    numbers = {"": 1, "_value": value, "_baseline": baseline, "_since_timestamp_seconds": since}
    return {f"finding{end} {named}": [*then(None, number)[:until], None] for end, number in numbers.items()}


def handover(changes, *, at, overlap):
    old = replica(changes, minutes=range(at + overlap))
    return old + replica(changes, instance="b", minutes=range(at, END + 1))


def in_fleet(**monitors):
    return [(name, [*labels, f'monitor="{key}"'], values) for key in monitors for name, labels, values in monitors[key]]


DROP, COUNTER = finding(), [("aggregator", ['instance="b"'], [0] * (END + 1))]
# In the order of the kinds. Users' routes and silences depend on these names.
# fmt: off
QUALITY = ["ScoresTied", "AucDropped", "AucLow", "RecallDropped", "VolumeFell", "LabelCoverageFell", "AucMissing",
           "BehindChampion", "AucUnresolved", "Miscalibrated", "ScoreDrift", "EstimatedAucDropped"]
STORIES = {
    "healthy": (replica(), []),
    "healthy through a handover": (handover({}, at=55, overlap=2), []),
    "healthy beside a counter": (replica() + COUNTER, []),

    **{kind: (replica(finding(kind=kind, value=0)), [name]) for kind, name in zip(KINDS, QUALITY, strict=True)},
    "drop while two export": (handover(DROP, at=60, overlap=20), ["AucDropped"]),
    "drop while none exports": (handover(DROP, at=END + 1, overlap=-3), ["AucDropped"]),
    "drop in another window after a failover": (
        replica(DROP, minutes=range(67)) + replica(finding(window="1h"), instance="b", minutes=[69, 70]),
        ["AucDropped"]),
    "drop that has ended": (replica(finding(until=60)), []),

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

    "history cannot be read": (replica({"history_readable": then(1, 0)}), ["HistoryUnreadable"]),
    "history began again": (handover({START: then(100 * DAY, 130 * DAY), "history_bytes": then(10**6, 10**4)},
                                     at=FAULT, overlap=0), ["HistoryLost"]),
    "a day of history is damaged": (replica({"history_lost_seconds": then(0, DAY)}), ["HistoryLost"]),
    "a damaged day expires": (replica({"history_lost_seconds": then(2 * DAY, DAY)}), []),
    "old days expire": (replica({START: then(100 * DAY, 107 * DAY), "history_bytes": then(10**6, 9 * 10**5)}), []),
    "old days are rolled up": (replica({"history_bytes": then(10**6, 10**5)}), []),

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

    "a fleet drops beside a backlog": (in_fleet(x=replica(DROP), y=replica({"caught_up": 0})),
                                       ["AucDropped", "Lagging"]),
    "a fleet has a failed monitor": (in_fleet(x=replica(), y=replica({"aggregator": then(1, 0),
                                                                      "failures_total": rising(0, 1)})),
                                     ["NoAggregator"]),
    "a fleet's monitor keeps failing": (in_fleet(x=replica({"aggregator": [1, 1, 0] * 24,
                                                            "failures_total": rising(0, 0.3)})), ["MonitorFailing"]),
    "a fleet's monitor failed for a moment": (in_fleet(x=replica({"failures_total": [0] * 54 + [5] * 17})), []),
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
    def run(inputs, rule_file=RULES, **expectations):
        test = {"interval": "1m", "input_series": inputs, **expectations}
        suite = {"rule_files": [str(rule_file)], "evaluation_interval": "5m", "tests": [test]}
        (tmp_path / "test.yml").write_text(json.dumps(suite))
        assert "SUCCESS" in promtool("test", "rules", tmp_path / "test.yml")

    return run


def test_each_story_fires_its_alerts_once_and_no_others(check):
    expected = [(job, f"Streameval{name}") for job, (_, names) in STORIES.items() for name in names]
    assert {name for _, name in expected} == NAMES
    samples = [{"labels": f'{{job="{job}", alertname="{name}"}}', "value": 1} for job, name in expected]
    firing = 'count by (job, alertname) (ALERTS{alertstate="firing"})'
    check(
        [series(job, *one) for job, (replicas, _) in STORIES.items() for one in replicas],
        promql_expr_test=[{"expr": firing, "eval_time": f"{END}m", "exp_samples": samples}],
    )


RUNBOOK = {"runbook": "docs/alerts.md#streamevalaucdropped"}
ODD = 'a"b\\c` {{ .X }}&since=1#<!channel>[x](y)\né'
# A finding's labels and numbers, and then the summary and the view that its notification has.
NOTIFICATIONS = [
    ({}, {}, "AUC fell from 0.900 to 0.800 on monitor x since 1970-01-01 00:45 UTC", "since=2700"),
    (
        {"model": "m"},
        {"baseline": 0.95, "value": 0.5, "since": 1_799_217_600},
        "AUC fell from 0.950 to 0.500 for model=m on monitor x since 2027-01-06 06:40 UTC",
        "model=m&since=1799217600",
    ),
    (
        {"model": "m", "from": "eu", "target": "cat", "segment": "country", "value": "br"},
        {"baseline": 0.7, "value": 0.6, "since": 60},
        "AUC fell from 0.700 to 0.600 for from=eu, model=m, target=cat in country=br on monitor x"
        " since 1970-01-01 00:01 UTC",
        "by.from=eu&model=m&target=cat&segment=country&value=br&since=60",
    ),
    (
        {"by_kind": "k", "threshold": "1e+20"},
        {},
        "AUC fell from 0.900 to 0.800 at threshold 1e+20 for by_kind=k on monitor x since 1970-01-01 00:45 UTC",
        "by.kind=k&threshold=1e%2B20&since=2700",
    ),
    (
        {"model": ODD, "segment": "s", "value": ODD},
        {},
        "AUC fell from 0.900 to 0.800 for model=TEXT in s=TEXT on monitor x since 1970-01-01 00:45 UTC".replace(
            "TEXT", 'a"b\\c` {{ .X }}&since=1#?!channel??x?(y)?é'
        ),
        urlencode({"model": ODD, "segment": "s", "value": ODD, "since": 2700}),
    ),
]


def test_each_notification_has_its_own_numbers_and_links_to_the_aggregator(check, tmp_path):
    changes, alerts = {}, []
    for labels, numbers, summary, view in NOTIFICATIONS:
        changes |= finding(labels, **numbers)
        shared = {"job": "j", "monitor": "x", "namespace": "n", "kind": "auc_dropped", "severity": "critical"}
        texts = {"summary": summary, "page": f"https://pod-a.example.com/j/#monitor=x&{view}"}
        alerts.append({"exp_labels": labels | shared, "exp_annotations": texts | RUNBOOK})
    fleet = in_fleet(x=replica(changes) + COUNTER, y=replica(finding(kind="auc_low"), instance="b"))
    (path := tmp_path / "rules.yml").write_text(json.dumps(rules.for_prometheus("https://{pod}.example.com/{job}/")))
    check(
        [series("j", name, [*labels, 'namespace="n"'], values) for name, labels, values in fleet],
        path,
        alert_rule_test=[{"alertname": "StreamevalAucDropped", "eval_time": f"{FAULT}m", "exp_alerts": alerts}],
    )


def test_a_monitor_that_was_never_scraped_is_missed(check):
    annotations = {"summary": "No replica is exporting results", "runbook": "docs/alerts.md#streamevalnoaggregator"}
    alert = {"exp_labels": {"severity": "critical"}, "exp_annotations": annotations}
    check([], alert_rule_test=[{"alertname": "StreamevalNoAggregator", "eval_time": "10m", "exp_alerts": [alert]}])
