"""The logic of the join, on one shard."""

from random import Random

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from streameval.join import shard as shard_module
from streameval.join.formats import InputPosition
from streameval.join.matching import MOST_PER_ID
from streameval.units import DAY, HOUR
from tests.join import offline
from tests.join.bench import HORIZON_MS, START_MS, new_bench


@pytest.fixture
def bench():
    with new_bench() as made:
        yield made


def prediction(id_="a", after_ms=0, model="m"):
    return {"id": id_, "timestamp": START_MS + after_ms, "score": 0.5, "model": model, "region": "r"}


def label(value, id_="a", after_ms=0, offset=0):
    return {"id": id_, "at": START_MS + after_ms, "label": value, "offset": offset}


@given(st.integers(0, 1 << 32), st.sampled_from(["negative", "unlabelled"]), st.sampled_from([0, 0.2, 1]))
@example(109, "negative", 0)
def test_the_result_is_the_offline_join_however_events_arrive(seed, no_label, liveness):
    """Events come up to a horizon late. With a liveness of 0 they are all one backlog."""
    random = Random(seed)
    predictions, labels = offline.draw(random, map(str, range(40)), START_MS, 8 * HORIZON_MS, HORIZON_MS)
    arrivals = [(e.get("at", e.get("timestamp")) + random.randrange(HORIZON_MS), e) for e in predictions + labels]
    arrivals.sort(key=lambda arrival: arrival[0] if liveness else random.random())
    last_ms = max(at_ms for at_ms, _ in arrivals)  # In a shuffled backlog, the bench's clock may never get there.
    # A copy that comes after its id is forgotten counts again, but these all come within a horizon.
    with new_bench(no_label) as bench:
        while arrivals:
            size = random.randint(1, 8)
            batch, arrivals = arrivals[:size], arrivals[size:]
            bench.now_ms = max(bench.now_ms, batch[-1][0])
            if random.random() < 0.2:
                bench.take(*(event for _, event in batch))
                bench.abort()
            for _, event in batch[:2]:
                bench.take(event)
            bench.take(*(event for _, event in batch[2:]))
            bench.commit()
            if random.random() < liveness:
                bench.complete(batch[-1][0] - START_MS - 1)
            if random.random() < 0.2:
                bench.rebuild()
        bench.complete(last_ms - START_MS + 3 * HORIZON_MS)
        expected = offline.join(predictions, labels, HORIZON_MS, 0 if no_label == "negative" else None)
        assert offline.fold(bench.written) == expected
        offline.assert_offsets(bench.log)
        matched = sum(event["label"] is not None for event in offline.join(predictions, labels, HORIZON_MS).values())
        assert bench.counts["matched"] == matched
        assert bench.counts["duplicate_predictions"] == len(predictions) - len(expected)
        assert bench.shard.committed.pending == 0
        assert len(bench.keys()) == 3  # ShardProgress, the checkpoint, and the note on the last record.


def test_a_prediction_is_unlabelled_at_once_and_then_moves(bench):
    seen = []
    for event in (prediction(), label(1, after_ms=5), label(0, after_ms=2), label(0, after_ms=9), prediction()):
        bench.take(event)
        bench.commit()
        seen.append((bench.labels()["a", "m"], bench.shard.committed.pending))
    assert seen == [(None, 1), (1, 0), (1, 0), (0, 0), (0, 0)]
    assert len(bench.written) == 3
    assert +bench.counts == {"matched": 1, "corrected": 1, "duplicate_predictions": 1}


def test_a_transaction_writes_a_predictions_net_change(bench):
    for events in ([prediction(), label(1)], [label(0, after_ms=1), label(1, after_ms=2)]):
        for event in events:
            bench.take(event)
        bench.commit()
    assert len(bench.written) == 1 and bench.labels() == {("a", "m"): 1}


def test_a_repeat_with_another_score_is_counted_apart(bench):
    bench.take(prediction(), prediction(), prediction() | {"score": 0.9})
    bench.commit()
    assert +bench.counts == {"duplicate_predictions": 2, "conflicting_predictions": 1}


def test_of_labels_with_one_time_the_later_record_wins(bench):
    bench.take(label(0, offset=8), prediction(), label(1, offset=7))
    bench.commit()
    assert bench.labels() == {("a", "m"): 0}


def test_the_horizon_includes_its_end(bench):
    bench.take(prediction("a"), label(1, "a", HORIZON_MS), prediction("b"), label(1, "b", HORIZON_MS + 1))
    bench.complete(3 * HORIZON_MS)
    assert bench.labels() == {("a", "m"): 1, ("b", "m"): 0}
    assert +bench.counts == {"matched": 1, "expired": 1, "late_labels": 1, "orphan_labels": 1}


