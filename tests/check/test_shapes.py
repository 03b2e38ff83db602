"""`check` on the shapes that people bring. Its file must give the right numbers, or it must say what it cannot tell."""

import json

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from streameval.config import Config
from streameval.core.batch import NO_LABEL
from streameval.events.reader import Reader
from tests.check.test_findings import Checked, scored
from tests.files.test_real_shapes import AUC, LABELS, SCORES
from tests.support.topics import Record

ANIMALS = ["fox", "cat", "dog"]


def records_of(path):
    lines = path.read_bytes().splitlines()
    if path.suffix != ".csv":
        return lines
    return [dict(zip(lines[0].decode().split(","), json.loads(b"[%b]" % line), strict=True)) for line in lines[1:]]


def read_by_file(checked):
    """The sample, as a monitor with the file that `check` wrote would read it."""
    config = Config.of({name: [text] if isinstance(text, str) else text for name, text in checked.options.items()})
    batch, rejects = Reader(config.input).read(checked.found.sample.records)
    assert not rejects
    return batch


def assert_the_twelve(batch):
    assert (batch.classes.tolist(), roc_auc_score(LABELS, batch.scores)) == (LABELS, approx(AUC))


@pytest.mark.parametrize(
    ("name", "guessed"),
    [
        ("hf_top1.jsonl", {"label": "truth", "predicted": "label"}),
        ("hf_sorted.jsonl", {"label": "truth", "score": "out[0].score", "predicted": "out[0].label"}),
        ("predicted_class_score.csv", {"label": "churned", "score": "Score", "predicted": "Label"}),
        ("credit.csv", {"positive_when": "low"}),
        ("dbz_date.jsonl", {"time_format": "days"}),
        ("json_in_string.jsonl", {"score": "captureData.endpointOutput.data.predictions[*].score"}),
        ("time_bigquery.jsonl", {}),
        ("time_jackson.jsonl", {}),
    ],
)
def test_the_file_gives_the_twelve(inputs, name, guessed):
    checked = Checked(records_of(inputs / name))
    assert guessed.items() <= checked.options.items()
    assert_the_twelve(read_by_file(checked))
    assert "0.914 ±" in checked.text


@pytest.mark.parametrize(
    "shape",
    [
        lambda p, y: {"label": y, "probability": {"type": 1, "values": [1 - p, p]}},
        lambda p, y: {"label": y, "out": json.dumps({"probs": [round(1 - p, 2), p]})},
        lambda p, y: {"label": y, "proba": {"stay": p + 1e-9, "leave": 1 - p - 1e-9}},
        lambda p, y: {"label": int(p > 0.5), "score": p, "actual": y},
        lambda p, y: {"truth": y, "prediction": "spam" if p > 0.5 else "ham", "confidence": max(p, 1 - p)},
        lambda p, y: {"y": y, "out": [{"label": "LABEL_0", "score": 1 - p}, {"label": "LABEL_1", "score": p}]},
        lambda p, y: {"target": "spam" if y else "ham", "label": "spam" if p > 0.5 else "ham", "score": max(p, 1 - p)},
    ],
)
def test_other_shapes_of_the_twelve(shape):
    assert_the_twelve(read_by_file(Checked(list(map(shape, SCORES, LABELS, strict=True)))))


def test_several_scores_are_several_models(inputs):
    checked = Checked(records_of(inputs / "wide.csv"))
    assert read_by_file(checked).models == ("lr", "xgb") and "A feature from 0 to 1 looks the same" in checked.text

    checked = Checked(scored(lambda s, y: {"p_old": s, "p_new": s**2, "label": y, "model": "m", "rate": s / 2}))
    assert (sorted(checked.options["score"]), checked.options["by"]) == (["p_new", "p_old"], ["family=model"])

    checked = Checked(scored(lambda s, y: {"score": s, "shadow_score": s**2, "label": y}))
    assert checked.options["score"] == "score" and '# score = ["shadow_score", "score"]' in checked.file


@pytest.mark.parametrize(
    "shape",
    [
        lambda p, y: {"probs": p, "label": y},
        lambda p, y: {"probs": p, "actual": ANIMALS[y]},
        lambda p, y: {"probs": dict(zip(ANIMALS, p, strict=True)), "label": ANIMALS[y]},
        lambda p, y: {"truth": ANIMALS[y], **{f"p_{name}": each for name, each in zip(ANIMALS, p, strict=True)}},
        lambda p, y: {"labels": [ANIMALS[y]], "p": {name: each / 2 for name, each in zip(ANIMALS, p, strict=True)}},
        lambda p, y: {"y": ANIMALS[y], "out": [{"label": ANIMALS[n], "score": p[n]} for n in np.argsort(p)[::-1]]},
    ],
)
def test_each_class_gets_its_own_score(shape):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=60)
    scores = np.array([rng.dirichlet(1 + 4 * np.eye(3)[label]) for label in labels]).round(3)
    checked = Checked(list(map(shape, scores.tolist(), labels.tolist(), strict=True)))
    batch = read_by_file(checked)
    order = [int(name) if name.isdecimal() else ANIMALS.index(name) for name in batch.targets]
    assert batch.scores / batch.scores.max() == approx(scores[:, order] / scores.max())
    truths = np.ravel([batch.labels.values[code] for code in batch.labels.codes])
    assert np.take(order, truths).tolist() == labels.tolist()
    assert "100% labelled, 3 classes" in checked.text and "cannot tell" not in checked.text


