"""A real Prometheus server on loopback, and promtool."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import urlencode

from tests.support.topics import DIRECT, free_port, wait_for


def why_unavailable():
    """What to install before Prometheus can run here, or None."""
    if shutil.which("prometheus") and shutil.which("promtool"):
        return None
    return "prometheus and promtool are not both on PATH: install Prometheus (apt install prometheus)"


def promtool(*arguments, stdin=None, cwd=None):
    """Run promtool, assert that it succeeds, and return what it printed."""
    done = subprocess.run(["promtool", *map(str, arguments)], input=stdin, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, f"promtool exited with {done.returncode}:\n{done.stdout}{done.stderr}"
    return done.stdout + done.stderr


class Prometheus:
    """Scrapes `targets` ("host:port") and evaluates `rule_files` every `interval`. Use it in a `with` block.

    Prometheus hands targets to its scrapers every 5 s, so the first samples take that long.
    """

    def __init__(
        self,
        targets=(),
        *,
        rule_files=(),
        data_dir=None,
        remote_write=False,
        out_of_order_window=None,
        interval="500ms",
        job="streameval",
        alertmanagers=(),
    ):
        address = f"127.0.0.1:{free_port()}"
        self.url = f"http://{address}"
        self.write_url = f"{self.url}/api/v1/write"
        self.directory = Path(tempfile.mkdtemp(prefix="streameval-prometheus-"))
        self.log_path = self.directory / "prometheus.log"
        config = {
            "global": {"scrape_interval": interval, "evaluation_interval": interval},
            "rule_files": [str(Path(path).resolve()) for path in rule_files],
            "scrape_configs": [{"job_name": job, "static_configs": [{"targets": list(targets)}]}],
            "alerting": {"alertmanagers": [{"static_configs": [{"targets": list(alertmanagers)}]}]},
            "storage": {"tsdb": {"out_of_order_time_window": out_of_order_window or "0s"}},
        }
        (self.directory / "prometheus.yml").write_text(json.dumps(config))
        self._command = [
            "prometheus",
            f"--config.file={self.directory / 'prometheus.yml'}",
            f"--web.listen-address={address}",
            f"--storage.tsdb.path={data_dir or self.directory / 'data'}",
            "--storage.tsdb.retention.time=100y",
            *(["--web.enable-remote-write-receiver"] if remote_write else []),
        ]

    def __enter__(self):
        with self.log_path.open("wb") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        try:
            wait_for(self._ready)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        shutil.rmtree(self.directory)

    def _ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"Prometheus did not start:\n{self.log_path.read_text()[-4000:]}")
        with DIRECT.open(f"{self.url}/-/ready", timeout=5):
            return True

    def api(self, path, **parameters):
        """The `data` of GET /api/v1/PATH."""
        query = urlencode({key: value for key, value in parameters.items() if value is not None})
        try:
            with DIRECT.open(f"{self.url}/api/v1/{path}?{query}", timeout=30) as response:
                return json.load(response)["data"]
        except HTTPError as error:
            with error:
                raise RuntimeError(f"Prometheus refused {parameters}: {error.read().decode()}") from None

    def query(self, expression, time_s=None):
        """[(labels, value)] now, or at `time_s`."""
        data = self.api("query", query=expression, time=time_s)
        if data["resultType"] == "scalar":
            return [({}, float(data["result"][1]))]
        return [(series["metric"], float(series["value"][1])) for series in data["result"]]

    def query_range(self, expression, start_s, end_s, step_s):
        """[(labels, {time_s: value})]."""
        data = self.api("query_range", query=expression, start=start_s, end=end_s, step=step_s)
        return [(s["metric"], {at: float(value) for at, value in s["values"]}) for s in data["result"]]

    def alerts(self, state=None):
        """Active alerts as the API gives them (`labels`, `annotations`, `state`), or those in one state."""
        return [alert for alert in self.api("alerts")["alerts"] if state in (None, alert["state"])]
