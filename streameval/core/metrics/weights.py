"""What unequal weights do to the precision of a mean over one class.

That depends on the squared weights in each bin, of which only the class's total is stored.
"""

from math import nan
from typing import NamedTuple

import numpy as np

from streameval.core.arrays import Floats, Ints

_TINY = 1e-200  # Keeps a division by a weight of 0 finite.


class Spread(NamedTuple):
    effective_size: float  # How many events of equal weight would be as informative (Kish).
    influence: Floats  # By bin. Its product with the bins' squared deviations from a mean is that mean's variance.


def spread(counts: Ints, weights: Floats, squared_total: float) -> Spread:
    """The variance is the jackknife's: leaving out an event moves a mean by w · deviation / (total − w)."""
    total, events = float(weights.sum()), int(counts.sum())
    if not total > 0:
        return Spread(nan, weights)
    # A bin's Σ w² is least if its weights are equal. The rest of the total comes from unequal weights within bins,
    # and is shared out as if they varied by the same proportion in each.
    means = weights / np.maximum(counts, 1)
    squares = means * weights
    room = squares - means * means
    least = float(squares.sum())
    # Heavy events that were taken back leave rounding error in the stored total, so keep it to what is possible.
    rest = max(min(squared_total, float(weights @ weights)) - least, 0)
    if rest and (all_room := float(room.sum())) > 0:
        squares += rest / all_room * room
    others = total - np.minimum(squares / (weights + _TINY), weights)  # All but one typical event of the bin.
    squares /= others * others + _TINY
    squares *= (events - 1) / events
    return Spread(total**2 / (least + rest), squares)
