"""A member of a consumer group that turns what it reads into transactions.

After a rebalance or an abort it drops what it holds and goes back to what is committed.
"""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from confluent_kafka import Consumer, Message, TopicPartition

from streameval.clock import Timer
from streameval.join.health import Meters
from streameval.join.site import Site
from streameval.kafka.cluster import Offsets, Partition, as_positions
from streameval.kafka.faults import keep_running
from streameval.kafka.reading import raise_errors
from streameval.kafka.transactions import Outgoing, Transactor, membership_of
from streameval.units import HOUR

Commit = Callable[[Iterable[Outgoing], Offsets], bool]

_TRANSACTION_TIMEOUT_MS = 10_000  # A killed replica's open transaction holds up readers for this long.
_COMMITTED_TIMEOUT_S = 40
# Eager: every rebalance takes all partitions away first, so there is one case to handle. A restore happens
# between two polls, and may be long.
_SETTINGS = {"partition.assignment.strategy": "roundrobin", "max.poll.interval.ms": HOUR}


class Stage(ABC):
    role: str
    batch_size: int

    def __init__(self, site: Site, topics: list[str], meters: Meters, stop: threading.Event) -> None:
        self._site, self._topics, self._meters, self._stop = site, topics, meters, stop
        self._group = f"{site.config.group}-join-{self.role}"
        self._transactional_id = f"{self._group}-{uuid.uuid4().hex[:12]}"
        self._membership: Any = None
        self._rebalanced = False
        self.starts: Offsets | None = None  # Where what is held begins; None outside the group.

    @abstractmethod
    def _resume(self, partitions: list[Partition]) -> Offsets:
        """Where to read from. Former owners have finished, and can commit no more."""

    @abstractmethod
    def _take(self, messages: list[Message]) -> None: ...

    @abstractmethod
    def _full(self) -> bool: ...

    @abstractmethod
    def _flush(self, consumer: Consumer, starts: Offsets, commit: Commit) -> Offsets | None:
        """The offsets that are committed now, or None if the transaction was aborted."""

    @abstractmethod
    def _drop(self) -> None: ...

    def run(self) -> None:
        keep_running(self._session, f"the {self.role}", self._stop, self._release)

    def _session(self) -> None:
        cluster, timer = self._site.cluster, Timer(self._site.config.flush_interval)
        transactor = Transactor(cluster, self._transactional_id, _TRANSACTION_TIMEOUT_MS)
        with cluster.consumer(self._group, _SETTINGS) as consumer:
            consumer.subscribe(self._topics, self._on_assign, self._release, self._release)
            while not self._stop.is_set():
                self._rebalanced = False
                wait_s = 0 if self._full() else min(max(timer.remaining_s, 0.005), 0.15)
                messages = consumer.consume(self.batch_size, wait_s)
                raise_errors(messages)
                if messages and self._rebalanced:
                    self._rewind(consumer)  # Some may be from before the rebalance.
                elif messages:
                    self._take(messages)
                if timer.due() or self._full():
                    self._commit(consumer, transactor)
            self._commit(consumer, transactor)

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        self._release()
        self._membership = membership_of(consumer)
        partitions = [(where.topic, where.partition) for where in assigned]
        if partitions:  # Waits for the outcome of any transaction that a former owner has under way.
            consumer.committed([TopicPartition(*partition) for partition in partitions], _COMMITTED_TIMEOUT_S)
        self._site.look()
        self.starts = self._resume(partitions)
        consumer.assign(as_positions(self.starts))

    def _release(self, *_: object) -> None:
        self.starts, self._rebalanced = None, True
        self._drop()

    def _rewind(self, consumer: Consumer) -> None:
        self._drop()
        for position in as_positions(self.starts or {}):
            consumer.seek(position)

    def _commit(self, consumer: Consumer, transactor: Transactor) -> None:
        if self.starts:
            commit = partial(transactor.commit, membership=self._membership)
            if ends := self._flush(consumer, self.starts, commit):
                self.starts = ends
            else:
                self._rewind(consumer)
