"""A counting process. It is apart from the aggregator so that a sweep and the hot path never share the GIL.

The parent sends its orders on stdin, and reads reports from stdout. If the parent dies, so does this.
"""

import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import NamedTuple

from streameval import logs
from streameval.clock import Timer
from streameval.config import Config
from streameval.errors import Failure
from streameval.kafka.cluster import Cluster, Offsets
from streameval.kafka.ranges import Range
from streameval.kafka.source import Source
from streameval.monitor.counter import CounterLoop, ReadOnlyLoop, Recount
from streameval.monitor.formats import Counts
from streameval.service import processes
from streameval.units import SECOND

_SILENCE_S = 10
_NICENESS = 5  # A backlog takes every core it can get, and scrapes and sweeps should not queue behind it.


class Orders(NamedTuple):
    config: Config
    connect: type[Cluster]
    source: Source
    starts: Offsets  # For --read-only; a group has its ledger.
    job: int
    log_level: int
    gaps: list[Range] | None = None  # If there are any, the process counts these again, and ends.


class Worker:
    """The parent's side."""

    def __init__(self, orders: Orders) -> None:
        self.consumed = 0
        self.partitions: int | None = None  # None until it is reading.
        self._heard_s = time.monotonic()
        # The child inherits the mask: a signal to the whole process group is for the parent to act on.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
        try:
            command = [sys.executable, "-P", "-c", f"from {__name__} import main; main()"]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._send(orders)

    @property
    def silent(self) -> bool:
        """It is frozen, or stuck on one batch."""
        return time.monotonic() - self._heard_s > _SILENCE_S

    def _send(self, message: object) -> None:
        assert self.process.stdin
        try:
            self.process.stdin.write(pickle.dumps(message))
            self.process.stdin.flush()
        except BrokenPipeError:
            pass  # `follow` reports how it ended.

    def stop(self) -> None:
        self._send(None)

    def follow(self, on_counts: Callable[[Counts], None]) -> None:
        """Until the process ends."""
        assert self.process.stdout
        try:
            while True:
                match pickle.load(self.process.stdout):
                    case Failure() as failure:
                        raise failure
                    case Counts() as counts:
                        on_counts(counts)
                    case progress:
                        self.consumed, self.partitions = progress
                        self._heard_s = time.monotonic()
        except (EOFError, pickle.UnpicklingError):
            if status := self.process.wait():
                raise Failure(f"a counting process ended with status {status}; nothing is lost: start again") from None


def _report(message: object) -> None:
    try:
        sys.stdout.buffer.write(pickle.dumps(message))  # One write, which the buffer's lock keeps whole.
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        os._exit(1)


def _obey(stop: threading.Event) -> None:
    while sys.stdin.buffer.read(1):
        stop.set()
    os._exit(1)


def _report_progress(loop: CounterLoop | ReadOnlyLoop | Recount) -> None:
    last, heartbeat = None, Timer(SECOND)
    while True:
        starts = loop.starts
        if (progress := (loop.intake.consumed, None if starts is None else len(starts))) != last or heartbeat.due():
            _report(last := progress)
        time.sleep(0.1)


def main() -> None:
    config, connect, source, starts, job, log_level, gaps = pickle.load(sys.stdin.buffer)
    os.nice(_NICENESS)
    logs.configure(timed=True, level=log_level)
    stop = threading.Event()
    threading.Thread(target=_obey, args=[stop], daemon=True).start()
    try:
        common = config, connect(config), source, stop
        loop: CounterLoop | ReadOnlyLoop | Recount
        if gaps:
            loop = Recount(*common, gaps)
        else:
            loop = ReadOnlyLoop(*common, starts, job, _report) if config.read_only else CounterLoop(*common)
        threading.Thread(target=_report_progress, args=[loop], daemon=True).start()
        processes.tune_garbage_collection()
        loop.run()
    except Failure as failure:
        _report(failure)
    logging.shutdown()
    os._exit(0)
