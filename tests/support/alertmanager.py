"""A real Alertmanager on loopback, and the webhook that it notifies."""

import json
import shutil
import subprocess
import tempfile
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from tests.support.topics import DIRECT, free_port, wait_for


def _program():
    return shutil.which("prometheus-alertmanager") or shutil.which("alertmanager")


def why_unavailable():
    return None if _program() else "Alertmanager is not on PATH (apt install prometheus-alertmanager)"


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.notifications.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.end_headers()


class Alertmanager:
    """It groups nothing and waits for nothing, so each alert is one of its `notifications`. Use it in `with`."""

    def __enter__(self):
        self.address, self.notifications = f"127.0.0.1:{free_port()}", []
        with ExitStack() as stack:
            webhook = stack.enter_context(HTTPServer(("127.0.0.1", 0), _Webhook))
            webhook.notifications = self.notifications
            threading.Thread(target=webhook.serve_forever, daemon=True).start()
            stack.callback(webhook.shutdown)
            directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="streameval-alertmanager-")))
            config = {
                "route": {"receiver": "webhook", "group_by": ["..."], "group_wait": "0s", "group_interval": "1s"},
                "receivers": [
                    {"name": "webhook", "webhook_configs": [{"url": f"http://127.0.0.1:{webhook.server_port}/"}]}
                ],
            }
            (directory / "alertmanager.yml").write_text(json.dumps(config))
            flags = ["--config.file=alertmanager.yml", "--storage.path=data", "--cluster.listen-address="]
            command = [_program(), *flags, f"--web.listen-address={self.address}"]
            stack.callback(stack.enter_context(subprocess.Popen(command, cwd=directory)).kill)
            wait_for(lambda: DIRECT.open(f"http://{self.address}/-/ready", timeout=5).close() is None)
            self._started = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._started.close()
