"""The witness: a join of whole lists by brute force, and what a reader makes of the joined topic."""

import json

import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from tests.chaos.scenario import Miscounted

MODELS = ("champion", "challenger")
CLASSES = {None: "unlabelled", 0: "negative", 1: "positive"}


def draw(random, ids, start_ms, span_ms, horizon_ms):
    """Predictions and labels, with every awkward case, in no order. No two labels of an id tie in time."""
    predictions, labels = [], []
    for id_ in ids:
        time_ms, truth = start_ms + random.randrange(span_ms), int(random.random() < 0.4)
        for model in random.sample(MODELS, random.choice([0, 1, 1, 2, 2])):
            prediction = {"id": id_, "model": model, "score": round(min(random.random() + 0.2 * truth, 1), 3)}
            prediction |= {"timestamp": time_ms + random.randrange(horizon_ms // 4), "region": random.choice("ab")}
            predictions += [prediction] * random.choice([1, 1, 1, 2, 3])
        for delay_ms in random.sample(range(-horizon_ms, horizon_ms * 3 // 2), random.choice([0, 1, 1, 1, 2, 3])):
            label = {"id": id_, "label": truth ^ (random.random() < 0.3), "at": time_ms + delay_ms}
            labels += [label] * random.choice([1, 1, 1, 2])
    return random.sample(predictions, len(predictions)), random.sample(labels, len(labels))


def join(predictions, labels, horizon_ms, silence=None):
    """Each prediction's final event, by id and model."""
    by_id, joined = {}, {}
    for label in labels:
        by_id.setdefault(label["id"], []).append(label)
    for prediction in predictions:
        event = dict(prediction)
        id_ = event.pop("id")
        in_time = [label for label in by_id.get(id_, ()) if abs(label["at"] - event["timestamp"]) <= horizon_ms]
        event["label"] = max(in_time, key=lambda label: label["at"])["label"] if in_time else silence
        joined[id_, event["model"]] = event
    return joined


def class_of(label):
    return ("positive" if label else "negative") if isinstance(label, str | list) else CLASSES[label]


def name_of(key, event):
    """An id's named scores may come in several events."""
    scores = event["score"] if isinstance(event["score"], dict) else {}
    return key.decode(), ",".join(name for name in scores if scores[name] is not None) or event.get("model")


def fold(records):
    """The same from output records (key, value). Each event must take back exactly the one before it."""
    found = {}
    for key, value in records:
        event = json.loads(value)
        name, replaces = name_of(key, event), event.pop("streameval", {}).get("replaces")
        former = found.get(name)
        if replaces != (former and class_of(former["label"])) or (former and former["label"] == event["label"]):
            raise Miscounted(f"{name}: {event} replaces {replaces}, but follows {former}")
        if former and former | {"label": event["label"]} != event:
            raise Miscounted(f"{name}: {event} differs from {former} in more than its label")
        found[name] = event
    return found


def assert_offsets(messages):
    """Each correction must be in the partition of its prediction's first record, and name the right offsets."""
    earlier = {}
    for message in sorted(
        messages, key=lambda message: "replaces" in json.loads(message.value()).get("streameval", {})
    ):
        event = json.loads(message.value())
        marks, records = event.get("streameval", {}), earlier.setdefault(name_of(message.key(), event), [])
        if records:
            assert message.partition() == records[0].partition()
        assert marks.get("first_offset") == (records[0].offset() if records else None)
        assert marks.get("previous_offset") == (records[-1].offset() if records[1:] else None)
        records.append(message)


def deliver(output, log):
    """Do with an `OutputBuffer`'s records what the matcher and Kafka do, with a list of `Delivered` for a topic."""
    for record in list(output.outgoing(1)):
        log.append(Delivered(record, len(log)))
        record.on_delivery(None, log[-1])


class Delivered:
    def __init__(self, record, offset):
        self.key, self.value = lambda: record.key, lambda: record.value
        self.partition, self.offset = lambda: 0, lambda: offset


def assert_scored_alike(row, events):
    """A row of results against scikit-learn. An event may have a `weight`."""
    labelled = [event for event in events if event["label"] is not None]
    truth, scores, weights = ([event.get(key, 1) for event in labelled] for key in ("label", "score", "weight"))
    counts = row["positives"], row["negatives"], row["unlabelled"]
    assert counts == (sum(truth), len(truth) - sum(truth), len(events) - len(labelled))
    assert row["roc_auc"] == pytest.approx(roc_auc_score(truth, scores, sample_weight=weights))
    assert row["average_precision"] == pytest.approx(average_precision_score(truth, scores, sample_weight=weights))
    return True
