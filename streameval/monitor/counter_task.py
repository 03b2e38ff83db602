"""A counter in a worker, so that counting never shares Python's interpreter lock with a sweep."""

import threading
from collections.abc import Callable, Hashable
from functools import partial
from typing import NamedTuple

from streameval.monitor.counter import Counter, GroupCounter
from streameval.monitor.formats import Counts
from streameval.service.workers import Send, Task, Workers

MakeCounter = Callable[[threading.Event, Send], Counter]


class Progress(NamedTuple):
    consumed: int = 0
    partitions: int | None = None  # None while it is not reading.
    busy: bool = False


class CounterTask(Task):
    def __init__(self, workers: Workers, place: Hashable, make: MakeCounter, report_ms: int) -> None:
        super().__init__(workers, place, partial(_Counting, make), report_ms)

    @property
    def progress(self) -> Progress:
        return self.report or Progress()

    def follow(self, on_counts: Callable[[Counts], None]) -> None:
        """Until the counter ends."""
        for counts in self.messages():
            on_counts(counts)


class _Counting:
    def __init__(self, make: MakeCounter, stop: threading.Event, send: Send) -> None:
        self._counter = make(stop, send)

    def run(self) -> None:
        self._counter.run()

    def report(self) -> Progress:
        counter, starts = self._counter, self._counter.starts
        busy = isinstance(counter, GroupCounter) and counter.busy
        return Progress(counter.intake.consumed, None if starts is None else len(starts), busy)
