"""`consume()` and `value()` alone, in a process for each core: the most that Python consumers can do.

Leaves out everything else, even a group and looking for errors among the messages.
"""

import multiprocessing
import os
import time

from confluent_kafka import Message, TopicPartition

from benchmarks.peers.common import BATCH, EVENTS, FIRST_OFFSET, TOPIC, finish, new_consumer

CORES = sorted(os.sched_getaffinity(0))
FORK = multiprocessing.get_context("fork")
read = FORK.RawArray("q", len(CORES))


def consume(share):
    os.sched_setaffinity(0, [CORES[share]])  # The client's thread and Python's then share a cache.
    consumer = new_consumer()
    partitions = sorted(consumer.list_topics(TOPIC).topics[TOPIC].partitions)[share :: len(CORES)]
    consumer.assign([TopicPartition(TOPIC, partition, FIRST_OFFSET) for partition in partitions])
    while multiprocessing.parent_process().is_alive():
        for _ in range(20):
            read[share] += len(list(map(Message.value, consumer.consume(BATCH, 0.1))))


for share in range(len(CORES)):
    FORK.Process(target=consume, args=[share]).start()
while sum(read) < EVENTS:
    print(sum(read), flush=True)
    time.sleep(0.05)
finish({"records": sum(read)})