def test_silence_waits_for_every_partition(bench):
    bench.take(prediction())
    bench.complete(100 * HORIZON_MS, labels=InputPosition())
    bench.complete(101 * HORIZON_MS, labels=InputPosition(5, START_MS + HORIZON_MS - 1))
    assert bench.labels() == {("a", "m"): None}
    bench.complete(102 * HORIZON_MS, labels=InputPosition(5, START_MS + HORIZON_MS))
    assert bench.labels() == {("a", "m"): 0}


def test_an_old_prediction_waits_for_what_was_written_with_it(bench):
    bench.complete(100 * HORIZON_MS)
    bench.take(prediction())
    bench.commit()
    assert bench.labels() == {("a", "m"): None}
    bench.complete(100 * HORIZON_MS + 1)
    assert bench.labels() == {("a", "m"): 0}
    bench.take(label(1))
    bench.commit()
    assert bench.labels() == {("a", "m"): 1}


def test_state_and_its_topic_level_off(bench):
    sizes = []
    for second in range(100):
        ids = [f"{second}-{n}" for n in range(5)]
        bench.take(*(prediction(id_, second * 1000) for id_ in ids), label(1, ids[0], second * 1000), label(1, "hot"))
        bench.complete(second * 1000)
        sizes.append((len(bench.keys()), len(bench.state) - bench.shard.committed.first_needed))
    assert all(late <= early for early, late in zip(max(sizes[30:50]), max(sizes[50:]), strict=True))
    bench.rebuild()


def test_a_long_expiry_is_split_over_transactions(bench, monkeypatch):
    monkeypatch.setattr(shard_module, "_MOST_VISITED", 3)
    for n in range(20):
        bench.take(prediction(str(n), n // 5 * 100))
        bench.commit()
    bench.complete(HORIZON_MS + 1000)
    assert len(bench.state) > 25 and list(bench.labels().values()) == [0] * 20


@pytest.mark.parametrize("jump_ms", [3 * HOUR, 40 * DAY])
@pytest.mark.parametrize("router_too", [True, False])
def test_state_written_by_a_clock_that_was_ahead_recovers(bench, monkeypatch, jump_ms, router_too):
    monkeypatch.setattr(shard_module, "_MOST_VISITED", 3)
    bench.complete(jump_ms if router_too else 0)
    bench.now_ms = START_MS + jump_ms
    ids = list(map(str, range(10)))
    bench.take(*map(prediction, ids), label(1, "orphan"))
    bench.commit()
    bench.now_ms = START_MS
    bench.take(label(1, "0"), prediction("later", 1000))
    bench.commit()
    bench.rebuild(compare=False)  # The store keeps deadlines that are of no more use.
    bench.complete(HORIZON_MS - 1)
    assert bench.shard.committed.pending == 10
    bench.complete(HORIZON_MS + 1000)
    assert bench.labels() == {(id_, "m"): int(id_ == "0") for id_ in [*ids, "later"]}
    assert bench.shard.committed.pending == 0 and bench.counts["orphan_labels"] == 1
    for after_ms in range(3 * HORIZON_MS, 3 * HORIZON_MS + 9):
        bench.complete(after_ms)
    assert bench.shard.committed.first_needed == len(bench.state) - 1
    assert not list(bench.store.items(b"\0\3c", b"\0\3d"))


def test_a_wait_that_a_wrong_clock_ended_is_taken_up_again(bench):
    bench.take(prediction(after_ms=10 * HORIZON_MS))
    bench.complete(11 * HORIZON_MS)
    assert bench.labels() == {("a", "m"): 0}
    bench.now_ms = START_MS
    bench.complete(1)
    assert bench.labels() == {("a", "m"): None} and bench.shard.committed.pending == 1
    bench.complete(11 * HORIZON_MS)
    assert bench.labels() == {("a", "m"): 0} and bench.shard.committed.pending == 0


def test_a_router_whose_clock_is_ahead_ends_no_wait(bench):
    bench.take(prediction(), positions={"in": {0: InputPosition(0, START_MS + DAY)}})
    bench.commit()
    assert bench.labels() == {("a", "m"): None}


def test_after_a_lost_record_the_rest_is_counted_and_expires(bench):
    for id_ in "abc":
        bench.take(prediction(id_))
        bench.commit()
    bench.shard.erase()
    for offset in (0, 2):
        bench.shard.store(bench.state[offset], "topic", offset + 1)
    bench.shard.recover()
    bench.abort()
    bench.commit()
    assert bench.shard.committed.pending == 2 and bench.shard.committed.first_needed == 3
    bench.complete(HORIZON_MS)
    assert bench.labels() == {("a", "m"): 0, ("b", "m"): None, ("c", "m"): 0} and bench.shard.committed.pending == 0


def test_one_id_holds_only_so_much(bench):
    many = range(MOST_PER_ID + 5)
    bench.take(*(prediction(model=str(n)) for n in many), *(label(int(n == many[-1]), after_ms=n) for n in many))
    bench.commit()
    assert list(bench.labels().values()) == [1] * MOST_PER_ID
    assert bench.counts["too_many_predictions"] == 5
