"""The consume-transform-produce loop, which a counter and both halves of a join are built on.

Nothing is kept between flushes, so after a rebalance or an abort it drops what it holds and goes back to what is
committed.
"""

import threading
import uuid
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from confluent_kafka import Consumer, Message, TopicPartition

from streameval.clock import Timer
from streameval.kafka.client_settings import Settings
from streameval.kafka.cluster import Cluster, Offsets, Partition, as_offsets, as_positions
from streameval.kafka.consumers import Backlog
from streameval.kafka.faults import keep_running
from streameval.kafka.reading import BATCH_SIZE, Idling, long_poll, patience_s, raise_errors
from streameval.kafka.transactions import Outgoing, Transactor, membership_of

Commit = Callable[[Iterable[Outgoing], Offsets], bool]

_TRANSACTION_TIMEOUT_MS = 10_000  # A killed replica's open transaction holds up readers for this long.
_COMMITTED_TIMEOUT_S = 40
_PRODUCER: Settings = {"linger.ms": 50}  # Fewer requests, and no delay: a commit sends at once what is waiting.


class TransactionalLoop(ABC):
    batch_size = BATCH_SIZE

    def __init__(
        self, role: str, cluster: Cluster, group: str, topics: Iterable[str], flush_ms: int, stop: threading.Event
    ) -> None:
        self._role, self._cluster, self._group, self._topics, self._stop = role, cluster, group, list(topics), stop
        self._flush_timer = Timer(flush_ms)
        # An eager strategy: every rebalance takes all partitions away first, so there is one case to handle.
        self._consumer_settings: Settings = {"partition.assignment.strategy": "roundrobin", **long_poll(flush_ms)}
        self._transactional_id = f"{group}-{role}-{uuid.uuid4().hex[:12]}"
        self._membership: Any = None
        self._rebalanced = False
        self.starts: Offsets | None = None  # Where what is held begins; None outside the group.
        self.busy = False  # True once records have come fast enough to fill a batch.

    def _prepare(self) -> None:  # noqa: B027
        """Before it joins the group."""

    @abstractmethod
    def _resume(self, consumer: Consumer, partitions: list[Partition], committed: Offsets) -> Offsets:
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
        keep_running(self._session, f"the {self._role}", self._stop, self._release)

    def _session(self) -> None:
        transactor = Transactor(self._cluster, self._transactional_id, _TRANSACTION_TIMEOUT_MS, _PRODUCER)
        with self._cluster.consumer(self._group, self._consumer_settings) as consumer:
            self._prepare()
            consumer.subscribe(self._topics, self._on_assign, self._release, self._release)
            idling = Idling(self._stop)
            while not self._stop.is_set():
                self._rebalanced = False
                wait_s = 0 if self._full() else idling.left_of(patience_s(self._flush_timer))
                raise_errors(messages := consumer.consume(self.batch_size, wait_s))
                if messages or self._rebalanced or self.starts is None:
                    idling.note_activity()
                if messages and self._rebalanced:
                    self._rewind(consumer)  # Some may be from before the rebalance.
                elif messages:
                    self.busy = self.busy or Backlog(messages).fills_batch(self.batch_size)
                    self._take(messages)
                del messages  # The next batch can then use the same memory, which is still in the processor's cache.
                if self._flush_timer.due() or self._full():
                    self._commit(consumer, transactor)
            self._commit(consumer, transactor)

    def _on_assign(self, consumer: Consumer, assigned: list[TopicPartition]) -> None:
        self._release()
        self._membership = membership_of(consumer)
        partitions = [(where.topic, where.partition) for where in assigned]
        self.starts = self._resume(consumer, partitions, committed_offsets(consumer, partitions))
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


def committed_offsets(consumer: Consumer, partitions: list[Partition]) -> Offsets:
    """Waits for the outcome of any transaction that a former owner has under way."""
    asked = [TopicPartition(*partition) for partition in partitions]
    return as_offsets(consumer.committed(asked, _COMMITTED_TIMEOUT_S)) if asked else {}
