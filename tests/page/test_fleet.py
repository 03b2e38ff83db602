"""From an alert to the cause, in a fleet that has history."""

import json
import time

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect
from sklearn.metrics import roc_auc_score

from tests.page.incidents import drag
from tests.page.pages import brute_force, figure, scored, shown_counts, sigmoid
from tests.support.replica import QUICK, QUICK_FAILOVER, Replica
from tests.support.topics import create_topic, produce, unique, wait_for

STEP_S, DAY_S = 300, 86_400


def minute(seconds):
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%dT%H:%MZ}"


@pytest.fixture(scope="module")
def fleet(brokers, tmp_path_factory):
    """`new` has ranked the wrong way round since `turn_s`. `retired` has events only in history, three days ago."""
    turn_s = int(time.time()) // STEP_S * STEP_S - 3 * STEP_S
    logits, labels = scored(3600, base_rate=0.4)
    times_s = turn_s + np.arange(3600) // 3 - 2 * STEP_S
    now = pd.DataFrame({"model": "new", "score": sigmoid(np.where(times_s < turn_s, logits, -3 * logits)).round(4)})
    now = now.assign(label=labels, timestamp=times_s, id=[f"pay-{number}" for number in range(3600)])
    events = pd.concat([now, now[:600].assign(model="retired", timestamp=times_s[:600] - 3 * DAY_S)])
    topic, group, path = create_topic(brokers), unique(), tmp_path_factory.mktemp("fleet") / "fleet.toml"
    produce(brokers, topic, events.assign(timestamp=events.timestamp * 1000).to_dict("records"))
    tables = [
        {"group": group, "topic": topic, "window": "15m", "delay": "2m", "id": "id"},
        {"group": "broken", "topic": unique("absent")},
    ]
    keys = ["".join(f"{key} = {json.dumps(value)}\n" for key, value in table.items()) for table in tables]
    path.write_text("[[monitor]]\n".join([f'brokers = "{brokers}"\n', *keys]))
    with Replica("run", "--config", path, *QUICK, *QUICK_FAILOVER, "--jobs", "1") as fleet:
        fleet.wait_until_ready()
        wait_for(lambda: json.loads(fleet.get("/api/findings")[1])["findings"], 180)
        fleet.group, fleet.events, fleet.turn_s = group, events, turn_s
        yield fleet


def expect_figures(page, events):
    auc = roc_auc_score(events.label, events.score)
    expect(figure(page, "headline", "roc_auc").locator("b")).to_have_text(f"{auc:.3f}")
    assert shown_counts(page) == (0.5, brute_force(events.score, events.label, 0.5))


def test_from_the_fleet_to_a_period_and_back_into_history(page, fleet):
    new, retired = (fleet.events[fleet.events.model == name] for name in ("new", "retired"))
    turn_s, root = fleet.turn_s, f"http://{fleet.address}/"
    page.goto(f"{root}#monitor=gone")
    expect(page.locator("#notice")).to_contain_text('"gone", which is not in this fleet')
    expect(page.locator("#findings tbody tr").first).to_contain_text(f"critical{fleet.group}: AUC")
    expect(page.locator("#monitors tbody tr").last).to_contain_text("does not exist")

    page.goto(f"{root}#monitor={fleet.group}&model=new&since={turn_s}")  # As an alert has it.
    page.wait_for_url(f"{root}monitors/{fleet.group}/#model=new&from={minute(turn_s)}")
    after = new[new.timestamp >= turn_s]
    expect_figures(page, after)
    worst = after[after.label == 0].sort_values("score", ascending=False, kind="stable").id[:10]
    assert page.locator("#mistakes td:last-child").all_inner_texts()[:10] == list(worst)

    # Despite the delay, the line turns when the events did.
    page.wait_for_function("() => byId('history').span")
    points = page.evaluate("points.map(({ span, roc_auc }) => [...span, roc_auc])")
    assert max(end for _, end, auc in points if auc > 0.5) == turn_s * 1000
    assert min(start for start, _, auc in points if auc < 0.5) == turn_s * 1000
    # From middle to middle: the chart moves on meanwhile, so a point's edge could become its neighbour's.
    middles = [pd.Timestamp((start + end) // 2, unit="ms") for start, end, auc in points if auc > 0.5]
    drag(page, middles[0], middles[-1])
    expect_figures(page, new[new.timestamp < turn_s])

    page.go_back()
    page.select_option("#comparison", label="the period before")
    expect(page.locator("#compare-verdict")).to_contain_text("beyond chance")

    page.evaluate("location.hash = 'model=retired&range=7d'")
    expect(page.locator("#headline")).to_contain_text("No events in this window")
    page.wait_for_function("(end) => points[0]?.span[0] < end", arg=(turn_s - DAY_S) * 1000)
    page.locator("#history .area").click()
    expect_figures(page, retired)
