"""What a cell's key means: `series << 32 | subkey`, where the subkey lies in one of these regions.

    labelled events     bin * 2 + class
    unlabelled events   UNLABELLED + bin
    digits of sums      SUMS + sum * PLACES + place
    confusion matrix    MATRIX + true class * MOST_TARGETS + highest-scored class; LISTS if the label is a list
    cuts                CUTS + threshold's hash * 4 + above * 2 + class
    one of many classes TARGETS + (its index << TARGET_SHIFT) + a subkey of the first three regions; see targets.py
    two models' scores  PAIRS + the rival's tag, a class, a tile and a moment; see pairs.py

A cut says on which side of an off-grid threshold the events in that threshold's bin fell.
Because sums and cuts are integer cells too, one merge adds and subtracts all of a histogram, exactly.
"""

import struct
import zlib

import numpy as np

from streameval.core.arrays import Ints
from streameval.core.batch import NO_LABEL

SERIES_SHIFT = 32
SUBKEY_MASK = (1 << SERIES_SHIFT) - 1
UNLABELLED, SUMS, CUTS = 1 << 19, 1 << 20, 1 << 30
MATRIX, MOST_TARGETS = 1 << 21, 100
LISTS = MATRIX + MOST_TARGETS**2
TARGETS, TARGET_SHIFT = 1 << 31, 23
PAIRS = 3 << 30

SUM_COUNT, PLACES = 8, 128
SCORE, LOG_LOSS, SQUARED_ERROR, UNLABELLED_SCORE = range(4)
SQUARED_WEIGHT, WEIGHTED_EVENTS = 4, 6  # Add the class, negative or positive.


def event_subkeys(bins: Ints, classes: Ints) -> Ints:
    subkeys: Ints = bins + bins
    subkeys += classes.astype(bins.dtype)
    if classes.max() == NO_LABEL:
        return np.where(classes == NO_LABEL, bins + UNLABELLED, subkeys)
    return subkeys


def first_cut_subkey(threshold: float) -> int:
    return CUTS + (zlib.crc32(struct.pack("<d", threshold)) >> 4) * 4
