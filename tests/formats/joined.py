"""Two small joins' worth of stored bytes, plain and weighted, as `streameval join` leaves them on a broker.

`python -m tests.formats.joined BROKERS [SOURCE_TREE]` adds them to the golden set of the current format version.
"""

import json
import sys
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from streameval.config import Config
from streameval.core.batch import NEGATIVE
from streameval.join.formats import ROUTED, InputPosition
from streameval.join.local_store import LocalStore
from streameval.join.matching import Matching
from streameval.join.output import OutputBuffer
from streameval.join.shard import Shard, read_changes
from streameval.units import DAY
from tests.formats.stored import GOLDEN
from tests.join import offline
from tests.join.joins import Join
from tests.support.replica import Replica
from tests.support.topics import produce, read_all, wait_for

TIME_MS, HORIZON_MS = 1_772_366_400_000, 5000 * DAY
OPTIONS = f"--label-time at --label-horizon {HORIZON_MS}ms --no-label negative --segment region".split()
KINDS = {"plain": [], "weighted": ["--weight", "w", "--negative-weight", "4"]}
PREDICTIONS = [
    {
        "id": str(n // 2),
        "model": offline.MODELS[n % 2],
        "region": ("de", "日本")[n % 3 == 0],
        "score": n * 37 % 100 / 100,
        "w": 1 + n % 3 / 2,
        "timestamp": TIME_MS - (HORIZON_MS if n < 2 else n),  # The wait of id 0 is over.
    }
    for n in range(24)
]
# Ids 9 to 11 stay pending, and 12 has no prediction.
LABELS = [{"id": str(n), "label": n % 2, "at": TIME_MS + n} for n in (*range(1, 9), 12)]
CORRECTIONS = [{"id": str(n), "label": 1 - n % 2, "at": TIME_MS + 100} for n in (1, 2)]


def golden(version, kind):
    """By topic (routed, state, ledger, output), its records as [offset, key, value]."""
    return msgspec.msgpack.decode((GOLDEN / f"v{version}" / f"join-{kind}.bin").read_bytes())


def classes(labels):
    """By id and model, from the offline join. Only the wait of id 0 has ended."""
    events = offline.join(PREDICTIONS, labels, HORIZON_MS)
    return {name: 0 if name[0] == "0" else event["label"] for name, event in events.items()}


class Matcher:
    """One shard without Kafka, which takes the values of the state and routed topics."""

    def __init__(self, disk, kind):
        weights = {"weight": "w", "negative_weight": 4.0} if kind == "weighted" else {}
        self.output, self._log = OutputBuffer(Config(output_topic="out", **weights).join), []
        self.shard = Shard(0, disk, Matching(HORIZON_MS, NEGATIVE, self.output.add))

    @property
    def written(self):
        return [(record.key(), record.value()) for record in self._log]

    def restore(self, value):
        self.shard.store(read_changes(value, 0), "", 0)

    def take(self, value, now_ms):
        self.shard.take([ROUTED.unseal(value)], self.shard.next_offset + 1, now_ms)
        for _ in range(2):
            offline.deliver(self.output, self._log)
            self.output.records = []
            self.shard.store(self.shard.finish(100 + self.shard.next_offset), "", 0)
            self.shard.expire(now_ms)

    def complete(self, time_ms):
        """The positions that say that every input is complete up to this time."""
        known = self.shard.committed.positions
        return {topic: dict.fromkeys(numbers, InputPosition(0, time_ms)) for topic, numbers in known.items()}


@contextmanager
def new_matcher(kind):
    with tempfile.TemporaryDirectory() as directory, closing(LocalStore(Path(directory))) as disk:
        yield Matcher(disk, kind)


def write(brokers, options, tree):
    join, sent = Join(brokers, *OPTIONS, *options, shards=1), []

    def settled():
        found = {}
        for record in read_all(brokers, join.output):
            event = json.loads(record.value())
            found[record.key().decode(), event["model"]] = event["label"]
        return found == classes(sent)

    with Replica(*join.arguments, env={"PYTHONPATH": str(tree), "PYTHONSAFEPATH": "1"}) as replica:
        replica.wait_until_ready()
        produce(brokers, join.predictions, [*PREDICTIONS, PREDICTIONS[5]])
        for labels in ([], LABELS, CORRECTIONS):
            produce(brokers, join.labels, labels)
            sent += labels
            wait_for(settled)
        replica.stop()
    topics = {name: f"{join.group}-join-{name}" for name in ("routed", "state", "ledger")} | {"output": join.output}
    return {name: [(r.offset(), r.key(), r.value()) for r in read_all(brokers, t)] for name, t in topics.items()}


if __name__ == "__main__":
    for kind, options in KINDS.items():
        records = write(sys.argv[1], options, Path(*sys.argv[2:]).resolve())
        with (GOLDEN / f"v{ROUTED.version}" / f"join-{kind}.bin").open("xb") as file:  # Those bytes never change.
            file.write(msgspec.msgpack.encode(records))
