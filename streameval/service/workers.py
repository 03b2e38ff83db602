"""Workers are child processes that the monitors of a fleet share. Each task in one has a thread and a pipe of its own.

So a task that fails, or whose messages are not being read, holds up no other. A worker starts with its first task,
and ends with its last one or with its parent.
"""

import atexit
import gc
import logging
import os
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from multiprocessing import reduction, resource_tracker
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, Protocol

from streameval import logs
from streameval.errors import Failure
from streameval.service.processes import SPAWN, masked, tune_garbage_collection
from streameval.service.threads import Supervisor, spawn

log = logging.getLogger(__name__)

_SILENCE_S = 10
_HEARTBEAT_S = 3
_BRISK_S = 0.1  # Between reports, for as long as they keep changing.
_NICENESS = 5  # A backlog takes every core it can get, and scrapes and sweeps should not queue behind it.
_YOUNG_S = 600  # A worker that dies sooner may have been killed by one of its tasks, which would do so again.

Send = Callable[[object], None]


class Work(Protocol):
    def run(self) -> None: ...

    def report(self) -> object:
        """How it is getting on. Another thread asks at intervals."""


MakeWork = Callable[[threading.Event, Send], Work]  # Given the event that stops it, and a way to send to its parent.


class _Order(NamedTuple):
    make: MakeWork
    monitor: str
    report_s: float


class _Report(NamedTuple):
    content: object


class _Ended(NamedTuple):
    failure: Failure | None


class _Worker:
    def __init__(self) -> None:
        self._orders, theirs = SPAWN.Pipe()
        self.process = SPAWN.Process(target=_serve, args=(theirs, logs.level()), daemon=True)
        resource_tracker.ensure_running()  # Its start would otherwise lift the mask below.
        # The child inherits the mask: a signal to all the service's processes is for the parent to act on.
        with masked(signal.SIG_BLOCK, signal.SIGINT, signal.SIGTERM):
            self.process.start()
        theirs.close()
        atexit.register(self.process.kill)  # Python would send SIGTERM at exit, and wait for ever.
        self.began_s = time.monotonic()
        self.tasks: set[Task] = set()

    def new_pipe(self) -> Any:
        ours, theirs = SPAWN.Pipe()
        with theirs, suppress(OSError):  # If it has died, the pipe is found closed.
            reduction.send_handle(self._orders, theirs.fileno(), self.process.pid)
        return ours

    def end(self) -> None:
        self.process.kill()
        self.process.join()
        self._orders.close()
        atexit.unregister(self.process.kill)


class Workers:
    """The tasks of all monitors that name the same place share a worker.

    If a worker dies young, its monitors are split between two. So one that keeps killing its worker ends up alone.
    """

    def __init__(self) -> None:
        self._workers: dict[Hashable, _Worker] = {}
        self._lock = threading.Lock()
        self._numbers: dict[str, int] = {}
        self._splits: Counter[tuple[Hashable, str]] = Counter()  # By place and monitor.

    @property
    def process_ids(self) -> list[int]:
        with self._lock:
            return [worker.process.pid for worker in self._workers.values() if worker.process.pid]

    def number(self, monitor: str) -> int:
        """From 0, in the order in which monitors ask."""
        with self._lock:
            return self._numbers.setdefault(monitor, len(self._numbers))

    def _admit(self, task: Task) -> tuple[_Worker, Any]:
        number = self.number(task.monitor)
        with self._lock:
            splits = self._splits[task.place, task.monitor]
            key = task.place, splits, number % 2**splits
            if key not in self._workers or not self._workers[key].process.is_alive():
                self._workers[key] = _Worker()
            self._workers[key].tasks.add(task)
            return self._workers[key], self._workers[key].new_pipe()

    def _dismiss(self, task: Task, worker: _Worker, *, died: bool) -> None:
        with self._lock:
            if task not in worker.tasks:
                return
            if died and time.monotonic() - worker.began_s < _YOUNG_S:
                self._splits[task.place, task.monitor] += 1
            worker.tasks.remove(task)
            if not worker.tasks:
                worker.end()
                self._workers = {key: other for key, other in self._workers.items() if other is not worker}


