"""From messages to events: the mapping, the rules, and the shapes of real inference logs."""

import json
import logging

import numpy as np
import pytest
from confluent_kafka import Message
from hypothesis import given
from hypothesis import strategies as st

from streameval.config import Config
from streameval.core.batch import NEGATIVE, NO_LABEL, POSITIVE
from streameval.core.histogram.counting import count
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.errors import UsageError
from streameval.events.reader import Reader
from streameval.events.reasons import REASONS
from streameval.units import HOUR

pytestmark = pytest.mark.filterwarnings("error")

NOW, KAFKA_TIME = 1_800_000_000_000, 1_799_999_999_000
GOOD = {"score": 0.25, "label": 1, "timestamp": NOW, "model": "m", "w": 2}


def message(value, headers=None, kafka_time=KAFKA_TIME):
    payload = value if value is None or isinstance(value, bytes) else json.dumps(value).encode()
    return Message(value=payload, headers=headers, timestamp=(1, kafka_time))


def read(values, **options):
    config = Config.of({name: [text] if isinstance(text, str) else text for name, text in options.items()})
    batch, rejects = Reader(config.input).read([v if isinstance(v, Message) else message(v) for v in values])
    return batch, {reason: positions.tolist() for reason, positions in rejects.items()}


def texts(column):
    return [column.values[code] for code in column.codes]


BAD = [
    (None, "empty"),
    (b"", "empty"),
    (b" null", "empty"),
    (b'{"score": 0.2', "malformed"),
    (b'{"score": 0.2}{"score": 0.3}', "malformed"),
    (b'{"score": 0.2, "model": "\xff"}', "malformed"),
    (b'"text"', "wrong_type"),
    (b'{"x": ' + b"[" * 1_000_000 + b"]" * 1_000_000 + b"}", "too_deep"),
    (b'{"score": 0.2, "x": "' + b"x" * 10_000_000 + b'"}', "too_large"),
    (GOOD | {"score": True}, "wrong_type"),
    (GOOD | {"score": [0.2, 0.8]}, "wrong_type"),
    (GOOD | {"label": {}}, "wrong_type"),
    (GOOD | {"score": None}, "missing_score"),
    (GOOD | {"score": float("nan")}, "bad_score"),
    (GOOD | {"score": float("-inf")}, "bad_score"),
    (GOOD | {"score": "high"}, "bad_score"),
    (GOOD | {"label": 0.5}, "unknown_label"),
    (GOOD | {"label": -1}, "unknown_label"),
    (GOOD | {"label": 10**400}, "unknown_label"),
    (GOOD | {"timestamp": None}, "missing_time"),
    (GOOD | {"timestamp": "01/02/2026"}, "bad_time"),
    (GOOD | {"timestamp": -1e300}, "bad_time"),
    (GOOD | {"timestamp": NOW + 86_400_000}, "future_time"),
    (GOOD | {"w": None}, "missing_weight"),
    (GOOD | {"w": -1}, "bad_weight"),
    (GOOD | {"w": 1e300}, "bad_weight"),
    (GOOD | {"model": "m" * 201}, "bad_group"),
]


@pytest.mark.parametrize(("bad", "reason"), BAD, ids=[f"{n}-{reason}" for n, (_, reason) in enumerate(BAD)])
def test_a_bad_record_costs_only_itself(bad, reason):
    assert reason in REASONS
    batch, rejects = read([GOOD, bad, GOOD | {"score": 0.75}], time="timestamp", weight="w")
    assert (batch.scores.tolist(), rejects) == ([0.25, 0.75], {reason: [1]})
    assert read([bad], time="timestamp", weight="w")[1] == {reason: [0]}


@given(st.lists(st.none() | st.sampled_from([n for n, bad in enumerate(BAD) if bad[1] != "too_large"]), max_size=30))
def test_any_mixture_keeps_rows_and_positions_in_step(numbers):
    mixture = [None if n is None else BAD[n] for n in numbers]
    records = [bad[0] if bad else GOOD | {"score": n, "model": str(n)} for n, bad in enumerate(mixture)]
    batch, rejects = read(records, time="timestamp", weight="w")
    good = [n for n, bad in enumerate(mixture) if not bad]
    assert (batch.scores.tolist(), texts(batch.by["model"])) == (good, list(map(str, good)))
    found = {position: reason for reason, positions in rejects.items() for position in positions}
    assert found == {n: bad[1] for n, bad in enumerate(mixture) if bad}


def test_labels_are_never_judged_by_truthiness():
    labels = [0.1, "0", "false", None, " YES ", True, 1.0, "1.0", "", float("nan"), "No"]
    batch, rejects = read([{"score": 0, "label": label} for label in labels] + [{"score": 0}])
    assert rejects == {"unknown_label": [0]}
    assert batch.classes.tolist() == [NEGATIVE] * 2 + [NO_LABEL] + [POSITIVE] * 4 + [NO_LABEL] * 2 + [
        NEGATIVE,
        NO_LABEL,
    ]


