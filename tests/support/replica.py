"""The command line as a user runs it: in a process of its own, watched through HTTP and its log."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import urllib.error
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from tests.support.topics import free_port, wait_for

COMMAND = [sys.executable, "-m", "streameval"]
QUICK = ["--flush-interval", "100ms", "--sweep-interval", "200ms"]
# A killed replica then leaves its groups in 3 s, not 10.
QUICK_FAILOVER = ["--kafka", "session.timeout.ms=3000", "--kafka", "heartbeat.interval.ms=300"]


def environment(extra=None):
    return {name: value for name, value in os.environ.items() if not name.startswith("STREAMEVAL_")} | (extra or {})


def streameval(*arguments, status=0, stdin=None, env=None, timeout=120):
    """Run a command to its end, and assert its exit status."""
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], input=stdin, capture_output=True, env=environment(env), timeout=timeout
    )
    done.stdout, done.stderr = done.stdout.decode(errors="replace"), done.stderr.decode()
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    return done


def json_rows(*arguments, **options):
    return [json.loads(line) for line in streameval(*arguments, "--format", "json", **options).stdout.splitlines()]


class Scrape:
    def __init__(self, text):
        self.text = text
        self.samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]

    def select(self, name, **labels):
        """The samples of streameval_NAME that have these labels. Write `class_` for `class`."""
        wanted = {key.rstrip("_"): value for key, value in labels.items()}.items()
        return [s for s in self.samples if s.name == f"streameval_{name}" and wanted <= s.labels.items()]

    def value(self, name, **labels):
        """The one such sample's value, or None."""
        found = self.select(name, **labels)
        assert len(found) < 2, found
        return found[0].value if found else None

    def total(self, name, **labels):
        return sum(sample.value for sample in self.select(name, **labels))


class Replica:
    """A command that keeps running, in its own process group so that a signal reaches its children too."""

    def __init__(self, *arguments, env=None, command=COMMAND):
        self.address = f"127.0.0.1:{free_port()}"
        descriptor, self._log = tempfile.mkstemp(prefix="streameval-", suffix=".log")
        self.process = subprocess.Popen(
            [*command, *map(str, arguments), "--listen", self.address],
            stdout=descriptor,
            stderr=descriptor,
            env=environment(env),
            start_new_session=True,
        )
        os.close(descriptor)

    def __enter__(self):
        return self

    def __exit__(self, failure, *_):
        self.kill()
        if failure:
            print(f"--- log of {self.address}\n{self.log}")
        Path(self._log).unlink()

    @property
    def log(self):
        return Path(self._log).read_text()

    def get(self, path):
        """The status and the body."""
        if self.process.poll() is not None:
            raise RuntimeError(f"exited with {self.process.returncode}:\n{self.log}")
        try:
            with urllib.request.urlopen(f"http://{self.address}{path}", timeout=20) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()

    def scrape(self):
        return Scrape(self.get("/metrics")[1])

    def results(self):
        status, body = self.get("/api/results")
        assert status == 200, body
        return [json.loads(line) for line in body.splitlines()]

    def wait_until_ready(self):
        wait_for(lambda: self.get("/readyz")[0] == 200)
        return self

    def scrape_after(self, records, timeout=60):
        """The first scrape whose results cover at least this many input records."""

        def covered():
            scrape = self.scrape()
            assert scrape.total("records_total") >= records and scrape.value("aggregator"), self.log
            return scrape

        return wait_for(covered, timeout)

    def signal(self, number):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, number)

    def stop(self):
        """SIGTERM, which must end in status 0."""
        self.process.terminate()
        assert self.process.wait(30) == 0 and "Traceback" not in self.log, self.log

    def kill(self):
        if self.process.returncode is None:
            self.signal(signal.SIGKILL)
            self.process.wait()
