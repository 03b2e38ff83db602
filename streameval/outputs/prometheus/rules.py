"""The same alerts as Prometheus and Grafana each want them. Neither needs a recording rule."""

from typing import Any

from streameval.outputs.prometheus.alerts import GROUPS, Alert
from streameval.outputs.prometheus.annotations import Fact, Lookup, facts, templates

DATA_SOURCE = "prometheus"  # Its uid in Grafana.

_PREFIX = "Streameval"
_GRACE_MINUTES = 5  # A firing alert outlasts a gap this long, such as a failover leaves.
_OWN = ("value", "labels")  # The facts that come from the alert's own query.
# The alert's labels narrow each query, or each alert of a wide outage would read all the others.
_MATCHERS = r"""{{ $matchers := "" }}{{ range $name, $text := $labels }}{{ if match `^\w+$` $name -}}
{{ $matchers = printf "%s%s=%q, " $matchers $name $text }}{{ end }}{{ end -}}
"""


def for_prometheus(page_url: str) -> dict[str, Any]:
    def rule(alert: Alert) -> dict[str, Any]:
        head = {"alert": _PREFIX + alert.name, "expr": alert.query, "keep_firing_for": f"{_GRACE_MINUTES}m"}
        return head | _shared(alert, _queried, page_url)

    return {"groups": [{"name": name, "rules": list(map(rule, alerts))} for name, alerts in GROUPS.items()]}


def for_grafana(page_url: str) -> dict[str, Any]:
    def rule(alert: Alert) -> dict[str, Any]:
        queries = {"A": alert.query} | {name: fact.query for name, fact in facts(alert).items()}
        return {
            "uid": f"{_PREFIX}-{alert.name}".lower(),
            "title": _PREFIX + alert.name,
            "condition": "B",
            "data": [
                *(_step(ref, DATA_SOURCE, expr=query, instant=True, range=False) for ref, query in queries.items()),
                # As in Prometheus, any series fires, even one whose value is 0, and none means that all is well.
                _step("B", "__expr__", type="math", expression="is_number($A)"),
            ],
            "noDataState": "OK",
            "execErrState": "Error",
            "keepFiringFor": f"{_GRACE_MINUTES}m",
            # While another series of the rule fires, one that is missing is resolved by this instead.
            "missing_series_evals_to_resolve": _GRACE_MINUTES,
            **_shared(alert, _captured, page_url),
        }

    return {
        "apiVersion": 1,
        "groups": [
            {"name": name, "folder": "streameval", "interval": "1m", "rules": list(map(rule, alerts))}
            for name, alerts in GROUPS.items()
        ],
    }


def _shared(alert: Alert, lookup: Lookup, page_url: str) -> dict[str, Any]:
    runbook = f"docs/alerts.md#{_PREFIX}{alert.name}".lower()
    annotations = templates(alert, lookup, page_url) | {"runbook": runbook}
    return {"for": alert.hold, "labels": {"severity": alert.severity}, "annotations": annotations}


def _queried(name: str, fact: Fact) -> str:
    """A Prometheus template runs the query itself. A value is that of the same finding, and labels of its monitor."""
    if name in _OWN:
        return _MATCHERS if name == "labels" else ""
    query = f"(printf `{fact.query.replace('{', '{%s')}` $matchers)" if "{" in fact.query else f"`{fact.query}`"
    same_finding = 'eq (printf "%q" .Labels) (printf "%q" $labels)'
    same_monitor = "and (eq .Labels.job $labels.job) (eq .Labels.monitor $labels.monitor)"
    unknown, matches = ("0.0", same_finding) if fact.part == "Value" else ("$labels", same_monitor)
    return (
        f"{{{{ ${name} := {unknown} }}}}{{{{ range query {query} -}}}}\n"
        f"{{{{ if {matches} }}}}{{{{ ${name} = .{fact.part} }}}}{{{{ end }}}}{{{{ end -}}}}\n"
    )


def _captured(name: str, fact: Fact) -> str:
    """Grafana runs the query as a step of the rule, and finds the series whose labels fit. Its own $labels has more."""
    return f"{{{{ ${name} := $values.{'A' if name in _OWN else name}.{fact.part} -}}}}\n"


def _step(ref: str, source: str, **model: Any) -> dict[str, Any]:
    span = {"from": 600, "to": 0}
    return {"refId": ref, "datasourceUid": source, "relativeTimeRange": span, "model": {"refId": ref, **model}}
