"""What can be checked without a Docker engine, a cluster or a Grafana server."""

import json
import re
import shutil
import subprocess
import tomllib

import pytest
import yaml

import streameval
from streameval.cli.parser import parse
from streameval.cli.run import hosted_monitors
from tests.deploy.queries import DEPLOY

ROOT = DEPLOY.parent
DOCKERFILE = (DEPLOY / "Dockerfile").read_text()
IMAGE_ENVIRONMENT = dict(re.findall(r"(STREAMEVAL_\w+)=(\S+)", DOCKERFILE))


def output_of(*command):
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def load(path):
    return yaml.safe_load((DEPLOY / path).read_text())


def accepted(arguments):
    """The configuration that these arguments give inside the image."""
    _, config = parse(arguments, IMAGE_ENVIRONMENT)
    if arguments[0] == "run":
        hosted_monitors(config, workers=None)
    return config


def test_prometheus_accepts_its_configuration(promtool):
    assert "24 rules found" in promtool("check", "config", DEPLOY / "prometheus/prometheus.yml")


def test_grafana_gets_the_same_alerts_and_each_has_a_runbook():
    ours, theirs = (
        [rule for group in load(path)["groups"] for rule in group["rules"]]
        for path in ("prometheus/alerts.yml", "grafana/provisioning/alerting/streameval.yml")
    )
    (source,) = load("grafana/provisioning/datasources/prometheus.yml")["datasources"]
    runbook = (ROOT / "docs/alerts.md").read_text("utf-8")
    for rule, twin in zip(ours, theirs, strict=True):
        query, *_, condition = twin["data"]
        assert (rule["alert"], rule["expr"], rule["for"]) == (twin["title"], query["model"]["expr"], twin["for"])
        assert (query["datasourceUid"], condition["refId"]) == (source["uid"], twin["condition"])
        assert len(twin["uid"]) <= 40  # A longer one stops Grafana from starting.
        assert f"### {rule['alert']}\n" in runbook
        assert f"{twin['missing_series_evals_to_resolve']}m" == twin["keepFiringFor"] == rule["keep_firing_for"]
        steps = {step["refId"] for step in twin["data"]}
        assert set(re.findall(r"\$values\.(\w+)", str(twin["annotations"]))) <= steps


@pytest.mark.parametrize("path", sorted((DEPLOY / "grafana/dashboards").glob("*.json")), ids=lambda path: path.stem)
def test_panels_tile_the_page(path):
    places = [panel["gridPos"] for panel in json.loads(path.read_text())["panels"]]
    cells = [(p["x"] + x, p["y"] + y) for p in places for x in range(p["w"]) for y in range(p["h"])]
    assert sorted(cells) == [(x, y) for x in range(24) for y in range(len(cells) // 24)]


def test_the_image_is_pinned_and_not_root():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    assert re.search(r"^FROM python:\d+\.\d+\.\d+-", DOCKERFILE, re.M)
    assert re.search(r"^USER [1-9]\d*:", DOCKERFILE, re.M)
    assert set(re.search(r"EXTRAS=(\S+)", DOCKERFILE)[1].split(",")) <= set(extras)


def compose_command():
    if shutil.which("docker-compose"):
        return ["docker-compose"]
    if shutil.which("docker") and subprocess.run(["docker", "compose", "version"], capture_output=True).returncode == 0:
        return ["docker", "compose"]
    pytest.skip("Docker Compose is not installed")


def test_compose_file():
    services = json.loads(output_of(*compose_command(), "config", "--format", "json"))["services"]
    senders = [accepted(services.pop(name)["command"]) for name in list(services) if name.startswith("traffic")]
    assert set(services) == {"kafka", "streameval", "prometheus", "grafana"}
    for service in services.values():
        assert service["healthcheck"]["test"]
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"])
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert all((ROOT / v["source"]).is_dir() for v in service.get("volumes", []) if v["type"] == "bind")
    (volume,) = services["streameval"]["volumes"]
    monitor = accepted([word.replace(volume["target"], volume["source"]) for word in services["streameval"]["command"]])
    written, read = ([(c.brokers, c.topic, c.label_topic) for c in each] for each in (senders, monitor.monitors))
    assert written == read and any(sender.label_topic for sender in senders)
    assert f"INTERNAL://{monitor.brokers}," in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    (scraped,) = load("prometheus/prometheus.yml")["scrape_configs"][0]["dns_sd_configs"]
    assert scraped["names"] == ["streameval"] and monitor.listen == ("0.0.0.0", scraped["port"])


def test_kubernetes_manifests(tmp_path):
    if not shutil.which("kustomize"):
        pytest.skip("kustomize is not installed")
    shutil.copytree(DEPLOY / "kubernetes", tmp_path / "base")
    overlay = {"namespace": "models", "resources": ["base"], "components": ["base/pod-monitor"]}
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay))
    built = {found["kind"]: found for found in yaml.safe_load_all(output_of("kustomize", "build", tmp_path))}
    pod = built["Deployment"]["spec"]["template"]
    (container,) = pod["spec"]["containers"]
    selectors = [built[kind]["spec"]["selector"]["matchLabels"] for kind in ("PodMonitor", "PodDisruptionBudget")]
    assert [*selectors, built["Service"]["spec"]["selector"]] == [pod["metadata"]["labels"]] * 3
    assert container["image"].endswith(f":{streameval.__version__}")
    assert pod["spec"]["enableServiceLinks"] is False
    assert pod["spec"]["volumes"][0]["configMap"]["name"] == built["ConfigMap"]["metadata"]["name"]
    mounted_at = container["volumeMounts"][0]["mountPath"]
    config = accepted([word.replace(mounted_at, str(tmp_path / "base")) for word in container["args"]])
    assert any(monitor.label_topic for monitor in config.monitors)
    assert config.listen == ("0.0.0.0", container["ports"][0]["containerPort"])
