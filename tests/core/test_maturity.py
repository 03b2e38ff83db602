"""Which live windows are marked as waiting for labels, on a simulated clock."""

from functools import partial

import numpy as np
import pytest

from streameval.core.batch import NO_LABEL, Batch
from streameval.core.windows.delta import DeltaBuilder
from streameval.core.windows.live import LivePanes
from streameval.core.windows.schedule import Schedule
from streameval.units import DAY, HOUR, MINUTE

NOW_MS = 1_800_000_000_000


def pending(has_label, delay_ms=0, seed=0):
    """Of three days of events. `has_label` is given their ages, their classes and a uniform number for each."""
    random = np.random.default_rng(seed)
    ages_ms, classes = random.integers(0, 3 * DAY, 60_000), (random.random(60_000) < 0.3).astype(np.uint8)
    classes = np.where(has_label(ages_ms, classes, random.random(60_000)), classes, NO_LABEL).astype(np.uint8)
    panes = LivePanes(Schedule((5 * MINUTE, HOUR, DAY), delay_ms), 10)
    builder = DeltaBuilder(partial(panes.schedule.place, now_ms=NOW_MS))
    builder.add(Batch(np.full(60_000, 0.5), classes, NOW_MS - ages_ms))
    panes.apply(builder.flush(), NOW_MS)
    return [view.window for view in panes.views(NOW_MS) if view.pending]


@pytest.mark.parametrize(
    ("has_label", "delay_ms", "windows"),
    [
        (lambda age, class_, chance: age >= 0, 0, []),
        (lambda age, class_, chance: age > 10 * MINUTE, 0, ["5m", "1h"]),
        (lambda age, class_, chance: age > 10 * MINUTE, 10 * MINUTE, []),
        (lambda age, class_, chance: (age > 30 * MINUTE) & (chance < 0.2), 0, ["5m", "1h", "24h", "all"]),
        (lambda age, class_, chance: (age > 2 * DAY) | (class_ == 1), 0, ["5m", "1h", "24h", "all"]),
        (lambda age, class_, chance: (age > DAY) | (class_ == 1), DAY, ["all"]),
        (lambda age, class_, chance: (age > 2 * DAY) | (class_ == 1), MINUTE, ["5m", "1h", "24h", "all"]),
        (lambda age, class_, chance: class_ == 1, 0, ["5m", "1h", "24h", "all"]),
        (lambda age, class_, chance: age < 0, 0, []),
    ],
)
def test_windows_are_marked_as_far_back_as_labels_are_missing(has_label, delay_ms, windows):
    assert pending(has_label, delay_ms) == windows


def test_steady_sampling_is_not_marked():
    assert not any(pending(lambda age, class_, chance: chance < 0.1, seed=seed) for seed in range(20))