def test_label_options(caplog):
    records = [{"score": 0, "label": label} for label in ("Fraud", "ok", -1, None, 1)]
    with caplog.at_level(logging.INFO, "streameval"):
        batch, _ = read(records, positive="fraud", unlabelled="-1.0")
    assert batch.classes.tolist() == [POSITIVE, NEGATIVE, NO_LABEL, NO_LABEL, NEGATIVE]
    assert "'ok' counts as negative" in caplog.text
    assert read(records, positive="fraud", negative="OK")[1] == {"unknown_label": [2, 4]}
    assert read(records[2:], negative=["-1", ""])[0].classes.tolist() == [NEGATIVE, NEGATIVE, POSITIVE]
    with pytest.raises(UsageError, match="two classes"):
        read([], positive="1", negative="true")


TIMES = [
    1_700_000_000.25, 1_700_000_000_250, 1_700_000_000_250_000, 1_700_000_000_250_000_123, "1700000000250",
    "2023-11-14T22:13:20.250Z", "2023-11-14 22:13:20.25", "2023-11-14T23:13:20.250999999+01:00",
]  # fmt: skip


@pytest.mark.parametrize("times", [*([time] * 2 for time in TIMES), TIMES, TIMES[::-1]], ids=str)
def test_times_in_any_usual_spelling(times):
    batch, _ = read([{"score": 0, "timestamp": time} for time in times])
    assert batch.times_ms.tolist() == [1_700_000_000_250] * len(times)


def test_old_dates_and_the_fallback_to_kafkas_time():
    batch, _ = read([{"score": 0, "timestamp": "1920-09-26"}, {"score": 0}, {"score": 0, "timestamp": -1554681600}])
    assert batch.times_ms.tolist() == [-1_554_681_600_000, KAFKA_TIME, -1_554_681_600_000]


