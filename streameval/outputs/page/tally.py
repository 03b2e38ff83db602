"""A series' events by step and by bar of scores. These add up, so a file can show any period by itself."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.core.arrays import Floats
from streameval.core.batch import NEGATIVE, POSITIVE
from streameval.core.histogram import grid, targets
from streameval.core.histogram.keys import LOG_LOSS, SQUARED_ERROR
from streameval.core.histogram.sparse import SparseHistogram
from streameval.core.metrics import calibration, curves, uncertainty
from streameval.core.metrics.classes import parted
from streameval.core.metrics.drift import Drift, Reference, Scores
from streameval.core.metrics.rates import Goals, ratio
from streameval.core.metrics.sweep import Sweep
from streameval.core.metrics.tidying import tidy
from streameval.core.windows.maturity import Counts
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.outputs.page.axis import Population, histogram
from streameval.outputs.tables.text import partial_note

_CURVE_POINTS = 40
_DECILES = 10  # The PSI is measured over those of the reference.


class Tally(ABC):
    """Columns with an entry for each step that has events."""

    def __init__(self) -> None:
        self._fixed: dict[str, Any] = {}
        self._columns: dict[str, list[Any]] = defaultdict(list)

    def add(self, step: int, series: Series, view: View, cells: SparseHistogram, mistakes: list[list[Any]]) -> None:
        """`view` is of the step, and `cells` are the series' own in it."""
        complete = view.partial.get(series.segment)
        about = {
            "step": step,
            "mistakes": mistakes,
            "pending": int(series.model in view.pending or parted(series.model)[0] in view.pending),
            "partial": partial_note(series.segment, complete) if complete else "",
        }
        for name, value in (about | self._count(cells)).items():
            self._columns[name].append(value)

    @abstractmethod
    def _count(self, cells: SparseHistogram) -> dict[str, Any]:
        """Lists of numbers, which add up over steps."""

    def as_object(self) -> dict[str, Any]:
        return {**self._fixed, "columns": self._columns}


class MatrixTally(Tally):
    """For the summary of a model's classes."""

    def __init__(self, targets: Sequence[str]) -> None:
        super().__init__()
        self._targets = targets

    def _count(self, cells: SparseHistogram) -> dict[str, Any]:
        counts, matrix = Counts.of(cells), targets.confusion_matrix(cells, self._targets)
        return {
            "events": [counts.labelled, 0, counts.unlabelled],
            "matrix": [] if matrix is None else _compact(matrix.ravel()),
            "lists": [int(matrix is None and counts.labelled > 0)],  # Labels that are lists leave no matrix.
        }


class BarTally(Tally):
    """A bar reaches from one stop to the next, so the counts at every stop are exact in any period."""

    def __init__(self, whole: Sweep, reference: Sweep | None, configured: list[float]) -> None:
        """`whole` has the series' events of all times, which decide where the stops lie."""
        super().__init__()
        self._goals: Goals = whole.goals
        self._weighted, self._unlabelled = whole.weighted, whole.unlabelled_events > 0
        populations = {
            "positives": Population(whole.bins, whole.positives_in_bin),
            "negatives": Population(whole.bins, whole.negatives_in_bin),
            "unlabelled": Population(whole.unlabelled_bins, whole.unlabelled.mass),
        }
        axis, bars = histogram(populations)
        past = Scores(reference) if reference else None
        buckets = grid.EDGES[past.quantile_bins(_DECILES) + 1] if past and past.events else np.zeros(0)
        ends = [grid.EDGES[[s.bin_range[0], s.bin_range[1] + 1]] for s in (whole, reference) if s]
        along_curves = whole.thresholds[curves.spread_ranks(whole, _CURVE_POINTS)]
        stops = np.unique(np.concatenate([axis.edges, along_curves, buckets, *ends, np.array(configured)]))
        self._stops = stops = stops[np.isfinite(stops)]
        self._bins = grid.bins_of(stops)
        self._inside_bins = [at for at, stop in enumerate(stops.tolist()) if not grid.is_edge(stop)]
        ranks = whole.rank_of(stops)
        scores = np.append(0, (whole.edges * whole.weight_in_bin).cumsum())
        self._fixed = {
            "histogram": {**bars, "shares": {}},
            "threshold": stops,
            "place": axis.place(stops),
            "configured": configured,
            "tied": (_in_bars(ranks) <= 1).astype(int),  # The bar's scores share a bin, and so no order is lost.
            "weighted": whole.weighted,
            "probabilities": bool(whole.holds_probabilities),
            "mean_scores": ratio(_in_bars(scores[ranks]), _in_bars(whole.flagged[ranks])),
        }
        if reference and past and past.events:
            estimate = Drift(whole, Reference(reference)).estimate
            ranks = estimate.rank_of(stops)
            self._fixed["reference"] = {
                "events": _in_bars(past.events - past.up_to(self._bins - 1)),
                "buckets": buckets,
                "positive_shares": ratio(_in_bars(estimate.tp[ranks]), _in_bars(estimate.flagged[ranks])).round(6),
            }

    def _count(self, cells: SparseHistogram) -> dict[str, Any]:
        s = Sweep(cells, self._goals)
        found: dict[str, Any] = {"events": [s.positives, s.negatives, s.unlabelled_events]}
        found["positives"], found["negatives"] = self._by_class(s)
        if self._weighted:
            found["positive_events"], found["negative_events"] = self._by_class(s.by_count)
            found["squared_weights"] = [_squared_weights(s, class_) for class_ in (POSITIVE, NEGATIVE)]
        if self._unlabelled:
            bars = self._bins.searchsorted(s.unlabelled_bins, "right").clip(1) - 1
            found["unlabelled"] = _compact(np.bincount(bars, s.unlabelled.mass, len(self._stops)))
            if self._weighted:
                found["unlabelled_events"] = _compact(np.bincount(bars, s.unlabelled.counts, len(self._stops)))
        if self._fixed["probabilities"]:
            found["losses"] = [tidy(calibration.mean_of(s, which, per=1)) for which in (LOG_LOSS, SQUARED_ERROR)]
        return found

    def _by_class(self, s: Sweep) -> list[Any]:
        ranks = s.rank_of(self._stops)
        tp, fp = s.tp[ranks], s.fp[ranks]
        for at in self._inside_bins:
            tp[at], fp[at] = s.at(self._stops.item(at))[:2]
        return [_compact(_in_bars(flagged)) for flagged in (tp, fp)]


def _in_bars(flagged: Any) -> Floats:
    """From what each stop flags to what lies between it and the next."""
    found: Floats = flagged - np.append(flagged[1:], 0)
    return found


def _compact(column: Any) -> Any:
    """As it takes least room in memory and in JSON: whole numbers, or else to seven digits."""
    whole = column.astype(np.min_scalar_type(int(column.max())))
    return whole if (whole == column).all() else column.astype(np.float32)


def _squared_weights(s: Sweep, class_: int) -> float:
    weight = s.positive_weight if class_ == POSITIVE else s.negative_weight
    return tidy(ratio(weight * weight, uncertainty.effective_size(s, class_))) or 0
