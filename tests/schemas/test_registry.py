import base64
import json
import pickle
import random
import threading

import pytest

from streameval.errors import Failure, UsageError
from streameval.events.decoding import ID_HEADER, RegistryDown
from streameval.events.reader import Reader
from tests.schemas.reading import Read, config, events
from tests.schemas.standin import NOT_FOUND
from tests.schemas.writers import Writers, avro_record
from tests.support.topics import Record, free_port

EVENTS = events(60)
PLAIN = [json.dumps(event).encode() for event in EVENTS]
SECRET = "s3cr3t-word"


def framed(schema_id, body=b"\x00"):
    return b"\0" + schema_id.to_bytes(4) + body


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("name", ["avro", "protobuf", "json"])
def test_each_format_reads_as_plain_json_does(registry, name, header):
    records = list(map(Writers(registry.url, header).events()[name], EVENTS))
    assert vars(Read(records, schema_registry=registry.url)) == vars(Read(PLAIN))


def test_formats_mix_and_damage_never_shifts_a_neighbour(registry):
    rng = random.Random(1)
    write = [*Writers(registry.url).events().values(), *Writers(registry.url, header=True).events().values()]
    good = [rng.choice([*write, lambda e: Record(json.dumps(e).encode())])(event) for event in EVENTS]
    assert vars(Read(good, schema_registry=registry.url)) == vars(Read(PLAIN))
    damages = [lambda p: p[:7], lambda p: p + b"\xff", lambda p: p[:3], lambda p: None]
    bad = [Record(rng.choice(damages)(record.value), headers=record.headers) for record in good]
    read = Read([record for pair in zip(good, bad, strict=True) for record in pair], schema_registry=registry.url)
    assert sorted(n for positions in read.rejects.values() for n in positions) == list(range(1, 120, 2))
    assert vars(read) | {"rejects": {}} == vars(Read(PLAIN))


def test_a_schema_evolves_and_each_version_is_fetched_once(registry, writers):
    old = writers.avro(avro_record(score="float"))({"score": 0.29})
    new = writers.avro(avro_record(model="string", label="int", score="double"))(
        {"model": "m", "label": 1, "score": 0.7}
    )
    reader = Reader(config(schema_registry=registry.url).input)
    registry.requests.clear()
    assert Read([old], reader).scores == [0.29]
    read = Read([old, new, old], reader)
    assert (read.scores, read.by["model"]) == ([0.29, 0.7, 0.29], ["", "m", ""])
    registry.fault = (503, {})
    assert Read([new, old], reader).classes == ["positive", "unlabelled"]
    assert len(registry.requests) == 2


@pytest.mark.parametrize("header", [False, True])
def test_without_a_registry_json_reads_and_the_rest_name_the_option(registry, header):
    read = Read([write(EVENTS[1]) for write in Writers(registry.url, header).events().values()])
    assert (read.scores, read.rejects) == ([EVENTS[1]["score"]], {"needs_registry": [0, 2]})


def test_an_id_that_is_lacking_is_a_reject_only_until_it_is_registered(registry):
    reader = Reader(config(schema_registry=registry.url).input)
    records = [framed(1, b'{"score": 0.5}'), framed(2**31), Record(b"x", headers={ID_HEADER: b"\x01" * 17})]
    assert Read(records, reader).rejects == {"unknown_schema": [0, 2], "malformed": [1]}
    registry.register("late", {"schema": "{}", "schemaType": "JSON"})
    assert Read(records, reader).scores == [0.5]


@pytest.mark.parametrize("first_id", [1, 100_001])
def test_a_flood_of_junk_ids_costs_few_requests_and_hides_no_schema(registry, writers, first_id):
    registry.first_id = first_id
    rare = writers.avro()
    reader = Reader(config(schema_registry=registry.url).input)
    junk = [framed(n) for n in (*range(500, 1000), *random.Random(0).sample(range(2**20, 2**31), 1000))]
    known = writers.events()["protobuf"](EVENTS[0])
    for records, good in ((junk + [known] * 3, 3), ([*junk, *junk, rare(EVENTS[1])], 1)):
        registry.requests.clear()
        read = Read(records, reader)
        assert len(read.scores) == good and len(read.rejects["unknown_schema"]) == len(records) - good
        assert len(registry.requests) < 20


@pytest.mark.parametrize(
    "schema",
    [
        {"schema": "{"},
        {"schema": '"Undefined"'},
        {"schema": "x;", "schemaType": "PROTOBUF"},
        {"schema": "", "schemaType": "XML"},
    ],
)
def test_an_unusable_schema_costs_only_its_records(registry, schema, caplog):
    registry.register("odd", schema)
    read = Read([framed(1), PLAIN[0]], schema_registry=registry.url)
    assert (len(read.scores), read.rejects) == (1, {"bad_schema": [0]})
    assert "schema 1 cannot be used" in caplog.text


@pytest.mark.parametrize(
    "fault", [(500, {"error_code": 50001}), (429, {}), (404, b"<html>"), NOT_FOUND, (200, b"<html>"), (200, {}), "hang"]
)
def test_an_outage_rejects_nothing(registry, writers, fault):
    records = list(map(writers.avro(), EVENTS))
    reader = Reader(config(schema_registry=registry.url, registry=["timeout=1", "max.retries=0"]).input)
    registry.fault = fault
    with pytest.raises(RegistryDown, match="is not answering") as raised:
        Read(records, reader)
    assert str(pickle.loads(pickle.dumps(raised.value))) == str(raised.value)
    registry.fault = None
    assert vars(Read(records, reader)) == vars(Read(PLAIN))


def test_waiting_ends_at_a_stop():
    with pytest.raises(RegistryDown, match="refused") as raised:
        Read([framed(1)], schema_registry=f"http://me:{SECRET}@127.0.0.1:{free_port()}", registry="max.retries=0")
    assert SECRET not in str(raised.value)
    stop = threading.Event()
    stop.set()
    raised.value.wait(stop)


def test_logins(registry, writers, tmp_path):
    record = writers.avro()(EVENTS[0])
    registry.authorization = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
    (tmp_path / "login").write_text(f"me:{SECRET}\n")
    assert Read([record], schema_registry=registry.url, registry_file=f"basic.auth.user.info={tmp_path}/login").scores
    assert Read([record], schema_registry=registry.url.replace("//", f"//me:{SECRET}@")).scores
    with pytest.raises(Failure, match="refused the login") as raised:
        Read([record], schema_registry=registry.url.replace("//", f"//you:{SECRET}@"))
    assert type(raised.value) is Failure and SECRET not in str(raised.value) and "Basic" not in str(raised.value)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"schema_registry": f"me:{SECRET}@127.0.0.1:8081"}, "write a URL"),
        ({"registry": f"basic.auth={SECRET}"}, "basic.auth"),
        ({"registry": f"basic.auth.user.info={SECRET}"}, "in the form"),
        ({"registry": "timeout=soon"}, "not a number"),
        ({"registry": "ssl.ca.location=/nowhere"}, "ssl"),
        ({"registry_file": "basic.auth.user.info=/nowhere"}, "--registry-file"),
    ],
)
def test_wrong_settings(registry, options, said):
    with pytest.raises(UsageError, match=said) as raised:
        Reader(config(**{"schema_registry": registry.url} | options).input)
    assert SECRET not in str(raised.value)
