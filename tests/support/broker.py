"""Real Apache Kafka in KRaft mode, run from its jars on loopback.

A node keeps its ports and data across `stop()`, `kill()` and `start()`; `close()` removes both.
`python -m tests.support.broker PORT` runs one in the foreground.
"""

import atexit
import base64
import contextlib
import logging
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.support.cache import maven_classpath, run
from tests.support.topics import free_port

POM = Path(__file__).parent / "kafka" / "pom.xml"
START_TIMEOUT_S = 180

SINGLE_NODE = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    # Lower floors only: a client that asks for nothing still gets Kafka's default timeouts.
    "group.min.session.timeout.ms": 500,
    "group.consumer.min.session.timeout.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 100,
    # Housekeeping that Kafka does every few minutes happens within a second.
    "log.initial.task.delay.ms": 500,
    "log.cleaner.backoff.ms": 250,
    "log.retention.check.interval.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    # With so quick a check, the default week would delete records with old timestamps as they arrive.
    "log.retention.ms": -1,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
}
# The controller notices a killed node, and lets it register again, after 4 s rather than 9.
QUICK_FAILOVER = {"broker.session.timeout.ms": 4000, "broker.heartbeat.interval.ms": 500}
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData")
LOGGING = (
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
    "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
    "-Dorg.slf4j.simpleLogger.log.kafka.authorizer.logger=info",
    "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.coordinator=info",
)


def why_unavailable():
    """What to install before a broker can run here, or None."""
    missing = [program for program in ("java", "mvn") if not shutil.which(program)]
    if missing:
        return f"{' and '.join(missing)} not found: install Java 25 and Maven to run Kafka from its jars"
    return None


def new_cluster_id():
    return base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")  # never "-..."


class _Server:
    """Starts on entering a `with` block and closes on leaving it, or on failing to start."""

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.close()
            raise

    def __exit__(self, *_):
        self.close()


class Broker(_Server):
    """One node, both broker and controller. Changes to `properties` apply at the next start."""

    def __init__(self, properties=None, *, port=None, node_id=1, cluster_id=None, heap="384m", jvm=QUICK_JVM):
        self.node_id = node_id
        self.bootstrap = f"127.0.0.1:{port or free_port()}"
        self.controller = f"127.0.0.1:{free_port()}"
        self.directory = Path(tempfile.mkdtemp(prefix="streameval-kafka-"))
        self.log_path = self.directory / "broker.log"
        self.process = None
        self.properties = {
            **SINGLE_NODE,
            "node.id": node_id,
            "controller.quorum.voters": f"{node_id}@{self.controller}",
            "listeners": f"PLAINTEXT://{self.bootstrap},CONTROLLER://{self.controller}",
            "listener.security.protocol.map": ("PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL"),
            "log.dirs": self.directory / "data",
            **(properties or {}),
        }
        self._format_options = ["--cluster-id", cluster_id or new_cluster_id()]
        self._jvm = [f"-Xmx{heap}", *jvm, *LOGGING]
        atexit.register(self.close)

    @property
    def running(self):
        return self.process is not None and self.process.poll() is None

    def start(self):
        """Start unless running, and wait until clients are served."""
        self.launch()
        self.wait_until_ready()
        return self

    def launch(self):
        """Start unless running, without waiting."""
        if self.running:
            return
        config = self.directory / "server.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in self.properties.items()))
        java = ["java", *self._jvm, "-cp", maven_classpath(POM)]
        if not (self.directory / "data").exists():
            run(*java, "kafka.tools.StorageTool", "format", "--config", config, *self._format_options)
        with self.log_path.open("ab") as log:
            self._log_start = log.tell()
            self.process = subprocess.Popen(
                [*java, "kafka.Kafka", config], stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def wait_until_ready(self):
        deadline = time.monotonic() + START_TIMEOUT_S
        while not self._serves():
            if not self.running or time.monotonic() > deadline:
                raise RuntimeError(f"Kafka did not start:\n{self.log_path.read_text()[-4000:]}")
            time.sleep(0.1)

    def _serves(self):
        if b"Kafka Server started" not in self.log_path.read_bytes()[self._log_start :]:
            return False
        admin = AdminClient({"bootstrap.servers": self.bootstrap}, logger=logging.getLogger(__name__))
        with contextlib.suppress(KafkaException):
            return self.node_id in admin.list_topics(timeout=2).brokers
        return False

    def stop(self):
        """Shut down cleanly. A node that cannot, such as the last of a cluster, is killed after 30 s."""
        if self.running:
            self.process.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
        self.kill()

    def kill(self):
        """SIGKILL."""
        if self.running:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)
        atexit.unregister(self.close)


