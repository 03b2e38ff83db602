"""Fields outside the payload: constants, the topic and the key."""

import pytest
from confluent_kafka import Message

from streameval.config import Config
from streameval.core.batch import POSITIVE
from streameval.errors import UsageError
from streameval.join.inputs import LabelReader
from tests.events.test_reader import KAFKA_TIME, read, texts
from tests.schemas.standin import StandIn
from tests.schemas.writers import Writers, avro_record


def record(value=b'{"score": 0.5}', key=None, topic="eu"):
    return Message(topic=topic, key=key, value=value, timestamp=(1, KAFKA_TIME))


def test_constants_reach_every_event_of_a_record():
    records = [record(b'[{"score": 0.1}, {"score": 0.2}]'), record(b"junk"), record()]
    batch, rejects = read(records, label="value:1", by="model=value:a=b.c", weight="value:2.5")
    assert rejects == {"malformed": [1]}
    assert batch.classes.tolist() == [POSITIVE] * 3
    assert (texts(batch.by["model"]), batch.weights.tolist()) == (["a=b.c"] * 3, [2.5] * 3)


def test_the_topic_names_a_model_and_selects_records():
    records = [record(), record(topic="us"), record(b"junk", topic="other")]
    batch, rejects = read(records, by="kafka:topic", where=["kafka:topic=eu", "kafka:topic=us"])
    assert (texts(batch.by["topic"]), rejects) == (["eu", "us"], {})


def test_a_key_is_text_or_is_looked_into():
    keys = [b"007", b'"a"', b"\xff", b"\xfe", None]
    batch, _ = read([record(key=key) for key in keys], by="kafka:key")
    assert texts(batch.by["key"]) == ["007", "a", "\\xff", "\\xfe", ""]

    keys = [b'{"id": 7}', b"junk", b'[{"id": 1}, {"id": 2}]', None, b'{"id": "x"}']
    batch, rejects = read([record(key=key) for key in keys], by="id=kafka:key.id")
    assert (texts(batch.by["id"]), rejects) == (["7", "", "", "", "x"], {})


def test_a_registry_reads_the_key_and_a_path_goes_on_into_avro_text():
    with StandIn() as registry:
        key = Writers(registry.url).avro(avro_record("Key", id="long"))({"id": 7})
        value = Writers(registry.url).avro(avro_record(out="string"))({"out": '{"p": [0.75, 0.25]}'})
        options = {"score": "out.p[1]", "by": "id=kafka:key.id", "schema_registry": registry.url}
        batch, _ = read([record(value.value, key.value)], **options)
    assert (batch.scores.tolist(), texts(batch.by["id"])) == ([0.25], ["7"])


def test_a_payload_of_which_nothing_is_mapped_may_hold_anything():
    reader = LabelReader(Config.of({"label": ["value:1"]}).label_input, "kafka:key")
    labels, rejects = reader.read([record(b"\x08\x01", b"a"), record(b"", b"b")])
    assert ([(id_, label.class_) for id_, label in labels], rejects) == ([(b"a", POSITIVE), (b"b", POSITIVE)], {})


@pytest.mark.parametrize(
    ("field", "message"),
    [("kafka:offset", "kafka:topic, kafka:key"), ("value:a", "NAME=FIELD"), ("kafka:key.ids[*]", "whole record")],
)
def test_a_field_that_cannot_be_read_is_refused(field, message):
    with pytest.raises(UsageError, match=message):
        read([], by=field)
