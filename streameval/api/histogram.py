"""The monitor's histogram for a notebook: the same rules and the same sweep, so the same numbers."""

import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from streameval.config import Config, values
from streameval.core import references
from streameval.core.batch import Coded
from streameval.core.histogram.counting import count
from streameval.core.histogram.sparse import SparseHistogram, Sum
from streameval.core.metrics import calibration, curves
from streameval.core.metrics.curves import Columns
from streameval.core.metrics.rates import Goals
from streameval.core.metrics.rows import Plan, Reporter
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.errors import Failure
from streameval.events.columns import Column, text_of, widened
from streameval.events.decoding import Rows
from streameval.events.fields import Field
from streameval.events.rules import Rules
from streameval.events.times import RecordTimes
from streameval.service.processes import cores

_EVENTS_PER_TASK = 2_500_000  # Events that one thread counts at a time.
_ITSELF, _CHAMPION = Series((("", "itself"),)), Series((("", "champion"),))
_REMEDIES = {
    "label": "is not a known label; say which is which with Histogram(positive=..., negative=..., unlabelled=...)",
    "score": "is not a finite number",
    "weight": "is not a number from 0 to 1e12",
}


class Histogram:
    """Scores of positives, negatives and unlabelled events, in bounded memory however many there are.

    Counts are exact at every edge of the grid and at `thresholds`, which are also the ones reported by default.
    Labels 1, true and yes are positive, and 0, false and no negative, unless `positive` or `negative` names one or
    more. With only `positive`, the rest is negative, with a warning that names it. None and NaN are unlabelled, and so
    are the labels that `unlabelled` names.
    """

    def __init__(
        self,
        thresholds: Iterable[float] = (0.5,),
        *,
        positive: object = None,
        negative: object = None,
        unlabelled: object = None,
        score_of: Literal["positive", "negative"] = "positive",
    ) -> None:
        if score_of not in ("positive", "negative", None):
            raise ValueError(f"score_of is 'positive' or 'negative', not {score_of!r}")
        self.thresholds = _finite(thresholds)
        self._options: dict[str, Any] = {"positive": positive, "negative": negative, "unlabelled": unlabelled}
        self._options["score_of"] = score_of
        given = {
            name: list(map(text_of, value if isinstance(value, list | tuple | set) else [value]))
            for name, value in self._options.items()
            if value is not None
        }
        try:
            self._rules = Rules(Config.of(given).mapping)
            self._weighted_rules = Rules(Config.of(given | {"weight": ["weight"]}).mapping)
        except Failure as failure:
            raise ValueError(str(failure)) from None
        self._sum = Sum()
        self._warned_of: set[str] = set()

    def update(self, scores: Any, labels: Any = None, weights: Any = None) -> Self:
        """Add events; without `labels`, unlabelled ones. If any is invalid, raise ValueError and add none."""
        given = {"score": scores, "label": labels, "weight": weights}
        arrays = {name: _as_array(column, f"{name}s") for name, column in given.items() if column is not None}
        if len({len(array) for array in arrays.values()}) > 1:
            raise ValueError("lengths differ: " + ", ".join(f"{len(a)} {name}s" for name, a in arrays.items()))
        starts, count_from = range(0, len(arrays["score"]), _EVENTS_PER_TASK), partial(self._count, arrays)
        if len(starts) > 1:
            with ThreadPoolExecutor(min(cores(), 8)) as pool:
                parts = list(pool.map(count_from, starts))
        else:
            parts = list(map(count_from, starts))
        self._warn_of_unnamed_labels()
        for part in parts:
            self._sum.add(part)
        return self

    def _warn_of_unnamed_labels(self) -> None:
        if self._options["positive"] is None or self._options["negative"] is not None:
            return  # Such a label is refused.
        if new := {*self._rules.labels.unlisted, *self._weighted_rules.labels.unlisted} - self._warned_of:
            warnings.warn(
                f"these labels count as negative, since positive= does not name them: {sorted(new)}; "
                "name the true negatives with negative=, and any that is still to be decided with unlabelled=",
                stacklevel=3,
            )
            self._warned_of |= new

    def _count(self, arrays: dict[str, NDArray[Any]], start: int) -> SparseHistogram:
        columns: dict[Field, Column] = {}
        for name, array in arrays.items():
            piece = array[start : start + _EVENTS_PER_TASK]
            is_label = name == "label"
            columns[Field(name)] = _label_column(piece) if is_label else _number_column(piece, self.thresholds)
        rules = self._weighted_rules if "weight" in arrays else self._rules
        batch, rejects = rules.apply(Rows(columns, None, {}), RecordTimes(0))
        for reason, rows in rejects.items():
            name, row = reason.partition("_")[2], start + int(rows[0])
            raise ValueError(f"{name}s[{row}] is {arrays[name][row : row + 1].tolist()[0]!r}, which {_REMEDIES[name]}")
        return count(batch, self.thresholds)

    def __add__(self, other: Histogram) -> Histogram:
        if not isinstance(other, Histogram):
            return NotImplemented
        total = Histogram(sorted({*self.thresholds, *other.thresholds}), **self._options)
        total._sum = Sum([self._sum.total(), other._sum.total()])
        return total

    def __radd__(self, zero: int) -> Histogram:
        """So that `sum` works."""
        return self + Histogram(()) if zero == 0 else NotImplemented

    def to_bytes(self) -> bytes:
        """The counts, in a versioned format that every later release reads. Also a valid `--reference` file."""
        return references.dump({Series(): self._sum.total()})

    __bytes__ = to_bytes

    @classmethod
    def from_bytes(cls, data: bytes, thresholds: Iterable[float] = (0.5,), **options: Any) -> Self:
        """The further arguments are those of `Histogram`: bytes hold counts, not settings."""
        histogram = cls(thresholds, **options)
        try:
            totals = [cells for series, cells in references.load(bytes(data)).items() if not series.segment]
        except Failure as failure:
            raise ValueError(f"cannot read this histogram: {failure}") from None
        if len(totals) > 1:
            raise ValueError(f"these bytes hold {len(totals)} models; save a reference for one, with --where")
        histogram._sum = Sum(totals)
        return histogram

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(self.from_bytes, **self._options), (self.to_bytes(), self.thresholds)

    def __repr__(self) -> str:
        s = self._sweep()
        return f"<Histogram of {s.positives} positives, {s.negatives} negatives, {s.unlabelled_events} unlabelled>"

    @property
    def roc_auc(self) -> float | None:
        return None if np.isnan(auc := self._sweep().roc_auc) else auc

    def metrics(
        self,
        thresholds: Iterable[float] | None = None,
        *,
        fp_cost: float = Goals.fp_cost,
        fn_cost: float = Goals.fn_cost,
        max_fpr: float = Goals.max_fpr,
        min_precision: float = Goals.min_precision,
        top_share: float = Goals.top_share,
        champion: Histogram | None = None,
        reference: Histogram | None = None,
    ) -> dict[str, Any]:
        """Every metric, by the names and in the shape of `--format json`. Undefined is None.

        A `champion` adds the difference from its AUC. A `reference` adds drift, and estimates that need no labels.
        """
        if not all(isinstance(other, Histogram | None) for other in (champion, reference)):
            raise TypeError("champion and reference must each be one Histogram; Histogram.from_bytes reads a saved one")
        chosen = self.thresholds if thresholds is None else _finite(thresholds)
        histograms = {_ITSELF: self._sum.total()} | ({_CHAMPION: champion._sum.total()} if champion else {})
        plan = Plan(
            lambda _: chosen,
            _goals(fp_cost, fn_cost, max_fpr, min_precision, top_share),
            dict(_CHAMPION.model) if champion else {},
            {_ITSELF: reference._sum.total()} if reference else None,
        )
        row = Reporter(plan).rows([View("all", None, histograms, histograms)])[-1]
        return {**row.values, "thresholds": row.thresholds}

    def curves(self, *, fp_cost: float = Goals.fp_cost, fn_cost: float = Goals.fn_cost) -> Columns:
        """The confusion matrix and its rates at every threshold that changes them, highest first. Undefined is NaN.

        These columns are the ROC, precision-recall, gains and lift curves.
        """
        return curves.every_threshold(self._sweep(_goals(fp_cost, fn_cost)))

    def gains_table(self, groups: int = 10) -> Columns:
        """Equal shares of the events, highest scores first: by default the decile table."""
        return curves.gains_table(self._sweep(), values.whole(1, 10_000)(str(groups)))

    def calibration(self, buckets: int = 10, strategy: Literal["uniform", "quantile"] = "uniform") -> Columns:
        """The reliability curve: each bucket's weight, mean score and share of positives."""
        uniform = values.choice("uniform", "quantile")(strategy) == "uniform"
        find = calibration.equal_width if uniform else calibration.equal_weight
        return find(self._sweep(), values.whole(1, 10_000)(str(buckets)))._asdict()

    def _sweep(self, goals: Goals | None = None) -> Sweep:
        return Sweep(self._sum.total(), goals or Goals())


