"""Answers that the page asks for again at every refresh. Each lasts in proportion to the time that it took."""

import time
from collections.abc import Callable, Hashable

from streameval.errors import Failure

_LIFETIME = 20  # Times the cost. So one answer takes at most a twentieth of the aggregator's time.
_LONGEST_S = 300


class Cache[T]:
    def __init__(self, size: int) -> None:
        self._size = size
        self._answers: dict[Hashable, tuple[float, T | Failure]] = {}  # With their expiry, the newest last.

    def get(self, key: Hashable, compute: Callable[[], T]) -> T:
        began_s = time.monotonic()
        self._answers = {key: kept for key, kept in list(self._answers.items())[-self._size :] if kept[0] > began_s}
        if not (kept := self._answers.get(key)):
            answer: T | Failure
            try:
                answer = compute()
            except Failure as failure:
                answer = type(failure)(*failure.args)  # Without the traceback, which holds what was read.
            lifetime_s = min(_LIFETIME * (time.monotonic() - began_s), _LONGEST_S)
            kept = self._answers[key] = began_s + lifetime_s, answer
        if isinstance(kept[1], Failure):
            raise kept[1].with_traceback(None)
        return kept[1]
