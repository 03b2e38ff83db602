"""Bytes that each format version's join wrote must open, whole, in this release."""

import json

import pytest

from streameval.join.formats import ROUTED, JoinLedger, Label, RoutedEvents
from tests.formats import joined, stored
from tests.join import offline
from tests.support.replica import json_rows

pytestmark = [
    pytest.mark.parametrize("version", range(1, ROUTED.version + 1)),
    pytest.mark.parametrize("kind", joined.KINDS),
]

LABELS = joined.LABELS + joined.CORRECTIONS


def expected(kind, labels):
    """Each prediction's last event, by id and model."""
    classes, events = joined.classes(labels), {}
    for prediction in joined.PREDICTIONS:
        event = dict(prediction)
        name, weight = (event.pop("id"), event["model"]), event.pop("w")
        events[name] = event | {"label": classes[name]}
        if kind == "weighted":
            events[name]["weight"] = weight * (4 if classes[name] == 0 else 1)
    return events


def last_events(records):
    events = {(key.decode(), json.loads(value)["model"]): json.loads(value) for key, value in records}
    return {name: {k: v for k, v in event.items() if k != "streameval"} for name, event in events.items()}


def test_routed_events_join_as_they_did(version, kind):
    with joined.new_matcher(kind) as matcher:
        for *_, value in joined.golden(version, kind)["routed"]:
            matcher.take(value, stored.NOW_MS)
        end_ms = stored.NOW_MS + 1000
        matcher.take(ROUTED.seal(RoutedEvents(positions=matcher.complete(end_ms))), end_ms)
        assert last_events(matcher.written) == expected(kind, LABELS)


def test_restored_state_is_corrected_and_expires(version, kind):
    records = joined.golden(version, kind)
    earlier = [(key, value) for _, key, value in records["output"]]
    labels = [{"id": id_, "label": 0, "at": joined.TIME_MS + 200} for id_ in ("2", "3", "9")]
    with joined.new_matcher(kind) as matcher:
        for *_, value in records["state"]:
            matcher.restore(value)
        assert matcher.shard.committed.pending == 6
        parcel = RoutedEvents(labels=[(label["id"].encode(), Label(label["at"], 0, 0, 0)) for label in labels])
        matcher.take(ROUTED.seal(parcel), stored.NOW_MS)
        assert last_events(earlier + matcher.written) == expected(kind, LABELS + labels)
        marks = [json.loads(value)["streameval"] for _, value in matcher.written]
        assert [mark["replaces"] for mark in marks] == ["positive"] * 4 + ["unlabelled"] * 2
        assert not any("first_offset" in mark or "previous_offset" in mark for mark in marks)

        end_ms = joined.TIME_MS + joined.HORIZON_MS + 60_000
        matcher.take(ROUTED.seal(RoutedEvents(positions=matcher.complete(end_ms))), end_ms)
        assert sorted(key for key, _ in matcher.written[6:]) == [b"10", b"10", b"11", b"11"]
        assert matcher.shard.committed.pending == 0


def test_the_ledger(version, kind):
    ledger = JoinLedger()
    for _, key, value in joined.golden(version, kind)["ledger"]:
        ledger.add(key, value)
    mapping = ledger.source.mapping
    assert (mapping["label_horizon"], mapping["shards"], len(ledger.source.topic_ids)) == (["5000d"], ["1"], 5)
    for name, records in (("topic", len(joined.PREDICTIONS) + 1), ("label_topic", len(LABELS))):
        assert sum(offset for (topic, _), offset in ledger.offsets.items() if [topic] == mapping[name]) == records


def test_the_output_scores_as_its_last_events_do(version, kind, tmp_path):
    (path := tmp_path / "joined.jsonl").write_bytes(b"\n".join(v for *_, v in joined.golden(version, kind)["output"]))
    rows = json_rows("evaluate", path)
    assert len(rows) == len(offline.MODELS)
    for row in rows:
        events = [event for event in expected(kind, LABELS).values() if event["model"] == row["group"]["model"]]
        offline.assert_scored_alike(row, events)
