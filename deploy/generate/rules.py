"""The same alerts as Prometheus and Grafana each want them. Neither needs a recording rule."""

import re

from deploy.generate.alerts import groups

_PREFIX = "Streameval"


def _shared(alert, value):
    summary = re.sub(r"%\.\df", lambda found: f'{{{{ printf "{found[0]}" {value} }}}}', alert.summary)
    return {
        "for": alert.hold,
        "labels": {"severity": alert.severity},
        "annotations": {"summary": summary, "runbook": f"docs/alerts.md#{_PREFIX}{alert.name}".lower()},
    }


def for_prometheus(settings):
    def rule(alert):
        head = {"alert": _PREFIX + alert.name, "expr": alert.query, "keep_firing_for": settings.hold}
        return head | _shared(alert, "$value")

    return {"groups": [{"name": name, "rules": list(map(rule, alerts))} for name, alerts in groups(settings).items()]}


def for_grafana(settings):
    def step(ref, source, **model):
        span = {"from": 600, "to": 0}
        return {"refId": ref, "datasourceUid": source, "relativeTimeRange": span, "model": {"refId": ref, **model}}

    def rule(alert):
        return {
            "uid": f"{_PREFIX}-{alert.name}".lower(),
            "title": _PREFIX + alert.name,
            "condition": "B",
            "data": [
                step("A", "prometheus", expr=alert.query, instant=True, range=False),
                # As in Prometheus, any series fires, even one whose value is 0, and none means that all is well.
                step("B", "__expr__", type="math", expression="is_number($A)"),
            ],
            "noDataState": "OK",
            "execErrState": "Error",
            "keepFiringFor": settings.hold,
            **_shared(alert, "$values.A.Value"),
        }

    return {
        "apiVersion": 1,
        "groups": [
            {"name": name, "folder": "streameval", "interval": "1m", "rules": list(map(rule, alerts))}
            for name, alerts in groups(settings).items()
        ],
    }
