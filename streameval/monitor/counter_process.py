"""A counter in a process of its own, so that counting never shares Python's interpreter lock with a sweep."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from streameval.clock import Timer
from streameval.monitor.counter import Counter
from streameval.monitor.formats import Counts
from streameval.service.processes import Child, Send, tune_garbage_collection
from streameval.units import SECOND

_SILENCE_S = 10
_NICENESS = 5  # A backlog takes every core it can get, and scrapes and sweeps should not queue behind it.

MakeCounter = Callable[[threading.Event, Send], Counter]


class Progress(NamedTuple):
    consumed: int = 0
    partitions: int | None = None  # None while it is not reading.


class CounterProcess(Child):
    def __init__(self, make: MakeCounter) -> None:
        super().__init__(partial(_count, make))
        self.progress = Progress()
        self._heard_s = time.monotonic()

    @property
    def silent(self) -> bool:
        """True if it is frozen, or stuck on one batch."""
        return time.monotonic() - self._heard_s > _SILENCE_S

    def follow(self, on_counts: Callable[[Counts], None]) -> None:
        """Until the process ends."""
        for message in self.messages():
            if isinstance(message, Counts):
                on_counts(message)
            else:
                self.progress, self._heard_s = message, time.monotonic()


def _count(make: MakeCounter, stop: threading.Event, send: Send) -> None:
    os.nice(_NICENESS)
    counter = make(stop, send)
    threading.Thread(target=_report_progress, args=[counter, send], daemon=True).start()
    tune_garbage_collection()
    counter.run()


def _report_progress(counter: Counter, send: Send) -> None:
    last, heartbeat = None, Timer(SECOND)
    while True:
        starts = counter.starts
        progress = Progress(counter.intake.consumed, None if starts is None else len(starts))
        if progress != last or heartbeat.due():
            send(last := progress)
        time.sleep(0.1)
