"""A stand-in for a Schema Registry: as much of its REST API as confluent-kafka's client and serializers use."""

import json
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

NOT_FOUND = (404, {"error_code": 404, "message": "HTTP 404 Not Found"})


class StandIn:
    def __init__(self, first_id=1):
        self.first_id = first_id
        self.schemas = []
        self.requests = []
        self.fault = None  # (status, body) for every request, or "hang"
        self.authorization = None  # the header that every request must have
        self._closing = threading.Event()
        standin = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            wbufsize = -1

            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                standin.requests.append(self.path)
                if standin.fault == "hang":
                    standin._closing.wait()
                    self.close_connection = True
                    return
                if standin.authorization not in (None, self.headers.get("Authorization")):
                    status, answer = 401, {"error_code": 401, "message": f"not {self.headers.get('Authorization')}"}
                else:
                    path = list(map(unquote, urlsplit(self.path).path.split("/")[1:]))
                    status, answer = standin.fault or standin._route(path, body and json.loads(body))
                content = answer if isinstance(answer, bytes) else json.dumps(answer).encode()
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = answer  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def register(self, subject, schema):
        versions = [known for known in self.schemas if known["subject"] == subject]
        for known in versions:
            if known["schema"] == schema["schema"]:
                return known
        ids = {"id": self.first_id + len(self.schemas), "guid": str(uuid.uuid4()), "version": len(versions) + 1}
        self.schemas.append({**schema, **ids, "subject": subject})
        if schema.get("schemaType") == "AVRO":
            del self.schemas[-1]["schemaType"]  # A registry leaves the default out.
        return self.schemas[-1]

    def _route(self, path, body):
        match path:
            case ["subjects", subject, *_] if body:
                return 200, self.register(subject, body)
            case ["subjects", subject, "versions", version]:
                return self._find(40401, subject=subject, version=version)
            case ["schemas", "ids", number] if int(number) < 2**31:
                return self._find(40403, id=number)
            case ["schemas", "guids", guid]:
                return self._find(40403, guid=guid)
            case ["schemas", "types"]:
                return 200, ["AVRO", "JSON", "PROTOBUF"]
        return NOT_FOUND

    def _find(self, error_code, **wanted):
        for schema in self.schemas:
            if all(str(schema[key]) == value for key, value in wanted.items()):
                return 200, schema
        return 404, {"error_code": error_code, "message": "not found"}