@pytest.mark.parametrize(
    ("shape", "asked", "comment"),
    [
        (
            lambda s, y: {"score": s, **({"label": True} if y else {})},
            "missing label mean negative",
            'negative = ["null"]',
        ),
        (lambda s, y: {"score": 1 - s, "label": y}, "probability of the negative class", 'score_of = "negative"'),
        (lambda s, y: {"score": max(s, 1 - s), "label": "a" if s > 0.5 else "b"}, "confidence in the", "predicted = "),
        (lambda s, y: {"score": s, "label": "ab"[int(s * 10_000) % 2]}, "The scores do not show it", "positive = "),
        (lambda s, y: {"score": s, "label": s > 0.3}, "the model's own decision", ""),
        (lambda s, y: {"score": s, "timestamp": "01/02/2026"}, "day-first or --time-format month-first", 'time = ""'),
        (lambda s, y: {"probs": [s, 0.0, 1 - s], "label": "a" if y else "b"}, "each of the 3 scores", "classes = "),
        (lambda s, y: {"score": 300 + 500 * s, "label": y}, "At which score", "threshold = "),
    ],
)
def test_what_the_sample_cannot_tell_is_asked(shape, asked, comment):
    checked = Checked(scored(shape))
    assert asked in checked.text.partition("The sample cannot tell")[2] and "Answer the questions" in checked.text
    assert not comment or f"# {comment}" in checked.file
    assert not {"positive", "negative", "score_of", "time_format", "classes"} & checked.options.keys()


def test_a_false_label_that_is_left_out(inputs):
    checked = Checked(records_of(inputs / "proto3.jsonl"))
    assert "add --negative null" in checked.text and NO_LABEL in read_by_file(checked).classes
    assert_the_twelve(read_by_file(Checked(records_of(inputs / "proto3.jsonl"), negative="null")))


def test_change_events_get_a_join(inputs):
    checked = Checked(records_of(inputs / "dbz_updates.jsonl"))
    join = {"label_topic": ["events"], "id": "after.id", "score": "after.score", "label": "after.label"}
    assert join.items() <= checked.options.items()
    assert "streameval join --brokers b:1 --topic events --label-topic events --id after.id" in checked.text
    assert "0.914 ±" in checked.text and "12 events would be counted" in checked.text


def test_flattened_change_events():
    rows = [{"id": n, "score": score, "label": 0, "__op": "c"} for n, score in enumerate(SCORES)]
    checked = Checked(rows + [row | {"label": 1, "__op": "u"} for row in rows if LABELS[row["id"]]])
    assert checked.options["id"] == "id" and "__op=u" in checked.options["label_where"] and "0.914 ±" in checked.text


def test_change_events_of_labels_alone(inputs):
    said = "--label-topic events --label-id after.id --label after.label"
    assert said in Checked(records_of(inputs / "join_labels.jsonl")).text


def test_the_id_of_a_change_event_is_the_one_in_its_key():
    def change(score, label):
        row = {"user_id": 1, "order_no": score, "score": score, "label": label}
        return Record(json.dumps({"payload": {"op": "c", "after": row}}).encode(), key=b'{"payload": {"order_no": 1}}')

    assert Checked(list(map(change, SCORES, LABELS, strict=True))).options["id"] == "payload.after.order_no"


def test_base64_decimals_are_named(inputs):
    assert "decimal.handling.mode" in Checked(records_of(inputs / "dbz_decimal.jsonl")).text


@pytest.mark.parametrize(
    ("record", "name"),
    [
        (b"\3\0" + bytes(range(16)) + b"\2a", "AWS Glue"),
        (b"\3\5" + bytes(range(16)) + b"x\x9c", "AWS Glue"),
        (Record(b"\2a", headers={"apicurio.value.globalId": bytes(8)}), "Apicurio"),
    ],
)
def test_other_registries_are_named(record, name):
    text = Checked([record] * 3).text
    assert text.count(name) == 2 and "Most payloads are not JSON" not in text
