"""A small read-only HTTP server."""

import errno
import socket
import socketserver
import sys
from collections.abc import Callable, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

import orjson

from streameval.errors import Failure


class Response(NamedTuple):
    content_type: str
    parts: Sequence[bytes]
    status: int = 200
    cache: str = "no-store"


Route = Callable[[Mapping[str, str]], Response]  # Given the query's parameters.


def json_response(value: object, status: int = 200) -> Response:
    options = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
    return Response("application/json", [orjson.dumps(value, option=options)], status)


class Server(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, address: tuple[str, int]) -> None:
        self.routes: dict[str, Route] = {}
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

    def server_bind(self) -> None:
        socketserver.TCPServer.server_bind(self)  # Without HTTPServer's reverse DNS look-up, which can stall.

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), OSError):  # A client that hangs up is no fault of ours.
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    timeout = 30
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if route := self.server.routes.get(path):
            response = route(dict(parse_qsl(query, keep_blank_values=True)))
        else:
            response = json_response({"error": "no such path", "paths": list(self.server.routes)}, 404)
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(sum(map(len, response.parts))))
        self.send_header("Cache-Control", response.cache)
        self.send_header("X-Content-Type-Options", "nosniff")
        self.end_headers()
        if self.command == "GET":
            self.wfile.writelines(filter(None, response.parts))

    do_HEAD = do_GET  # noqa: N815

    def log_message(self, format: str, *args: Any) -> None:
        """A line per scrape would drown the log."""
