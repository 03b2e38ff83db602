"""One fixed grid over all finite scores. Bin `i` is [EDGES[i], EDGES[i + 1]).

Every edge is the double nearest its decimal value, because it is made by one division of exact integers.
Stored counts refer to these bins by index, so a change here is a new format version.
"""

from functools import cache, lru_cache

import numpy as np

from streameval.core.arrays import Floats, Ints


def _edges() -> Floats:
    digits, scales = np.arange(100.0, 1000), np.array([[float(10**power)] for power in range(14, 4, -1)])
    near_zero = (digits / scales).ravel()
    near_one = ((scales - digits) / scales).ravel()[::-1]
    steps = np.arange(100, 10_000) / 10_000
    large = np.append(np.outer([10**power for power in range(9)], np.arange(1000, 10_000)) / 1000, 1e9)
    negative = -np.concatenate([near_zero, steps, large])[::-1]
    # A score of exactly 1 has a bin to itself: it is a probability, and 1.0005 is not.
    one = [1.0, np.nextafter(1.0, 2.0)]
    unit = np.concatenate([[0.0], near_zero, steps[steps <= 0.99], near_one, one])
    return np.concatenate([[-np.inf], negative, unit, large[1:], [np.inf]])


EDGES = _edges()
BINS = len(EDGES) - 1
_UPPER_EDGES = EDGES[1:]


@lru_cache(1024)
def bin_of(score: float) -> int:
    return min(int(_UPPER_EDGES.searchsorted(score, "right")), BINS - 1)


def is_edge(score: float) -> bool:
    return bool(EDGES[bin_of(score)] == score)


ZERO_BIN, ONE_BIN = bin_of(0.0), bin_of(1.0)

# Doubles that share their exponent and first 14 mantissa bits have at most one edge between them,
# except in the tail below 1. So a table on those bits and one comparison find the bin.
_SHIFT = 52 - 14
_FIRST, _LAST = (int(np.float64(2.0**power).view(np.int64)) >> _SHIFT for power in (-41, 30))
_SIGN = 1 << (63 - _SHIFT)
_TABLE_PAYS_FROM = 4096


@cache
def _lowest_bins(negative: bool) -> Ints:
    lowest = np.arange(_FIRST + negative << _SHIFT, _LAST + negative + 1 << _SHIFT, 1 << _SHIFT).view(np.float64)
    # Fewer searches this way round: where each edge falls among the prefixes, by rising magnitude.
    if negative:
        bounds, bins = lowest.searchsorted(-EDGES[ZERO_BIN - 1 : 0 : -1], "right"), np.arange(ZERO_BIN - 1, -1, -1)
    else:
        bounds, bins = lowest.searchsorted(EDGES[ZERO_BIN + 1 : -1]), np.arange(ZERO_BIN, BINS)
    return bins.astype(np.int32).repeat(np.diff(bounds, prepend=0, append=len(lowest)))


def bins_of(scores: Floats) -> Ints:
    """The bin of each finite score."""
    if len(scores) < _TABLE_PAYS_FROM:
        return _UPPER_EDGES.searchsorted(scores, "right")
    prefixes = scores.view(np.int64) >> _SHIFT
    prefixes -= _FIRST
    bins: Ints = _lowest_bins(False).take(prefixes, mode="clip")
    if scores.min() < 0:
        bins = np.where(prefixes < -_FIRST, _lowest_bins(True).take(prefixes + _SIGN, mode="clip"), bins)
    if scores.max() > 0.99:
        tail = ((scores > 0.99) & (scores < 1)).nonzero()[0]
        # The tail below 1 mirrors the tail above 0.
        bins[tail] = ONE_BIN + ZERO_BIN - 1 - bins_of(1 - scores[tail])
    bins += (scores >= _UPPER_EDGES.take(bins, mode="clip")).view(np.uint8)
    return bins
