"""The aggregator's right to export results, which each of its transactions renews.

Kafka commits a transaction only for a member of the group that has not been fenced. Renewals have a thread of their
own, so that neither a long sweep nor a backlog of deltas can make the lease lapse.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

from streameval.kafka.cluster import Offsets
from streameval.kafka.transactions import Outgoing, Transactor
from streameval.service.threads import spawn

log = logging.getLogger(__name__)


class Lease:
    def __init__(self, transactor: Transactor, length_s: float, progress: Callable[[], tuple[Offsets, Any]]) -> None:
        """`progress` gives the offsets to commit, and the group membership to commit them under."""
        self._transactor, self._length_s, self._progress = transactor, length_s, progress
        self._end_s = 0.0
        self._committing, self._released = threading.Lock(), threading.Event()
        self._failure: BaseException | None = None
        spawn(self._renew)

    @property
    def held(self) -> bool:
        return time.monotonic() < self._end_s and not self._released.is_set()

    def commit(self, records: Iterable[Outgoing]) -> bool:
        with self._committing:
            began, former_end_s = time.monotonic(), self._end_s
            if committed := self._transactor.commit(records, *self._progress()):
                self._end_s = began + self._length_s
                if former_end_s and (lapse_s := time.monotonic() - former_end_s) > 0:
                    log.warning("the results were withdrawn for %.0f s, until Kafka confirmed this aggregator", lapse_s)
            return committed

    def raise_failure(self) -> None:
        if self._failure:
            raise self._failure

    def release(self) -> None:
        self._released.set()

    def _renew(self) -> None:
        wait_s = 0.0
        try:
            while not self._released.wait(wait_s):
                wait_s = self._length_s / 3 if self.commit([]) else 0.1
        except BaseException as failure:
            self._failure = failure
