"""Reports with steps, made by the command, and ways to move through time in them."""

import json

import numpy as np
import pandas as pd

from streameval.cli import evaluate
from streameval.cli.parser import parse
from tests.page.pages import scored, sigmoid

START = pd.Timestamp("2026-03-01")
HOURS, DIP = 240, range(200, 203)
ANIMALS = ["cat", "dog", "fox"]


def hour(number):
    return f"{START + pd.Timedelta(hours=number):%Y-%m-%dT%H:%MZ}"


def in_hours(frame, start, end):
    return frame[(frame.hour >= start) & (frame.hour < end)]


def _timed(frame, hours):
    hour = np.arange(len(frame)) * hours // len(frame)
    return frame.assign(hour=hour, timestamp=(START + pd.to_timedelta(hour * 60 + 7, unit="min")).astype(str))


def payments():
    """For three hours, `fraud` ranks the wrong way round. `abuse` is sound, has one country, and ends early."""
    logits, labels = scored(HOURS * 160, base_rate=0.3)
    fraud = _timed(pd.DataFrame({"model": "fraud", "country": np.resize(["de", "a&b c"], len(labels))}), HOURS)
    logits = np.where(fraud.hour.isin(DIP), -0.3 * logits + scored(len(labels), seed=1)[0] / 2, logits)
    fraud = fraud.assign(score=sigmoid(logits).round(4), label=labels)
    return pd.concat([fraud, in_hours(fraud, 0, 10).assign(model="abuse", country="de")], ignore_index=True)


def loans():
    """Low scores are positive, events have weights, and the last day's labels are still coming."""
    logits, labels = scored(6000, base_rate=0.3)
    amounts = np.random.default_rng(2).integers(1, 9, 6000)
    frame = _timed(pd.DataFrame({"score": (650 - 25 * logits).round(), "label": labels, "amount": amounts}), 6 * 24)
    return frame.assign(label=frame.label.astype("Int64").mask((frame.hour >= 120) & (frame.index % 4 > 0)))


def animals():
    rng = np.random.default_rng(3)
    labels = rng.integers(3, size=3000)
    odds = np.exp(rng.normal(size=(3000, 3)) + np.eye(3)[labels] * [2, 1.5, 0.5])
    scores = pd.DataFrame((odds / odds.sum(axis=1, keepdims=True)).round(4), columns=ANIMALS)
    return _timed(scores.assign(label=np.take(ANIMALS, labels)), 5 * 24)


def run(directory, frame, *options):
    frame.to_csv(directory / "events.csv", index=False)
    arguments = [directory / "events.csv", "--jobs", 1, "--output", directory / "out", *options]
    evaluate.main(parse(["evaluate", *map(str, arguments)], {})[1])


def results(directory, frame, *options):
    run(directory, frame, "--format", "json", *options)
    return [json.loads(line) for line in (directory / "out").read_text().splitlines()]


def report(directory, frame, *options):
    """Its address."""
    run(directory, frame, "--report", directory / "report.html", *options)
    return (directory / "report.html").as_uri()


def place_of(page, instant):
    """On the time chart."""
    page.locator("#history .area").scroll_into_view_if_needed()
    box, (start, end) = page.locator("#history .area").bounding_box(), page.evaluate("byId('history').span")
    share = (pd.Timestamp(instant).timestamp() * 1000 - start) / (end - start)
    return box["x"] + share * box["width"], box["y"] + box["height"] / 2


def drag(page, start, end):
    page.mouse.move(*place_of(page, start))
    page.mouse.down()
    page.mouse.move(*place_of(page, end), steps=2)
    page.mouse.up()
