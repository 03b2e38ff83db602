import json
import random
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streameval.check import config_file, report
from streameval.check.inspection import Inspection
from streameval.check.sample import Sample
from streameval.units import DAY, MINUTE
from tests.schemas.reading import NOW_MS, config, events, messages
from tests.schemas.standin import StandIn
from tests.schemas.writers import Writers, message_class
from tests.support.topics import Record


class Checked:
    def __init__(self, values, **options):
        records = [v if isinstance(v, Record | bytes | None) else json.dumps(v).encode() for v in values]
        self.found = Inspection.of(
            config(brokers="b:1", topic="events", **options), Sample(messages(records), 1), NOW_MS
        )
        self.lines = list(report.lines(self.found))
        self.text = " ".join(" ".join(self.lines).split())
        self.file = "\n".join(config_file.lines(self.found))
        self.options = tomllib.loads(self.file)


def scored(shape, count=100):
    """`shape` makes a record of a score and its label. One label in five is positive."""
    rng = random.Random(0)
    return [shape(round(rng.betavariate(*((6, 2) if n % 5 == 0 else (2, 6))), 4), n % 5 == 0) for n in range(count)]


def test_a_sound_topic():
    rows = [(0.1, 0, 1), (0.2, "no", 2), (0.4, None, 10), (0.9, 1, 120), (0.3, 0, 3 * 24 * 60)]
    values = [{"score": s, "label": y, "timestamp": NOW_MS - age * MINUTE, "model": "m"} for s, y, age in rows]
    checked = Checked([*values, b"{", {"score": "high"}, {"score": 1, "label": 7}])
    for said in (
        "JSON 7 unreadable 1",
        "0.1 to 0.9, median 0.3",
        "80% labelled, base rate 25%",
        "60s to 3d old, median 10m",
        "5m holds 40% of these events now 1h holds 60% of these events now 24h holds 80%",
        "7 not known: rejected 1",
        "1 as malformed: the payload cannot be decoded such as events partition 0 offset 5",
        "1 as bad_score",
        "5 events would be counted, and 3 rejected.",
    ):
        assert said in checked.text
    assert checked.options == {
        "brokers": "b:1",
        "topic": ["events"],
        "group": "streameval-events",
        "score": "score",
        "label": "label",
    }


@pytest.mark.parametrize(
    ("shape", "guessed"),
    [
        (
            lambda s, y: {
                "features": {"risk": 1 - s},
                "probabilities": [1 - s, s],
                "predicted_label": s > 0.5,
                "actual": y,
            },
            {"score": "probabilities[1]", "label": "actual"},
        ),
        (
            lambda s, y: {"proba": {"ok": 1 - s, "fraud": s}, "outcome": "fraud" if y else "ok"},
            {"score": "proba.fraud", "label": "outcome", "positive": ["fraud"], "negative": ["ok"]},
        ),
        (
            lambda s, y: {"scores": [s, s, s], "labels": [int(y)] * 3},
            {"score": "scores[*]", "label": "labels[*]"},
        ),
        (lambda s, y: [{"p": s, "isFraud": y}], {"score": "p", "label": "isFraud"}),
        (
            lambda s, y: {
                "captureData": {"endpointOutput": {"data": str(s)}},
                "groundTruthData": {"data": str(int(y))},
            },
            {"score": "captureData.endpointOutput.data", "label": "groundTruthData.data"},
        ),
        (
            lambda s, y: {"ml.score": s, "label": 1 if y else -1, "model": {"name": "m", "version": 3}},
            {"score": '["ml.score"]', "by": ["model.name", "model.version"], "positive": ["1"], "negative": ["-1"]},
        ),
        (
            lambda s, y: Record(json.dumps({"score": s}).encode(), headers={"x-label": b"1" if y else b"0"}),
            {"label": "header:x-label"},
        ),
    ],
)
def test_guesses_give_a_file_that_reads_everything(shape, guessed):
    checked = Checked(scored(shape))
    assert {guess.option for guess in checked.found.trial.guesses} == guessed.keys()
    assert guessed.items() <= checked.options.items() and checked.file.count("# guessed") == len(guessed)
    assert "100% labelled, base rate 20%" in checked.text and "none rejected" in checked.text


def test_an_option_that_was_given_is_never_replaced():
    checked = Checked(scored(lambda s, y: {"prob": s, "label": y}), score="porb", segment="lable")
    assert checked.options["score"] == "porb" and not checked.found.trial.guesses
    for said in ("100 as missing_score", "Try --score prob.", "did you mean label?", "No event would be counted"):
        assert said in checked.text


def test_a_model_a_version_and_a_time_that_are_not_mapped():
    checked = Checked(
        scored(
            lambda s, y: {
                "score": s,
                "model": "m",
                "modelVersion": int(y),
                "seen": "2026-03-01T00:00:00",
                "order": 1_700_000_000 + y,
            }
        )
    )
    assert "--by model --by modelVersion" in checked.text and "--time seen" in checked.text
    assert "--time order" not in checked.text and "streameval join" in checked.text
    assert '# by = ["model", "modelVersion"]\n# time = "seen"' in checked.file


