"""Threads that fail together, and the signal that stops them."""

import contextvars
import signal
import threading
import time
import weakref
from collections.abc import Callable, Iterable


def spawn(work: Callable[[], object]) -> threading.Thread:
    """A thread that does not keep the process alive, and that logs for the same monitor as its caller."""
    thread = threading.Thread(target=contextvars.copy_context().run, args=[work], daemon=True)
    thread.start()
    return thread


class Supervisor:
    """The first failure sets `stop`, and is raised to the owner afterwards."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._failures: list[BaseException] = []

    def start(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except BaseException as failure:
                self._failures.append(failure)
                self._stop.set()

        return spawn(guarded)

    def raise_failure(self) -> None:
        if self._failures:
            raise self._failures[0]


def finished(threads: Iterable[threading.Thread], patience_s: float, hopeless: Callable[[], object] = bool) -> bool:
    """Wait for the threads, but no longer than this, nor once waiting is hopeless."""
    deadline = time.monotonic() + patience_s
    for thread in threads:
        while thread.is_alive():
            if time.monotonic() > deadline or hopeless():
                return False
            thread.join(0.1)
    return True


class Stop(threading.Event):
    """An event that also sets the events made from it, so that a part can stop alone or with the whole."""

    def __init__(self, whole: Stop | None = None) -> None:
        super().__init__()
        self._parts: list[weakref.ref[Stop]] = []
        self._parts_lock = threading.Lock()
        if whole:
            with whole._parts_lock:
                whole._parts = [*(part for part in whole._parts if part()), weakref.ref(self)]
            if whole.is_set():
                self.set()

    def set(self) -> None:
        super().set()
        for reference in self._parts:
            if part := reference():
                part.set()


def stop_event(after_ms: int | None = None) -> Stop:
    """Set by SIGTERM or Ctrl-C, or once the time is up. A second signal ends the process at once."""
    stop = Stop()

    def on_signal(number: int, _: object) -> None:
        signal.signal(number, signal.SIG_DFL)
        # From a thread, since the handler may have interrupted code that holds the event's lock.
        threading.Thread(target=stop.set).start()

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    if after_ms:
        timer = threading.Timer(after_ms / 1000, stop.set)
        timer.daemon = True
        timer.start()
    return stop
