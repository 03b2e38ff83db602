"""`streameval join` beside the same join in Quix Streams, and its memory with many predictions pending.

Throughput is of a backlog in two unkeyed topics, and every joined event is checked against an offline join.
streameval is timed from when it begins to join its groups until its last transaction is committed; Quix Streams
from its first record until its last is handled. The pending case drives the matcher's shards and store as the
matcher does, in a process of its own but without Kafka, through which it would take too long.
"""

import contextlib
import functools
import gc
import hashlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

from benchmarks import workload
from benchmarks.contenders import COLUMNS, PEERS, TIMEOUT_S, Result, cells, python_peer
from benchmarks.measure import (
    STREAMEVAL,
    Child,
    Failed,
    add_against,
    interleave,
    new_parser,
    print_table,
    time_command,
    with_revision,
)
from streameval.clock import now_ms
from streameval.config import Config
from streameval.core.batch import NO_LABEL
from streameval.join.formats import CHANGES, Label, Prediction, RoutedEvents
from streameval.join.local_store import LocalStore
from streameval.join.matching import Matching, TransactionTotals
from streameval.join.output import OutputBuffer
from streameval.join.shard import Shard
from streameval.join.topics import SHARDS
from streameval.units import DAY, HOUR
from tests.join import offline
from tests.support.replica import Scrape
from tests.support.topics import DIRECT, create_topic, free_port, produce, read_all, unique, wait_for

HORIZON_MS = 7 * DAY


def id_of(number):
    """As long and as scattered as a UUID."""
    return hashlib.blake2b(b"%d" % number, digest_size=18).hexdigest()


class Backlog(contextlib.AbstractContextManager):
    """About `records` records: nine predictions in ten get a label, and one in fifty a copy or a correction."""

    def __init__(self, brokers, records):
        self.brokers, self.name, random = brokers, unique("bench"), Random(0)
        count, start_ms, predictions, labels = round(records / 1.94), now_ms() - 2 * HOUR, [], []
        for number in range(count):
            id_, time_ms = id_of(number), start_ms + number * HOUR // count
            names = {"model": random.choice(workload.MODELS), "region": f"zone-{random.randrange(7)}"}
            prediction = {"id": id_, "timestamp": time_ms, **names, "score": random.random()}
            predictions += [prediction] * (1 + (random.random() < 0.02))
            for delay_ms in random.sample(range(HOUR), (random.random() < 0.9) + (random.random() < 0.02)):
                labels.append({"id": id_, "at": time_ms + delay_ms, "label": int(random.random() < 0.2)})
        labels.sort(key=lambda label: label["at"])
        self.records, self.expected = len(predictions) + len(labels), offline.join(predictions, labels, HORIZON_MS)
        self.predictions, self.labels = self.new_topic(), self.new_topic()
        produce(brokers, self.predictions, predictions)
        produce(brokers, self.labels, labels)

    def new_topic(self):
        return create_topic(self.brokers, SHARDS, name=unique(self.name))

    def verify(self, output):
        def joined():
            return offline.fold((record.key(), record.value()) for record in read_all(self.brokers, output))

        wait_for(lambda: joined() == self.expected, interval=2)

    def __exit__(self, *_):
        workload.delete_topics(self.brokers, self.name)


def timed(child, backlog, output, begin, end):
    begin()
    wall_s, cpu_s = time.perf_counter(), child.cpu_s()
    end()
    wall_s, cpu_s = time.perf_counter() - wall_s, child.cpu_s() - cpu_s
    backlog.verify(output)
    return Result(backlog.records, backlog.records / wall_s, cpu_s / backlog.records * 1e6, child.peak_mib())


def run_streameval(backlog):
    address, output = f"127.0.0.1:{free_port()}", backlog.new_topic()
    command = [STREAMEVAL, "join", "--brokers", backlog.brokers, "--topic", backlog.predictions, "--id", "id"]
    command += ["--label-topic", backlog.labels, "--label-time", "at", "--segment", "region", "--listen", address]

    def scrape():
        if child.poll() is not None:
            raise child.failure("streameval exited")
        with DIRECT.open(f"http://{address}/metrics", timeout=60) as response:
            return Scrape(response.read().decode())

    def done():
        page = scrape()
        matched_all = page.value("join_shards") == SHARDS and page.total("join_lag_records") == 0
        return matched_all and page.value("join_broker_up") and page.value("join_records_total") == backlog.records

    with (
        tempfile.TemporaryDirectory() as directory,
        Child([*command, "--output-topic", output, "--group", unique(backlog.name), "--state-dir", directory]) as child,
    ):
        return timed(child, backlog, output, lambda: wait_for(scrape, interval=0.02), lambda: wait_for(done, TIMEOUT_S))


