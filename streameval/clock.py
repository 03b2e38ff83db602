"""The wall clock, and doing something at intervals."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000


class Timer:
    def __init__(self, interval_ms: float, *, due: bool = False) -> None:
        self._interval_s = interval_ms / 1000
        self._due_at = time.monotonic() + (0 if due else self._interval_s)

    @property
    def remaining_s(self) -> float:
        return max(self._due_at - time.monotonic(), 0)

    def due(self) -> bool:
        """True once per interval."""
        if self.remaining_s:
            return False
        self._due_at = time.monotonic() + self._interval_s
        return True