def _finite(thresholds: Iterable[float] | float) -> tuple[float, ...]:
    listed = thresholds if isinstance(thresholds, Iterable) else [thresholds]
    return tuple(values.number()(str(threshold)) for threshold in listed)


def _goals(fp_cost: float, fn_cost: float, *shares: float) -> Goals:
    costs = (values.number(0)(str(cost)) for cost in (fp_cost, fn_cost))
    numbers: list[Any] = [*costs, *(values.share(str(share)) for share in shares)]
    return Goals(*numbers)


def _as_array(values: Any, name: str) -> NDArray[Any]:
    """From a list, NumPy, pandas, polars or Arrow, without a copy if possible. A null becomes NaN or None."""
    if hasattr(getattr(values, "type", None), "index_type"):  # In chunks, Arrow's dictionaries would lose their nulls.
        values = values.cast(values.type.value_type)
    array = np.asarray(values.tolist() if isinstance(values, np.ma.MaskedArray) else values)
    if isinstance(values, list | tuple) and array.dtype.kind == "U":
        array = np.asarray(values, object)  # Or NumPy would turn a mixed list's numbers into text.
    if array.ndim == 2 and array.shape[1] == 1:
        array = array[:, 0]
    if array.ndim > 1:
        raise ValueError(f"{name} has shape {array.shape}; pass one column, such as predict_proba(X)[:, 1]")
    return np.atleast_1d(array)


def _number_column(array: NDArray[Any], thresholds: Sequence[float] = ()) -> Column:
    if array.dtype == np.float32:
        return widened(array, thresholds)
    return array.astype(np.float64, copy=False) if array.dtype.kind in "fiub" else list(array.tolist())


def _label_column(array: NDArray[Any]) -> Column:
    if array.dtype.kind in "fiub" and (codes := _as_bits(array)) is not None:
        return Coded(codes, [0, 1]) if codes.min() < codes.max() else Coded(codes * 0, [int(codes[0])])
    return array if array.dtype.kind in "fiu" else list(array.tolist())


def _as_bits(array: NDArray[Any]) -> NDArray[np.uint8] | None:
    if array.dtype.kind == "b":
        return array.view(np.uint8)
    if array.dtype.kind != "f":
        return array.astype(np.uint8) if np.bitwise_or.reduce(array) in (0, 1) else None
    ones = array == 1
    return ones.view(np.uint8) if np.count_nonzero(ones) == np.count_nonzero(array) else None
