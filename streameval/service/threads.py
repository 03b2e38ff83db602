"""Threads that fail together, and the signal that stops them."""

import signal
import threading
import time
from collections.abc import Callable, Iterable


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

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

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


def stop_event(after_ms: int | None = None) -> threading.Event:
    """Set by SIGTERM or Ctrl-C, or once the time is up. A second signal ends the process at once."""
    stop = threading.Event()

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
