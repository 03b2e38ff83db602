"""The page as one HTML document. Users' text reaches it only as JSON, and only our own scripts may run in it."""

import re
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import asdict
from hashlib import sha256
from importlib.metadata import distribution
from importlib.resources import files
from pathlib import Path
from string import Template
from typing import Any

import orjson

from streameval.core.metrics.rows import Plan, Reporter, Row
from streameval.core.metrics.table import METRICS
from streameval.core.windows.panes import View
from streameval.outputs.page.content import COARSE, FINE, Content, worst_first
from streameval.outputs.page.names import legible
from streameval.outputs.page.timeline import Timeline

_SCRIPTS = (
    "format", "dom", "saving", "tables", "charts",
    "curves", "threshold", "goals", "standings", "measures", "explain", "headline",
    "time", "notices", "app",
)  # fmt: skip
_STYLES = ("page", "navigation")
_SPELLINGS = {
    "roc auc": "AUC", "ks": "KS", "psi": "PSI", "mcc": "MCC", "f1": "F1", "fpr": "FPR", "stderr": "standard error"
}  # fmt: skip

_MOST_CHART_BYTES = 16_000_000  # Past this, a series has only its line in the tables.
_MOST_FINE_CHARTS = 60


def plotly_js() -> bytes:
    """Read from the package's files: importing it would cost time and memory for nothing."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_bytes()


def to_json(value: object) -> bytes:
    """With no `<`, nothing in it can end a script element."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", rb"\u003c")


def file_page(plan: Plan, title: str, content: dict[str, Any]) -> bytes:
    library = plotly_js().decode()
    return _page(plan, title, {"content": content}, f"<script>{library}</script>", _digest(library), "'none'")


def live_page(plan: Plan, title: str, refresh_ms: int) -> bytes:
    """Addresses are relative, so that it works under a proxy's path prefix."""
    library = f'<script src="plotly.min.js?{distribution("plotly").version}"></script>'
    return _page(plan, title, {"refresh_ms": refresh_ms}, library, "'self'", "'self'")


def _page(plan: Plan, title: str, given: dict[str, Any], library: str, library_source: str, connect: str) -> bytes:
    script = "\n".join(['"use strict";', *(_asset(f"{name}.js") for name in _SCRIPTS)])
    # Plotly writes style elements of its own.
    policy = (
        f"default-src 'none'; script-src {_digest(script)} {library_source}; connect-src {connect}; "
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    given |= {
        "title": legible(title),
        "goals": asdict(plan.goals),
        "metrics": {name: {"title": _title(name), "help": m.help, "formula": m.formula} for name, m in METRICS.items()},
    }
    style = "\n".join(_asset(f"{name}.css") for name in _STYLES)
    parts = {"policy": policy, "style": style, "library": library, "script": script}
    return Template(_asset("page.html")).substitute(parts, given=to_json(given).decode()).encode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _digest(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"


def _title(name: str) -> str:
    words = re.sub(rf"\b({'|'.join(_SPELLINGS)})\b", lambda found: _SPELLINGS[found[0]], name.replace("_", " "))
    return words[0].upper() + words[1:]


class Report:
    """The page as a self-contained file, whose size is bounded whatever the number of steps."""

    def __init__(self, reporter: Reporter, title: str) -> None:
        """`reporter` gives every metric. If it has just swept the last step, that is not swept again."""
        self._reporter, self._plan = reporter, reporter.plan
        self._title = title
        self._timeline = Timeline()

    def add_step(self, end_ms: int, rows: Iterable[Row]) -> None:
        """Steps come in the order of their ends."""
        self._timeline.add(end_ms, rows)

    def html(self, views: Iterable[View]) -> bytes:
        views = self._plan.binary(views)
        rows = self._reporter.rows(views)
        content = Content(self._plan, views, rows, self._timeline)
        room, charted = _MOST_CHART_BYTES, set()
        rows.sort(key=lambda row: (bool(row.series.segment), bool(row.span), worst_first(row)))
        for number, row in enumerate(rows):
            room -= len(to_json(content.add_detail(row, FINE if number < _MOST_FINE_CHARTS else COARSE)))
            if row.series not in charted:
                charted.add(row.series)
                room -= len(to_json(content.add_timeline(row.series)))
            if room < 0:
                break
        return file_page(self._plan, self._title, content.as_object())
