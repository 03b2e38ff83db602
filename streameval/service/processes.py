"""Child processes: a pool that gives its results in order, and single children that work until they are stopped."""

import atexit
import collections
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing import resource_tracker
from typing import Any, TypeVar

from streameval import logs
from streameval.errors import Failure

Task = TypeVar("Task")
Result = TypeVar("Result")
Send = Callable[[object], None]

_SPAWN = multiprocessing.get_context("spawn")  # Forking would copy librdkafka's locks without its threads.
_work: Callable[[Any], Any]  # In a child.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def tune_garbage_collection() -> None:
    """Every batch makes thousands of objects and no cycles; the collector would only walk them again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


def in_order(prepare: Callable[[], Callable[[Task], Result]], tasks: Iterable[Task], jobs: int) -> Iterator[Result]:
    """Each process calls `prepare`, which must be picklable, for the function that does a task."""
    pool = ProcessPoolExecutor(jobs, _SPAWN, _start, (prepare,))
    ahead: collections.deque[Future[Result]] = collections.deque()
    try:
        for task in tasks:
            with _masked(signal.SIG_BLOCK, signal.SIGINT):  # A child that this starts inherits the mask.
                ahead.append(pool.submit(_do, task))
            if len(ahead) > 2 * jobs:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()
    except BrokenExecutor:
        raise Failure("a process was killed, perhaps for want of memory; try fewer --jobs") from None
    except BaseException:
        for pid in filter(None, (child.pid for child in multiprocessing.active_children())):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGINT)
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _masked(how: int, *signals: int) -> Iterator[None]:
    mask = signal.pthread_sigmask(how, signals)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _start(prepare: Callable[[], Callable[[Any], Any]]) -> None:
    global _work
    threading.Thread(target=_end_with_parent, daemon=True).start()
    logs.configure(timed=False)
    _work = prepare()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _do(task: Any) -> Any:
    """A child takes SIGINT only inside a task: to end one while it sends a result would hang the pool."""
    try:
        with _masked(signal.SIG_UNBLOCK, signal.SIGINT):
            return _work(task)
    except KeyboardInterrupt:
        signal.raise_signal(signal.SIGINT)  # It waits, and ends the next task too.
        raise


class Child:
    """A process that works until it is told to stop, and sends messages meanwhile. If its parent dies, so does it."""

    def __init__(self, work: Callable[[threading.Event, Send], None]) -> None:
        """`work` must be picklable. It is given the event that stops it, and a way to send to `messages`."""
        self._connection, theirs = _SPAWN.Pipe()
        self.process = _SPAWN.Process(target=_run_child, args=(work, theirs, logs.level()), daemon=True)
        resource_tracker.ensure_running()  # Its start would otherwise lift the mask below.
        # The child inherits the mask: a signal to all the service's processes is for the parent to act on.
        with _masked(signal.SIG_BLOCK, signal.SIGINT, signal.SIGTERM):
            self.process.start()
        theirs.close()
        atexit.register(self.process.kill)  # Python would send SIGTERM at exit, and wait for ever.

    def stop(self) -> None:
        with suppress(OSError):  # `messages` reports how it ended.
            self._connection.send(None)

    def messages(self) -> Iterator[Any]:
        """Until the process ends. Its failure is raised here."""
        with suppress(EOFError, OSError), self._connection:
            while not isinstance(message := self._connection.recv(), Failure):
                yield message
            raise message
        self.process.join()
        atexit.unregister(self.process.kill)
        if status := self.process.exitcode:
            raise Failure(f"a child process ended with status {status}; nothing is lost: start again")


def _run_child(work: Callable[[threading.Event, Send], None], connection: Any, log_level: int) -> None:
    stop, sending = threading.Event(), threading.Lock()

    def obey() -> None:
        with suppress(EOFError, OSError):
            while True:
                connection.recv()
                stop.set()
        os._exit(1)

    def send(message: object) -> None:
        with sending, suppress(OSError):  # If the parent is gone, `obey` ends this process.
            connection.send(message)

    logs.configure(timed=True, level=log_level)
    threading.Thread(target=obey, daemon=True).start()
    try:
        work(stop, send)
    except Failure as failure:
        send(failure)
    with sending:  # No message is cut short. Kafka's clients are not waited for, since they can take long to close.
        os._exit(0)
