"""From a counter's delta, whose series have names, to cells under the ids of the series index."""

import collections
from typing import NamedTuple

import numpy as np

from streameval.core.histogram.sparse import SparseHistogram, merge
from streameval.core.windows.corrections import Coverage, amendments, proper_ids
from streameval.core.windows.delta import TOO_MANY_SERIES, Delta
from streameval.core.windows.schedule import EVER, Span
from streameval.core.windows.series_index import Moment, Offer, SeriesIndex


class Admitted(NamedTuple):
    panes: dict[Span, SparseHistogram]
    events: int  # Those in models that were not refused. A correction adds none.
    rejected: dict[str, int]  # The delta's, and the events of models that were refused.
    ignored_corrections: int


def admit(delta: Delta, index: SeriesIndex, moment: Moment, coverage: Coverage) -> Admitted:
    events, latest_ms = np.zeros(len(delta.series), np.int64), np.full(len(delta.series), EVER.start_ms)
    for pane, cells in delta.panes.items():
        positions, counts = cells.events_by_series()
        events[positions] += counts
        latest_ms[positions] = np.maximum(latest_ms[positions], pane.end_ms - 1)
    # Corrections add no events, so by themselves they bring no series into being. The exception is where their
    # events may be yet to come: in another piece of a file, or in a gap that is still to be counted.
    claims = events if delta.corrections and not coverage.has_gaps else np.maximum(events, 1)
    offers = [
        Offer(series, claim, delta.earliest_ms, latest)
        for series, claim, latest in zip(delta.series, claims.tolist(), latest_ms.tolist(), strict=True)
    ]
    ids = index.admit(offers, moment, coverage.position)

    parts: dict[Span, list[SparseHistogram]] = {pane: [cells.renumbered(ids)] for pane, cells in delta.panes.items()}
    ignored = 0
    for corrections in delta.corrections:
        proper = proper_ids(corrections, delta.series, index, coverage)
        ignored += int((proper[:, 0] < 0).sum()) // 2
        for pane, cells in amendments(corrections, ids[corrections.series], proper):
            parts.setdefault(pane, []).append(cells)

    is_total = np.array([not series.segment for series in delta.series], bool)
    refused = collections.Counter({TOO_MANY_SERIES: int(events[is_total & (ids < 0)].sum())})
    return Admitted(
        {pane: cells for pane, each in parts.items() if len(cells := merge(each))},
        int(events[is_total & (ids >= 0)].sum()),
        dict(collections.Counter(delta.rejected) + refused),
        ignored,
    )
