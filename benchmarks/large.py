"""Peak memory on large and highly compressed records, added up over a command's processes. Counts are verified."""

import functools
import json
import tempfile
import time
from typing import NamedTuple

from benchmarks import workload
from benchmarks.contenders import scrape
from benchmarks.measure import (
    STREAMEVAL,
    Child,
    Failed,
    add_against,
    interleave,
    new_parser,
    print_table,
    with_revision,
)
from tests.support.replica import Scrape
from tests.support.topics import create_topic, free_port, produce, unique

TIMEOUT_S = 3600


class Records(NamedTuple):
    count: int
    events: int = 1  # in each; every other event is positive
    padding: int = 0

    def payloads(self, first):
        scores, labels = (",".join([pair] * (self.events // 2)) for pair in ("0.25,0.5", "0,1"))
        for number in range(first, first + self.count):
            values = f'"score":[{scores}],"label":[{labels}]' if scores else f'"score":[0.5],"label":[{number % 2}]'
            yield f'{{"id":"{number}",{values},"padding":"{"x" * self.padding}"}}'.encode()


class Case(NamedTuple):
    compression: str
    parts: list[Records]
    partitions: int = 4

    @property
    def records(self):
        return sum(part.count for part in self.parts)

    @property
    def events(self):
        return sum(part.count * part.events for part in self.parts)

    def payloads(self):
        first = 0
        for part in self.parts:
            yield from part.payloads(first)
            first += part.count


CASES = {
    "wide": Case("none", [Records(600, padding=843_000)]),
    "many-events": Case("zstd", [Records(300, events=120_000)]),
    "compressed": Case("zstd", [Records(100_000, padding=20_000)]),
    "sudden": Case("zstd", [Records(200_000), Records(3000, padding=843_000)], partitions=64),
}


def inputs(brokers, topic):
    return ["--brokers", brokers, "--topic", topic, "--score", "score[*]"]


def until_done(command, done):
    """The peak memory of a command that keeps running, once `done` holds for its metrics."""
    address, deadline_s = f"127.0.0.1:{free_port()}", time.monotonic() + TIMEOUT_S
    with Child([STREAMEVAL, *command, "--listen", address]) as child:
        while not done(Scrape(scrape(address))):
            if child.poll() is not None or time.monotonic() > deadline_s:
                raise child.failure(f"{command[0]} did not reach the right counts")
            time.sleep(0.5)
        return child.peak_mib()


def to_its_end(command):
    """The peak memory and the output of a command that ends by itself."""
    peak_mib = 0
    with tempfile.TemporaryFile() as output, Child([STREAMEVAL, *command], stdout=output) as child:
        while child.poll() is None:
            peak_mib = max(peak_mib, child.peak_mib())
            time.sleep(0.02)
        if child.returncode:
            raise child.failure(f"{command[0]} failed")
        output.seek(0)
        return peak_mib, output.read().decode()


def run(brokers, topic, case):
    def done(page):
        counts = [page.total("events", window="all", class_=name) for name in ("negative", "positive")]
        return counts == [case.events / 2] * 2 and page.total("records_total") == case.records

    return until_done(["run", *inputs(brokers, topic), "--label", "label[*]", "--group", unique(topic)], done)


def join(brokers, topic, case):
    """No label comes, so every event must end as a pending prediction."""

    def done(page):
        return (
            page.total("join_records_total") == case.records and page.total("join_pending_predictions") == case.events
        )

    labels = create_topic(brokers, name=unique(topic))
    command = ["join", *inputs(brokers, topic), "--id", "id", "--label-topic", labels, "--output-topic", unique(topic)]
    with tempfile.TemporaryDirectory() as directory:
        return until_done([*command, "--group", unique(topic), "--state-dir", directory], done)


def replay(brokers, topic, case):
    peak_mib, output = to_its_end(["replay", *inputs(brokers, topic), "--label", "label[*]", "--format", "json"])
    row = json.loads(output)
    if not row["positives"] == row["negatives"] == case.events / 2:
        raise Failed(f"replay counted {row['positives']} and {row['negatives']} of {case.events} events")
    return peak_mib


def check(brokers, topic, _):
    return to_its_end(["check", *inputs(brokers, topic), "--label", "label[*]"])[0]


COMMANDS = {"run": run, "join": join, "replay": replay, "check": check}


def measure(brokers, case, args):
    topic = create_topic(brokers, case.partitions, name=unique("bench"))
    try:
        settings = {"compression.type": case.compression, "linger.ms": 100, "queue.buffering.max.kbytes": 4 << 20}
        produce(brokers, topic, case.payloads(), config=settings)
        commands = {name: functools.partial(COMMANDS[name], brokers, topic, case) for name in args.commands}
        results = interleave(with_revision(commands, args.against), args.runs)
        return {name: f"{max(peaks_mib):,.0f}" for name, peaks_mib in results.items()}
    finally:
        workload.delete_topics(brokers, topic)


def main(argv):
    parser = new_parser(__name__, __doc__, CASES)
    parser.set_defaults(runs=1)
    parser.add_argument("--commands", nargs="+", choices=COMMANDS, default=list(COMMANDS), help="commands to run")
    parser.add_argument("--brokers", help="a broker to use, rather than starting one")
    add_against(parser)
    args = parser.parse_args(argv)
    with workload.broker(args.brokers) as brokers:
        results = {name: measure(brokers, CASES[name], args) for name in args.only}
    print(f"Peak MiB, the greatest of {args.runs} runs.\n")
    print_table(["case", *results[args.only[0]]], [[name, *peaks.values()] for name, peaks in results.items()])