def run_quix(backlog):
    command, output = python_peer("quix_join", "quixstreams==3.28.1", "msgspec==0.23.0"), backlog.new_topic()
    command += [backlog.brokers, backlog.predictions, backlog.labels, output, unique(backlog.name), backlog.records]

    def line():
        if not child.stdout.readline():
            raise child.failure("Quix Streams exited")

    with (
        tempfile.TemporaryDirectory() as directory,
        Child([*command, directory], stdout=subprocess.PIPE, cwd=PEERS.parents[1]) as child,
    ):
        return timed(child, backlog, output, line, line)


def hold(count, directory):
    """Leave `count` predictions pending, then label a thousand of them to show that they are there."""
    gc.set_threshold(100_000)  # As the command does.
    output, store, random = OutputBuffer(Config(output_topic="joined").join), LocalStore(Path(directory)), Random(0)
    matching = Matching(HORIZON_MS, NO_LABEL, output.add)
    shards, time_ms = [Shard(number, store, matching) for number in range(SHARDS)], now_ms()
    names, per_transaction = (b',"model":"champion"', b',"region":"zone-1"'), 50_000
    for offset, first in enumerate(range(0, count, per_transaction)):
        numbers = range(first, min(first + per_transaction, count))
        for place, shard in enumerate(shards):
            events = [
                (id_of(n).encode(), Prediction(time_ms, random.random(), None, *names)) for n in numbers[place::SHARDS]
            ]
            shard.take([RoutedEvents(events)], offset + 1, time_ms)
        for shard in shards:
            CHANGES.seal(changes := shard.finish(offset))
            shard.store(changes, "", offset + 1)
        matching.totals, output.records = TransactionTotals(), []
    for number in (sample := random.sample(range(count), 1000)):
        labels = [(id_of(number).encode(), Label(time_ms, 0, 0, 1))]
        shards[number % SHARDS].take([RoutedEvents(labels=labels)], 0, time_ms)
    found = [record.key.decode() for record in output.records] == list(map(id_of, sample))
    store.close()
    disk_mib = sum(path.stat().st_size for path in Path(directory).rglob("*")) / 2**20
    print(json.dumps([found, sum(shard.committed.pending for shard in shards), disk_mib]))


def measure_pending(count):
    with tempfile.TemporaryDirectory() as directory:
        code = f"from benchmarks.join import hold; hold({count}, {directory!r})"
        run = time_command([sys.executable, "-c", code], cwd=PEERS.parents[1])
    found, pending, disk_mib = json.loads(run.stdout)
    if not found or pending != count:
        raise Failed(f"{pending:,} of {count:,} predictions were pending, or some did not find their labels")
    print("\nThe matcher's shards and store, without Kafka. One run.\n")
    print_table(
        ["pending predictions", "peak MiB", "MiB on disk", "seconds"],
        [[f"{pending:,}", f"{run.peak_mib:,.0f}", f"{disk_mib:,.0f}", f"{run.wall_s:,.0f}"]],
    )


def main(argv):
    contenders = {"streameval": run_streameval, "quix-streams": run_quix}
    parser = new_parser(__name__, __doc__, [*contenders, "pending"])
    workload.add_options(parser, events=300_000)
    parser.add_argument("--pending", type=int, default=20_000_000, help="predictions in the pending case")
    add_against(parser)
    args = parser.parse_args(argv)
    if names := [name for name in contenders if name in args.only]:
        with workload.broker(args.brokers) as brokers, Backlog(brokers, args.events) as backlog:
            cases = {name: functools.partial(contenders[name], backlog) for name in names}
            results = interleave(with_revision(cases, args.against, ["streameval"]), args.runs)
        rates = {name: statistics.median(run.events_per_s for run in runs) for name, runs in results.items()}
        print(f"{backlog.records:,} predictions and labels. Median (least–greatest) of {args.runs} runs.\n")
        print_table(
            ["contender", *COLUMNS, f"{names[0]} ÷ this"],
            [[name, *cells(runs), f"{rates[names[0]] / rates[name]:.2f}"] for name, runs in results.items()],
        )
    if "pending" in args.only:
        measure_pending(args.pending)
