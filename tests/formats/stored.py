"""One small monitor's worth of stored bytes. `python -m tests.formats.stored` writes them as a new golden set."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec

from streameval import planning
from streameval.config import Config
from streameval.core import references
from streameval.core.metrics.rows import Reporter
from streameval.core.windows.delta import DeltaBuilder
from streameval.events.reader import Reader
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor import snapshots
from streameval.monitor.formats import ENTRY, Counts, Drop, Manifest
from streameval.monitor.state import GroupState

GOLDEN = Path(__file__).parent / "golden"
NOW_MS = 1_800_000_000_000
THRESHOLD = 0.43218765
CONFIG = Config.of({"segment": ["country"], "weight": ["weight"], "threshold": [str(THRESHOLD)]})
AGES_MS = (0, 400_000, 7_200_000, 900_000_000)
EVENTS = [
    {
        "model": "fraud",
        "country": ("de", "日本")[n % 2],
        "score": (0.4321, 0.43219, 3e-7, 0.999998)[n] if n < 4 else n * 37 % 100 / 100,
        "label": (1, 0, 1, None, 0)[n % 5],
        "weight": 1 + n % 3 / 2,
        "timestamp": NOW_MS - AGES_MS[n // 3 % 4],
    }
    for n in range(60)
]


def counts(history_ms=0):
    schedule = replace(planning.schedule(CONFIG.results), history_ms=history_ms)
    counter = DeltaBuilder(partial(schedule.place, now_ms=NOW_MS, for_history=True), [THRESHOLD])
    counter.add(Reader(CONFIG.input).read_payloads(list(map(msgspec.json.encode, EVENTS)), NOW_MS)[0])
    counter.rejected["malformed"] = 2
    source = Source({"scores": "topic-id"}, {"segment": ["country"], "weight": ["weight"]})
    return Counts(source, [Range("scores", 0, 0, 62)], NOW_MS, 62).holding(counter.flush())


def write():
    """File name to content, in the current format version."""
    panes, delta = planning.live_panes(CONFIG.results), counts()
    state, writer = GroupState(panes), snapshots.SnapshotWriter()
    state.apply(delta)
    everything = list(panes.views(NOW_MS))[-1].histograms
    manifest = Manifest(NOW_MS, "delta-id", 7, state.ledger, {"threshold": [str(THRESHOLD)]}, writer.capture(panes))
    return {
        "delta": ENTRY.seal(delta),
        "drop": ENTRY.seal(Drop({"model": "fraud"}, ["country"])),
        "snapshot": msgspec.msgpack.encode(dict(writer.changes(manifest))),  # The topic's keys and values.
        "reference": references.dump(everything),
    }


def from_deltas(*entries):
    state = GroupState(planning.live_panes(CONFIG.results))
    for entry in entries:
        state.apply(ENTRY.unseal(entry))
    return state


def from_snapshot(records):
    manifest = snapshots.manifest_in(records)
    state = GroupState(planning.live_panes(CONFIG.results), manifest.ledger)
    snapshots.restore(manifest, records, state.panes)
    return state


def rows(state):
    return Reporter(planning.plan(CONFIG.results)).rows(list(state.panes.views(NOW_MS)))


if __name__ == "__main__":
    directory = GOLDEN / f"v{ENTRY.version}"
    directory.mkdir(parents=True)  # Fails if the version has its set: those bytes never change.
    for name, data in write().items():
        (directory / f"{name}.bin").write_bytes(data)
