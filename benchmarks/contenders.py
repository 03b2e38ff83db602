"""Runs one contender over a filled topic. All are timed alike, and a run with a wrong count fails.

Each contender's count of records read is sampled with the clock and its CPU time. Steady state runs from the
first sample past the warm-up to the last one before the end, so it holds no start-up, group join or idling.
"""

import collections
import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

from confluent_kafka import Consumer, TopicPartition
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.measure import STREAMEVAL, Child, Failed, spread
from tests.support.cache import cached, maven_classpath, run
from tests.support.topics import DIRECT, client_config, free_port

WARM_UP = 0.3  # of the records read
TIMEOUT_S = 600
PEERS = Path(__file__).parent / "peers"
COLUMNS = ("events/s", "CPU s per million", "peak MiB")


@dataclass(frozen=True)
class Result:
    events: int
    events_per_s: float
    cpu_s_per_million: float
    peak_mib: float

    def __str__(self):
        return ", ".join(map("{} {}".format, cells([self]), COLUMNS, strict=False))


def cells(results):
    """The `COLUMNS` of a table, for several runs of one case."""
    return [
        spread(round(result.events_per_s, -3) for result in results),
        spread((result.cpu_s_per_million for result in results), ".2f"),
        spread(result.peak_mib for result in results),
    ]


class Meter:
    """Samples of one child's progress through `events` records."""

    def __init__(self, child, events):
        self.child, self.events, self.samples = child, events, []

    def sample(self, read):
        if WARM_UP * self.events <= read < self.events:
            self.samples.append((read, time.perf_counter(), self.child.cpu_s()))

    def result(self):
        if len({read for read, _, _ in self.samples}) < 2:
            raise Failed("the run was over too soon to time; raise --events")
        read, wall_s, cpu_s = (last - first for first, last in zip(self.samples[0], self.samples[-1], strict=True))
        return Result(self.events, read / wall_s, cpu_s / read * 1e6, self.child.peak_mib())


def run_streameval(topic, options=()):
    """`streameval run --group` with default settings, scraped at least four times a second."""
    address = f"127.0.0.1:{free_port()}"
    command = [STREAMEVAL, "run", "--brokers", topic.brokers, "--topic", topic.name]
    command += ["--group", topic.new_group(), "--listen", address, *topic.workload.options, *options]
    events, expected = len(topic.cells), topic.tally()
    with Child(command) as child:
        meter = Meter(child, events)
        deadline_s = time.monotonic() + TIMEOUT_S
        read, counts = 0, None
        while counts != expected:
            if child.poll() is not None or time.monotonic() > deadline_s:
                raise child.failure(f"streameval read {read:,} and counted {counts}, not {expected}")
            time.sleep(min(0.25, events / 20e6) if read < events else 0.25)
            page = scrape(address)
            read = sum(sample.value for sample in _samples(page, "streameval_consumed_records_total"))
            meter.sample(read)
            if read >= events:  # the gauges follow within a flush and a sweep
                deadline_s = min(deadline_s, time.monotonic() + 60)
                counts = _exported_counts(page)
        return meter.result()


def scrape(address):
    try:
        with DIRECT.open(f"http://{address}/metrics", timeout=30) as response:
            return response.read().decode()
    except OSError:  # not listening yet
        return ""


def _samples(page, name):
    # Parsing a whole page of 1,000 series would take CPU from the process being measured.
    lines = "".join(re.findall(rf"\n{name}[ {{].*", page))
    return [sample for family in text_string_to_metric_families(lines) for sample in family.samples]


def _exported_counts(page):
    counts = collections.Counter()
    for sample in _samples(page, "streameval_events"):
        if sample.labels["window"] == "all":
            counts[f"{sample.labels.get('model')} {sample.labels['class']}"] += int(sample.value)
    counts["rejected"] = int(sum(s.value for s in _samples(page, "streameval_rejected_records_total")))
    return dict(+counts)


def run_peer(command, topic, *, at_most=None, decodes=True):
    """Run a program of peers/ over the topic, or over its last `at_most` events.

    It is given BROKERS TOPIC GROUP FIRST_OFFSET EVENTS DIRECTORY, with its group set to FIRST_OFFSET.
    It prints how many records it has read as it goes, then its counts as a JSON object, and waits.
    """
    partitions = topic.workload.partitions
    events = min(len(topic.cells), at_most or len(topic.cells)) // partitions * partitions
    first_offset = (len(topic.cells) - events) // partitions
    expected = topic.tally(events) if decodes else {"records": events}
    group = topic.new_group()
    consumer = Consumer({**client_config(topic.brokers), "group.id": group})
    offsets = [TopicPartition(topic.name, partition, first_offset) for partition in range(partitions)]
    consumer.commit(offsets=offsets, asynchronous=False)
    consumer.close()

    with tempfile.TemporaryDirectory() as directory:
        arguments = [topic.brokers, topic.name, group, first_offset, events, directory]
        with Child([*command, *arguments], stdout=subprocess.PIPE, cwd=PEERS.parents[1]) as child:
            watchdog = threading.Timer(TIMEOUT_S, child.kill)
            watchdog.daemon = True
            watchdog.start()
            meter = Meter(child, events)
            while (line := child.stdout.readline()).strip().isdigit():
                meter.sample(int(line))
            watchdog.cancel()
            if not line.startswith(b"{") or json.loads(line) != expected:
                raise child.failure(f"{command[-1]} ended with {line}, not {expected}")
            return meter.result()


def python_peer(module, *requirements, python=sys.executable):
    """The command for a Python peer, in a cached environment of its own if it has requirements."""

    def install(directory):
        run(python, "-m", "venv", directory)
        run(directory / "bin" / "python", "-m", "pip", "install", *requirements)

    own = requirements and cached(module, f"{python} {sys.version} {requirements}", install) / "bin" / "python"
    return [own or python, "-m", f"benchmarks.peers.{module}"]


def jvm_peer(framework, name="Histograms"):
    """The command for a program in peers/streams or peers/flink."""
    sources = [PEERS / framework / f"{name}.java", PEERS / "Event.java"]
    jars = maven_classpath(PEERS / framework / "pom.xml")
    classes = cached(
        f"{framework}-classes",
        jars + "".join(map(Path.read_text, sources)),
        lambda directory: run("javac", "-proc:none", "-cp", jars, "-d", directory, *sources),
    )
    options = ["-Xmx1g", "-Xmn256m", "-XX:+UseParallelGC", "-XX:+UseCompactObjectHeaders"]
    options += ["-Dorg.slf4j.simpleLogger.defaultLogLevel=warn"]
    return ["java", *options, "-cp", f"{classes}{os.pathsep}{jars}", name]
