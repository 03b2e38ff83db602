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

from streameval.core.metrics.rows import Plan
from streameval.core.metrics.table import METRICS
from streameval.outputs.page.content import field_order
from streameval.outputs.page.scope import Scope
from streameval.outputs.prometheus.gauges import label_name

_COMMON = ("format", "dom", "saving", "tables", "address", "findings", "monitor")
_OF_FLEET = (*_COMMON, "fleet")
_OF_PAGE = (
    *_COMMON, "charts", "curves", "threshold", "goals", "standings", "measures", "explain", "headline",
    "classes", "mistakes", "periods", "time", "bars", "file", "notices", "app",
)  # fmt: skip
_STYLES = ("page", "navigation")
_SPELLINGS = {
    "roc auc": "AUC", "ks": "KS", "psi": "PSI", "mcc": "MCC", "f1": "F1", "fpr": "FPR", "stderr": "standard error"
}  # fmt: skip

_FLEET_REFRESH_MS = 5000


def plotly_js() -> bytes:
    """Read from the package's files: importing it would cost time and memory for nothing."""
    return Path(str(distribution("plotly").locate_file("plotly/package_data/plotly.min.js"))).read_bytes()


def to_json(value: object) -> bytes:
    """With no `<`, nothing in it can end a script element."""
    return orjson.dumps(value, option=orjson.OPT_SERIALIZE_NUMPY).replace(b"<", rb"\u003c")


def file_page(plan: Plan, scope: Scope, fields: Iterable[str], content: dict[str, Any]) -> bytes:
    """`fields` are those that tell models apart."""
    library = plotly_js().decode()
    given = _given(plan, scope, fields) | {"content": content}
    return _document("page", _OF_PAGE, given, "'none'", f"<script>{library}</script>", _digest(library))


def live_page(plan: Plan, scope: Scope, fields: Iterable[str], refresh_ms: int) -> bytes:
    """Addresses are relative, so that it works under a proxy's path prefix."""
    library = f'<script src="plotly.min.js?{distribution("plotly").version}"></script>'
    given = _given(plan, scope, fields) | {"refresh_ms": refresh_ms}
    return _document("page", _OF_PAGE, given, "'self'", library, "'self'")


def fleet_page() -> bytes:
    return _document("fleet", _OF_FLEET, {"goals": {}, "refresh_ms": _FLEET_REFRESH_MS}, "'self'")


def _given(plan: Plan, scope: Scope, fields: Iterable[str]) -> dict[str, Any]:
    return scope.as_object() | {
        "fields": [(field, label_name(field)) for field in sorted(fields, key=field_order)],
        "targets": plan.targets,
        "goals": asdict(plan.goals),
        "metrics": {name: {"title": _title(name), "help": m.help, "formula": m.formula} for name, m in METRICS.items()},
    }


def _document(
    name: str, scripts: Iterable[str], given: object, connect: str, library: str = "", library_source: str = ""
) -> bytes:
    script = "\n".join(['"use strict";', *(_asset(f"{each}.js") for each in scripts)])
    # Plotly writes style elements of its own.
    policy = (
        f"default-src 'none'; script-src {_digest(script)} {library_source}; connect-src {connect}; "
        "style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"
    )
    body = Template(_asset(f"{name}.html")).substitute(findings=_asset("findings.html"))
    style = "\n".join(_asset(f"{each}.css") for each in _STYLES)
    parts = {"policy": policy, "style": style, "body": body, "library": library, "script": script}
    return Template(_asset("frame.html")).substitute(parts, given=to_json(given).decode()).encode()


def _asset(name: str) -> str:
    return (files(__package__) / "assets" / name).read_text("utf-8")


def _digest(script: str) -> str:
    return f"'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"


def _title(name: str) -> str:
    words = re.sub(rf"\b({'|'.join(_SPELLINGS)})\b", lambda found: _SPELLINGS[found[0]], name.replace("_", " "))
    return words[0].upper() + words[1:]