class Cluster(_Server):
    """Four brokers that keep three copies of every topic and carry on without any one. Three are controllers too."""

    def __init__(self, properties=None):
        replicated = {
            "default.replication.factor": 3,
            "min.insync.replicas": 2,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.min.isr": 2,
            # Coordinators are then spread over the brokers.
            "offsets.topic.num.partitions": 4,
            "transaction.state.log.num.partitions": 4,
            "num.network.threads": 1,
            "num.io.threads": 2,
            **QUICK_FAILOVER,
            **(properties or {}),
        }
        cluster_id = new_cluster_id()
        self.nodes = [Broker(replicated, node_id=node_id, cluster_id=cluster_id) for node_id in (1, 2, 3, 4)]
        self.bootstrap = ",".join(node.bootstrap for node in self.nodes)
        voters = ",".join(f"{node.node_id}@{node.controller}" for node in self.nodes[:3])
        self.nodes[3].properties |= {"process.roles": "broker", "listeners": f"PLAINTEXT://{self.nodes[3].bootstrap}"}
        for node in self.nodes:
            node.properties["controller.quorum.voters"] = voters

    def leader(self, topic, partition=0):
        """The node that leads a partition now."""
        admin = AdminClient({"bootstrap.servers": ",".join(n.bootstrap for n in self.nodes if n.running)})
        leader_id = admin.list_topics(timeout=30).topics[topic].partitions[partition].leader
        assert leader_id > 0, f"{topic}[{partition}] has no leader"
        return self.nodes[leader_id - 1]

    def is_whole(self):
        """Whether every broker serves and every copy is in step, so that any one broker may go."""
        admin = AdminClient({"bootstrap.servers": self.bootstrap, "log_level": 0})
        with contextlib.suppress(KafkaException):
            found = admin.list_topics(timeout=2)
            partitions = [partition for topic in found.topics.values() for partition in topic.partitions.values()]
            return len(found.brokers) == len(self.nodes) and all(len(p.isrs) == len(p.replicas) for p in partitions)
        return False

    def start(self):
        # No node is ready before a quorum runs, so launch them all first.
        with ThreadPoolExecutor() as pool:
            list(pool.map(Broker.launch, self.nodes))
        for node in self.nodes:
            node.wait_until_ready()
        return self

    def stop(self):
        for node in self.nodes:
            node.stop()

    def kill(self):
        for node in self.nodes:
            node.kill()

    def close(self):
        for node in self.nodes:
            node.close()


def main(port):
    if reason := why_unavailable():
        sys.exit(reason)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print("Starting Kafka (the first run downloads its jars)...", flush=True)
    try:
        with Broker(port=port, heap="1g", jvm=()) as broker:
            print(f"Kafka is listening on {broker.bootstrap} and logging to {broker.log_path}")
            print("Ctrl-C stops it and deletes its data.", flush=True)
            broker.process.wait()
            sys.exit(f"Kafka exited:\n{broker.log_path.read_text()[-4000:]}")
    except KeyboardInterrupt:
        pass
    except RuntimeError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main(int(sys.argv[1]))
