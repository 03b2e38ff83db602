"""Each model's events by hour and class. Without steps there is one pane, which cannot show where labels thin out."""

from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from streameval.core.arrays import Ints, distinct
from streameval.core.batch import CLASS_NAMES, NO_LABEL, Batch, Coded
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.windows.maturity import Counts, Profile
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import Model
from streameval.units import HOUR

_CLASSES = len(CLASS_NAMES)


def count(batch: Batch, times_ms: Ints, totals: Coded) -> Mapping[Model, SparseHistogram]:
    """`totals` has each event's series. A key is `hour * 3 + class`; times before 1970 count in its first hour."""
    keys = np.maximum(times_ms, 0) // HOUR * _CLASSES
    keys += np.where(batch.classes == NO_LABEL, NO_LABEL, 0) if batch.targets else batch.classes  # As in `Counts.of`.
    first, width = int(keys.min()), int(np.ptp(keys)) + 1
    used, codes = distinct(totals.codes.astype(np.int64) * width + (keys - first))
    owners, keys = np.divmod(used, width)
    cells = SparseHistogram(keys + first, np.bincount(codes, batch.signs).astype(np.int64))
    return {totals.values[owner].model: part for owner, part in cells.split(owners).items()}


def profile(cells: SparseHistogram) -> Profile:
    hours: dict[int, list[int]] = defaultdict(lambda: [0] * _CLASSES)
    for key, count in zip(cells.keys.tolist(), cells.counts.tolist(), strict=True):
        hours[key // _CLASSES][key % _CLASSES] = count
    return {Span(hour * HOUR, (hour + 1) * HOUR): Counts(*counts) for hour, counts in hours.items()}
