"""Child processes: what they all need, and a pool that gives its results in order."""

import collections
import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from streameval import logs
from streameval.errors import Failure

SPAWN = multiprocessing.get_context("spawn")  # Forking would copy librdkafka's locks without its threads.
_work: Callable[[Any], Any]  # In a child.


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def tune_garbage_collection() -> None:
    """Every batch makes thousands of objects and no cycles; the collector would only walk them again and again."""
    gc.freeze()
    gc.set_threshold(100_000)


def in_order[Task, Result](
    prepare: Callable[[], Callable[[Task], Result]], tasks: Iterable[Task], jobs: int
) -> Iterator[Result]:
    """Each process calls `prepare`, which must be picklable, for the function that does a task."""
    pool = ProcessPoolExecutor(jobs, SPAWN, _start, (prepare,))
    ahead: collections.deque[Future[Result]] = collections.deque()
    try:
        for task in tasks:
            with masked(signal.SIG_BLOCK, signal.SIGINT):  # A child that this starts inherits the mask.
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
def masked(how: int, *signals: int) -> Iterator[None]:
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
        with masked(signal.SIG_UNBLOCK, signal.SIGINT):
            return _work(task)
    except KeyboardInterrupt:
        signal.raise_signal(signal.SIGINT)  # It waits, and ends the next task too.
        raise
