"""Real Apicurio Registry, in memory and on loopback, run from its jars."""

import contextlib
import subprocess
import tarfile
import tempfile
import urllib.request

from tests.support.broker import QUICK_JVM, START_TIMEOUT_S
from tests.support.cache import cached, run
from tests.support.topics import free_port, wait_for

ARTIFACT = "io.apicurio:apicurio-registry-app:2.3.1.Final:tar.gz:all"


def _fetch(directory):
    goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"
    run("mvn", "-B", "-q", goal, f"-Dartifact={ARTIFACT}", f"-DoutputDirectory={directory}")
    (archive,) = directory.glob("*.tar.gz")
    with tarfile.open(archive) as contents:
        contents.extractall(directory, filter="data")
    archive.unlink()


@contextlib.contextmanager
def running():
    """Gives the URL of its Confluent-compatible API."""
    (jar,) = cached("apicurio", ARTIFACT, _fetch).glob("*-runner.jar")
    port = free_port()
    command = ["java", *QUICK_JVM, "-Dquarkus.http.host=127.0.0.1", f"-Dquarkus.http.port={port}", "-jar", jar]
    with (
        tempfile.TemporaryDirectory() as home,
        subprocess.Popen(command, cwd=home, stdout=subprocess.DEVNULL) as server,
    ):
        try:
            url = f"http://127.0.0.1:{port}/apis/ccompat/v6"
            wait_for(lambda: urllib.request.urlopen(f"{url}/subjects", timeout=30).read(), START_TIMEOUT_S)
            yield url
        finally:
            server.kill()
