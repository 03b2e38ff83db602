"""Series that were stored as `True` or ` café` open under today's names, added to those that they meet."""

from functools import partial

import numpy as np
import pytest

from streameval import planning
from streameval.core import references
from streameval.core.batch import Batch
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.series import Series
from streameval.events.columns import coded
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor import snapshots
from streameval.monitor.formats import ENTRY, Counts, Drop, Ledger, Manifest
from tests.formats.stored import CONFIG, NOW_MS, from_deltas, from_snapshot, rows

# More series than one block of a snapshot holds.
MODELS = [("caf\u00e9", "caf\u00e9"), ("cafe\u0301", "caf\u00e9"), (" ", ""), ("", ""), (" b", "b"), ("007", "007")]
VALUES = [("True", "true"), ("true", "true"), ("FALSE", "false"), ("\\N", "(missing)"), ("(missing)", "(missing)")]
OLD, NEW = 0, 1


def counted(spelling):
    """The panes, and the delta that filled them."""
    panes, rng = planning.live_panes(CONFIG.results), np.random.default_rng(0)
    builder = DeltaBuilder(partial(panes.schedule.place, now_ms=NOW_MS), planning.thresholds(CONFIG.results))
    by = {"model": coded([pair[spelling] for pair in MODELS * 50])}
    segments = {"country": coded([pair[spelling] for pair in VALUES * 60])}
    times_ms = NOW_MS - rng.integers(10**8, size=300)
    builder.add(Batch(rng.random(300), rng.integers(2, size=300), times_ms, by=by, segments=segments))
    panes.apply(delta := builder.flush(), NOW_MS)
    panes.advance(NOW_MS)
    return panes, ENTRY.seal(Counts(Source({"t": "id"}, {}), [Range("t", 0, 0, 300)], NOW_MS, 300).holding(delta))


def through_snapshot(panes):
    writer = snapshots.SnapshotWriter()
    manifest = Manifest(NOW_MS, "id", 1, Ledger(), {}, writer.capture(panes))
    return from_snapshot(dict(writer.changes(manifest)))


@pytest.fixture(scope="module")
def expected():
    return rows(from_deltas(counted(NEW)[1]))


def test_a_snapshot(expected):
    restored = through_snapshot(counted(OLD)[0])
    assert rows(restored) == expected
    assert rows(through_snapshot(restored.panes)) == expected


def test_a_delta_and_a_drop(expected):
    delta = counted(OLD)[1]
    assert rows(from_deltas(delta)) == expected
    left = rows(from_deltas(delta, ENTRY.seal(Drop({"model": " b"}))))
    assert left == [row for row in expected if row.series.model != (("model", "b"),)]


def test_a_reference():
    old, new = (counted(spelling)[0].views(NOW_MS)[-1].histograms for spelling in (OLD, NEW))
    loaded = references.load(references.dump(old))
    assert {series: cells.events for series, cells in loaded.items()} == {s: cells.events for s, cells in new.items()}
    assert loaded[Series((("model", "caf\u00e9"),), "country", "true")].events == 40
