"""The monitor's own HTTP server, under more clients and larger results than it can serve."""

import contextlib
import http.client
import resource
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from streameval.service.http import Server, json_response
from tests.support.replica import COMMAND, Replica
from tests.support.topics import produce, wait_for


def test_idle_connections_leave_room_for_health_checks_and_for_kafka(site):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= most < 2048:
        pytest.skip("this needs 2,048 file descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(resource.getrlimit(resource.RLIMIT_NOFILE)[0], 2048), most))
    limited = ["sh", "-c", 'ulimit -n 1024 && exec "$@"', "sh", *COMMAND]
    with Replica(*site.arguments("--jobs", "1"), command=limited) as replica, contextlib.ExitStack() as idle:
        wait_for(lambda: replica.get("/healthz"))
        host, port = replica.address.split(":")
        for number in range(1200):
            connection = idle.enter_context(socket.create_connection((host, int(port)), 10))
            connection.sendall([b"", b"GET /hea", b"GET /healthz HTTP/1.1\r\n\r\n"][number % 3])
        assert replica.get("/healthz")[0] == 200
        site.send(30)
        site.tally.await_in(replica)
        replica.stop()
        assert "open files" not in replica.log


def test_requests_to_the_api_do_not_pile_up():
    release = threading.Event()

    def get(path):
        with contextlib.closing(http.client.HTTPConnection(*server.server_address, timeout=30)) as connection:
            connection.request("GET", path)
            return connection.getresponse().status

    with Server(("127.0.0.1", 0)) as server, ThreadPoolExecutor(21) as pool:
        server.routes = {"/api/slow": lambda _: json_response(release.wait(20)), "/healthz": json_response}
        pool.submit(server.serve_forever, 0.01)
        try:
            answers = [pool.submit(get, "/api/slow") for _ in range(20)]
            wait_for(lambda: sum(answer.done() for answer in answers) >= 12)
            assert get("/healthz") == 200
            release.set()
            assert sorted(answer.result() for answer in answers) == [200] * 8 + [429] * 12
            wait_for(lambda: get("/api/slow") == 200)
        finally:
            release.set()
            server.shutdown()


def test_too_large_a_result_is_refused(site):
    produce(site.brokers, site.topic, [{"score": 0.5, "label": 1, "user": n} for n in range(10_001)])
    options = ["--segment", "user", "--max-series", "20000", "--window", "1h", "--sweep-interval", "1s"]
    replica = site.run(*options, read_only=True, fields=[], quick=False)
    wait_for(lambda: '"series":10002' in replica.get("/healthz")[1], 120)
    for path in ("/api/results", "/api/page"):
        status, body = replica.get(path)
        assert status == 422 and "over the limit" in body
