"""Each recipe in the docs, run as it is written, on records made from its own examples."""

import contextlib
import json
import re
import shlex
from pathlib import Path
from random import Random

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from streameval.clock import now_ms
from streameval.units import DAY, HOUR, MINUTE, format_instant
from tests.join.offline import assert_scored_alike
from tests.support import classes
from tests.support.replica import QUICK, Replica
from tests.support.topics import Record, create_topic, produce, unique, wait_for

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
RECIPES = dict(re.findall(r"^## (.*)\n((?s:.*?))(?=^## |\Z)", PAGE, re.MULTILINE))
NAMING = ("--topic", "--label-topic", "--output-topic", "--group")


def block(recipe, language):
    return re.search(rf"```{language}\n(.*?)```", recipe, re.DOTALL)[1]


def commands(recipe, brokers, prefix):
    """With this test's own broker and names."""
    for line in block(recipe, "sh").replace("\\\n", "").splitlines():
        _, command, *words = shlex.split(line)
        options = [(flag, value) for flag, value in zip(words[::2], words[1::2], strict=True) if flag != "--listen"]
        ours = [(f, brokers if f == "--brokers" else prefix + v if f in NAMING else v) for f, v in options]
        yield [command, *(word for option in ours for word in option)]


def records(example, id_, event, time_ms, fraud):
    """The last example is the label."""
    example = example.replace("7f3a", id_).replace("0.93", str(event["score"]))
    example = example.replace("2026-03-01T12:00:00Z", format_instant(time_ms))
    example = example.replace("approved", "declined") if fraud and event["label"] is None else example
    *found, label = re.findall(r"// ([\w-]+):?(.*)\n(.*)", example)
    topic, headers, value = label
    if fraud and event["label"] is not None:  # Some negatives were charged back and then cleared; the rest are silent.
        changes = [("filed", 40), ("reversed", 60)][: 1 if event["label"] else 2 * id_.endswith("0")]
        for status, days in reversed(changes):
            dated = value.replace("2026-04-11T08:30:00Z", format_instant(time_ms + days * DAY))
            found.append((topic, headers, dated.replace("filed", status)))
    elif event["label"] is not None:
        found.append((topic, headers, re.sub(r'(?<=[\["])1(?=[\]"])', str(event["label"]), value)))
    return [(t, Record(v.encode(), headers=[tuple(h.split("=")) for h in hs.split()])) for t, hs, v in found]


@pytest.mark.parametrize("name", [name for name in RECIPES if "streameval join" in RECIPES[name]])
def test_a_recipe_gives_what_scikit_learn_does(brokers, name):
    random, prefix, fraud = Random(name), unique() + "-", name == "Fraud"
    events, topics = [], {}
    for number in range(200):
        label = random.choice([0, 0, 1, None])
        event = {"label": label, "score": round(0.7 * random.random() + 0.3 * (label == 1), 3)}
        events.append(event | {"weight": 10 if fraud and label == 0 else 1})
        time_ms = now_ms() - (93 * DAY if fraud else HOUR) + number
        for topic, record in records(block(RECIPES[name], "jsonc"), f"id-{number}", event, time_ms, fraud):
            topics.setdefault(topic, []).append(record)
    for topic, held in topics.items():
        produce(brokers, create_topic(brokers, 2, name=prefix + topic), random.sample(held, len(held)))

    join, run = commands(RECIPES[name], brokers, prefix)
    with contextlib.ExitStack() as running:
        joiner = running.enter_context(Replica(*join, "--flush-interval", "100ms"))
        wait_for(lambda: joiner.get("/healthz"))
        assert shlex.join(run[:7]) in joiner.log
        monitor = running.enter_context(Replica(*run, *QUICK))

        def scored():
            windows = ("all", "7d") if fraud else ("all",)
            rows = [row for row in monitor.results() if row["window"] in windows and not row["segment"]]
            return len(rows) == len(windows) and all(assert_scored_alike(row, events) for row in rows)

        wait_for(scored)
        assert joiner.scrape().total("join_rejected_records_total") == 0


def examples(name):
    return [(topic, json.loads(value)) for topic, value in re.findall(r"// (\S+)\n(.*)", block(RECIPES[name], "jsonc"))]


def monitored(brokers, name, predictions, labels, check, later=None):
    """Run a recipe of one command until `check` passes its rows of `all`. A label may be a whole Record.

    `later` holds more labels to send then, and another check.
    """
    prefix = unique() + "-"
    for (topic, _), held in zip(examples(name), (predictions, labels), strict=True):
        produce(brokers, create_topic(brokers, 1, name=prefix + topic), held)
    (run,) = commands(RECIPES[name], brokers, prefix)
    with Replica(*run, *QUICK) as monitor:

        def rows():
            return [row for row in monitor.results() if row["window"] == "all"]

        wait_for(lambda: check(rows()))
        if later:
            produce(brokers, prefix + topic, later[0])
            wait_for(lambda: later[1](rows()))
        assert monitor.scrape().total("join_rejected_records_total") == 0


