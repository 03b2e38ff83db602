"""The few numbers of each series that are judged, as arrays: a row for each series, a column for each measure.

A value comes with its size, the amount of evidence behind it. Values of several periods pool by their sizes, and on
the scale that `steadied` gives, a value's variance is 1 / size whatever its level.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple, cast

import numpy as np

from streameval.core.arrays import Floats, Ints, Mask
from streameval.core.metrics.rows import Row
from streameval.core.metrics.uncertainty import Z_95
from streameval.core.windows.schedule import Span
from streameval.core.windows.series import OVERFLOW, Model, Series

# A model's recall at each of its thresholds follows.
VOLUME, RARER_CLASS, CALIBRATION, PSI, DIFFERENCE, TIES, COVERAGE, AUC, ESTIMATE, RECALL = range(10)
MEASURES = ("volume", "rarer_class", "calibration", "psi", "difference", "ties", "coverage", "auc", "estimate")
RATES = slice(VOLUME, RARER_CLASS + 1)  # Events a second. They are 0, not undefined, where there are no events.

_COUNTS = ("positives", "negatives", "unlabelled")
_OF_WINDOW = (
    "effective_positives", "effective_negatives", "roc_auc", "roc_auc_stderr", "roc_auc_error_bound", "base_rate",
    "predicted_over_observed", "mean_score", "roc_auc_difference", "roc_auc_difference_high", "score_psi",
    "drift_events", "estimated_roc_auc", "labels_pending",
)  # fmt: skip
FIELDS = (*_COUNTS, *_OF_WINDOW)
METRICS = frozenset([*_OF_WINDOW, "recall", "unresolved_events"])  # What a plan must report, for its rows to be judged.

_VERSION_ENDING = re.compile(r"(^|[-_ :/@])v\d[\d.]*$", re.IGNORECASE)


@lru_cache(4096)
def lineage(model: Model) -> Model:
    """What all versions of a model have in common."""
    return tuple((name, _VERSION_ENDING.sub("", value)) for name, value in model if "version" not in name.lower())


def kin_name(series: Series) -> Series:
    """What a series has in common with its kin."""
    return Series(lineage(series.model), series.segment, series.value)


def _kin_key(name: Series) -> int:
    return hash((*name, "kin"))


class Roster:
    """The series of some readings. A series' kin are the same segment value in every version of its model."""

    def __init__(self, series: Sequence[Series]) -> None:
        self.series = series
        self.row_of = {each: row for row, each in enumerate(series)}
        self.rows = np.arange(len(series))
        self.keys = np.array(list(map(hash, series)), np.int64)
        self.kin_keys = np.array([_kin_key(kin_name(each)) for each in series], np.int64)
        self.kin: Ints = np.unique(self.kin_keys, return_inverse=True)[1]  # A number for each group of kin.
        numbers = {model: number for number, model in enumerate(dict.fromkeys(each.model for each in series))}
        self.models = list(numbers)
        self.model_numbers = np.array([numbers[each.model] for each in series], np.int64)
        self.totals = np.array([self.row_of.get(each.total, row) for row, each in enumerate(series)], np.int64)
        self.is_segment = np.array([bool(each.segment) for each in series], bool)
        self.is_pooled = np.array([each.value == OVERFLOW for each in series], bool)

    def kin_of(self, name: Series) -> Ints:
        return (self.kin_keys == _kin_key(name)).nonzero()[0]

    def over_kin(self, values: Floats) -> Floats:
        return np.bincount(self.kin, values).take(self.kin).astype(float, copy=False)


roster_of = lru_cache(8)(Roster)  # The same series give the same object, by which others key what they derive.


class Readings(NamedTuple):
    """One window, or one period of the past. NaN is undefined."""

    window: str
    span: Span
    roster: Roster
    values: Floats
    sizes: Floats
    events: Floats
    rarer: Floats  # The effective number of events of the rarer class.
    auc_stderr: Floats
    pending: Mask
    thresholds: Floats


