"""Writes the generated files. They are committed, so that deploying needs no Python."""

import json
from pathlib import Path

import yaml

from deploy.generate import pipeline, quality, rules
from deploy.generate.alerts import Settings

DEPLOY = Path(__file__).resolve().parents[1]


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag, value, style=None):
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _yaml(document):
    text = yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=10_000)
    return f"# Written by `python -m deploy.generate`. Edit deploy/generate/alerts.py instead.\n{text}"


def files():
    return {
        DEPLOY / "prometheus/alerts.yml": _yaml(rules.for_prometheus(Settings())),
        DEPLOY / "grafana/provisioning/alerting/streameval.yml": _yaml(rules.for_grafana(Settings())),
        DEPLOY / "grafana/dashboards/model-quality.json": json.dumps(quality.DASHBOARD, indent=2) + "\n",
        DEPLOY / "grafana/dashboards/pipeline-health.json": json.dumps(pipeline.DASHBOARD, indent=2) + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, "utf-8", newline="\n")
        print(path.relative_to(DEPLOY.parent))