def test_a_champion_and_its_shadow_are_compared_by_count_and_by_money(brokers):
    (_, payment), (_, chargeback) = examples(name := "A champion and its shadow")
    random, time_ms = Random(name), now_ms() - 93 * DAY
    payments, chargebacks, truth = [], [], []
    for number in range(400):
        fraud, noise = random.random() < 0.3, random.random()
        old, new = (round(0.6 * noise + 0.1 * random.random() + skill * fraud, 3) for skill in (0.2, 0.28))
        declined = old > 0.7
        own = {"payment": number, "timestamp": time_ms, "amount": random.randint(1, 500), "p_old": old, "p_new": new}
        payments.append(payment | own | ({"decision": "declined"} if declined else {}))
        chargebacks += [chargeback | {"payment": number, "date": time_ms + 40 * DAY}] * (fraud and not declined)
        truth.append(None if declined else int(fraud))

    def check(rows):
        by_model = {row["group"]["model"]: row for row in rows}
        assert list(by_model) == ["champion", "shadow"]
        for row, field in zip(by_model.values(), ("p_old", "p_new"), strict=True):
            events = [
                {"score": p[field], "label": y, "weight": p["amount"]} for p, y in zip(payments, truth, strict=True)
            ]
            assert_scored_alike(row, events)
            labels, scores = zip(*((e["label"], e["score"]) for e in events if e["label"] is not None), strict=True)
            assert row["roc_auc_by_count"] == pytest.approx(roc_auc_score(labels, scores))
        champion, shadow = by_model.values()
        assert shadow["roc_auc_paired"] == 1
        assert 0 < shadow["roc_auc_difference_low"] < shadow["roc_auc"] - champion["roc_auc"]
        return True

    monitored(brokers, name, payments, chargebacks, check)


def test_five_classes_are_judged_by_a_sample_of_reviews(brokers):
    (_, post), (_, verdict) = examples(name := "Moderation")
    random, time_ms, (labels, scores) = Random(name), now_ms() - 3 * HOUR, classes.sample(600)
    weights = np.where(scores[:, classes.NAMES.index("fine")] < 0.2, 1, 20)
    reviewed = np.array([random.random() * weight < 1 for weight in weights])
    posts, verdicts = [], []
    for number, row in enumerate(scores.tolist()):
        own = {"post": number, "timestamp": time_ms}
        by_name = dict(zip(classes.NAMES, row, strict=True))
        posts.append(post | own | {"review_weight": int(weights[number]), "scores": by_name})
        if reviewed[number]:
            verdicts.append(verdict | own | {"verdict": random.choice(classes.NAMES), "timestamp": time_ms + 1})
    appeals = [
        first | {"verdict": classes.NAMES[labels[first["post"]]], "timestamp": time_ms + 2} for first in verdicts
    ]

    def agree(rows, truths):
        totals = [row for row in rows if not row["segment"]]
        chosen = np.array([classes.NAMES.index(each["verdict"]) for each in truths])
        return classes.assert_as_scikit_learn(totals, chosen, scores[reviewed], weights[reviewed], (~reviewed).sum())

    # The appeals come only once the first verdicts are counted, so each is a correction.
    later = appeals, lambda rows: agree(rows, appeals)
    monitored(brokers, name, posts, verdicts, lambda rows: agree(rows, verdicts), later)


def test_each_days_version_is_judged_by_its_clicks(brokers):
    (_, impression), (_, click) = examples(name := "Clicks")
    random, impressions, clicks, events = Random(name), [], [], {}
    for number in range(200):
        time_ms, score = now_ms() - 3 * HOUR - number % 2 * DAY, round(random.random(), 3)
        version, delays = format_instant(time_ms)[:10], random.choice([[1], [1, 20], [90]]) * (random.random() < score)
        impressions.append(
            impression | {"impression": number, "timestamp": time_ms, "version": version, "p_click": score}
        )
        clicks += [click | {"impression": number, "timestamp": time_ms + delay * MINUTE} for delay in delays]
        events.setdefault(version, []).append({"score": score, "label": int(1 in delays)})

    def check(rows):
        return len(rows) == len(events) and all(assert_scored_alike(r, events[r["group"]["version"]]) for r in rows)

    monitored(brokers, name, impressions, clicks, check)


def test_labels_follow_their_table(brokers):
    (_, scored), (_, change) = examples(name := "Change data capture")
    random, scores, changes, events = Random(name), [], [], []
    for item in range(200):
        score, row, key = round(random.random(), 3), None, b'{"item":%d}' % item
        scores.append(scored | {"item": item, "timestamp": now_ms() - HOUR, "score": score})
        for verdict in random.choices([True, False, None, "delete"], [score, 1 - score, 0.2, 0.2], k=item % 4):
            new = None if verdict == "delete" else change["after"] | {"item": item, "is_spam": verdict}
            if row or new:
                changes.append(Record(json.dumps(change | {"before": row, "after": new}).encode(), key=key))
                changes += [] if new else [Record(None, key=key)]
            row = new
        events.append({"score": score, "label": row and row["is_spam"]})
    monitored(brokers, name, scores, changes, lambda rows: len(rows) == 1 and assert_scored_alike(rows[0], events))
