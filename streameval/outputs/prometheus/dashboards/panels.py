"""Grafana's JSON for the few kinds of panel and variable that the dashboards use."""

from collections.abc import Iterable, Mapping, Sequence, Sized
from typing import Any

Json = dict[str, Any]

SOURCE = {"type": "prometheus", "uid": "${datasource}"}
ALL: Json = {"multi": True, "includeAll": True, "current": {"text": "All", "value": "$__all"}}
_ROWS: Json = {"instant": True, "format": "table"}
_COLUMNS, _HEIGHT = 24, 8


def chosen(label: str) -> str:
    """Matches the values picked in a variable. In a raw string, quotes and backslashes stay text."""
    return f"{label}=~`${{{label}:regex}}`"


def variable(name: str, label: str, query: str, **more: Any) -> Json:
    return {"type": "query", "name": name, "label": label, "datasource": SOURCE, "query": query, "refresh": 2, **more}


def choices(name: str, label: str, metric: str, **more: Any) -> Json:
    """All, the default, also matches series without the label. A backtick would end the raw string in `chosen`."""
    query = f"label_values({metric}, {name})"
    return variable(name, label, query, **ALL, allValue=".*", regex="/^[^`]*$/", sort=1, **more)


def _panel(
    kind: str,
    title: str,
    about: str,
    queries: Iterable[str],
    width: int,
    defaults: Json,
    options: Json,
    *,
    overrides: Iterable[Json] = (),
    steps: Iterable[tuple[str, Json]] = (),
    **target: Any,
) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": about,
        # Without a version, Grafana would take the options for an older panel's and rewrite them.
        "pluginVersion": "12.4.0",
        "datasource": SOURCE,
        "gridPos": {"w": width, "h": 4 if kind == "stat" else _HEIGHT},
        "targets": [{"refId": ref, "expr": query, **target} for ref, query in zip("ABCDEF", queries, strict=False)],
        "fieldConfig": {"defaults": defaults, "overrides": list(overrides)},
        "options": options,
        "transformations": [{"id": name, "options": settings} for name, settings in steps],
    }


def lines(
    title: str,
    about: str,
    query: str,
    *,
    beside: Mapping[str, str] | None = None,
    unit: str = "none",
    width: int = 8,
    legend: str = "__auto",
    **defaults: Any,
) -> Json:
    """Over time. `beside` holds further queries by name, which are drawn dashed."""
    beside = beside or {}
    overrides = [
        {
            "matcher": {"id": "byFrameRefID", "options": ref},
            "properties": [
                {"id": "displayName", "value": f"{name} ${{__field.labels}}"},
                {"id": "custom.lineStyle", "value": {"fill": "dash", "dash": [4, 4]}},
                {"id": "custom.lineWidth", "value": 1},
            ],
        }
        for ref, name in zip("BCDEF", beside, strict=False)
    ]
    defaults |= {"unit": unit, "custom": {"lineWidth": 2, "showPoints": "auto", "spanNulls": False}}
    options = {"legend": {"showLegend": True, "placement": "bottom"}, "tooltip": {"mode": "multi", "sort": "desc"}}
    queries = [query, *beside.values()]
    target: Json = {"range": True, "legendFormat": legend}
    return _panel("timeseries", title, about, queries, width, defaults, options, overrides=overrides, **target)


def stat(
    title: str,
    about: str,
    query: str,
    colours: Sequence[str | float],
    *,
    unit: str = "short",
    words: Sequence[str] = (),
) -> Json:
    """Now, for each monitor. `colours` is the lowest colour, then pairs of a bound and the colour from there."""
    steps = [{"value": at, "color": colour} for at, colour in zip((None, *colours[1::2]), colours[::2], strict=True)]
    defaults: Json = {"unit": unit, "color": {"mode": "thresholds"}, "thresholds": {"mode": "absolute", "steps": steps}}
    if words:
        defaults["mappings"] = [{"type": "value", "options": {str(i): {"text": w} for i, w in enumerate(words)}}]
    options = {"reduceOptions": {"calcs": ["lastNotNull"]}, "graphMode": "none", "colorMode": "value"}
    return _panel("stat", title, about, [query], 4, defaults, options, instant=True, legendFormat="{{job}} {{monitor}}")


