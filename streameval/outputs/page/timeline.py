"""AUC over time. A point is one row as it was measured, so it has a span of its own and no AUCs are averaged."""

from array import array
from collections import defaultdict
from collections.abc import Sequence
from math import nan
from typing import Any

import numpy as np

from streameval.core.arrays import Floats, run_starts
from streameval.core.metrics.rows import OF_AUC, TOTALS, Row
from streameval.core.windows.schedule import ALL
from streameval.core.windows.series import Series
from streameval.outputs.page.content import comparable

MEASURES = (*OF_AUC, *TOTALS, "effective_positives", "effective_negatives", "labels_pending")

_MOST_POINTS, _FEWEST_POINTS = 4000, 400  # Of a track. It gets fewer as there are more series.
_POINTS_OF_ALL = 2_000_000
_WIDTH = 2 + len(MEASURES)  # Of a point: its start, its end and its measures.


class Track:
    """The points of one series in one window. Past `most`, each stretch of time keeps its lowest and its highest."""

    def __init__(self, most: int = _MOST_POINTS) -> None:
        self._most, self._points, self._thinned = most, array("d"), False

    def add(self, row: Row) -> None:
        """Of a row that is `comparable`."""
        assert row.span
        self._points.extend([*row.span, *(nan if value is None else value for value in map(row.values.get, MEASURES))])
        if len(self._points) > self._most * _WIDTH:
            self._thin()

    def _table(self) -> Floats:
        return np.array(self._points).reshape(-1, _WIDTH)

    def _thin(self) -> None:
        points = self._table()
        ends_ms, aucs = points[:, 1], points[:, 2]
        stretches = ((ends_ms - ends_ms[0]) * (self._most // 4) // (np.ptp(ends_ms) + 1)).astype(np.int64)
        firsts = run_starts(stretches)
        extremes = np.union1d(*(np.lexsort([sign * aucs, stretches])[firsts] for sign in (1, -1)))
        self._points, self._thinned = array("d", points[extremes].tobytes()), True

    def as_object(self) -> dict[str, Any]:
        """Each end is given as its distance from the one before, which takes next to no room when packed."""
        starts_ms, ends_ms, *measures = self._table().T
        columns = {
            name: column.round(6 if name == "roc_auc" else 4) for name, column in zip(MEASURES, measures, strict=True)
        }
        for name in ("positives", "negatives"):  # Without weights, they say nothing new.
            if np.array_equal(columns[name], columns[f"effective_{name}"]):
                del columns[f"effective_{name}"]
        return {
            "thinned": self._thinned,
            "advance_ms": np.diff(ends_ms, prepend=0).astype(np.int64),
            "length_ms": (ends_ms - starts_ms).astype(np.int64),
            "columns": columns,
        }


class Timeline:
    """The tracks of so many series."""

    def __init__(self, series: int) -> None:
        most = min(max(_POINTS_OF_ALL // max(series, 1), _FEWEST_POINTS), _MOST_POINTS)
        self.bounds_ms: set[int] = set()  # Where any point begins or ends.
        self._tracks: dict[Series, dict[str, Track]] = defaultdict(lambda: defaultdict(lambda: Track(most)))

    def add(self, rows: Sequence[Row]) -> None:
        """Those of one step. Steps come in the order of their ends."""
        only_total = all(row.window == ALL for row in rows)  # It hardly moves, so any other window serves better.
        for row in comparable(rows):
            if row.span and (row.window != ALL or only_total):
                self._tracks[row.series][row.window].add(row)
                self.bounds_ms.update(row.span)

    def of(self, series: Series) -> dict[str, Any]:
        """By window."""
        return {name: track.as_object() for name, track in self._tracks.get(series, {}).items()}