def test_the_future_is_judged_by_each_records_own_kafka_time():
    year_2100 = 4_102_444_800_000
    cases = [  # Kafka's time, the event's, and whether it counts.
        (NOW, NOW + HOUR, True),
        (NOW, NOW + HOUR + 1, False),
        (NOW - 9 * HOUR, NOW, False),
        (NOW + 9 * HOUR, NOW + 9 * HOUR, True),
        (NOW + 9 * HOUR, None, True),
        (-1, NOW + 9 * HOUR, True),
        (-1, year_2100 + 1, False),
        (0, NOW, True),
        (NOW // 1000, NOW, True),
        (NOW * 1000, NOW, True),
        (NOW * 1000, None, False),
        (2**63 - 1, None, False),
    ]
    records = [message(GOOD | {"timestamp": time}, kafka_time=kafka_time) for kafka_time, time, _ in cases]
    counted = [counts for *_, counts in cases]
    assert [len(read([record])[0]) == 1 for record in records] == counted
    assert read(records)[1] == {"future_time": [n for n, counts in enumerate(counted) if not counts]}


def test_a_nan_in_an_unmapped_field_costs_nothing():
    assert read([GOOD | {"features": [float("nan"), float("inf")]}])[0].scores.tolist() == [0.25]


def test_group_and_segment_values_are_text():
    values = ["a", 2.0, 2, True, 1, None, "x" * 300]
    batch, _ = read([{"score": 0, "v": value, "m": {"n": 7}} for value in values], by="name=m.n", segment="v")
    assert texts(batch.segments["v"]) == ["a", "2", "2", "true", "1", "(missing)", "(other)"]
    assert set(texts(batch.by["name"])) == {"7"}


@pytest.mark.parametrize(
    ("field", "record"),
    [
        ("probabilities[1]", {"probabilities": [0.8, 0.2, "extra"]}),
        ("probabilities.fraud", {"probabilities": {"fraud": 0.2, "ok": 0.8}}),
        ("captureData.endpointOutput.data", {"captureData": {"endpointOutput": {"data": "0.2\n"}}}),
        ('data["a.b"][0][1]', {"data": {"a.b": [[0.8, 0.2]]}}),
        ("[1]", [0.8, 0.2]),
        ("header:p", message({}, [("p", b"0.2")])),
    ],
)
def test_where_a_score_can_be(field, record):
    assert read([record, record], score=field)[0].scores.tolist() == [0.2, 0.2]


def test_an_absent_parent_or_short_array_is_a_missing_value():
    batch, rejects = read([{"a": None}, {"a": {"b": [1]}}, {"a": {"b": [1, 2]}}, {}], score="a.b[1]")
    assert (batch.scores.tolist(), rejects) == ([2], {"missing_score": [0, 1, 3]})


def test_a_message_that_is_an_array_of_events():
    batch, rejects = read([b"{", [GOOD, {"label": 1}, GOOD | {"score": 0.5}], GOOD, []])
    assert (batch.scores.tolist(), rejects) == ([0.25, 0.5, 0.25], {"malformed": [0], "missing_score": [1]})


def test_parallel_arrays():
    records = [
        b"",
        {"model": "a", "s": [0.1, 0.2], "l": [0, 1]},
        {"model": "b", "s": [0.3], "l": [0, 1]},
        {"model": "c", "s": [0.4]},
        {"model": "d"},
    ]
    batch, rejects = read(records, score="s[*]", label="l[*]")
    assert (batch.scores.tolist(), batch.classes.tolist()) == ([0.1, 0.2, 0.4], [NEGATIVE, POSITIVE, NO_LABEL])
    assert texts(batch.by["model"]) == ["a", "a", "c"]
    assert rejects == {"empty": [0], "uneven_arrays": [2], "missing_score": [4]}


def test_records_that_where_leaves_out_are_not_rejects():
    records = [GOOD | {"kind": "x"}, {"kind": "y"}, {"kind": "y", "score": {}}, {"kind": "x", "score": {}}, {}]
    batch, rejects = read(records, where="kind=x")
    assert (len(batch), rejects) == (1, {"wrong_type": [3]})
    records = [message(value, [("type", kind)]) for kind in (b"request", b"response") for value in (b"\0", GOOD)]
    batch, rejects = read(records, where="header:type=response")
    assert (len(batch), rejects) == (1, {"malformed": [2]})


def test_a_change_of_class_takes_back_the_former_event():
    records = [GOOD, GOOD | {"streameval": {"replaces": "negative"}}]
    batch, _ = read(records, weight="w", negative_weight="10")
    assert np.c_[batch.classes, batch.signs, batch.weights].tolist() == [[1, 1, 2], [1, 1, 2], [0, -1, 20]]
    records[1] |= {"weight": 3, "streameval": {"replaces": "negative", "weight": 3, "replaced_weight": 30}}
    assert read(records)[0].weights.tolist() == [1, 3, 30]


@pytest.mark.parametrize(
    ("options", "weights"),
    [
        ({}, [30, 3, 30]),
        ({"weight": ""}, None),
        ({"weight": "weight"}, [30, 3, 30]),
        ({"weight": "w"}, [2, 2, 2]),
        ({"negative_weight": "5"}, [5, 1, 5]),
        ({"weight": "weight", "negative_weight": "5"}, [150, 3, 150]),
    ],
)
def test_weight_options_on_a_joins_output(options, weights):
    first = GOOD | {"label": 0, "weight": 30, "streameval": {"weight": 30}}
    second = GOOD | {"weight": 3, "streameval": {"replaces": "negative", "weight": 3, "replaced_weight": 30}}
    batch, _ = read([first, second], **options)
    assert (None if batch.weights is None else batch.weights.tolist()) == weights


OWN = ["text", 5, True, [1, {"weight": 5}], {"weight": 5}, {"replaces": 7}, {"weight": [5], "replaces": {}}, {}]


@pytest.mark.parametrize("own", OWN, ids=str)
@pytest.mark.parametrize("more", [{}, {"weight": 2}, {"weight": {"kg": 5}}, {"x": float("nan")}], ids=str)
def test_a_users_own_field_named_streameval(own, more):
    event = GOOD | more | {"streameval": own}
    batch, rejects = read([event, GOOD, [event, GOOD]])
    assert (len(batch), rejects, batch.weights, batch.signs, batch.originals) == (4, {}, None, None, None)


@pytest.mark.parametrize(
    ("field", "own"),
    [("streameval", 5), ("streameval[1]", [0, 5]), ("streameval.weight", {"weight": 5}),
     ("streameval.weight.kg", {"weight": {"kg": 5}}), ("streameval.x", {"x": 5, "replaces": []})],
)  # fmt: skip
def test_a_users_own_field_named_streameval_can_be_mapped(field, own):
    batch, _ = read([GOOD | {"streameval": own}], weight=field, by=f"own={field}")
    assert (batch.weights.tolist(), texts(batch.by["own"])) == ([5], ["5"])


def test_a_default_field_that_nobody_asked_for_costs_no_event():
    event = GOOD | {"model": {"name": "m", "p": 0.5}, "timestamp": {"seconds": 1}}
    batch, rejects = read([event])
    assert (texts(batch.by["model"]), batch.times_ms.tolist(), rejects) == ([""], [KAFKA_TIME], {})
    assert read([event], score="model.p")[0].scores.tolist() == [0.5]
    for named in ({"by": "model"}, {"time": "timestamp"}, {"where": "model=m"}):
        assert read([event], **named)[1] == {"wrong_type": [0]}


def test_a_wrong_type_in_parallel_arrays_costs_one_event():
    records = [{"s": [0.1, [], 0.3, 0.4], "l": [0, 1, {}, 1], "c": ["a", "b", "c", []]}, {"s": [[], []], "l": [0, 1]}]
    batch, rejects = read(records, score="s[*]", label="l[*]", segment="c=c[*]")
    assert (batch.scores.tolist(), texts(batch.segments["c"])) == ([0.1, 0.4], ["a", "(other)"])
    assert rejects == {"missing_score": [0, 0], "wrong_type": [1]}


def test_a_database_exports_null_is_no_label():
    assert read([GOOD | {"label": "\\N"}], positive="fraud")[0].classes.tolist() == [NO_LABEL]


def test_a_correction_says_where_its_earlier_records_are():
    def correction(offset, **marks):
        value = GOOD | {"streameval": {"replaces": "negative", **marks}}
        return Message(value=json.dumps(value).encode(), partition=3, offset=offset, timestamp=(1, KAFKA_TIME))

    impossible = [{"first_offset": 50}, {"first_offset": -2}, {"first_offset": 1.5}, {"previous_offset": 4}]
    impossible += [{"first_offset": 5, "previous_offset": 4}, {"first_offset": 5, "previous_offset": 50}, {}]
    records = [b"{", {}, GOOD, correction(20, first_offset=0), correction(21, first_offset=7, previous_offset=20)]
    batch, _ = read(records + [correction(50, **marks) for marks in impossible])
    corrections = [[3, 0, 0], [3, 7, 20]] + [[3, -1, -1]] * len(impossible)
    assert batch.originals.tolist() == [[-1, -1, -1], *corrections, *corrections]
    assert batch.take(batch.signs < 0).originals.tolist() == corrections
    assert read([GOOD])[0].originals is None
    assert Reader(Config().input).read_payloads([records[-1].value()], NOW)[0].originals is None


@pytest.mark.parametrize(
    "options", [{"score": "a..b"}, {"score": "a\\b"}, {"score": "a", "label": "a.b"}, {"score": "a[*].b[*]"}]
)
def test_an_impossible_mapping_is_refused(options):
    with pytest.raises(UsageError, match=r"a\b"):
        read([], **options)


def test_an_odd_segment_value_or_neighbour_does_not_cost_an_event():
    records = [GOOD | {"c": ["de"]}, GOOD | {"c": {}, "score": True}, [GOOD | {"c": {}}, {"score": True}, None, GOOD]]
    batch, rejects = read(records, segment="c")
    assert texts(batch.segments["c"]) == ["(other)", "(other)", "(missing)"]
    assert rejects == {"wrong_type": [1], "missing_score": [2, 2]}


def test_where_matches_a_number_as_it_is_written():
    assert len(read([GOOD | {"v": 2.0}, GOOD | {"v": "2.0"}, GOOD | {"v": 2.5}], where="v=2.0")[0]) == 2


def test_sums_are_undefined_after_taking_back_what_was_never_seen():
    batch, _ = read([GOOD, GOOD | {"score": 0.9, "streameval": {"replaces": "negative"}}])
    view = View("all", None, {Series(): count(batch)}, None)
    values = Reporter(Plan()).rows([view])[0].values
    assert (values["positives"], values["negatives"], values["log_loss"], values["mean_score"]) == (2, 0, None, None)


def test_an_unusable_default_field_costs_nothing_beside_an_indexed_score():
    batch, rejects = read([{"p": [0.1, 0.9], "label": 1, "model": {"name": "m"}}], score="p[1]")
    assert (batch.scores.tolist(), rejects) == ([0.9], {})


@pytest.mark.parametrize(
    "odd", ["new", "", "naïve", 'a "quote"', "x" * 300, "\ud800", "1", 1, 2.5, True, None, ["a"], {"a": 1}]
)
def test_names_that_a_reader_has_learnt_change_no_result(odd):
    settings = Config.of({"segment": ["tags.region"]}).input
    usual = [GOOD | {"model": f"m{n % 2}", "tags": {"region": f"r{n % 3}"}} for n in range(300)]
    changes = [{}, {"model": odd}, {"tags": {"region": odd}}, {"tags": json.dumps({"region": odd})}, {"label": odd}]
    seasoned, before = Reader(settings), list(map(message, usual))

    def results(reader, records):
        batch, rejects = reader.read(records)
        names = [texts(column) for column in (*batch.by.values(), *batch.segments.values())]
        return names, batch.classes.tolist(), {reason: at.tolist() for reason, at in rejects.items()}

    for change in changes:
        records = [*before, message(usual[0] | change), *before]
        expected = results(Reader(settings), records)
        assert results(seasoned, records) == results(seasoned, records) == expected
