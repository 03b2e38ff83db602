"""A week of shuffled, partly late events reaches a real Prometheus by both routes."""

import json
from pathlib import Path

import numpy as np
import pytest

from streameval.clock import now_ms
from streameval.units import DAY, HOUR, MINUTE, format_instant
from tests.replay.events import MODELS, Events
from tests.support.replica import QUICK, Replica, streameval
from tests.support.topics import Record, create_topic, produce, wait_for

END = now_ms() // HOUR * HOUR - 4 * HOUR
START = END - 7 * DAY
STEP, DELAY = 4 * HOUR, 10 * MINUTE
DASHBOARD = Path(__file__).parents[2] / "deploy/grafana/dashboards/model-quality.json"


@pytest.fixture(scope="module")
def week(brokers):
    """The events, and the command that replays them."""
    rng = np.random.default_rng(2)
    events = Events.at(rng.integers(START, END, 12_000))
    late_ms = rng.integers(0, 10 * MINUTE, 12_000) + (rng.random(12_000) < 0.1) * rng.integers(0, 2 * DAY, 12_000)
    arrivals_ms = np.minimum(events.times_ms + late_ms, END + HOUR).tolist()
    records = [Record(record, timestamp_ms=ms) for record, ms in zip(events.records(), arrivals_ms, strict=True)]
    topic = create_topic(brokers, 4, {"retention.ms": -1})
    produce(brokers, topic, sorted(records, key=lambda record: record.timestamp_ms))
    period = ["--from", format_instant(START + DAY), "--to", format_instant(END), "--step", "4h", "--delay", "10m"]
    return events, ["replay", "--brokers", brokers, "--topic", topic, *period, "--extra-label", "job=past"]


def check_week(server, events):
    ends = range((START + DAY) // STEP * STEP + STEP, END + 1, STEP)

    def found(selector):
        ((_, values),) = server.query_range(selector, (ends[0] + DELAY) / 1000, (END + DELAY) / 1000, STEP / 1000)
        return {round(at_s * 1000) - DELAY: value for at_s, value in values.items()}

    for model in MODELS:
        for window, length_ms in (("5m", 5 * MINUTE), ("1h", HOUR), ("24h", DAY)):
            labels = f'job="past",model="{model}",window="{window}"'
            rows = {end: events.rows(model, end - length_ms, end) for end in ends}
            aucs = {end: auc for end in ends if (auc := events.auc(rows[end])) is not None}
            assert found(f"streameval_roc_auc{{{labels}}}") == pytest.approx(aucs, abs=1e-9)
            hits = {end: (events.labels[rows[end]] & (events.scores[rows[end]] >= 0.5)).sum() for end in ends}
            assert found(f'streameval_confusion{{{labels},threshold="0.5",cell="tp"}}') == hits
    assert server.api("label/window/values") == ["1h", "24h", "5m"]


def test_openmetrics_through_promtool(week, promtool, prometheus, tmp_path):
    events, command = week
    streameval(*command, "--format", "openmetrics", "--output", tmp_path / "week.txt")
    blocks = ("tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=200h")
    promtool(*blocks, tmp_path / "week.txt", tmp_path / "data")
    check_week(prometheus(data_dir=tmp_path / "data"), events)


def test_remote_write_and_the_remedy_when_samples_are_too_old(week, prometheus):
    events, command = week
    server = prometheus(remote_write=True)
    assert not streameval(*command, "--remote-write", server.write_url).stdout
    check_week(server, events)
    assert "out_of_order_time_window" in streameval(*command, "--remote-write", server.write_url, status=1).stderr


def test_a_backfill_joins_the_live_line_in_the_dashboard(brokers, prometheus):
    began_ms = now_ms()
    events = Events.at(np.random.default_rng(3).integers(began_ms - 50 * MINUTE, began_ms - 10 * MINUTE, 2000))
    produce(brokers, topic := create_topic(brokers), events.records())
    source = ["--brokers", brokers, "--topic", topic]
    (panel,) = (panel for panel in json.loads(DASHBOARD.read_text())["panels"] if panel["title"] == "AUC")
    query = panel["targets"][0]["expr"].replace("${job:regex}", ".*").replace("${model:regex}", "a")
    query = query.replace("$window", "24h").replace("$filter", "").replace("${monitor:regex}", ".*")

    with Replica("run", *source, "--read-only", *QUICK) as monitor:
        live = monitor.scrape_after(2000)
        server = prometheus([monitor.address], remote_write=True, out_of_order_window="1d")
        wait_for(lambda: server.query(query))
        backfill = ["--from", "40m", "--to", "now", "--step", "2m", "--extra-label", "job=streameval"]
        streameval("replay", *source, *backfill, "--remote-write", server.write_url)
        last_s = now_ms() // 1000
        ((_, line),) = server.query_range(query, last_s - 1800, last_s, 60)

    assert len(line) == 31
    for at_s, value in line.items():
        end_ms = at_s * 1000 // (2 * MINUTE) * (2 * MINUTE)
        assert value == pytest.approx(events.auc(events.rows("a", 0, end_ms)), abs=1e-9)
    # Every live gauge of the window has its past, under the same name and labels.
    backfilled = server.query('{job="streameval",instance="",window="24h"}')
    assert {frozenset(labels.items()) for labels, _ in backfilled} == {
        frozenset({**sample.labels, "__name__": sample.name, "job": "streameval"}.items())
        for sample in live.samples
        if sample.labels.get("window") == "24h"
    }
