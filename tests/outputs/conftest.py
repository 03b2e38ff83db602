import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import cramjam
import pytest

from streameval.outputs.prometheus import remote_write


class Stub(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.requests.append((self.headers, bytes(cramjam.snappy.decompress_raw(body))))
        status, said = self.server.answers.pop(0) if self.server.answers else (204, "")
        if status:
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(said.encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def stub(monkeypatch):
    """A remote-write endpoint on loopback that answers as told."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(remote_write, "RETRY_WAITS_S", (0, 0, 0))
    with HTTPServer(("127.0.0.1", 0), Stub) as server:
        server.requests, server.answers, server.url = [], [], f"http://127.0.0.1:{server.server_port}/write"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