@pytest.mark.parametrize(
    ("shape", "options", "said"),
    [
        (lambda s, y: {"score": s, "label": y, "timestamp": NOW_MS - 30 * MINUTE}, {}, "set --delay 31m"),
        (lambda s, y: Record(b'{"score": 1}', timestamp_ms=NOW_MS - 3 * DAY), {}, "newest record is 3d old"),
        (lambda s, y: {"score": s, "timestamp": NOW_MS + 30 * MINUTE}, {}, "in the future, up to 30m ahead"),
        (lambda s, y: Record(b'{"score": 1}', timestamp_ms=NOW_MS + 30 * MINUTE), {}, "100% of events are stamped"),
        (lambda s, y: {"score": 1 - s, "label": y}, {}, "Positives score lower"),
        (lambda s, y: {"score": s * 900, "label": y}, {}, "not probabilities"),
        (lambda s, y: {"score": int(s > 0.5), "label": y}, {}, "may be a decision"),
        (lambda s, y: {"score": s, "label": 0}, {}, "no positives"),
        (lambda s, y: {"score": s, "kind": "A"}, {"where": "kind=a"}, "leaves out every event"),
        (lambda s, y: {"score": s, "label": y, "w": 1 + y}, {"weight": "w"}, "weight w 1 to 2"),
        (lambda s, y: b"\x0a\x03abc", {}, "--schema FILE"),
        (lambda s, y: b"\0\0\0\0\x01\x02a", {}, "--schema-registry URL"),
    ],
)
def test_advice(shape, options, said):
    assert said in Checked(scored(shape), **options).text


def test_no_advice_where_none_is_needed():
    late = scored(lambda s, y: {"score": s, "label": y, "timestamp": NOW_MS - 30 * MINUTE})
    assert "Worth a look" not in Checked(late, delay="31m").text


def test_formats_and_fields_through_a_registry():
    rich = message_class("shop.Rich")
    with StandIn() as registry:
        records = [write(events(1)[0]) for write in Writers(registry.url).events().values()]
        records.append(
            Writers(registry.url, header=True).protobuf(rich)(rich(parent={"verdict": "FRAUD"}, extra={"a": [1]}))
        )
        checked = Checked(records, schema_registry=registry.url.replace("//", "//me:s3cr3t@"))
    for said in (
        "Avro Event, schema 1",
        "JSON Schema, schema 2",
        "Protobuf shop.Event",
        "in a header",
        "parent.verdict",
        "extra.a[*]",
    ):
        assert said in checked.text
    assert checked.options["schema_registry"] == registry.url and "s3cr3t" not in checked.text + checked.file


def test_secrets_and_unmapped_text_are_not_shown():
    record = Record(
        b'{"score": 0.5, "email": "ann@example.org", "card": "4111111111111111"}', headers={"auth": b"t0ken"}
    )
    kafka = ["security.protocol=SASL_SSL", "sasl.password=hunter2", "ssl.key.pem=KEY", "new.setting=hunter3"]
    checked = Checked(
        [record] * 5, kafka=kafka, kafka_file="sasl.username=/run/user", registry="bearer.auth.token=t0ken"
    )
    assert not any(
        secret in checked.text + checked.file for secret in ("ann@", "4111", "4.11", "t0ken", "hunter", "=KEY")
    )
    assert checked.options["kafka"] == kafka[:1] and checked.options["kafka_file"] == ["sasl.username=/run/user"]
    assert "set STREAMEVAL_KAFKA_SASL_PASSWORD" in checked.file


def test_a_records_text_stays_text():
    odd = "[red]\x1b[2J\n\"$(x)' \\ \x7f"
    checked = Checked(
        scored(lambda s, y: {"prob $(x) 'q'": s, "label": odd if y else "ok", "model": odd, odd: 1}),
        unlabelled=odd,
    )
    assert all(line.isprintable() for line in [*checked.lines, *checked.file.splitlines()])
    assert checked.options["unlabelled"] == [odd]
    assert checked.options["score"] == "prob $(x) 'q'" and "--score 'prob $(x) " in checked.text


def test_a_wide_record_is_cut_short_but_keeps_what_matters():
    checked = Checked(scored(lambda s, y: {**{f"x{n}": n for n in range(3000)}, "score": s, "label": y}, 5))
    assert len(checked.lines) < 70 and "--score" in checked.text and not checked.found.trial.guesses


NAMES = st.sampled_from(["score", "label", "model", "timestamp", "prob", "", "a.b", "]\"'", "\ud800"])
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | st.just(10**400)
DOCUMENTS = st.recursive(
    SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(NAMES, inner, max_size=4), max_leaves=6
)


@pytest.mark.filterwarnings("error")
@given(st.lists(st.dictionaries(NAMES, DOCUMENTS, max_size=4) | DOCUMENTS | st.binary(), max_size=4))
def test_any_sample_gives_a_report_and_a_file(values):
    checked = Checked(values)
    assert all(line.isprintable() for line in checked.lines) and checked.options["topic"] == ["events"]
