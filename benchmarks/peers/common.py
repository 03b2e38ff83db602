"""What the Python peers share."""

import collections
import gc
import json
import signal
import sys

import msgspec
from confluent_kafka import Consumer, Message

BROKERS, TOPIC, GROUP = sys.argv[1:4]
FIRST_OFFSET, EVENTS = map(int, sys.argv[4:6])
DIRECTORY = sys.argv[6]
BINS = 10_000
PANE_MS = 30_000
BATCH = 1000
REPORT_EVERY = max(EVENTS // 200, 1)
# By default a full queue stops fetching for a second, which starves a fast reader.
TUNING = {"fetch.queue.backoff.ms": 5, "fetch.wait.max.ms": 10, "max.partition.fetch.bytes": 4 << 20}

gc.disable()  # nothing here makes cycles, and collections would only scan the growing state


class Event(msgspec.Struct, gc=False):
    timestamp: int
    model: str
    region: str
    score: float
    label: int


decode = msgspec.json.Decoder(Event).decode
_read = 0


def advance(records):
    """Note that more records were read, and say whether that was all of them."""
    global _read
    _read += records
    if _read % REPORT_EVERY < records:
        print(_read, flush=True)
    return _read >= EVENTS


def new_consumer():
    return Consumer({"bootstrap.servers": BROKERS, "group.id": GROUP, **TUNING})


def batches():
    """Lists of payloads from a consumer in a group, until all events are read."""
    consumer = new_consumer()
    consumer.subscribe([TOPIC])
    while True:
        payloads = list(map(Message.value, consumer.consume(BATCH, 0.1)))
        yield payloads
        if advance(len(payloads)):
            return


def total(cells):
    """Counts as the harness wants them, from (model, label, count)."""
    counts = collections.Counter()
    for model, label, count in cells:
        counts[f"{model} {'positive' if label else 'negative'}"] += count
    return counts


def finish(counts):
    print(json.dumps(counts), flush=True)
    signal.pause()  # the harness reads our peak memory, then ends us