def _value_fields(queries: Sized) -> list[str]:
    return ["Value"] if len(queries) == 1 else [f"Value #{ref}" for ref in "ABCDEF"[: len(queries)]]


def table(
    title: str,
    about: str,
    columns: Mapping[str, str],
    *,
    sort: str | None = None,
    width: int = 12,
    times: Iterable[str] = (),
) -> Json:
    """Now, with a column for each label and for each query in `columns`. The queries must give the same labels.

    The columns named in `times` hold Unix milliseconds.
    """
    names = dict(zip(_value_fields(columns), columns, strict=True))
    steps: list[tuple[str, Json]] = [
        ("merge", {}),
        ("organize", {"excludeByName": {"Time": True}, "renameByName": names}),
    ]
    options = {"sortBy": [{"displayName": sort, "desc": False}] if sort else []}
    as_time = [{"id": "unit", "value": "dateTimeAsIso"}]
    overrides = [{"matcher": {"id": "byName", "options": name}, "properties": as_time} for name in times]
    return _panel(
        "table", title, about, columns.values(), width, {}, options, overrides=overrides, steps=steps, **_ROWS
    )


def curve(
    title: str, about: str, queries: Sequence[str], *, along: str, axes: tuple[str, str], **defaults: Any
) -> Json:
    """Now, a line for each model through the values of the label `along`: y over that label, or y over x."""
    # Grafana splits rows by a column that it is told the name of, so the --by labels are joined into one.
    queries = [f'label_join({query}, "group", " ", ${{by:doublequote}})' for query in queries]
    x, y = [along, *_value_fields(queries)][-2:]
    steps: list[tuple[str, Json]] = [
        ("merge", {}),
        ("convertFieldType", {"conversions": [{"targetField": along, "destinationType": "number"}]}),
        ("sortBy", {"sort": [{"field": along}]}),
        ("filterFieldsByName", {"include": {"names": ["group", x, y]}}),
        ("organize", {"renameByName": dict(zip((x, y), axes, strict=True))}),
        ("partitionByValues", {"fields": ["group"], "keepFields": False}),
    ]
    defaults |= {"min": 0, "custom": {"show": "points+lines", "pointSize": {"fixed": 4}}}
    # Each frame's first number is x, and the other is y.
    options = {"mapping": "auto", "series": [{}], "legend": {"showLegend": True, "placement": "bottom"}}
    return _panel("xychart", title, about, queries, 6, defaults, options, steps=steps, **_ROWS)


def dashboard(uid: str, title: str, variables: Iterable[Json], sections: Mapping[str, Iterable[Json]]) -> Json:
    """Panels flow left to right under each section's heading."""
    placed: list[Json] = []
    x = y = 0
    for heading, panels in sections.items():
        row: Json = {"type": "row", "title": heading, "gridPos": {"w": _COLUMNS, "h": 1}}
        for panel in [row, *panels]:
            if x + panel["gridPos"]["w"] > _COLUMNS:
                x, y = 0, y + placed[-1]["gridPos"]["h"]
            placed.append(panel | {"id": len(placed) + 1, "gridPos": panel["gridPos"] | {"x": x, "y": y}})
            x += panel["gridPos"]["w"]
    source = {"type": "datasource", "name": "datasource", "label": "Data source", "query": "prometheus"}
    return {
        "uid": uid,
        "title": title,
        "tags": ["streameval"],
        "schemaVersion": 41,
        "time": {"from": "now-1h", "to": "now"},
        "refresh": "30s",
        "graphTooltip": 1,
        "links": [{"type": "dashboards", "tags": ["streameval"], "keepTime": True}],
        "templating": {"list": [source, *variables]},
        "panels": placed,
    }
