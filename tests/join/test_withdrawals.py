"""Labels as they come: clicks, change events, tombstones, and predictions that can have no label."""

import json
import shlex
from collections import Counter

import pytest

from streameval.cli import join, joining
from streameval.cli.parser import parse
from streameval.core.batch import Coded
from streameval.events.reader import Reader
from streameval.join.formats import ROUTED, RoutedEvents
from streameval.join.router import InputReader, _distribute, sealed
from tests.join import offline
from tests.join.bench import HORIZON_MS, START_MS, Record, new_bench

REQUIRED = "join --brokers 127.0.0.1:1 --topic t --label-topic l --output-topic o --group g"


def joined(options, predictions, labels):
    """Each id's class while it waits and afterwards, the rejects, and the bench. A tuple is a value, a key and a delay.

    The labels are taken one by one, and again all at once in reverse, to the same result.
    """
    settings = parse(shlex.split(f"{REQUIRED} {options}"), {})[1].join
    reader, results = InputReader(settings), []
    first, later = (
        [Record(topic, n, *(value if isinstance(value, tuple) else [value])) for n, value in enumerate(values)]
        for topic, values in (("t", predictions), ("l", labels))
    )
    for batches in ([later[::-1] + first], [first, *([record] for record in later)]):
        with new_bench("negative", settings) as bench:
            reasons = []
            for batch in batches:
                routed, rejects = reader.read(batch, START_MS)
                bench.shard.take(list(map(ROUTED.unseal, sealed(routed))), bench.shard.next_offset + 1, START_MS)
                bench.commit()
                reasons += [reason for reason, found in rejects.items() for _ in found]
            waiting = [label for _, label in sorted(bench.labels().items())]
            bench.complete(4 * HORIZON_MS)
            assert bench.shard.committed.pending == 0
            offline.assert_offsets(bench.log)
            results.append((waiting, [label for _, label in sorted(bench.labels().items())], sorted(reasons)))
    assert results[0] == results[1]
    return *results[0], bench


def scored(count, **fields):
    return [{"id": n, "score": 0.5, **fields} for n in range(count)]


def change(before, after, **fields):
    return {"before": before, "after": after, **fields}


def test_change_events_correct_and_withdraw():
    rows = [{"id": n, "label": 1 - n % 2} for n in range(4)]
    changes = [change(None, row) for row in rows]
    changes += [change(rows[1], {"id": 1, "label": 1}), change({"id": 2}, None), (None, b'{"id":2}')]
    changes.append(change(rows[0], {"id": 0, "label": None}))
    waiting, ended, rejects, bench = joined("--id id --label-id after.id --label after.label", scored(4), changes)
    assert (waiting, ended, rejects) == ([None, 1, None, 0], [0, 1, 0, 0], [])
    assert +bench.counts == {"matched": 4, "corrected": 1, "withdrawn": 2, "expired": 2}


CLICK, AT = "--id id --label value:1", "--id id --label-time at"
CHANGED = "--id id --label-id payload.after.id --label value:1 --label-where payload.after.kind=click"
CLICKED = {"payload": change(None, {"id": 0, "kind": "click"})}
ONE = {"id": 0, "label": 1, "at": START_MS - 5}


@pytest.mark.parametrize(
    ("options", "labels", "classes", "rejects"),
    [
        (CLICK, [{"id": 1}, {"id": 1}], [None, 1], []),
        (CLICK, [{"id": 0}, {"id": 1}, {"id": 0, "__deleted": "true"}], [None, 1], []),
        (f"{CLICK} --label-id kafka:key", [({}, b"0"), ({}, b"1"), (None, b"0")], [None, 1], []),
        (f"{CLICK} --label-id kafka:key.id", [({}, b'{"id":0}'), (None, b'{"id":0}'), (None,)], [None] * 2, ["empty"]),
        (CLICK, [({"id": 0}, b"0"), ({"id": 1}, b'{"k":1}'), (None, b"0"), (None, b'{"k":1}')], [None, None], []),
        (CLICK, [({"id": 0}, b"1"), ({"id": 1}, b"7"), (None, b"0")], [1, 1], []),  # Keyed by something else.
        (CLICK, [({"id": 0}, b"0"), (None, b"0", HORIZON_MS + 1)], [1, None], []),  # A purge of old rows.
        (CHANGED, [CLICKED, {"payload": change({"id": 0}, None)}], [None, None], []),
        (CHANGED, [CLICKED, {"payload": change({"id": 0, "kind": "view"}, None)}], [1, None], []),
        (CHANGED, [CLICKED, {"payload": change({"id": 0}, {"id": 1, "kind": "click"})}], [None, 1], []),
        (CHANGED, [CLICKED, {"payload": change({"id": 0}, None)}, CLICKED], [1, None], []),
        ("--id id", [ONE, {"id": 0, "label": "\\N"}], [None, None], []),
        ("--id id", [ONE, {"id": 0, "note": "no label"}], [1, None], ["missing_label"]),
        ("--id id --label a.b", [{"id": 0, "a": {"b": 1}}, {"id": 0}], [1, None], ["missing_label"]),
        ("--id id --label a.b", [{"id": 0, "a": {"b": 1}}, {"id": 0, "a": None}], [None, None], []),
        ("--id id --unlabelled open", [ONE, {"id": 0, "label": "open"}], [1, None], []),
        (AT, [ONE, {"id": 0, "label": None, "at": START_MS - 9}], [1, None], []),
        (AT, [ONE, {"id": 0, "label": None, "at": None}], [None, None], []),
        (AT, [(ONE, b"0"), (None, b"0"), ONE | {"label": 0, "at": START_MS - 9}], [0, None], []),
    ],
)
def test_what_withdraws_a_label(options, labels, classes, rejects):
    assert joined(options, scored(2), labels)[:3] == (classes, [class_ or 0 for class_ in classes], rejects)


