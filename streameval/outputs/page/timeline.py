"""AUC over time in a fixed number of points, however many steps are added."""

from collections import defaultdict
from collections.abc import Iterable
from math import inf, nan
from typing import Any

import numpy as np

from streameval.core.metrics.rows import Row
from streameval.core.windows.series import Series

_POINTS = 200
_HALF = _POINTS // 2


def interval(row: Row) -> tuple[float, float]:
    """The AUC's 95% interval."""
    auc, margin = row.values.get("roc_auc"), row.auc_margin
    if auc is None or margin is None:
        return nan, nan
    return max(auc - margin, 0), min(auc + margin, 1)


class Timeline:
    """A point stands for `stride` steps: it has the last one's AUC, and a band around all their intervals.

    So a brief dip still shows, and no AUCs are averaged.
    """

    def __init__(self, keep_ms: float = inf) -> None:
        """Points older than `keep_ms` may be forgotten."""
        self._keep_ms = keep_ms
        self._ends_ms: list[int] = []
        self._stride = self._steps_in_last = 1
        self._tracks: dict[tuple[Series, str], Any] = defaultdict(lambda: np.full((_POINTS, 3), nan, np.float32))
        self._windows: dict[str, None] = {}

    def add(self, end_ms: int, rows: Iterable[Row]) -> None:
        if self._steps_in_last == self._stride:
            if len(self._ends_ms) == _POINTS:
                self._halve()
            self._ends_ms.append(end_ms)
            self._steps_in_last = 0
        self._ends_ms[-1] = end_ms
        self._steps_in_last += 1
        at = len(self._ends_ms) - 1
        for row in rows:
            self._windows[row.window] = None
            if (auc := row.values.get("roc_auc")) is not None:
                track, (low, high) = self._tracks[row.series, row.window], interval(row)
                _, lowest, highest = track[at].tolist()
                # `min` and `max` keep their first argument if either is NaN.
                track[at] = auc, min(min(auc, low), lowest), max(max(auc, high), highest)

    def _halve(self) -> None:
        forget = self._ends_ms[-1] - self._ends_ms[_HALF] >= self._keep_ms
        self._ends_ms = self._ends_ms[_HALF:] if forget else self._ends_ms[1::2]
        self._stride *= 1 if forget else 2
        for key, track in list(self._tracks.items()):
            track[:_HALF] = track[_HALF:] if forget else _joined(track[::2], track[1::2])
            track[_HALF:] = nan
            if np.isnan(track).all():
                del self._tracks[key]

    def axis(self) -> dict[str, Any]:
        return {"ends_ms": list(self._ends_ms), "stride": self._stride, "windows": list(self._windows)}

    def of(self, series: Series) -> dict[str, Any]:
        """By window, three lists as long as the timeline: the AUC, and the band's lower and upper ends."""
        found = {window: self._tracks.get((series, window)) for window in self._windows}
        return {
            window: track[: len(self._ends_ms)].T.astype(float).round(4).tolist()
            for window, track in found.items()
            if track is not None
        }


def _joined(first: Any, second: Any) -> Any:
    auc = np.where(np.isnan(second[:, 0]), first[:, 0], second[:, 0])
    return np.column_stack([auc, np.fmin(first[:, 1], second[:, 1]), np.fmax(first[:, 2], second[:, 2])])
