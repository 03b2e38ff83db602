"""Logging to stderr, and not too often."""

import logging
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from streameval.clock import Timer
from streameval.units import MINUTE

# In a fleet, the monitor that a thread works for. Each line that the thread logs names it.
MONITOR = ContextVar("monitor", default="")


def configure(*, timed: bool, level: int = logging.INFO) -> None:
    """Commands that keep running stamp their lines with the time."""
    formatter = logging.Formatter(
        "%(asctime)s %(levelname)s %(monitor)s%(message)s" if timed else "streameval: %(message)s", "%Y-%m-%dT%H:%M:%SZ"
    )
    formatter.converter = time.gmtime
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    handler.addFilter(_name_monitor)
    logger = logging.getLogger("streameval")
    logger.handlers = [handler]
    logger.setLevel(level)


def _name_monitor(record: logging.LogRecord) -> bool:
    record.monitor = f"[{name}] " if (name := MONITOR.get()) else ""
    return True


def level() -> int:
    return logging.getLogger("streameval").getEffectiveLevel()


@contextmanager
def muted() -> Iterator[None]:
    logger = logging.getLogger("streameval")
    was = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(was)


class Throttle:
    """Lets each kind of message through at once, and then once per interval."""

    def __init__(self, interval_ms: int = MINUTE) -> None:
        self._interval_ms = interval_ms
        self._timers: dict[Hashable, Timer] = {}

    def due(self, kind: Hashable) -> bool:
        if kind not in self._timers:
            self._timers[kind] = Timer(self._interval_ms, due=True)
        return self._timers[kind].due()
