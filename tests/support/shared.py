"""The one broker of a test run: started when a test first asks, and owned by pytest's main process."""

import contextlib
import functools
import os
import tempfile
import threading
from multiprocessing.connection import Client, Listener

from tests.support.broker import SINGLE_NODE, Broker, new_cluster_id, why_unavailable
from tests.support.topics import create_topic, free_port

IMAGE = "apache/kafka:4.4.0"


class NoBroker(Exception):
    """Nothing on this machine can run Kafka."""


class SharedBroker(contextlib.ExitStack):
    """Tells whoever calls `ask(address)` where the broker is. `close()` stops it."""

    def __init__(self):
        super().__init__()
        self.address = self.enter_context(tempfile.TemporaryDirectory(prefix="streameval-")) + "/broker"
        listener = self.enter_context(Listener(self.address, backlog=64))
        threading.Thread(target=self._serve, args=[listener], daemon=True).start()

    def _serve(self, listener):
        with contextlib.suppress(OSError):  # the run is over
            while True:
                with listener.accept() as asker, contextlib.suppress(BrokenPipeError):
                    asker.send(self._answer)

    @functools.cached_property
    def _answer(self):
        try:
            return self._start()
        except NoBroker as error:
            return error
        except Exception as error:
            return RuntimeError(f"the shared broker did not start: {error}")

    def _start(self):
        if brokers := os.environ.get("STREAMEVAL_TEST_BROKERS"):
            return brokers
        if _docker_answers():
            return self.enter_context(_container())
        if reason := why_unavailable():
            raise NoBroker(f"{reason}, or start Docker, or set STREAMEVAL_TEST_BROKERS=HOST:PORT")
        return self.enter_context(Broker(heap="1g")).bootstrap


def ask(address):
    with Client(address) as owner:
        answer = owner.recv()
    if isinstance(answer, Exception):
        raise answer
    return answer


def _docker_answers():
    import docker

    try:
        with contextlib.closing(docker.from_env(timeout=5)) as client:
            return client.ping()
    except docker.errors.DockerException, OSError:
        return False


@contextlib.contextmanager
def _container():
    from testcontainers.core.container import DockerContainer
    from testcontainers.core.wait_strategies import LogMessageWaitStrategy

    port = free_port()
    properties = {
        **SINGLE_NODE,
        "node.id": 1,
        "controller.quorum.voters": "1@localhost:9093",
        "listeners": "PLAINTEXT://:19092,HOST://:9092,CONTROLLER://:9093",
        "advertised.listeners": f"PLAINTEXT://localhost:19092,HOST://127.0.0.1:{port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "log.dirs": "/var/lib/kafka/data",
    }
    container = DockerContainer(IMAGE).with_bind_ports(9092, ("127.0.0.1", port))
    container.with_env("CLUSTER_ID", new_cluster_id())
    for key, value in properties.items():
        container.with_env("KAFKA_" + key.upper().replace(".", "_"), str(value))
    with container.waiting_for(LogMessageWaitStrategy("Kafka Server started")):
        create_topic(f"127.0.0.1:{port}")  # waits until clients are served
        yield f"127.0.0.1:{port}"