def test_one_table_may_hold_both_the_scores_and_the_labels():
    options = "--label-topic t --id after.id --score after.score --label after.label"
    join.check(parse(shlex.split(f"{REQUIRED} {options}"), {})[1])
    rows = scored(3, label=None)
    changes = [change(None, row) for row in rows] + [change(row, row | {"label": 1}) for row in rows[:2]]
    waiting, _, rejects, _ = joined(options, [*changes, change({"id": 0}, None), (None, b'{"id":0}')], [])
    assert (waiting, rejects) == ([None, 1, None], [])


def test_only_expected_labels_are_missed():
    decisions = ["approved", "review", "declined", "declined", None]
    payments = [payment | {"decision": each} for payment, each in zip(scored(5), decisions, strict=True)]
    options = f"{CLICK} --label-expected decision=approved --label-expected decision=review"
    assert joined(options, payments, [{"id": 3}])[1] == [0, 0, None, 1, None]


def monitored(options, bench):
    """What the monitor that the join names makes of its output."""
    monitor = joining.for_monitor(parse(shlex.split(f"{REQUIRED} {options}"), {})[1])
    batch, rejects = Reader(monitor.input).read_payloads([value for _, value in bench.written], START_MS)
    assert not rejects
    net = Counter()
    for part in batch.each_model():
        truths = part.labels or Coded(part.classes, [0, 1, None])
        for scores, code, sign in zip(part.scores.tolist(), truths.codes, part.signs, strict=True):
            net[part.by["model"].values[0], str(scores), truths.values[code]] += sign
    return {event: count for event, count in net.items() if count}


def test_an_events_scores_stay_together_and_each_counts_once():
    options = "--id id --score old=p --score new=q.r"
    first = [{"id": 0, "p": 0.1, "q": {"r": 0.2}}, {"id": 1, "p": 0.3}]
    later = [{"id": 0, "p": 0.1}, {"id": 1, "p": 0.9, "q": {"r": 0.4}}]
    *_, bench = joined(options, first + later, [{"id": 1, "label": 1}])
    assert json.loads(bench.written[0][1])["score"] == {"new": 0.2, "old": 0.1}
    assert monitored(options, bench) == {
        ("old", "0.1", 0): 1,
        ("new", "0.2", 0): 1,
        ("old", "0.3", 1): 1,
        ("new", "0.4", 1): 1,
    }
    assert (bench.counts["duplicate_predictions"], bench.counts["conflicting_predictions"]) == (2, 1)


@pytest.mark.parametrize("score", ["p", "m=p --score shadow=q"])
def test_class_labels_are_corrected_and_withdrawn(score):
    options = f"--id id --classes 2,0,fox --score {score}"
    predictions = [{"id": n, "model": "m", "p": [n / 10, 0.5, 0.1]} for n in range(4)]
    labels = [(0, 2), (0, "fox"), (1, [0]), (1, ["fox", 2]), (2, 0), (2, None), (3, []), (3, 0)]
    labels = [*({"id": id_, "label": label} for id_, label in labels), {"id": 3}]
    waiting, ended, rejects, bench = joined(options, predictions, labels)
    assert (waiting, ended[2], rejects) == (["fox", ["2", "fox"], None, "0"], [], ["missing_label"])
    assert monitored(options, bench) == {("m", str([n / 10, 0.5, 0.1]), y): 1 for n, y in enumerate([2, (0, 2), (), 1])}


@pytest.mark.parametrize("delete", [change({"id": 1}, None), (None, b"1")])
def test_a_delete_reaches_all_the_rows_that_share_its_id(delete):
    options = "--id id --score p[*] --label-id after.id --label after.y[*]"
    settings = parse(shlex.split(f"{REQUIRED} {options}"), {})[1].join
    records = [Record("t", n, {"id": n, "p": [0.5] * 12}) for n in (1, 10)]
    records += [Record("l", n, change(None, {"id": n, "y": [1] * 12}), b"%d" % n) for n in (1, 10)]
    records.append(Record("l", 11, *(delete if isinstance(delete, tuple) else [delete])))
    for batches in ([records], [[record] for record in records]):
        totals = Counter()
        for number in range(3):
            with new_bench("negative", settings) as bench:
                for batch in batches:
                    by_shard = [RoutedEvents() for _ in range(3)]
                    _distribute(InputReader(settings).read(batch, START_MS)[0], by_shard)
                    routed = list(map(ROUTED.unseal, sealed(by_shard[number])))
                    bench.shard.take(routed, bench.shard.next_offset + 1, START_MS)
                    bench.commit()
                for key, value in bench.written:
                    event = json.loads(value)
                    totals[key] += (event["label"] == 1) - (event.get("streameval", {}).get("replaces") == "positive")
        assert totals == {b"1": 0, b"10": 12}