class Task:
    """Work that runs in a worker until it ends or is told to stop."""

    def __init__(self, workers: Workers, place: Hashable, make: MakeWork, report_ms: int) -> None:
        """`make` must be picklable. `report_ms` is how often the work is asked for a report that is not changing."""
        self.place, self.monitor, self._workers = place, logs.MONITOR.get(), workers
        self.report: Any = None
        self.reported = threading.Event()
        self._heard_s, self._sending = time.monotonic(), threading.Lock()
        self._worker, self._pipe = workers._admit(self)
        self._tell(_Order(make, self.monitor, min(report_ms / 1000, _HEARTBEAT_S)))

    @property
    def silent(self) -> bool:
        """True if its worker is frozen, or stuck on one batch."""
        return time.monotonic() - self._heard_s > _SILENCE_S

    def stop(self) -> None:
        self._tell(None)

    def abandon(self) -> None:
        """For one that has not stopped in time: its worker need not stay for it."""
        self._workers._dismiss(self, self._worker, died=False)

    def messages(self) -> Iterator[Any]:
        """What the work sends, until it ends. Its failure is raised here."""
        died = False
        try:
            while not isinstance(message := self._pipe.recv(), _Ended):
                self._heard_s = time.monotonic()
                if isinstance(message, _Report):
                    self.report = message.content
                    self.reported.set()
                else:
                    yield message
        except EOFError, OSError:
            died = True
        finally:
            with self._sending:
                self._pipe.close()
            self._workers._dismiss(self, self._worker, died=died)
        if died:
            raise Failure("a child process was killed, perhaps for want of memory; nothing is lost: start again")
        if message.failure:
            raise message.failure

    def _tell(self, message: object) -> None:
        with self._sending, suppress(OSError):  # `messages` reports how it ended.
            self._pipe.send(message)


def _serve(orders: Any, log_level: int) -> None:
    logs.configure(timed=True, level=log_level)
    tuned = False
    try:
        while True:
            pipe = Connection(reduction.recv_handle(orders))
            order = pipe.recv()  # This imports the work's modules.
            if not tuned:
                os.nice(_NICENESS)  # The threads that it starts from now on inherit this.
                tune_garbage_collection()
                tuned = True
            logs.MONITOR.set(order.monitor)
            spawn(_Running(order, pipe).run)
    except EOFError, OSError:  # The parent is gone.
        os._exit(1)  # Kafka's clients are not waited for, since they can take long to close.


class _Running:
    """A task as its worker sees it."""

    def __init__(self, order: _Order, pipe: Any) -> None:
        self._order, self._pipe = order, pipe
        self._stop, self._sending = threading.Event(), threading.Lock()
        self._work: Work | None = None

    def run(self) -> None:
        threads, failure = Supervisor(self._stop), None
        listening = threads.start(self._listen)
        try:
            self._work = self._order.make(self._stop, self._send)
            self._send(_Report(self._work.report()))
            self._work.run()
            threads.raise_failure()
        except Exception as error:
            failure = as_failure(error)
        self._send(_Ended(failure))
        listening.join()
        self._pipe.close()
        self._work = failure = None
        gc.collect()  # Cycles hold its clients, with their threads and sockets.

    def _listen(self) -> None:
        """Reports between messages, until the parent closes the pipe."""
        last, sent_s, changed = None, 0.0, True
        with suppress(EOFError, OSError):
            while True:
                if self._pipe.poll(_BRISK_S if changed else self._order.report_s):
                    self._pipe.recv()
                    self._stop.set()
                elif self._work:
                    report = self._work.report()
                    if (changed := report != last) or time.monotonic() - sent_s >= _HEARTBEAT_S:
                        self._send(_Report(report))
                        last, sent_s = report, time.monotonic()
        self._stop.set()

    def _send(self, message: object) -> None:
        with self._sending, suppress(OSError):
            self._pipe.send(message)


def as_failure(error: Exception) -> Failure:
    """An error that was not foreseen is logged with its traceback."""
    if isinstance(error, Failure):
        return error
    log.error("unexpected error", exc_info=error)
    return Failure(f"an unexpected {type(error).__name__}, whose traceback is in the log; nothing is lost: start again")
