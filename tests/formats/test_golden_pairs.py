"""Stored cells of two models' scores, and corrections that carry the rival's. `python -m` of this writes the bytes."""

from dataclasses import replace
from functools import partial

import numpy as np
from pytest import approx

from streameval.core.histogram import grid
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.live import LivePanes
from streameval.core.windows.schedule import Schedule
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor.formats import ENTRY, Counts
from streameval.monitor.state import GroupState
from tests.formats.stored import GOLDEN, NOW_MS
from tests.support.pairs import batch_of, contests, exact_stderr

PATH, SCHEDULE = GOLDEN / "v1" / "pairs.bin", Schedule((3_600_000,), 0)
# All over the grid, so that a change to any strip shows.
BINS = np.arange(200, grid.BINS - 3000, 400)
SCORES = grid.EDGES[np.column_stack([BINS, BINS + BINS**2 % 2999])]
LABELS = (BINS % 7 < BINS // 40_000).astype(np.uint8)


def entry():
    """Every event comes unlabelled and is then corrected. Some corrections are to events from before the start."""
    size = len(LABELS)
    right = batch_of(SCORES, LABELS, times_ms=np.full(size, NOW_MS - 1000))
    offsets = np.arange(size)
    right = replace(right, originals=np.column_stack([0 * offsets, offsets, offsets]))
    stray = replace(right, classes=1 - LABELS, times_ms=right.times_ms - 1, originals=np.tile([0, -1, -1], (size, 1)))
    builder = DeltaBuilder(partial(SCHEDULE.place, now_ms=NOW_MS))
    builder.add(replace(right, classes=np.full(size, 2, np.uint8), originals=None))
    for batch in (right, stray.take(slice(50))):
        builder.add(replace(batch, signs=np.full(len(batch), 1)))
        builder.add(replace(batch, classes=np.full(len(batch), 2, np.uint8), signs=np.full(len(batch), -1)))
    source, ranges = Source({"joined": "id"}, {}), [Range("joined", 0, 0, 3 * size)]
    return ENTRY.seal(Counts(source, ranges, NOW_MS).holding(builder.flush()))


def contest(data):
    state = GroupState(LivePanes(SCHEDULE, 10))
    state.apply(ENTRY.unseal(data))
    return contests(state.panes.views(NOW_MS)[0].histograms)["b"]


def test_stored_pairs_give_delongs_standard_error_without_the_corrections_that_do_not_apply():
    found = contest(PATH.read_bytes())
    assert (found["roc_auc_paired"], found["positives"], found["unlabelled"]) == (1, LABELS.sum(), 0)
    assert found["roc_auc_difference_stderr"] == approx(exact_stderr(SCORES, LABELS), rel=0.1)
    assert found == contest(entry())


if __name__ == "__main__":
    PATH.write_bytes(entry())
