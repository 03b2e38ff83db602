"""`streameval join` beside the same join in Kafka Streams and Quix Streams, and its memory with many pending.

Each contender first joins the start of two unkeyed topics, to warm up. The rest is then released at once, by
committing the transaction that holds it, and is timed until the contender's last commit to its output. Every joined
event is checked against an offline join. The pending case drives the matcher's shards and store as the matcher does,
in a process of its own but without Kafka, through which it would take too long.
"""

import functools
import gc
import hashlib
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from random import Random
from typing import NamedTuple

from confluent_kafka import Producer

from benchmarks import workload
from benchmarks.contenders import PEERS, TIMEOUT_S, WARM_UP, jvm_peer, python_peer
from benchmarks.measure import (
    STREAMEVAL,
    Child,
    Failed,
    add_against,
    children_of,
    cpu_s_in,
    interleave,
    new_parser,
    print_table,
    proc_files,
    spread,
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
from streameval.kafka.cluster import Cluster
from streameval.units import DAY, HOUR
from tests.join import offline
from tests.support.topics import client_config, create_topic, free_port, read_all, unique

HORIZON_MS = 7 * DAY
QUIET_S = 6  # With no output for so long, a contender has finished.


def id_of(number):
    """As long and as scattered as a UUID."""
    return hashlib.blake2b(b"%d" % number, digest_size=18).hexdigest()


class Joined(NamedTuple):
    """The broker's share is known only if the benchmark has started it."""

    events_per_s: float
    events_per_cpu_s: float
    cpu_s_per_million: float
    broker_cpu_s_per_million: float
    peak_mib: float


class Traffic:
    """About `records` records: nine predictions in ten get a label, and one in fifty a copy or a correction."""

    def __init__(self, records):
        count, start_ms, predictions, labels, random = round(records / 1.94), now_ms() - 2 * HOUR, [], [], Random(0)
        for number in range(count):
            id_, time_ms = id_of(number), start_ms + number * HOUR // count
            names = {"model": random.choice(workload.MODELS), "region": f"zone-{random.randrange(7)}"}
            prediction = {"id": id_, "timestamp": time_ms, **names, "score": random.random()}
            predictions += [prediction] * (1 + (random.random() < 0.02))
            for delay_ms in random.sample(range(HOUR), (random.random() < 0.9) + (random.random() < 0.02)):
                labels.append({"id": id_, "at": time_ms + delay_ms, "label": int(random.random() < 0.2)})
        self.expected = offline.join(predictions, labels, HORIZON_MS)
        events = sorted(predictions + labels, key=lambda event: event.get("at") or event["timestamp"])
        payloads, cut = [("label" in event, json.dumps(event).encode()) for event in events], int(WARM_UP * len(events))
        self.warm_up, self.timed = payloads[:cut], payloads[cut:]


def run_join(command_for, traffic, brokers):
    """`command_for` is given BROKERS PREDICTIONS LABELS OUTPUT GROUP DIRECTORY."""
    group, broker = unique("bench"), children_of(os.getpid())
    *inputs, output = (create_topic(brokers, SHARDS, name=unique(group)) for _ in range(3))
    cluster = Cluster(Config(brokers=brokers).connection)
    producer = Producer(client_config(brokers) | {"transactional.id": group, "transaction.timeout.ms": 600_000})
    producer.init_transactions()

    def hold_back(payloads):
        producer.begin_transaction()
        for number, (is_label, payload) in enumerate(payloads):
            producer.produce(inputs[is_label], payload, partition=number % SHARDS)
            if number % 50_000 == 0:
                producer.flush()
        producer.flush()

    def readings():
        return time.perf_counter(), child.cpu_s(), cpu_s_in(proc_files(broker, "stat"))

    def written():
        return cluster.end_offsets([(output, number) for number in range(SHARDS)], stable=True)

    def release():
        """What the clock, the contender and the broker spend until the last output."""
        ends, first, last = written(), readings(), None
        producer.commit_transaction()
        while not last or time.perf_counter() < last[0] + QUIET_S:
            if child.poll() is not None or time.perf_counter() > first[0] + TIMEOUT_S:
                raise child.failure("the contender wrote nothing, or exited")
            time.sleep(0.05)
            if ends != (ends := written()):
                last = readings()
        return [after - before for before, after in zip(first, last, strict=True)]

    try:
        with tempfile.TemporaryDirectory() as directory:
            hold_back(traffic.warm_up)
            with Child(command_for(brokers, *inputs, output, group, directory), cwd=PEERS.parents[1]) as child:
                release()
                hold_back(traffic.timed)
                (wall_s, cpu_s, broker_s), count, peak_mib = release(), len(traffic.timed), child.peak_mib()
        if offline.fold((record.key(), record.value()) for record in read_all(brokers, output)) != traffic.expected:
            raise Failed(f"{child.args[0]} did not give the offline join, or paused for over {QUIET_S} s")
    finally:
        workload.delete_topics(brokers, group)
    return Joined(count / wall_s, count / cpu_s, cpu_s / count * 1e6, broker_s / count * 1e6, peak_mib)


def streameval(options, brokers, predictions, labels, output, group, directory):
    command = [STREAMEVAL, "join", "--brokers", brokers, "--topic", predictions, "--id", "id", "--segment", "region"]
    command += ["--label-topic", labels, "--label-time", "at", "--output-topic", output, "--group", group]
    return [*command, "--state-dir", directory, "--listen", f"127.0.0.1:{free_port()}", *options]


CONTENDERS = {
    "streameval-jobs": functools.partial(streameval, ["--jobs", min(os.process_cpu_count(), SHARDS)]),
    "streameval": functools.partial(streameval, []),
    "kafka-streams": lambda *given: [*jvm_peer("streams", "LabelJoin"), *given],
    "quix-streams": lambda *given: [*python_peer("quix_join", "quixstreams==3.28.2", "msgspec==0.23.0"), *given],
}


def compare(names, args):
    traffic = Traffic(args.events)
    gc.freeze()
    with workload.broker(args.brokers) as brokers:
        cases = {name: functools.partial(run_join, CONTENDERS[name], traffic, brokers) for name in names}
        results = interleave(with_revision(cases, args.against, ["streameval"]), args.runs)
    rates = {name: statistics.median(run.events_per_s for run in runs) for name, runs in results.items()}
    print(f"{len(traffic.timed):,} predictions and labels are timed. Median (least–greatest) of {args.runs} runs.\n")
    header = ["events/s", "events per CPU s", "CPU s per million", "the broker's", "peak MiB"]
    specs = [",.0f", ",.0f", ".2f", ".2f", ",.0f"]
    print_table(
        ["contender", *header, f"{names[0]} ÷ this"],
        [
            [name, *map(spread, zip(*runs, strict=True), specs, strict=True), f"{rates[names[0]] / rates[name]:.2f}"]
            for name, runs in results.items()
        ],
    )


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
    parser = new_parser(__name__, __doc__, [*CONTENDERS, "pending"])
    workload.add_options(parser, events=1_500_000)
    parser.add_argument("--pending", type=int, default=20_000_000, help="predictions in the pending case")
    add_against(parser)
    args = parser.parse_args(argv)
    if names := [name for name in CONTENDERS if name in args.only]:
        compare(names, args)
    if "pending" in args.only:
        measure_pending(args.pending)
