"""Threads that fail together."""

import threading
import time
from collections.abc import Callable, Iterable


class Crew:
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
