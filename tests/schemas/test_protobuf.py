import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

from streameval.events.columns import float32s_as_written
from tests.schemas.reading import NOW_MS, ReadBothWays
from tests.schemas.writers import message_class


@pytest.fixture
def read(registry, writers):
    def read(*values, name="shop.Rich", **options):
        write = writers.protobuf(kind := message_class(name))
        return ReadBothWays(
            [write(ParseDict(value, kind())) for value in values], schema_registry=registry.url, **options
        )

    return read


def test_without_presence_a_zero_is_a_zero(read):
    found = read({}, {"score": 0.29, "label": 1})
    assert (found.scores, found.classes) == ([0, 0.29], ["negative", "positive"])


def test_with_presence_unset_is_missing(read):
    found = read({}, {"label": 0, "timestamp": "2026-03-01T12:00:00.123999Z"}, name="shop.Event")
    assert (found.classes, found.times_ms) == (["unlabelled", "negative"], [NOW_MS, 1_772_366_400_123])
    found = read(
        {"wrapped": 0, "clicked": False}, {"wrapped": 0.29, "note": "eA=="}, {}, score="wrapped", label="clicked"
    )
    assert (found.scores, found.classes, found.rejects) == (
        [0, 0.29],
        ["negative", "unlabelled"],
        {"missing_score": [2]},
    )


def test_enums_read_as_names(read):
    options = {"label": "verdict", "positive": "fraud", "negative": "fine", "unlabelled": "unknown"}
    found = read({"verdict": "FRAUD"}, {"verdict": "FINE"}, {}, {"verdict": 9}, **options)
    assert (found.classes, found.rejects) == (["positive", "negative", "unlabelled"], {"unknown_label": [3]})


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("classes.fraud", {"classes": {"ok": 0.71, "fraud": 0.29}}),
        ("by_index.1", {"by_index": {"0": 0.71, "1": 0.29}}),
        ("probabilities[1]", {"probabilities": [0.71, 0.29]}),
        ("wrapped.value", {"wrapped": 0.29}),
        ("extra.rows[0][1]", {"extra": {"rows": [[0.71, 0.29]], "other": None}}),
        ("parent.parent.score", {"parent": {"parent": {"score": 0.29}}}),
    ],
)
def test_where_a_score_can_be(read, field, value):
    found = read({}, value, {}, value, score=field)
    assert (found.scores, found.rejects) == ([0.29, 0.29], {"missing_score": [0, 2]})


def test_an_imported_type_by_either_name(read):
    found = read({"served_by": {"name": "m", "version": 3}}, {}, by=["served_by.name", "servedBy.version"])
    assert found.by == {"served_by.name": ["m", ""], "servedBy.version": ["3", ""]}


def test_a_batch(read):
    first, second = [{"score": 0.1}, {"score": 0.9, "label": True}], [{"score": 0.5}]
    found = read({"items": first}, {"items": second}, score="items[*].score", label="items[*].label")
    assert (found.scores, found.classes) == ([0.1, 0.9, 0.5], ["negative", "positive", "negative"])


def test_several_message_types_of_one_file(registry, writers):
    kinds = [message_class(name) for name in ("shop.Rich.Item", "shop.Event", "shop.Rich", "shop.Rich.Item")]
    records = [writers.protobuf(kind)(kind(score=n / 10)) for n, kind in enumerate(kinds, 1)]
    prefix = records[0].value[:5]
    found = ReadBothWays([prefix + b"\x02\x70", *records, prefix, prefix + b"\xff" * 99], schema_registry=registry.url)
    assert (found.scores, found.rejects) == ([0.1, 0.2, 0.3, 0.4], {"malformed": [0, 5, 6]})


def test_a_score_that_is_not_finite(read):
    found = read({"score": "NaN"}, {"score": 0.29}, {"score": "-Infinity"})
    assert (found.scores, found.rejects) == ([0.29], {"bad_score": [0, 2]})


def test_deep_nesting_and_huge_lengths_cost_only_their_record(registry, writers):
    rich = message_class("shop.Rich")
    good = writers.protobuf(rich)(rich(score=0.5)).value
    deep = b""
    for _ in range(2000):
        deep = b"\x6a" + bytes([len(deep) & 0x7F | 0x80, len(deep) >> 7]) + deep
    found = ReadBothWays([good, good + deep, good + b"\x6a\xff\xff\xff\xff\x07", good], schema_registry=registry.url)
    assert (found.scores, found.rejects) == ([0.5, 0.5], {"malformed": [1, 2]})


def test_every_float32_reads_as_numpy_prints_it():
    values = np.random.default_rng(0).integers(2**32, size=20_000, dtype=np.uint32).view(np.float32)
    values = values[~np.isnan(values)]
    assert float32s_as_written(values) == [float(str(value)) for value in values]
    assert float32s_as_written(np.arange(10_001) / 10_000) == (np.arange(10_001) / 10_000).tolist()
