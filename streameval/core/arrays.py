"""Array types, and the few array steps that several modules share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def keep_freed_memory() -> None:
    """Once glibc has freed a block this large, it keeps twice as much in hand (see mallopt(3)).

    Otherwise it gives temporary arrays back to the system, and to fetch that memory again takes as long as the work.
    """
    np.empty(16 << 20, np.uint8)


def plain(values: Any) -> Any:
    """An array as it is, but a single number as Python's own."""
    return values.item() if getattr(values, "ndim", None) == 0 else values


def run_starts(values: Ints) -> Ints:
    """Where each run of equal values begins."""
    begins = np.empty(len(values), bool)
    begins[:1] = True
    np.not_equal(values[1:], values[:-1], out=begins[1:])
    return begins.nonzero()[0]


def distinct(values: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct values, and each value's index among them; without a sort if the range is narrow."""
    low, high = int(values.min()), int(values.max())
    if high - low > 4 * len(values):
        return np.unique(values, return_inverse=True)
    offsets = values - low if low else values
    present = np.zeros(high - low + 1, bool)
    present[offsets] = True
    return present.nonzero()[0] + low, offsets if present.all() else (present.cumsum() - 1).take(offsets)
