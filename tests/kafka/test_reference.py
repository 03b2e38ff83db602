"""Public data sets through Kafka, the monitor and Prometheus, against their published answers."""

import csv

import pytest

from tests.support.topics import produce, wait_for

# model: (file, score, label, positive, negative), ROC AUC, average precision, (TP, FP, TN, FN)
ASAH = ("outcome", "Poor", "Good")
CASES = {
    "s100b": (("proc_asah", "s100b", *ASAH), 0.731368564, 0.685620923, (12, 2, 70, 29)),
    "wfns": (("proc_asah", "wfns", *ASAH), 0.823678862, 0.680336637, (41, 72, 0, 0)),
    "ndka": (("proc_asah", "ndka", *ASAH), 0.611957995, 0.486248723, (41, 72, 0, 0)),
    "yardstick": (
        ("yardstick_two_class_example", "Class1", "truth", "Class1", "Class2"),
        0.939313857,
        0.946557024,
        (227, 50, 192, 31),
    ),
    "nfl": (
        ("fivethirtyeight_nfl_games", "elo_prob1", "result1", "1", "0"),
        0.709285804,
        0.762454492,
        (7682, 3633, 3295, 1884),
    ),
}
TIED_GAMES = 316


def test_known_answers_reach_prometheus(site, reference, prometheus, promtool):
    events, labels = [], []
    for model, ((name, score, label, positive, negative), *_) in CASES.items():
        with (reference / f"{name}.csv").open() as file:
            events += [{"model": model, "score": float(r[score]), "label": r[label]} for r in csv.DictReader(file)]
        labels += ["--positive", positive, "--negative", negative]
    produce(site.brokers, site.topic, events)
    replica = site.run("--metric", "all", fields=labels)
    server = prometheus([replica.address])
    assert promtool("check", "metrics", stdin=replica.scrape_after(len(events)).text) == ""
    wait_for(lambda: server.query(f"streameval_records_total == {len(events)}"))

    def value(selector):
        ((_, found),) = server.query(f"streameval_{selector}")
        return found

    for model, (_, auc, average_precision, cells) in CASES.items():
        for window in ("5m", "all"):
            series = f'model="{model}",window="{window}"'
            assert tuple(value(f'confusion{{{series},cell="{cell}"}}') for cell in ("tp", "fp", "tn", "fn")) == cells
            error = abs(value(f"roc_auc{{{series}}}") - auc)
            assert error <= min(value(f"roc_auc_error_bound{{{series}}}") + 1e-9, 1e-4)
            assert value(f"average_precision{{{series}}}") == pytest.approx(average_precision, abs=1e-3)
    assert value("rejected_records_total > 0") == TIED_GAMES
    assert value('rejected_records_total{reason="unknown_label"}') == TIED_GAMES
