"""What the page is given. The live page gets the part that it asks for, and a file gets it all."""

from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from math import nan
from statistics import fmean
from typing import Any

import orjson

from streameval.config.settings import FieldMapping
from streameval.core.findings.finding import Finding
from streameval.core.metrics.classes import TARGET, of_target, parted
from streameval.core.metrics.rows import OF_AUC, Plan, Row, Values
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows.panes import View
from streameval.core.windows.series import Model, Series
from streameval.outputs import findings
from streameval.outputs.page.detail import detail
from streameval.outputs.page.names import legible
from streameval.outputs.tables.mistakes import Sources
from streameval.outputs.tables.text import partial_note

_MOST_FINDINGS = 200
_IN_SUMMARY = (
    "positives", "negatives", "unlabelled", "effective_positives", "effective_negatives", *OF_AUC, "average_precision",
    "score_psi", "roc_auc_difference", "roc_auc_difference_low", "roc_auc_difference_high", "labels_pending",
)  # fmt: skip


def comparable(rows: Sequence[Row]) -> Iterator[Row]:
    """In charts and tables, the summary of a model's classes stands beside binary series with their mean AUC."""
    by_series = {(row.series, row.window): row for row in rows if row.targets}
    for row in rows:
        if row.is_summary:
            parts = (by_series.get((of_target(row.series, name), row.window)) for name in row.targets)
            row = row._replace(values=row.values | _of_mean(row.values, [part.values for part in parts if part]))
        yield row


def _of_mean(summary: Values, parts: Sequence[Values]) -> Values:
    """However the classes' AUCs vary together, their mean varies by no more than the mean of their errors."""
    judged = [values for values in parts if values["roc_auc"] is not None]

    def mean(name: str) -> float | None:
        known = [value for values in judged if (value := values.get(name)) is not None]
        return fmean(known) if known else None

    return {
        **{name: mean(name) for name in (*OF_AUC, "effective_positives", "effective_negatives")},
        "roc_auc": summary["macro_roc_auc"],
        "average_precision": summary.get("macro_average_precision"),
        "positives": summary["labelled"],
        "negatives": 0,
    }


def interval(row: Row) -> tuple[float, float]:
    """The AUC's 95% interval."""
    auc, margin = row.values.get("roc_auc"), row.auc_margin
    if auc is None or margin is None:
        return nan, nan
    return max(auc - margin, 0), min(auc + margin, 1)


def field_order(field: str) -> tuple[bool, str]:
    return field == TARGET, field


@lru_cache(8192)
def _model_id(model: Model) -> str:
    """It is JSON, which address.js takes apart and puts together. So is a segment's."""
    return orjson.dumps(sorted(model, key=lambda pair: field_order(pair[0]))).decode()


def _field(name: str, value: str) -> str:
    return value if name == "model" else f"{name} = {value}"


def _finding(finding: Finding) -> dict[str, Any]:
    return findings.as_object(finding._replace(symptoms=())) | {"summary": legible(findings.sentence(finding))}


class Content:
    """A summary of each row that is added. Charts are added for the series that need them."""

    def __init__(self, plan: Plan, mapping: FieldMapping, sources: Sources, windows: Sequence[View]) -> None:
        self._plan, self._mapping, self._sources = plan, mapping, sources
        self._windows = [view.window for view in windows]
        self._views: dict[str, View] = {}
        self._series: dict[Series, dict[str, Any]] = {}
        self._spans: dict[str, dict[str, Any]] = {}

    def add_view(self, view: View, remark: str = "") -> None:
        """A window or a period, with at least the series that get charts. `remark` says what it lacks, and why."""
        (self._views[view.window],) = self._plan.binary([view])
        self._spans[view.window] = {"span": view.span and list(view.span), "remark": remark}

    def entry(self, series: Series) -> dict[str, Any]:
        if series not in self._series:
            whole, target = parted(series.model) if self._plan.targets else (series.model, None)
            self._series[series] = {
                "model": _model_id(series.model),
                "segment": orjson.dumps(series[1:]).decode() if series.segment else "",
                "whole": _model_id(whole),
                "target": target,
                "model_name": legible(", ".join(_field(*pair) for pair in whole)) or "All events",
                "segment_name": legible(_field(series.segment, series.value)) if series.segment else "Total",
                "summaries": {},
                "details": {},
            }
        return self._series[series]

    def add_summaries(self, rows: Iterable[Row]) -> None:
        """Of rows that are `comparable`."""
        for row in rows:
            summary: dict[str, Any] = {name: row.values[name] for name in _IN_SUMMARY if name in row.values}
            summary |= {"partial": partial_note(row.series.segment, row.complete)} if row.complete else {}
            summary |= {} if row.champion is None else {"champion": _model_id(row.champion)}
            self.entry(row.series)["summaries"][row.window] = summary | {"interval": interval(row)}

    def reference_of(self, series: Series) -> Sweep | None:
        reference = self._plan.reference
        if isinstance(reference, str):
            reference = self._views[reference].histograms if reference in self._views else None
        saved = self._plan.past_of(series, reference or {})
        return None if saved is None else Sweep(saved, self._plan.goals)

    def add_detail(self, row: Row, points: int, wanted: Sequence[float] = ()) -> dict[str, Any]:
        found: dict[str, Any]
        if row.is_summary:
            found, kind = {"values": row.values, "matrix": row.matrix}, "classes"
        else:
            view, past, kind = self._views[row.window], self.reference_of(row.series), "details"
            found = detail(row, view, past, self._plan.goals, points, wanted, self._mapping)
            found["mistakes"] = list(map(self._sources.line, row.mistakes))
        self.entry(row.series).setdefault(kind, {})[row.window] = found
        return found

    def as_object(self, found: Sequence[Finding] | None) -> dict[str, Any]:
        """`found` is None if nothing was judged."""
        return {
            "windows": self._windows,
            "views": self._spans,
            "series": [self._series[series] for series in sorted(self._series)],
            "findings": None if found is None else list(map(_finding, found[:_MOST_FINDINGS])),
            "more_findings": len((found or ())[_MOST_FINDINGS:]),
            "mistake_columns": list(self._sources.kinds),
        }