def steadied(values: Floats, column: int) -> Floats:
    """The square root for counts, and the arcsine for shares."""
    if column in (DIFFERENCE, TIES):
        return values
    # Single precision is fine enough, and its arcsine is faster.
    root = cast("Floats", np.sqrt(np.maximum(values, 0), dtype=np.float32))
    return root if column == PSI else 2 * root if column < PSI else 2 * np.arcsin(np.minimum(root, 1))


def of_rows(rows: Iterable[Row], window: str, span: Span, thresholds: int, absent: Collection[Series] = ()) -> Readings:
    """`thresholds` is the most that a model has. The `absent` series have no events, unless they have a row."""
    rows = [row for row in rows if not row.is_summary]
    silent = sorted(set(absent) - {row.series for row in rows}) if absent else []
    table = np.full((len(rows) + len(silent), len(FIELDS) + 2 * thresholds), np.nan)
    table[len(rows) :, : len(_COUNTS)] = 0
    if rows:
        table[: len(rows)] = np.array([_line(row, thresholds) for row in rows], float)
    roster = roster_of((*(row.series for row in rows), *silent))
    return of_table(table, roster, window, span)


def _line(row: Row, thresholds: int) -> list[float | None]:
    if row.complete:  # A partial breakdown says nothing of the span.
        return [None] * (len(FIELDS) + 2 * thresholds)
    line = list(map(row.values.get, FIELDS))
    for at in row.thresholds:
        line += [at["threshold"], None if at.get("unresolved_events") else at.get("recall")]
    return line + [None] * 2 * (thresholds - len(row.thresholds))


@np.errstate(all="ignore")
def of_table(table: Floats, roster: Roster, window: str, span: Span) -> Readings:
    """Its columns are the `FIELDS`, and then each threshold with its recall."""
    of = dict(zip(FIELDS, table.T, strict=False))
    labelled, seconds = of["positives"] + of["negatives"], (span.end_ms - span.start_ms) / 1000
    events, positives, negatives = labelled + of["unlabelled"], of["effective_positives"], of["effective_negatives"]
    # Without positives there is no ratio, but the scores still predict some.
    predicted = np.where(of["base_rate"] == 0, of["mean_score"], of["predicted_over_observed"] * of["base_rate"])
    expected = np.where(of["base_rate"] == 0, negatives, positives / of["base_rate"]) * predicted
    # Rates are those of all versions together, between which the traffic moves.
    rarer = np.minimum(roster.over_kin(of["positives"]), roster.over_kin(of["negatives"]))
    measures = [
        (roster.over_kin(events) / seconds, seconds),
        (rarer / seconds, seconds),
        (of["base_rate"] / predicted, expected),
        (of["score_psi"], of["drift_events"]),
        (of["roc_auc_difference"], (Z_95 / (of["roc_auc_difference_high"] - of["roc_auc_difference"])) ** 2),
        (of["roc_auc_error_bound"], positives),
        (labelled / events, events),
        (of["roc_auc"], 3 / (1 / positives + 1 / negatives)),  # Mann and Whitney's variance, at an AUC of a half.
        (of["estimated_roc_auc"], of["drift_events"] / 10),
        *((recall, positives) for recall in table.T[len(FIELDS) + 1 :: 2]),
    ]
    values, sizes = np.empty((2, len(measures), len(table)))
    for column, measure in enumerate(measures):
        values[column], sizes[column] = measure
    values[RATES, roster.is_pooled] = np.nan  # What is pooled depends on the series limit.
    undefined = ~(np.isfinite(values) & (sizes > 0) & (sizes < 1e30))
    values, sizes = np.where(undefined, np.nan, values), np.where(undefined, 0, sizes)
    pending, thresholds = roster.over_kin(1.0 * (of["labels_pending"] == 1)) > 0, table[:, len(FIELDS) :: 2]
    rarer, stderr = np.minimum(positives, negatives), of["roc_auc_stderr"]
    return Readings(window, span, roster, values.T, sizes.T, np.nan_to_num(events), rarer, stderr, pending, thresholds)
