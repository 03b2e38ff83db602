"""What a cell's key means: `series << 32 | slot`, where the slot lies in one of four regions.

| Region     | Slot                                    | The count is                                    |
|------------|-----------------------------------------|-------------------------------------------------|
| labelled   | bin * 2 + class                         | events                                          |
| UNLABELLED | + bin                                   | events                                          |
| SUMS       | + (sum * 3 + class) * 128 + place       | one digit of a real-valued sum                  |
| CUTS       | + threshold's hash * 4 + above * 2 + class | events in the bin that an off-grid threshold cuts |

Because sums and cuts are integer cells too, one merge adds and subtracts all of a histogram, exactly.
"""

import struct
import zlib

import numpy as np

from streameval.core.arrays import Floats, Ints

NEGATIVE, POSITIVE, NO_LABEL = range(3)
CLASS_NAMES = ("negative", "positive", "unlabelled")

SERIES_SHIFT = 32
SLOT_MASK = (1 << SERIES_SHIFT) - 1
UNLABELLED, SUMS, CUTS = 1 << 19, 1 << 20, 1 << 30

SCORE, LOG_LOSS, SQUARED_ERROR, SQUARED_WEIGHT = range(4)
SUM_COUNT = 4 * len(CLASS_NAMES)

# Three digits in base 2**26 hold any double, and leave an int64 room for 2**37 additions.
_DIGIT_BITS, _DIGITS, PLACES = 26, 3, 128


def event_slots(bins: Ints, classes: Ints) -> Ints:
    slots: Ints = bins + bins
    slots += classes
    if classes.max() == NO_LABEL:
        return np.where(classes == NO_LABEL, bins + UNLABELLED, slots)
    return slots


def first_cut_slot(threshold: float) -> int:
    return CUTS + (zlib.crc32(struct.pack("<d", threshold)) >> 4) * 4


def to_digits(sum_ids: Ints, values: Floats) -> tuple[Ints, Ints]:
    """Each value as a row of slots and a row of digits, lowest place first."""
    top = (np.frexp(values)[1] - 1) // _DIGIT_BITS
    places = top[:, None] + np.arange(1 - _DIGITS, 1, dtype=np.int32)
    digits = np.fmod(np.trunc(np.ldexp(values[:, None], -_DIGIT_BITS * places)), 1 << _DIGIT_BITS)
    return SUMS + sum_ids[:, None] * PLACES + places + PLACES // 2, digits.astype(np.int64)


def from_digits(slots: Ints, digits: Ints) -> Floats:
    """The sums, indexed by [sum, class]."""
    sum_ids, places = np.divmod(slots - SUMS, PLACES)
    values = np.ldexp(digits, _DIGIT_BITS * (places - PLACES // 2))
    return np.bincount(sum_ids, values, SUM_COUNT).astype(np.float64).reshape(-1, len(CLASS_NAMES))
