"""What the page is given. A file and the live monitor give the same shape, the monitor only a part at a time."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

from streameval.core.metrics.rows import Plan, Row
from streameval.core.metrics.sweep import Sweep
from streameval.core.windows.panes import View
from streameval.core.windows.series import Series
from streameval.outputs.page.detail import detail
from streameval.outputs.page.timeline import Timeline, interval
from streameval.outputs.tables.text import partial_note
from streameval.outputs.terminal import printable

FINE, COARSE = 300, 40  # Points along a curve.

_IN_SUMMARY = (
    "positives", "negatives", "unlabelled", "roc_auc", "average_precision", "score_psi", "estimated_roc_auc",
    "roc_auc_difference", "roc_auc_difference_low", "roc_auc_difference_high", "labels_pending",
)  # fmt: skip


@lru_cache(8192)
def ids_of(series: Series) -> tuple[str, str]:
    """Of its model and of its segment, which is empty for a total. They last, so an address can hold them."""
    model, segment = (blake2b(ascii(part).encode(), digest_size=6).hexdigest() for part in (series.model, series[1:]))
    return model, segment if series.segment else ""


def worst_first(row: Row) -> float:
    auc = row.values["roc_auc"]
    return 2 if auc is None else auc


def _field(name: str, value: str) -> str:
    return value if name == "model" else f"{name} = {value}"


class Content:
    """A summary of each of `rows`. Charts and timelines are added for the series that need them."""

    def __init__(self, plan: Plan, views: Sequence[View], rows: Iterable[Row], timeline: Timeline) -> None:
        self._plan, self._timeline = plan, timeline
        self._views = {view.window: view for view in views}
        self._series: dict[Series, dict[str, Any]] = {}
        for row in rows:
            self._summarise(row)

    def _summarise(self, row: Row) -> None:
        series = row.series
        if series not in self._series:
            model, segment = ids_of(series)
            self._series[series] = {
                "model": model,
                "segment": segment,
                "model_name": printable(", ".join(_field(*pair) for pair in series.model)) or "All events",
                "segment_name": printable(_field(series.segment, series.value)) if series.segment else "Total",
                "summaries": {},
                "details": {},
            }
        champion = None if row.champion is None else ids_of(Series(row.champion))[0]
        summary = {name: row.values[name] for name in _IN_SUMMARY if name in row.values}
        partial = {"partial": partial_note(series.segment, row.complete)} if row.complete else {}
        self._series[series]["summaries"][row.window] = {
            **summary,
            "interval": interval(row),
            "champion": champion,
        } | partial

    def add_detail(self, row: Row, points: int, wanted: Sequence[float] = ()) -> object:
        self._summarise(row)
        reference, goals = self._plan.reference, self._plan.goals
        if isinstance(reference, str):
            reference = self._views[reference].histograms if reference in self._views else None
        saved = self._plan.past_of(row.series, reference or {})
        past = None if saved is None else Sweep(saved, goals)
        found = detail(row, self._views[row.window], past, goals, points, wanted)
        self._series[row.series]["details"][row.window] = found
        return found

    def add_timeline(self, series: Series) -> object:
        found = self._series[series]["history"] = self._timeline.of(series)
        return found

    def as_object(self) -> dict[str, Any]:
        return {
            "windows": [{"name": name, "span": view.span and list(view.span)} for name, view in self._views.items()],
            "series": [self._series[series] for series in sorted(self._series)],
            "timeline": self._timeline.axis(),
        }
