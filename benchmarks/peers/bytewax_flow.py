"""Bytewax: its Kafka source, batch decoding, and an unordered `fold_window` into a histogram for each pane.

One worker, since more threads share one interpreter lock and more processes pickle every event between them.
Leaves out recovery (so any saved state or exactly-once) and the models' totals.
"""

from datetime import UTC, datetime, timedelta

import bytewax.operators as op
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.operators.windowing import EventClock, TumblingWindower, fold_window
from bytewax.testing import TestingSink, run_main

from benchmarks.peers import common
from benchmarks.peers.common import BINS, decode


def keyed(messages):
    common.advance(len(messages))
    return [(f"{(event := decode(message.value)).model} {event.region}", event) for message in messages]


def add(histogram, event):
    histogram[event.label][int(event.score * BINS)] += 1
    return histogram


source = KafkaSource(
    [common.BROKERS],
    [common.TOPIC],
    tail=False,
    starting_offset=common.FIRST_OFFSET,
    # It makes a consumer for each partition, so each gets a share of the usual queue.
    add_config={**common.TUNING, "queued.min.messages": 12_500, "max.partition.fetch.bytes": 1 << 20},
    batch_size=common.BATCH,
)
flow = Dataflow("histograms")
panes = fold_window(
    "count",
    op.flat_map_batch("decode", op.input("read", flow, source), keyed),
    EventClock(lambda event: datetime.fromtimestamp(event.timestamp / 1000, UTC), timedelta(hours=1)),
    TumblingWindower(timedelta(milliseconds=common.PANE_MS), datetime.fromtimestamp(0, UTC)),
    builder=lambda: [[0] * (BINS + 1) for _ in range(2)],
    folder=add,
    merger=lambda *_: NotImplemented,  # tumbling windows never merge
    ordered=False,
)
closed = []
op.output("keep", panes.down, TestingSink(closed))
run_main(flow)
common.finish(
    common.total(
        (key.split()[0], label, sum(bins)) for key, (_, histogram) in closed for label, bins in enumerate(histogram)
    )
)
