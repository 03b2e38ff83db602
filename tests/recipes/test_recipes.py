"""Each recipe in the docs, run as it is written, on records made from its own examples."""

import contextlib
import re
import shlex
from pathlib import Path
from random import Random

import pytest

from streameval.clock import now_ms
from streameval.units import DAY, HOUR, format_instant
from tests.join.offline import assert_scored_alike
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
    *found, label = re.findall(r"// ([\w-]+):?(.*)\n(.*)", example)
    topic, headers, value = label
    if fraud:  # Some negatives were charged back and then cleared; the rest are silent.
        changes = [("filed", 40), ("reversed", 60)][: 1 if event["label"] else 2 * id_.endswith("0")]
        for status, days in reversed(changes):
            dated = value.replace("2026-04-11T08:30:00Z", format_instant(time_ms + days * DAY))
            found.append((topic, headers, dated.replace("filed", status)))
    elif event["label"] is not None:
        found.append((topic, headers, re.sub(r'(?<=[\["])1(?=[\]"])', str(event["label"]), value)))
    return [(t, Record(v.encode(), headers=[tuple(h.split("=")) for h in hs.split()])) for t, hs, v in found]


@pytest.mark.parametrize("name", [name for name in RECIPES if "```jsonc" in RECIPES[name]])
def test_a_recipe_gives_what_scikit_learn_does(brokers, name):
    random, prefix, fraud = Random(name), unique() + "-", name == "Fraud"
    events, topics = [], {}
    for number in range(200):
        label = random.choice([0, 0, 1] if fraud else [0, 0, 1, None])
        event = {"label": label, "score": round(0.7 * random.random() + 0.3 * (label == 1), 3)}
        events.append(event | {"weight": 10 if fraud and not label else 1})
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
