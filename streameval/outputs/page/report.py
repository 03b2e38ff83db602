"""The page as a self-contained file, whose size is bounded whatever the number of steps."""

from collections.abc import Iterable
from dataclasses import replace

from streameval.core.metrics.rows import Plan, Reporter, Row
from streameval.core.metrics.table import METRICS
from streameval.core.windows.panes import View
from streameval.outputs.page import document
from streameval.outputs.page.content import COARSE, FINE, Content, worst_first
from streameval.outputs.page.history import History

_MOST_CHART_BYTES = 16_000_000  # Past this, a series has only its line in the tables.
_MOST_FINE_CHARTS = 60


class Report:
    def __init__(self, plan: Plan, title: str) -> None:
        self._plan = replace(plan, names=frozenset(METRICS))
        self._title = title
        self._history = History()

    def add_step(self, end_ms: int, rows: Iterable[Row]) -> None:
        """Steps come in the order of their ends."""
        self._history.add(end_ms, rows)

    def html(self, views: Iterable[View]) -> bytes:
        views = list(views)
        rows = Reporter(self._plan).rows(views)
        content = Content(self._plan, views, rows, self._history)
        room, charted = _MOST_CHART_BYTES, set()
        rows.sort(key=lambda row: (bool(row.series.segment), bool(row.span), worst_first(row)))
        for number, row in enumerate(rows):
            room -= len(document.to_json(content.add_detail(row, FINE if number < _MOST_FINE_CHARTS else COARSE)))
            if row.series not in charted:
                charted.add(row.series)
                room -= len(document.to_json(content.add_history(row.series)))
            if room < 0:
                break
        return document.file_page(self._plan, self._title, content.as_object())
