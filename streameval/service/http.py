"""A small read-only HTTP server, whose clients can use only so many threads and file descriptors."""

import contextlib
import errno
import re
import socket
import socketserver
import sys
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import orjson

from streameval.errors import Failure

MOST_CONNECTIONS = 128  # Well under the usual limit of 1,024 descriptors, which the Kafka clients need too.
MOST_API_REQUESTS = 8  # Each may hold a large answer, from when it is computed until it has been sent.

_OF_THE_API = re.compile(r"(/monitors/[^/]+)?/api/")
_LEAST_COMPRESSED = 1000  # Bytes.
_GZIP_ACCEPTED = re.compile(r"\bgzip\b(?!\s*;\s*q=0(\.0*)?\s*(,|$))", re.IGNORECASE)


class Response(NamedTuple):
    content_type: str
    parts: Sequence[bytes]
    status: int = 200
    cache: str = "no-store"
    headers: Sequence[tuple[str, str]] = ()


class Parameters(dict[str, str]):
    """Those of a request's query: the last value of each, and all of them in `pairs`."""

    def __init__(self, query: str) -> None:
        self.pairs = parse_qsl(query, keep_blank_values=True)
        super().__init__(self.pairs)


Route = Callable[[Parameters], Response]


def json_response(value: object, status: int = 200) -> Response:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    return Response("application/json", [orjson.dumps(value, option=options)], status)


def _gzipped(parts: Sequence[bytes]) -> list[bytes]:
    """At the quickest level, which already takes nine tenths off a scrape."""
    packer = zlib.compressobj(1, wbits=16 + zlib.MAX_WBITS)
    return [*map(packer.compress, parts), packer.flush()]


class _Connections:
    """The open connections. At the limit, a new one takes the place of the one that has been idle longest."""

    def __init__(self) -> None:
        self._answering: dict[socket.socket, bool] = {}  # In the order of their last change.
        self._changed = threading.Condition()

    def admit(self, connection: socket.socket) -> None:
        with self._changed:
            while len(self._answering) >= MOST_CONNECTIONS:
                # If none is idle, the oldest answer goes: its client has most likely stopped reading.
                oldest = min(self._answering, key=self._answering.__getitem__)
                with contextlib.suppress(OSError):
                    oldest.shutdown(socket.SHUT_RDWR)  # Wakes its thread, which closes it.
                self._changed.wait(0.1)
                if oldest in self._answering:  # Its thread is still computing, so try another.
                    self.mark(oldest, answering=True)
            self._answering[connection] = False

    def mark(self, connection: socket.socket, *, answering: bool) -> None:
        with self._changed:
            del self._answering[connection]
            self._answering[connection] = answering

    def close(self, connection: socket.socket) -> None:
        with self._changed:  # So that `admit` cannot shut down a descriptor that has been reused.
            self._answering.pop(connection, None)
            connection.close()
            self._changed.notify()


class Server(ThreadingHTTPServer):
    request_queue_size = 1024  # Those that wait to be accepted cost no descriptor.

    def __init__(self, address: tuple[str, int]) -> None:
        self.routes: Mapping[str, Route] = {}
        self.connections = _Connections()
        self.api_requests = threading.Semaphore(MOST_API_REQUESTS)
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        try:
            super().__init__(address, _Handler)
        except OSError as error:
            cause = "the port is taken" if error.errno == errno.EADDRINUSE else error.strerror
            raise Failure(
                f"cannot listen on {address[0]}:{address[1]}: {cause}; choose another with --listen"
            ) from None

    @property
    def url(self) -> str:
        host, port = str(self.server_address[0]), self.server_address[1]
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"

    def start(self, routes: Mapping[str, Route]) -> None:
        """Answer in the background, for as long as the process lives."""
        self.routes = routes
        threading.Thread(target=self.serve_forever, args=[3600], daemon=True).start()

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # Without HTTPServer's reverse DNS look-up, which can stall.

    def process_request(self, request: Any, client_address: Any) -> None:
        self.connections.admit(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self.connections.close(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client that hangs up is no fault of ours.
            super().handle_error(request, client_address)


def _busy(_: Mapping[str, str]) -> Response:
    return json_response({"error": f"{MOST_API_REQUESTS} requests to /api are under way; try again shortly"}, 429)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.server.connections.mark(self.request, answering=True)
        path, _, query = self.path.partition("?")
        with contextlib.ExitStack() as held:
            route = self.server.routes.get(path, self._not_found)
            if _OF_THE_API.match(path):
                if self.server.api_requests.acquire(blocking=False):
                    held.callback(self.server.api_requests.release)
                else:
                    route = _busy
            self._send(route(Parameters(query)))
        self.server.connections.mark(self.request, answering=False)

    def _not_found(self, _: Mapping[str, str]) -> Response:
        return json_response({"error": "no such path", "paths": list(self.server.routes)}, 404)

    def _send(self, response: Response) -> None:
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        parts = response.parts
        if sum(map(len, parts)) >= _LEAST_COMPRESSED and _GZIP_ACCEPTED.search(self.headers["Accept-Encoding"] or ""):
            parts = _gzipped(parts)
            self.send_header("Content-Encoding", "gzip")
        for name, value in response.headers:
            self.send_header(name, value)
        self.send_header("Vary", "Accept-Encoding")
        self.send_header("Content-Length", str(sum(map(len, parts))))
        self.send_header("Cache-Control", response.cache)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.writelines(filter(None, parts))

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        """A line per scrape would drown the log."""
