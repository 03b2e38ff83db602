"""Runs a dashboard's queries as Grafana would, and asserts that each panel gets what it needs."""

import json
import re
import time
from collections import Counter
from pathlib import Path

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARDS = {path.stem: json.loads(path.read_text()) for path in (DEPLOY / "grafana/dashboards").glob("*.json")}


def panels(name, *, of_classes=False):
    """Those in the row for models with several classes, or all the others."""
    found, row = [], None
    for panel in DASHBOARDS[name]["panels"]:
        if panel["type"] == "row":
            row = panel["title"]
        elif (row == "Classes") == of_classes:
            found.append(panel)
    return found


def options(server, variable):
    """What a query variable offers."""
    kind, metric, label = re.fullmatch(r"label_(values|names)\((.+?)(?:, (\w+))?\)", variable["query"]).groups()
    found = server.api(f"label/{label}/values" if kind == "values" else "labels", **{"match[]": metric})
    return [value for value in found if re.search(variable.get("regex", "//")[1:-1], value)]


def filled(server, name, query, **picked):
    """Variables that are not `picked` keep their defaults."""
    variables = {variable["name"]: variable for variable in DASHBOARDS[name]["templating"]["list"]}

    def value(found):
        variable, style = variables[found[1] or found[3]], found[2]
        if style == "doublequote":
            return ",".join(f'"{option}"' for option in options(server, variable))
        if variable["name"] in picked:
            text = picked[variable["name"]]
            return re.sub(r"[\\^$*+?.()|[\]{}/]", r"\\\g<0>", text) if style == "regex" else text
        return variable.get("allValue") or variable.get("current", {}).get("value", "")

    return re.sub(r"\$\{(\w+):(\w+)\}|\$([a-z]\w*)", value, query.replace("$__rate_interval", "1m"))


def results(server, name, panel, **picked):
    """For each of the panel's queries, [(labels, the latest value)]."""
    found, now = [], time.time()
    for target in panel["targets"]:
        query = filled(server, name, target["expr"], **picked)
        if target.get("instant"):
            found.append(server.query(query, now))
        else:
            lines = server.query_range(query, now - 10, now, 2)
            found.append([(labels, values[max(values)]) for labels, values in lines])
    return found


def assert_shape(panel, found):
    title, steps = panel["title"], {step["id"]: step["options"] for step in panel["transformations"]}
    for target, rows in zip(panel["targets"], found, strict=True):
        assert rows and all(value == value for _, value in rows), f"{title}: no data for {target['refId']}"
        for label in re.findall(r"{{(\w+)}}", target.get("legendFormat", "")):
            assert label == "monitor" or all(label in labels for labels, _ in rows), title
    if "merge" in steps:  # Rows merge only if all their labels agree.
        keys = [{frozenset(labels.items()) for labels, _ in rows} for rows in found]
        assert all(key == keys[0] for key in keys), title
    if panel["type"] == "xychart":
        along = steps["sortBy"]["sort"][0]["field"]
        points = Counter((labels.get("group"), float(labels[along])) for labels, _ in found[0])
        assert set(points.values()) == {1} and min(Counter(group for group, _ in points).values()) >= 10, title
        assert all(0 <= value <= 1 for rows in found for _, value in rows), title
    if panel["type"] == "stat":
        assert len(found[0]) == 1, title
    return True
