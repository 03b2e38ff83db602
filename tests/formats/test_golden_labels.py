"""The bytes of a join with named scores, classes, withdrawals and --label-expected must open in every later release.

`python -m tests.formats.test_golden_labels` wrote them.
"""

import shlex

import msgspec
import pytest

from streameval.cli import joining
from streameval.cli.parser import parse
from streameval.events.reader import Reader
from streameval.join.formats import CHANGES, ROUTED, Label, RoutedEvents
from streameval.join.router import InputReader, sealed
from streameval.join.shard import read_changes
from tests.formats.stored import GOLDEN
from tests.join import offline
from tests.join.bench import HORIZON_MS, START_MS, Record, new_bench

PATH = GOLDEN / "v1" / "join-classes.bin"
OPTIONS = "--id id --classes cat,dog,fox --score old=p --score new=q --label-expected seen=true"
CONFIG = parse(shlex.split(f"join --brokers b --topic t --label-topic l --group g {OPTIONS}"), {})[1]
SETTINGS = joining.for_join(CONFIG).join
# Before any wait ends. Id 2 was set to null, and 3 had a tombstone; the one for 1 is not its key.
LABELS = ["dog", ["cat", "fox"], None, None, None]


def labels(events):
    return [event["label"] for _, event in sorted(events.items())]


@pytest.fixture
def golden():
    return msgspec.msgpack.decode(PATH.read_bytes())


def test_routed_events_join_as_they_did(golden):
    with new_bench("negative", SETTINGS) as bench:
        for value in golden["routed"]:
            bench.shard.take([ROUTED.unseal(value)], bench.shard.next_offset + 1, START_MS)
            bench.commit()
        assert offline.fold(bench.written) == offline.fold(golden["output"])
        assert labels(offline.fold(bench.written)) == LABELS


def test_restored_state_is_corrected_and_expires(golden):
    with new_bench("negative", SETTINGS) as bench:
        for value in golden["state"]:
            bench.shard.store(read_changes(value, 3), "topic", 0)
        bench.state = list(golden["state"])
        later = [
            (b"0", Label(START_MS, START_MS, 99, 1, truth=2)),
            (b"3", Label(START_MS, START_MS, 0, 1, by_key=True)),
        ]
        bench.shard.take([RoutedEvents(labels=later)], 99, START_MS)
        bench.complete(2 * HORIZON_MS)
        assert b'"replaced_label":"dog"' in bench.written[0][1]
        assert labels(offline.fold(golden["output"] + bench.written)) == ["fox", ["cat", "fox"], [], [], None]


def test_the_output_is_read_as_its_last_events(golden):
    reader = Reader(joining.for_monitor(CONFIG).input)
    batch, rejects = reader.read_payloads([value for _, value in golden["output"]], START_MS)
    truths = [batch.labels.values[code] for code in batch.labels.codes]
    net = {truth: sum(s for each, s in zip(truths, batch.signs, strict=True) if each == truth) for truth in truths}
    assert not rejects and net == {None: 3, 0: 0, 1: 1, (0, 2): 1}
    assert [len(part) for part in batch.take(slice(5)).each_model()] == [2, 5]


def test_a_delete_of_an_ids_later_rows():
    stored = bytes.fromhex(
        "5345564c0100d158384d5800000028b52ffd2058a50200a40485a474797065a670617263656cab70726564696374696f6e73"
        "90a66c6162656c7390a9706f736980ab7769746864726177616c739192c40237ff98cf0000018bcfe56800090200c3c2c002"
        "00b194bb5df309"
    )
    assert ROUTED.unseal(stored).withdrawals == [(b"7\xff", Label(START_MS, START_MS, 9, deletes=True))]


def write():
    predictions = [
        {"id": n, "p": [0.2, 0.5, 0.3], "q": [0.1, 0.1, 0.8] if n % 2 else None, "seen": n < 4} for n in range(5)
    ]
    first = [({"id": n, "label": "cat"}, None if n == 1 else b"%d" % n) for n in range(4)]
    then = [({"id": n, "label": label}, None) for n, label in enumerate(LABELS[:3])] + [(None, b"1"), (None, b"3")]
    records = [Record("l", n, *each) for n, each in enumerate(first + then)]
    reader, routed = InputReader(SETTINGS), []
    with new_bench("negative", SETTINGS) as bench:
        for batch in ([Record("t", n, each) for n, each in enumerate(predictions)], records[:4], records[4:]):
            routed += sealed(reader.read(batch, START_MS)[0])
            bench.shard.take([ROUTED.unseal(routed[-1])], len(routed), START_MS)
            bench.commit()
        stored = {"routed": routed, "state": list(map(CHANGES.seal, bench.state)), "output": bench.written}
    with PATH.open("xb") as file:  # Those bytes never change.
        file.write(msgspec.msgpack.encode(stored))


if __name__ == "__main__":
    write()
