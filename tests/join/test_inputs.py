"""Reading both inputs, and writing events that `run` reads back."""

import io
import json
import shlex
import subprocess
import sys
import tempfile
from contextlib import closing
from random import Random

import fastavro
import pytest

from streameval.cli.join import run_command
from streameval.cli.parser import parse
from streameval.errors import UsageError
from streameval.events.reader import Reader
from streameval.join import router
from streameval.join.formats import ROUTED, InputPosition, Label, Prediction, RoutedEvents
from streameval.join.inputs import LabelReader, PredictionReader
from streameval.join.local_store import open_local_store
from streameval.join.output import OutputBuffer
from streameval.kafka.parts import PART_BYTES
from tests.join import offline
from tests.support.replica import streameval

NOW_MS = 1_700_000_000_000
REQUIRED = shlex.split("join --brokers 127.0.0.1:1 --topic t --label-topic l --output-topic o --group g")


class Record:
    def __init__(self, value, **headers):
        self._value = json.dumps(value).encode() if isinstance(value, dict | list) else value
        self._headers = [(name, text.encode()) for name, text in headers.items()]

    def value(self):
        return self._value

    def headers(self):
        return self._headers

    def timestamp(self):
        return 1, NOW_MS

    def key(self):
        return None

    def offset(self):
        return 7


def config_of(options):
    return parse([*REQUIRED, *shlex.split(options)], {})[1]


def prediction_reader(config):
    return PredictionReader(config.input, config.id)


def label_reader(config):
    return LabelReader(config.label_input, config.label_id or config.id)


def read(kind, options, *values):
    records = [value if isinstance(value, Record) else Record(value) for value in values]
    events, rejects = kind(config_of(options)).read(records)
    return events, {reason: found.tolist() for reason, found in rejects.items()}


def test_each_bad_prediction_has_its_reason():
    events, rejects = read(
        prediction_reader, "--id id",
        {"id": 5, "score": 0.5, "label": {"not": "read"}}, b"{", {"id": "a"}, {"score": 1},
        {"id": "é" * 129, "score": 1}, {"id": [], "score": 1}, {"id": "b", "score": 1, "model": "m" * 201},
        {"id": "x" * 256, "score": 0.25, "model": "m"},
    )  # fmt: skip
    assert [(id_, p.score, p.model) for id_, p in events] == [(b"5", 0.5, b""), (b"x" * 256, 0.25, b',"model":"m"')]
    reasons = ["malformed", "missing_score", "missing_id", "long_id", "wrong_type", "bad_group"]
    assert rejects == {reason: [position] for position, reason in enumerate(reasons, 1)}


def test_each_bad_label_has_its_reason():
    events, rejects = read(
        label_reader, "--id id --label-id ref --label-time at --unlabelled open", {"label": 1, "at": 1},
        {"ref": "a", "label": "maybe", "at": 1}, {"ref": "a", "at": 1}, {"ref": "a", "label": 1},
        {"ref": "a", "label": "open", "at": 1}, {"ref": 5.0, "label": "YES", "at": "2023-11-14T22:13:19Z"},
    )  # fmt: skip
    assert events == [(b"5", Label(NOW_MS - 1000, NOW_MS, 7, 1))]
    assert rejects == {"missing_id": [0], "unknown_label": [1], "missing_label": [2], "missing_time": [3]}


@pytest.mark.parametrize("kind", [prediction_reader, label_reader])
@pytest.mark.parametrize("value", [b"{", None, [], {}])
def test_a_batch_may_hold_no_event_at_all(kind, value):
    assert read(kind, "--id id --segment region --score s[*] --label l[*]", value)[0] == []


def test_a_label_may_be_all_headers():
    events, _ = read(label_reader, "--id header:id --label header:y", Record({}, id="a", y="0"))
    assert events == [(b"a", Label(NOW_MS, NOW_MS, 7, 0))]


def test_each_input_has_its_own_schema(tmp_path):
    options, payloads = "--id id", []
    for flag, name, kind, value in (("schema", "score", "double", 0.25), ("label-schema", "label", "boolean", True)):
        fields = [{"name": name, "type": kind}, {"name": "id", "type": "long"}]
        schema = {"type": "record", "name": "Event", "fields": fields}
        (tmp_path / f"{name}.avsc").write_text(json.dumps(schema))
        fastavro.schemaless_writer(payload := io.BytesIO(), schema, {name: value, "id": 2**62 + 1})
        options += f" --{flag} {tmp_path / name}.avsc"
        payloads.append(payload.getvalue())
    id_ = b"%d" % (2**62 + 1)
    assert read(prediction_reader, options, payloads[0]) == ([(id_, Prediction(NOW_MS, 0.25, None, b"", b""))], {})
    assert read(label_reader, options, payloads[1]) == ([(id_, Label(NOW_MS, NOW_MS, 7, 1))], {})


