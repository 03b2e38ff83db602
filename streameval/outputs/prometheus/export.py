"""The files for Prometheus and Grafana, and writing them into a directory that may hold a user's own."""

import json
from pathlib import Path
from typing import Any

import yaml

from streameval.errors import Failure
from streameval.outputs.files import opened
from streameval.outputs.prometheus import rules
from streameval.outputs.prometheus.dashboards import pipeline, quality

_PROVIDER = {
    "name": "streameval",
    "folder": "streameval",
    "type": "file",
    "options": {"path": "/etc/grafana/dashboards"},
}
_DATA_SOURCE = {
    "name": "Prometheus",
    "uid": rules.DATA_SOURCE,
    "type": "prometheus",
    "access": "proxy",
    "url": "http://prometheus:9090",
    "isDefault": True,
    "jsonData": {"timeInterval": "15s"},  # Prometheus's scrape interval.
}


def files(page_url: str) -> dict[str, str]:
    """Their texts, by path."""
    return {
        "prometheus/alerts.yml": _yaml(rules.for_prometheus(page_url)),
        "grafana/dashboards/model-quality.json": json.dumps(quality.DASHBOARD, indent=2) + "\n",
        "grafana/dashboards/pipeline-health.json": json.dumps(pipeline.DASHBOARD, indent=2) + "\n",
        "grafana/provisioning/alerting/streameval.yml": _yaml(rules.for_grafana(page_url)),
        "grafana/provisioning/dashboards/streameval.yml": _yaml({"apiVersion": 1, "providers": [_PROVIDER]}),
        "grafana/provisioning/datasources/prometheus.yml": _yaml({"apiVersion": 1, "datasources": [_DATA_SOURCE]}),
    }


def write(directory: Path, page_url: str, *, overwrite: bool) -> None:
    """Nothing is written if a file is in the way."""
    contents = {directory / name: text.encode() for name, text in files(page_url).items()}
    try:
        differing = [str(path) for path, data in contents.items() if path.exists() and path.read_bytes() != data]
        if differing and not overwrite:
            listing = "".join(f"\n  {path}" for path in differing)
            raise Failure(f"these files hold something else; choose another directory, or add --overwrite:{listing}")
        for path in contents:
            path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Failure(f"cannot write {error.filename}: {error.strerror}; choose another directory") from None
    for path, data in contents.items():
        with opened(str(path)) as file:
            file.write(data)


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _yaml(document: dict[str, Any]) -> str:
    return "# Written by `streameval export`.\n" + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=10_000)