def test_rows_that_share_an_id_pair_up_by_their_order():
    options = "--id id --score scores[*] --label labels[*]"
    predictions, _ = read(prediction_reader, options, {"id": "a", "scores": [0.1, "bad", 0.3]})
    labels, _ = read(label_reader, options, {"id": "a", "labels": [0, 0, 1]})
    classes = {id_: label.class_ for id_, label in labels}
    assert [(prediction.score, classes[id_]) for id_, prediction in predictions] == [(0.1, 0), (0.3, 1)]


def test_models_in_one_record_share_its_label():
    record = {"id": "a", "by": [{"name": "x", "p": 0.1}, {"name": "y", "p": 0.2}]}
    predictions, _ = read(prediction_reader, "--id id --score by[*].p --by model=by[*].name", record)
    assert [id_ for id_, _ in predictions] == [b"a", b"a"]


def test_the_logged_command_reads_the_output():
    options = "--id id --by meta.name --segment header:geo --score-of negative --weight w --negative-weight 10"
    record = Record({"id": "a", "score": 0.9, "w": 2, "timestamp": 86_400, "meta": {"name": 'q"é'}}, geo="de")
    ((id_, prediction),), _ = read(prediction_reader, options, record)
    output, log = OutputBuffer(config_of(options).join), []
    for class_ in (0, 1):
        output.add(id_, prediction)
        prediction.class_ = class_
        offline.deliver(output, log)
        output.records = []
    reader = Reader(parse(shlex.split(run_command(config_of(options)))[1:], {})[1].input)
    batch, rejects = reader.read_payloads([record.value() for record in log], NOW_MS)
    assert not rejects and {record.key() for record in log} == {b"a"}
    assert list(zip(batch.classes, batch.signs, batch.weights, strict=True)) == [(0, 1, 20), (1, 1, 2), (0, -1, 20)]
    assert (set(batch.scores), set(batch.times_ms)) == ({0.1}, {86_400_000})
    assert (batch.by["meta.name"].values, batch.segments["geo"].values) == (['q"é'], ["de"])


def test_routed_events_are_split_to_fit_with_their_positions_last():
    random = Random(0)
    predictions = [(b"%d" % n, Prediction(n, 0.5, None, b"", random.randbytes(2000))) for n in range(1500)]
    whole = RoutedEvents(predictions, [(b"a", Label(1, 2, 3, 1))], {"t": {0: InputPosition(1, 2)}})
    values = list(router.sealed(whole))
    *earlier, last = parts = [ROUTED.unseal(value) for value in values]
    assert earlier and max(map(len, values)) <= PART_BYTES
    assert not any(part.positions for part in earlier) and last.positions == whole.positions
    assert [item for part in parts for item in part.predictions + part.labels] == predictions + whole.labels


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--topic l", "--label-where"),
        ("--topic o", "topic o would have two uses"),
        ("--segment label", "a field named label"),
        ("--label-id a..b", "is not a field"),
    ],
)
def test_wrong_options_are_refused_before_kafka_is_asked(options, cause):
    assert cause in streameval(*REQUIRED, "--id", "id", *options.split(), status=2).stderr


@pytest.mark.parametrize(
    ("options", "stored"),
    [
        ("--label-time '' --label-id ''", {}),
        ("--weight '' --time '' --by ''", {"time": [""], "weight": [""], "by": [""]}),
        ("--label-where b=2 --label-where a=1 --label-id id", {"label_id": ["id"], "label_where": ["a=1", "b=2"]}),
    ],
)
def test_options_are_stored_as_the_first_release_stored_them(options, stored):
    always = {"topic": ["t"], "label_topic": ["l"], "output_topic": ["o"], "id": ["id"]}
    always |= {"no_label": ["unlabelled"], "label_horizon": ["7d"]}
    assert config_of(f"--id id {options}").join.stored_options == always | stored


def test_a_state_directory_has_one_user_and_survives_damage(tmp_path):
    (tmp_path / "g-join/rocksdb").mkdir(parents=True)
    (tmp_path / "g-join/rocksdb/CURRENT").write_text("damaged")
    with closing(open_local_store(str(tmp_path), "g")) as disk:
        assert disk.get([b"key"]) == [None]
        with pytest.raises(UsageError, match="another replica"):
            open_local_store(str(tmp_path), "g")


def test_temporary_state_is_removed_even_after_a_kill(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with closing(open_local_store(None, "g")):
        code = "import os, streameval.join.local_store as store; store.open_local_store(None, 'g'); os._exit(0)"
        subprocess.run([sys.executable, "-c", code], env={"TMPDIR": str(tmp_path)}, check=True)
        assert len(list(tmp_path.iterdir())) == 2
        open_local_store(None, "g").close()
        assert len(list(tmp_path.iterdir())) == 1
    assert not list(tmp_path.iterdir())
